"""What one camera usually sees, and by how much a frame departs from that at each place and size."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from msgspec import Struct

from guard1.errors import ModelError
from guard1.vision.arrays import Floats, Grey
from guard1.vision.pyramid import Pyramid

# Scenery is kept at these reductions of the view.
USUAL_SHRINK, SPREAD_SHRINK = 2, 8
SPREAD_STEPS_PER_GREY = 16
# Even where nothing ever changed, this much is noise.
_LEAST_SPREAD_GREY = 0.15
_BAND_RATIO, _LENGTH_SIGMAS = 1.6, 3.6


class Band(NamedTuple):
    """The difference of two blurs, which is strongest in the middle of a patch of one size."""

    shrink: int
    sigma_px: float

    @property
    def length_px(self) -> float:
        """Of that patch, in the view."""
        return _LENGTH_SIGMAS * self.sigma_px * self.shrink

    def of(self, pyramid: Pyramid) -> Floats:
        grey = pyramid[self.shrink].astype(np.float32)
        narrow, wide = (cv2.GaussianBlur(grey, (0, 0), self.sigma_px * ratio) for ratio in (1, _BAND_RATIO))
        return narrow - wide


BANDS = (Band(2, 1.5), Band(2, 2.4), Band(4, 1.9), Band(4, 3.0), Band(8, 2.4), Band(8, 3.8))


class Departure(NamedTuple):
    """In one band. Both are pictures in grey levels."""

    change: Floats
    usual_change: Floats


class Scenery(Struct, frozen=True, kw_only=True):
    """Two grey PNGs. Of a camera that sees only water, or that moves, they are featureless."""

    usual_png: bytes
    # The usual size of the change in each band, one picture below the other.
    spread_png: bytes

    def usual(self, size_px: tuple[int, int]) -> Pyramid:
        return _unpacked(self, size_px)[0]

    def departures(self, pyramid: Pyramid) -> list[Departure]:
        _, layers = _unpacked(self, pyramid.size_px)
        return [Departure(band.of(pyramid) - usual, spread) for band, usual, spread in layers]


@lru_cache(maxsize=1)
def _unpacked(scenery: Scenery, size_px: tuple[int, int]) -> tuple[Pyramid, list[tuple[Band, Floats, Floats]]]:
    """The usual picture at the size of a view, and for each band its usual values and their spread."""
    usual, layers = Pyramid(cv2.resize(_decoded(scenery.usual_png), size_px)), []
    spreads = _decoded(scenery.spread_png) / np.float32(SPREAD_STEPS_PER_GREY) + _LEAST_SPREAD_GREY
    for band, spread in zip(BANDS, np.array_split(spreads, len(BANDS)), strict=True):
        values = band.of(usual)
        layers.append((band, values, cv2.resize(spread, values.shape[::-1])))
    return usual, layers


def _decoded(png: bytes) -> Grey:
    if (grey := cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)) is None:
        raise ModelError("The model's picture of its site is damaged. Train it again.")
    return grey
