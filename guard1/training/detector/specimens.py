"""Machine-derived boxes for images of one specimen."""

import cv2
import numpy as np

from guard1.vision.arrays import Floats, Grey
from guard1.vision.rim import noise_grey, water_grey

_FAINTEST_GREY = 8
_NOISE_SIGMAS = 3
# Parts that are this close are joined, and those with this share of the heaviest one's contrast belong to the animal.
_GAP = np.ones((11, 11), np.uint8)
_PART_SHARE = 0.2
# Each side of a box cuts off this share of the animal's contrast, so that one faint speck does not move it.
_TRIMMED_SHARE = 0.005


def specimen_box(grey: Grey) -> Floats:
    """Left, top, width and height."""
    right, down, left, up = specimen_reaches(grey, 4)
    return np.array([-left, -up, right + left, down + up])


def specimen_reaches(grey: Grey, directions: int) -> Floats:
    """How far the animal reaches from the image's corner in evenly spaced directions, clockwise from the right."""
    contrast = _animal_contrast(grey)
    rows, columns = np.nonzero(contrast)
    angles = np.arange(directions // 2) * 2 * np.pi / directions
    along = np.outer(np.cos(angles), columns + 0.5) + np.outer(np.sin(angles), rows + 0.5)
    ends = []
    for distances in along:
        first = np.floor(distances.min())
        running = np.bincount((distances - first).astype(int), contrast[rows, columns]).cumsum()
        ends.append(first + np.searchsorted(running / running[-1], (_TRIMMED_SHARE, 1 - _TRIMMED_SHARE)))
    near, far = np.transpose(ends)
    return np.concatenate([far + 1, -near])


def _animal_contrast(grey: Grey) -> Floats:
    """By how much the animal's pixels stand out, lighter or darker. Where none does, the whole image is the animal."""
    smooth, water = cv2.GaussianBlur(grey, (3, 3), 0), water_grey(grey)
    excess = np.abs(smooth.astype(np.float32) - water) - max(_FAINTEST_GREY, _NOISE_SIGMAS * noise_grey(grey))
    if excess.max() <= 0:
        return np.ones(grey.shape)
    _, parts = cv2.connectedComponents(cv2.dilate((excess > 0).view(np.uint8), _GAP))
    weights = np.bincount(parts.ravel(), excess.clip(0).ravel())
    contrast: Floats = excess.clip(0) * (weights >= _PART_SHARE * weights.max())[parts]
    return contrast
