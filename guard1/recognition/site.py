"""A linear layer that corrects the shipped verdict at one site, and names the taxa that were labelled there."""

from functools import cached_property

import cv2
import numpy as np
from msgspec import Struct

from guard1.errors import ModelError
from guard1.recognition.sightings import Sightings
from guard1.vision.arrays import Boxes, Floats, Grey
from guard1.vision.crops import cut_crops
from guard1.vision.pyramid import Pyramid

# Scenery is kept and compared at this reduction of the view.
SCENERY_SHRINK = 2
_PATCH_PX, _SWAY_PX = 24, 3


class SiteHead(Struct, frozen=True, kw_only=True, dict=True):
    # For each of the model's labels: a weight for each of `head_inputs`.
    weights: tuple[tuple[float, ...], ...]
    # What the camera usually sees, as a grey PNG. Where it sees only water, this is featureless and changes nothing.
    scenery_png: bytes

    @cached_property
    def _matrix(self) -> Floats:
        return np.array(self.weights).T

    @cached_property
    def scenery(self) -> Grey:
        if (scenery := cv2.imdecode(np.frombuffer(self.scenery_png, np.uint8), cv2.IMREAD_GRAYSCALE)) is None:
            raise ModelError("The model's picture of its site is damaged. Train it again.")
        return scenery

    def logits(self, pyramid: Pyramid, sightings: Sightings, beliefs: Floats) -> Floats:
        inputs = head_inputs(pyramid, sightings, beliefs, self.scenery)
        if inputs.shape[1] != len(self._matrix):
            raise ModelError("The model's last layer does not match its networks. Train it again.")
        return inputs @ self._matrix


def head_inputs(pyramid: Pyramid, sightings: Sightings, beliefs: Floats, scenery: Grey) -> Floats:
    """A constant 1, the formulas' verdict as log odds, the likeness to the scenery, and all else that was seen."""
    likeness = _likeness(pyramid[SCENERY_SHRINK], scenery, sightings.bodies / SCENERY_SHRINK)
    # The logarithm tames the terminals that have no bound.
    terminals = np.sign(sightings.terminals) * np.log1p(np.abs(sightings.terminals))
    return np.column_stack([np.ones(len(beliefs)), beliefs, likeness, terminals, sightings.traits])


def _likeness(frame: Grey, scenery: Grey, boxes: Boxes) -> Floats:
    """The best correlation of each box's patch with the same place in the scenery, allowing for a little sway."""
    own, usual = (
        cut_crops(Pyramid(picture), boxes, _PATCH_PX) for picture in (frame, cv2.resize(scenery, frame.shape[::-1]))
    )
    inner = np.s_[_SWAY_PX:-_SWAY_PX, _SWAY_PX:-_SWAY_PX]
    pairs = zip(map(_without_slope, usual), map(_without_slope, own), strict=True)
    return np.array([cv2.matchTemplate(there, here[inner], cv2.TM_CCOEFF_NORMED).max() for there, here in pairs])


def _without_slope(patch: Grey) -> Floats:
    """Any two patches under one lamp share its slope of light."""
    values = patch.astype(np.float32)
    detail: Floats = values - cv2.blur(values, (11, 11))
    return detail
