"""The network that looks closely at one box. It judges the box, and finds the jellies' bodies in and around it."""

from typing import NamedTuple

import cv2
import numpy as np

from guard1.recognition.network import classify
from guard1.vision.arrays import Boxes, Floats
from guard1.vision.fisheye import cell_places, fisheye_crops, to_crop, to_frame
from guard1.vision.pyramid import Pyramid

CROP_PX = 96
OUTPUTS = ("logits", "traits", "maps")
# The width of the layer before the logits.
TRAITS = 128
# The classes of a box: no jelly, one jelly and little else, and jellies among other things.
OTHER, ONE, MIXED = 0, 1, 2
# Each map has this many cells across.
CELLS = 12
# The maps give, for each cell: the log odds that it is the middle of a body; the step to that middle, in lengths of the
# body; the logarithms of the body's width and height, in cells; and the log odds that the cell shows the same animal as
# the box does.
MIDDLE, STEP, SIZE, SAME_ANIMAL = 0, slice(1, 3), slice(3, 5), 5
MAPS = 6

_INNER = slice(4, 8)
# An arm that leaves the crop is taken to go on a little.
_FARTHEST_PLACE = 1.1


class Bodies(NamedTuple):
    # In pixels of the view.
    boxes: Boxes
    # Log odds.
    peaks: Floats


class Looks(NamedTuple):
    """One entry for each box that was looked at."""

    boxes: Boxes
    logits: Floats
    # The layer before the logits.
    traits: Floats
    maps: Floats

    def only(self, rows: Floats) -> "Looks":
        return Looks(*(column[rows] for column in self))

    def bodies(self, least_peak: float) -> Bodies:
        """All that were seen in any of the crops, the likeliest first."""
        if not len(middles := self.maps[:, MIDDLE]):
            return Bodies(np.empty((0, 4)), np.empty(0))
        # A row of low values parts each map from the next, so that all can be dilated as one picture.
        parted = np.pad(middles, ((0, 0), (0, 1), (0, 0)), constant_values=least_peak)
        highest = cv2.dilate(parted.reshape(-1, CELLS), np.ones((3, 3))).reshape(parted.shape)[:, :CELLS]
        is_peak = (middles == highest) & (middles > least_peak)
        return self._bodies_at(*np.argwhere(is_peak)[np.argsort(-middles[is_peak], kind="stable")].T)

    def own_bodies(self) -> Bodies:
        """The likeliest body in the middle of each crop, however unlikely that is."""
        inner = self.maps[:, MIDDLE, _INNER, _INNER]
        rows, columns = np.divmod(inner.reshape(len(inner), -1).argmax(axis=1), inner.shape[2])
        return self._bodies_at(np.arange(len(inner)), rows + _INNER.start, columns + _INNER.start)

    def claims(self, points: Floats) -> Floats:
        """For each look (rows), the log odds that each point of the view (columns) lies on the same animal."""
        places = to_crop(self.boxes[:, None], points)
        columns, rows = ((places + 1) * CELLS / 2).astype(int).clip(0, CELLS - 1).transpose(2, 0, 1)
        values = self.maps[np.arange(len(places))[:, None], SAME_ANIMAL, rows, columns]
        return np.where(np.abs(places).max(axis=2) < _FARTHEST_PLACE, values, -np.inf)

    def _bodies_at(self, looks: Floats, rows: Floats, columns: Floats) -> Bodies:
        values = self.maps[looks, :, rows, columns]
        sizes = np.exp(values[:, SIZE].clip(-1, 3)) * 2 / CELLS
        places = cell_places(CELLS)[np.column_stack([columns, rows])]
        places += values[:, STEP] * np.sqrt(sizes.prod(axis=1, keepdims=True))
        starts, ends = (to_frame(self.boxes[looks], places + side * sizes) for side in (-0.5, 0.5))
        return Bodies(np.hstack([starts, ends - starts]), values[:, MIDDLE])


def look_at(onnx: bytes, pyramid: Pyramid, boxes: Boxes) -> Looks:
    logits, traits, maps = classify(onnx, fisheye_crops(pyramid, boxes, CROP_PX), OUTPUTS)
    return Looks(boxes, logits, traits, maps.reshape(-1, MAPS, CELLS, CELLS))


def look_both_ways(onnx: bytes, pyramid: Pyramid, boxes: Boxes) -> Looks:
    """The mean for each crop and its mirror image, which is steadier than either."""
    crops = fisheye_crops(pyramid, boxes, CROP_PX)
    outputs = classify(onnx, np.concatenate([crops, crops[:, :, ::-1]]), OUTPUTS)
    logits, traits, maps = (values.reshape(2, len(boxes), -1) for values in outputs)
    maps = maps.reshape(2, -1, MAPS, CELLS, CELLS)
    maps[1] = maps[1, ..., ::-1].copy()
    maps[1, :, STEP.start] *= -1
    return Looks(boxes, logits.mean(axis=0), traits.mean(axis=0), maps.mean(axis=0))


def any_jelly(logits: Floats) -> Floats:
    """The log odds that a box holds a jelly."""
    beliefs: Floats = np.logaddexp(logits[:, ONE], logits[:, MIXED]) - logits[:, OTHER]
    return beliefs


def one_jelly(logits: Floats) -> Floats:
    """The log odds that a box stands for one jelly."""
    beliefs: Floats = logits[:, ONE] - np.logaddexp(logits[:, OTHER], logits[:, MIXED])
    return beliefs
