"""How boxes overlap."""

import numpy as np

from guard1.vision.arrays import Boxes, Floats


def areas(boxes: Boxes) -> Floats:
    return boxes[:, 2] * boxes[:, 3]


def lengths(boxes: Boxes) -> Floats:
    """The longer side of each."""
    longer: Floats = np.maximum(boxes[..., 2], boxes[..., 3])
    return longer


def middles(boxes: Boxes) -> Floats:
    return boxes[..., :2] + boxes[..., 2:] / 2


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


def nesting(first: Boxes, second: Boxes) -> Floats:
    """The share of the smaller box of each pair that lies in the larger."""
    shares: Floats = intersections(first, second) / np.maximum(np.minimum(areas(first)[:, None], areas(second)), 1e-9)
    return shares


def middles_in(boxes: Boxes, zones: Boxes) -> Floats:
    """Whether each box (rows) has its middle in each zone (columns)."""
    points = middles(boxes)[:, None]
    inside = (points >= zones[:, :2]) & (points <= zones[:, :2] + zones[:, 2:])
    return np.asarray(inside[..., 0] & inside[..., 1])


def centred_in(boxes: Boxes, zones: Boxes) -> Floats:
    """Whether each box has its middle in any zone."""
    return np.asarray(middles_in(boxes, zones).any(axis=1))
