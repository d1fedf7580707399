"""Crops that look alike, so that many can be named at once."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from guard1.shore.deployment import Floats
from guard1.shore.pictures import Sighting, shown_pixels
from guard1.vision.crops import CONTRAST_FLOOR_GREY, normalised

_SIDE_PX = 24
_RINGS = 6


def most_alike(sightings: Sequence[Sighting], number: int) -> list[int]:
    """The places of so many that can be shown. After the first, each is the one most like any that was taken."""
    looks = {place: look for place, look in enumerate(map(_look, sightings)) if look is not None}
    distances, taken = dict.fromkeys(looks, np.inf), list[int]()
    while distances and len(taken) < number:
        taken.append(nearest := min(distances, key=distances.__getitem__))
        del distances[nearest]
        distances = {it: min(far, float(np.linalg.norm(looks[it] - looks[nearest]))) for it, far in distances.items()}
    return taken


@lru_cache(maxsize=1024)
def _look(sighting: Sighting) -> Floats | None:
    """Size, shape, contrast, colour and pattern. A difference of 1 in any of them is plain to the eye."""
    pixels = shown_pixels(sighting)
    if pixels is None:
        return None
    small = cv2.resize(pixels, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA).astype(float)
    pattern = normalised(small.transpose(2, 0, 1)).mean(axis=0)
    # Rings around the middle look the same however the animal is turned.
    radius = np.hypot(*(np.indices(pattern.shape) - (_SIDE_PX - 1) / 2))
    ring = np.minimum(radius * 2 * _RINGS // _SIDE_PX, _RINGS - 1)
    rings = [measure(pattern[ring == number]) for number in range(_RINGS) for measure in (np.mean, np.std)]
    contrast = small.std(axis=(0, 1)).mean() + CONTRAST_FLOOR_GREY
    tint = small[ring < _RINGS / 2].mean(axis=0) - small[ring == _RINGS - 1].mean(axis=0)
    short_px, long_px = np.sort(sighting.box[2:]) + 1
    return np.array([*np.log2([long_px, long_px / short_px, contrast]), *(tint - tint.mean()) / contrast, *rings])
