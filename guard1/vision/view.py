"""A picture as one model sees it, and the way back to the pixels of the original image."""

from typing import NamedTuple

import cv2
import numpy as np

from guard1.config.vision import VisionSettings
from guard1.vision.arrays import Boxes, Floats, Grey
from guard1.vision.decode import Picture
from guard1.vision.pyramid import Pyramid

# Every level of the pyramid then covers the whole frame.
_SIDE_STEP_PX = 16
# JPEG leaves a black border a little above 0.
_BLACK_GREY = 3
# JPEG's ripples reach this far into a border.
_RIPPLE_PX = 8
# Borders at the sides may keep part of the picture's first row black.
_LIT_SHARE = 0.45


class View(NamedTuple):
    pyramid: Pyramid
    # A box in the view, times `scale` plus `offset`, is the box in the original image.
    scale: Floats
    offset: Floats

    def to_original(self, boxes: Boxes) -> Boxes:
        """In whole pixels, and cut to the frame."""
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).clip(0, self.pyramid.size_px * 2)
        corners[:, :2] = np.minimum(corners[:, :2], np.subtract(self.pyramid.size_px, 1))
        starts, ends = np.hsplit((corners * self.scale + np.tile(self.offset[:2], 2) + (0, 0, 0.5, 0.5)).astype(int), 2)
        return np.hstack([starts, np.maximum(ends - starts, 1)])

    def from_original(self, boxes: Boxes) -> Boxes:
        return np.asarray((boxes - self.offset) / self.scale)


def view_of(picture: Picture, settings: VisionSettings) -> View:
    if not settings.standard_area_px:
        return View(Pyramid(picture.grey, settings.polarity), np.full(4, picture.shrink), np.zeros(4, int))
    (top, bottom), (left, right) = _inside_borders(picture.grey), _inside_borders(picture.grey.T)
    size = np.array([right - left, bottom - top])
    zoom = np.sqrt(settings.standard_area_px / size.prod())
    if picture.shrink > 1:
        # A large file has been halved already, and would lose its smallest animals if it were reduced again.
        zoom = max(zoom, 1)
    steps = np.rint(size * zoom / _SIDE_STEP_PX)
    standard = np.maximum(steps, 1).astype(int) * _SIDE_STEP_PX
    pixels = cv2.resize(
        (picture.pixels if settings.in_colour else picture.grey)[top:bottom, left:right], standard.tolist()
    )
    if pixels.ndim == 2:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    return View(
        Pyramid(pixels, settings.polarity),
        np.tile(size / standard, 2) * picture.shrink,
        np.array([left, top, 0, 0]) * picture.shrink,
    )


def _inside_borders(grey: Grey) -> tuple[int, int]:
    """The first row inside the black borders, and the first beyond them."""
    return _border_rows(grey), len(grey) - _border_rows(grey[::-1])


def _border_rows(grey: Grey) -> int:
    """A border ends in a straight edge, which tells it from black water."""
    if grey[0].mean() > _BLACK_GREY:
        return 0
    rows = grey[: len(grey) // 3, ::4]
    means = rows.mean(axis=1)
    if not len(lit := np.flatnonzero(means > _BLACK_GREY)) or not lit[0]:
        return 0
    edge = int(lit[0] + np.diff(means[lit[0] - 1 : lit[0] + _RIPPLE_PX]).argmax())
    return edge if (rows[edge] > _BLACK_GREY).mean() > _LIT_SHARE else 0
