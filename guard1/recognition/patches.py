"""Soft patches that stand out from a site's scenery. Turbid water leaves no more than that of a jelly."""

import cv2
import numpy as np

from guard1.recognition.scenery import BANDS, Departure, Scenery
from guard1.recognition.selection import unhidden
from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import areas, middles, nesting
from guard1.vision.crops import cut_crops
from guard1.vision.pyramid import Pyramid

# A patch changes its band this many times more than is usual there.
_LEAST_SURPRISE = 4.0
# A bright patch has a dark ring in its band, and that is no patch.
_DARK_WEIGHT = 0.6
_MOST_PEAKS, _MOST_PATCHES, _SAME_PATCH = 200, 20, 0.5
# A patch is sampled on a grid that is twice its length across.
_GRID = 21
_RADII = np.hypot(*np.indices((_GRID, _GRID)) - _GRID // 2)
_CORE, _RING = _RADII < 3.5, (_RADII > 7) & (_RADII < 10)
_LIKENESS_PX, _SWAY_PX = 24, 3


def find_patches(departures: list[Departure]) -> Boxes:
    """Squares in pixels of the view, the most surprising first."""
    found = []
    for band, (change, usual_change) in zip(BANDS, departures, strict=True):
        surprise = np.maximum(change, -_DARK_WEIGHT * change) / usual_change
        is_peak = (surprise == cv2.dilate(surprise, np.ones((5, 5), np.uint8))) & (surprise > _LEAST_SURPRISE)
        corners = (np.argwhere(is_peak)[:, ::-1] + 0.5) * band.shrink - band.length_px / 2
        found.append(np.column_stack([corners, np.full_like(corners, band.length_px), surprise[is_peak]]))
    peaks = np.vstack(found)
    boxes = peaks[np.argsort(-peaks[:, 4], kind="stable")[:_MOST_PEAKS], :4]
    return boxes[unhidden(np.arange(len(boxes)), nesting(boxes, boxes) > _SAME_PATCH)[:_MOST_PATCHES]]


def appearances(pyramid: Pyramid, scenery: Scenery, departures: list[Departure], boxes: Boxes) -> Floats:
    """A row for each box: how it departs from the scenery, its shape and its colour, and the water around it."""
    lengths_px = np.sqrt(areas(boxes))
    nearest = np.abs(np.log(lengths_px[:, None] / [band.length_px for band in BANDS])).argmin(axis=1)
    rows = [
        (*_departure(departures, number, middle), *_colour(pyramid, BANDS[number].shrink, middle, length_px))
        for number, middle, length_px in zip(nearest.tolist(), middles(boxes), lengths_px.tolist(), strict=True)
    ]
    return np.column_stack([rows, np.log(lengths_px), _likeness(pyramid, scenery.usual(pyramid.size_px), boxes)])


def _departure(departures: list[Departure], number: int, middle: Floats) -> tuple[float, ...]:
    """Its sign, its surprise, the usual change at its place, its roundness, and its fine detail."""
    band, (change, usual_change) = BANDS[number], departures[number]
    grid = _sampled(change, band.shrink, middle, 2 * band.length_px)
    usual = float(_sampled(usual_change, band.shrink, middle, band.length_px)[_CORE].mean())
    near = grid[7:14:3, 7:14:3].astype(float)
    strength = abs(near[1, 1]) + 0.01
    # How sharply it falls off across, down and aslant. These are equal for a disc, and unequal for a streak.
    across, down = near[1, 0] + near[1, 2] - 2 * near[1, 1], near[0, 1] + near[2, 1] - 2 * near[1, 1]
    aslant = (near[0, 0] + near[2, 2] - near[0, 2] - near[2, 0]) / 4
    roundness = max(4 * (across * down - aslant**2) / ((across + down) ** 2 + 1e-9), 0)
    detail = np.abs(_sampled(departures[0].change, BANDS[0].shrink, middle, band.length_px)).max() + 0.01
    return near[1, 1] > 0, np.log1p(strength / usual), np.log(usual), roundness, np.log(detail / strength)


def _colour(pyramid: Pyramid, shrink: int, middle: Floats, length_px: float) -> tuple[float, ...]:
    """Its contrast, how much of that is blue and red, and the brightness and the blueness of the water."""
    grid = _sampled(pyramid.pixels(shrink), shrink, middle, 2 * length_px)
    water = np.median(grid[_RING], axis=0)
    blue, green, red = lift = grid[_CORE].mean(axis=0) - water
    contrast, brightness = np.linalg.norm(lift) + 1, water.mean() + 1
    hues = (blue - green) / contrast, (red - green) / contrast
    return np.log(contrast), *hues, np.log(brightness), (water[0] - water[1]) / brightness


def _sampled(level: Floats, shrink: int, middle: Floats, side_px: float) -> Floats:
    step = side_px / _GRID / shrink
    to_level = np.column_stack([step * np.eye(2), middle / shrink - 0.5 - step * (_GRID // 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(level, to_level, (_GRID, _GRID), None, flags, cv2.BORDER_REPLICATE)


def _likeness(frame: Pyramid, usual: Pyramid, boxes: Boxes) -> Floats:
    """The best correlation of each box with the same place in the scenery, allowing for a little sway."""
    own, there = (map(_without_slope, cut_crops(picture, boxes, _LIKENESS_PX)) for picture in (frame, usual))
    inner = np.s_[_SWAY_PX:-_SWAY_PX, _SWAY_PX:-_SWAY_PX]
    pairs = zip(own, there, strict=True)
    return np.array([cv2.matchTemplate(whole, part[inner], cv2.TM_CCOEFF_NORMED).max() for part, whole in pairs])


def _without_slope(crop: Floats) -> Floats:
    """Any two crops under one lamp share its slope of light."""
    values = crop.astype(np.float32)
    detail: Floats = values - cv2.blur(values, (11, 11))
    return detail
