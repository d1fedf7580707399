"""How boxes overlap."""

import numpy as np

from guard1.vision.arrays import Boxes, Floats


def areas(boxes: Boxes) -> Floats:
    return boxes[:, 2] * boxes[:, 3]


def intersections(first: Boxes, second: Boxes) -> Floats:
    """The area that each of `first` (rows) shares with each of `second` (columns)."""
    rows, columns = first.T[:, :, None], second.T[:, None]
    ends = np.minimum(rows[:2] + rows[2:], columns[:2] + columns[2:])
    sides = np.maximum(ends - np.maximum(rows[:2], columns[:2]), 0)
    shared: Floats = sides[0] * sides[1]
    return shared


def overlaps(first: Boxes, second: Boxes) -> Floats:
    """Intersection over union."""
    shared = intersections(first, second)
    ratios: Floats = shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)
    return ratios


def centred_in(boxes: Boxes, zones: Boxes) -> Floats:
    """Whether each box has its centre in any zone."""
    centres = (boxes[:, :2] + boxes[:, 2:] / 2)[:, None]
    inside = (centres >= zones[:, :2]) & (centres <= zones[:, :2] + zones[:, 2:])
    return np.asarray((inside[..., 0] & inside[..., 1]).any(axis=1))
