"""Crops in which a box fills the middle, and its surroundings are squeezed into the rim.

The surroundings tell an animal from a piece of something larger, and from a patch of sea bed. A place in a crop runs
from -1 at one edge to 1 at the other.
"""

import cv2
import numpy as np

from guard1.vision.arrays import Boxes, Crops, Floats
from guard1.vision.boxes import lengths, middles
from guard1.vision.pyramid import Pyramid

# A place u shows the frame at 1.6 u + 1.3 u⁷ times the box's radius from its middle.
_MIDDLE_SLOPE, _RIM_GAIN = 1.6, 1.3
# A fixed margin is a large share of a speck's crop and a small share of an animal's, which tells a network their size.
_MARGIN_PX = 4
# OpenCV remaps fewer than 32,767 rows at a time.
_CROPS_AT_ONCE = 256
# The bend is inverted from a table, which goes well past the edges.
_PLACES = np.linspace(-1.5, 1.5, 257)


def fisheye_crops(pyramid: Pyramid, boxes: Boxes, side_px: int) -> Crops:
    crops = np.empty((len(boxes), side_px, side_px, 3), np.uint8)
    shrinks = pyramid.shrinks_for(2 * _MIDDLE_SLOPE * _radii(boxes) / side_px)
    points = to_frame(boxes[:, None], cell_places(side_px)[:, None]) / shrinks[:, None, None] - 0.5
    for shrink in set(shrinks.tolist()):
        alike = np.flatnonzero(shrinks == shrink)
        for start in range(0, len(alike), _CROPS_AT_ONCE):
            rows = alike[start : start + _CROPS_AT_ONCE]
            across, down = points[rows].astype(np.float32).transpose(2, 0, 1)
            maps = across.repeat(side_px, axis=0), down.repeat(side_px, axis=1).reshape(-1, side_px)
            column = cv2.remap(pyramid.pixels(shrink), *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            crops[rows] = column.reshape(-1, side_px, side_px, 3)
    return crops


def cell_places(cells: int) -> Floats:
    """The middles of a row of cells, or of pixels, across a crop."""
    return (np.arange(cells) + 0.5) * 2 / cells - 1


def to_frame(boxes: Boxes, places: Floats) -> Floats:
    """The points (x, y) that are shown at these places in the crops of these boxes. The two arrays broadcast."""
    points: Floats = middles(boxes) + _radii(boxes)[..., None] * _bent(places)
    return points


def to_crop(boxes: Boxes, points: Floats) -> Floats:
    """The places at which the crops of these boxes show these points. The two arrays broadcast."""
    places: Floats = np.interp((points - middles(boxes)) / _radii(boxes)[..., None], _bent(_PLACES), _PLACES)
    return places


def _radii(boxes: Boxes) -> Floats:
    return lengths(boxes) / 2 + _MARGIN_PX


def _bent(places: Floats) -> Floats:
    return np.asarray(places * (_MIDDLE_SLOPE + _RIM_GAIN * np.square(places) ** 3))
