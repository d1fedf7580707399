"""The water around one object, as the outermost pixels of its picture show it."""

import numpy as np

from guard1.vision.arrays import Colour, Floats, Grey

# The standard deviation of Gaussian noise is this many times its median deviation.
_SIGMAS_PER_MEDIAN_DEVIATION = 1.48


def rim(pixels: Grey | Colour) -> Floats:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def water_grey(grey: Grey) -> int:
    return int(np.median(rim(grey)))


def noise_grey(grey: Grey) -> float:
    return float(_SIGMAS_PER_MEDIAN_DEVIATION * np.median(np.abs(rim(grey).astype(int) - water_grey(grey))))
