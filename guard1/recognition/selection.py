"""One object, one RoI: chooses among the regions that several scales make of the same thing."""

import numpy as np

from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import areas, intersections

# The share of the smaller box that must lie in the larger for the two to be one object.
_NESTED = 0.5
# Between a whole animal and a piece of it that score alike, the whole wins: this is the gain for e times the area.
_SIZE_BONUS = 0.04
# A rejected region this many times larger than an animal in it is scenery, not the same object.
_SCENERY_RATIO = 8


def distinct(boxes: Boxes, scores: Floats, threshold: float) -> list[int]:
    """The positions of the regions that stand for different objects, accepted ones first."""
    sizes = areas(boxes)
    accepted = scores > threshold
    nested = intersections(boxes, boxes) > _NESTED * np.minimum(sizes[:, None], sizes)
    alike_in_size = np.maximum(sizes[:, None], sizes) < _SCENERY_RATIO * np.minimum(sizes[:, None], sizes)
    # Row i hides column j. An animal hides whatever lies in it; anything hides another view of itself.
    hides = nested & (alike_in_size | (accepted[:, None] & (accepted | (sizes[:, None] > sizes))))

    kept = []
    hidden = np.zeros(len(boxes), bool)
    for index in np.argsort(-(2 * accepted + scores + _SIZE_BONUS * np.log(sizes)), kind="stable").tolist():
        if not hidden[index]:
            kept.append(index)
            hidden |= hides[index]
    return kept
