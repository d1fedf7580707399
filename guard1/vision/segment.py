"""Enhancement and background-foreground segmentation: sections 2.3.1 and 2.3.2 of the GUARD1 paper."""

from functools import cache

import cv2
import numpy as np

from guard1.config.vision import Scale
from guard1.vision.arrays import Floats, Grey

# The mean of the negative part of Gaussian noise is this share of its standard deviation.
_DIP_PER_SIGMA = 0.4
# The background varies slowly, so it is estimated on a grid this much coarser.
_BACKGROUND_SHRINK = 4


def enhance(grey: Grey, clip_limit: float) -> Grey:
    return cv2.createCLAHE(clip_limit, (8, 8)).apply(grey) if clip_limit else grey


def segment(enhanced: Grey, scale: Scale) -> Grey:
    """A mask that is not 0 where the frame is brighter than its box-filtered background."""
    if scale.noise_sigmas:
        mask = _above_local_noise(enhanced.astype(np.float32), scale)
    else:
        lift = cv2.subtract(enhanced, cv2.blur(enhanced, (scale.box_px, scale.box_px)))
        mask = (lift > scale.brighter_by_grey).view(np.uint8)
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _disc(scale.closing_px)) if scale.closing_px > 1 else mask


def _above_local_noise(frame: Floats, scale: Scale) -> Grey:
    size = frame.shape[::-1]
    coarse_size = (max(1, size[0] // _BACKGROUND_SHRINK), max(1, size[1] // _BACKGROUND_SHRINK))
    box = (scale.box_px // _BACKGROUND_SHRINK | 1,) * 2

    coarse = cv2.resize(frame, coarse_size)
    # An animal lifts the average around it, which would hide its faint parts. So average again without its excess.
    background = cv2.blur(coarse, box)
    for _ in range(2):
        background = cv2.blur(np.minimum(coarse, background + scale.brighter_by_grey), box)
    # Noise and clutter dip below the background as well as rising above it. An animal only rises.
    dips = cv2.blur(np.maximum(background - coarse, 0), box)
    margin = dips * (scale.noise_sigmas / _DIP_PER_SIGMA) + scale.brighter_by_grey
    if scale.peak_share:
        peaks = cv2.blur(cv2.dilate(coarse - background, np.ones((5, 5), np.uint8)), (3, 3))
        margin = np.maximum(margin, peaks * scale.peak_share)
    return cv2.compare(frame, cv2.resize(background + margin, size), cv2.CMP_GT)


@cache
def _disc(diameter_px: int) -> Grey:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter_px, diameter_px))
