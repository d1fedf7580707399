"""Whether an object shows the same fine detail in another frame, and how far it has moved."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from guard1.vision.arrays import Boxes, Floats
from guard1.vision.crops import cut_crops
from guard1.vision.pyramid import Pyramid

_PATCH_PX = 32
# A look is the middle of a patch, so that it is still found when the mooring sways by this much.
_SWAY_PX = 3
LOOK_PX = _PATCH_PX - 2 * _SWAY_PX
# A shift is measured to about this, in pixels of the patch.
_SHIFT_ERROR_PX = 0.25
_FARTHEST_SWAY_PX = math.hypot(_SWAY_PX, _SWAY_PX) + _SHIFT_ERROR_PX
_SAME_LOOK = 0.75


class Match(NamedTuple):
    # The look as the other frame shows it.
    look: Floats
    moved_px: float

    def has_kept_still(self, elapsed_s: float, static_after_s: float) -> bool:
        """The slowest animal is taken to cross the whole of the sway in `static_after_s`."""
        return self.moved_px + _SHIFT_ERROR_PX <= _FARTHEST_SWAY_PX * abs(elapsed_s) / static_after_s


def look_of(scene: Pyramid, box: Boxes) -> Floats:
    """Values from -127 to 127."""
    return _detail(scene, box)[_SWAY_PX:-_SWAY_PX, _SWAY_PX:-_SWAY_PX]


def find_look(look: Floats, scene: Pyramid, box: Boxes) -> Match | None:
    """None if the scene shows something else in that box."""
    patch = _detail(scene, box)
    likenesses = cv2.matchTemplate(patch, look, cv2.TM_CCOEFF_NORMED)
    _, likeness, _, (x, y) = cv2.minMaxLoc(likenesses)
    # OpenCV finds a look without any detail everywhere.
    if likeness <= _SAME_LOOK or not look.any():
        return None
    moved_px = math.hypot(_shift_px(likenesses[y], x), _shift_px(likenesses[:, x], y))
    return Match(patch[y : y + LOOK_PX, x : x + LOOK_PX], moved_px)


def _shift_px(likenesses: Floats, best: int) -> float:
    """How far the best match is from the middle. A parabola through its neighbours gives the fraction of a pixel."""
    if not 0 < best < len(likenesses) - 1:
        return best - _SWAY_PX
    before, peak, after = likenesses[best - 1 : best + 2].tolist()
    return float(best - _SWAY_PX + (after - before) / max(2 * (2 * peak - before - after), 1e-6))


def _detail(scene: Pyramid, box: Boxes) -> Floats:
    """Any two bright blobs look alike until their broad shape is taken out."""
    patch = cut_crops(scene, box[None], _PATCH_PX)[0].astype(np.float32)
    detail: Floats = cv2.GaussianBlur(patch, (3, 3), 0.7) - cv2.blur(patch, (7, 7))
    return detail * np.float32(127 / max(cv2.norm(detail, cv2.NORM_INF), 1e-3))
