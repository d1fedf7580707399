"""One object, one RoI: chooses among the regions that several scales make of the same thing."""

import numpy as np

from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import areas, intersections

# The share of the smaller box that must lie in the larger for the two to be one object.
_NESTED = 0.5
# Between a whole animal and a piece of it that score alike, the whole wins: this is the gain for e times the area.
_SIZE_BONUS = 0.1
# Regions that differ this much in area are not two views of one thing.
_DWARFS = 8
# An animal's faintest parts lie outside its box, by up to this share of its size.
_REACH = 0.25


def distinct(boxes: Boxes, scores: Floats, threshold: float) -> list[int]:
    """The positions of the regions that stand for different objects, accepted ones first."""
    sizes = areas(boxes)
    accepted = scores > threshold
    nested = intersections(boxes, boxes) > _NESTED * np.minimum(sizes[:, None], sizes)
    dwarfs = sizes[:, None] > _DWARFS * sizes
    # Row i hides column j: another view of the same thing, or a speck that belongs to an animal.
    hides = nested & (~(dwarfs | dwarfs.T) | (accepted[:, None] & accepted))
    margins = _REACH * boxes[:, 2:]
    reaches = np.hstack([boxes[:, :2] - margins, boxes[:, 2:] + 2 * margins])
    hides |= accepted[:, None] & dwarfs & (intersections(reaches, boxes) > _NESTED * sizes)

    kept = []
    hidden = np.zeros(len(boxes), bool)
    for index in np.argsort(-(2 * accepted + scores + _SIZE_BONUS * np.log(sizes)), kind="stable").tolist():
        if not hidden[index]:
            kept.append(index)
            hidden |= hides[index]
    return kept
