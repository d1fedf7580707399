"""One object, one RoI: chooses among the regions that several scales make of the same thing."""

import numpy as np

from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import areas, intersections, nesting, overlaps

# The share of the smaller box that must lie in the larger for the two to be one object.
_NESTED = 0.4
# Between a whole animal and a piece of it that score alike, the whole wins: this is the gain for e times the area.
_SIZE_BONUS = 0.1
# Regions that differ this much in area are not two views of one thing.
_DWARFS = 8
# An animal's faintest parts lie outside its box, by up to this share of its size.
_REACH = 0.25
# A region that scores above this is seldom a mere piece of an animal.
_SURE = 0.9
# Two boxes are one body if they share this much of their union, or this much of the smaller.
_SAME_BODY, _INSIDE_BODY = 0.4, 0.7


def distinct(boxes: Boxes, scores: Floats, threshold: float) -> list[int]:
    """The positions of the regions that stand for different objects, accepted ones first."""
    sizes = areas(boxes)
    accepted, sure = scores > threshold, scores > max(threshold, _SURE)
    nested = nesting(boxes, boxes) > _NESTED
    dwarfs = sizes[:, None] > _DWARFS * sizes
    # Row i hides column j: another view of the same thing, or a speck that belongs to an animal.
    hides = nested & ~(dwarfs | dwarfs.T)
    groups = np.zeros(len(boxes), bool)
    if accepted.any():
        reaches = np.hstack([boxes[:, :2] - _REACH * boxes[:, 2:], (1 + 2 * _REACH) * boxes[:, 2:]])
        within_reach = dwarfs & ~sure & (intersections(reaches, boxes) > _NESTED * sizes)
        hides |= accepted[:, None] & (within_reach | (nested & (accepted | dwarfs)))
        members = nested & sure & (sizes[:, None] > 2 * sizes)
        for index in np.flatnonzero(accepted & (members.sum(axis=1) > 1)):
            groups[index] = _is_group(scores[index], np.flatnonzero(members[index]), scores, nested)
    return unhidden(np.argsort(-(2 * accepted + scores + _SIZE_BONUS * np.log(sizes)), kind="stable"), hides, groups)


def _is_group(score: float, members: Floats, scores: Floats, nested: Floats) -> bool:
    """A dense bloom can look like one animal. Its members give it away: there are many, or they are more convincing."""
    apart = unhidden(members[np.argsort(-scores[members], kind="stable")], nested)
    return len(apart) > 3 or (len(apart) > 1 and scores[apart[1]] > score)


def same_body(first: Boxes, second: Boxes) -> Floats:
    """For each of `first` (rows) and each of `second` (columns)."""
    return np.asarray((overlaps(first, second) > _SAME_BODY) | (nesting(first, second) > _INSIDE_BODY))


def unhidden(order: Floats, hides: Floats, hidden: Floats | None = None) -> list[int]:
    """Those of `order` that no kept one before them hides. Row i of `hides` marks the ones that i hides."""
    hidden = np.zeros(len(hides), bool) if hidden is None else hidden
    kept = []
    for index in order.tolist():
        if not hidden[index]:
            kept.append(index)
            hidden = hidden | hides[index]
    return kept
