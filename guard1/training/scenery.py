"""From some frames of one camera to what it usually sees."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from guard1.recognition.scenery import BANDS, SPREAD_SHRINK, SPREAD_STEPS_PER_GREY, USUAL_SHRINK, Scenery
from guard1.vision.arrays import Grey
from guard1.vision.pyramid import Pyramid

# With fewer frames, an animal could pass for scenery.
_FEWEST_FRAMES = 5
# The usual change at a place is one that this share of the frames stay within.
_USUAL_SHARE = 0.8
# Where there is no scenery, a patch must stand out by several grey levels.
_UNKNOWN_SPREAD_GREY = 1


def scenery_of(frames: Sequence[Grey]) -> Scenery:
    """The frames are views, reduced by USUAL_SHRINK."""
    if len(frames) < _FEWEST_FRAMES:
        return _packed(np.zeros((1, 1)), np.full((len(BANDS), 1), _UNKNOWN_SPREAD_GREY))
    size = Counter(frame.shape[::-1] for frame in frames).most_common(1)[0][0]
    alike = [cv2.resize(frame, size) for frame in frames]
    usual = np.median(alike, axis=0).astype(np.uint8)
    pyramids = [Pyramid(frame) for frame in (usual, *alike)]
    spreads = []
    for band in BANDS:
        first, *others = map(band._replace(shrink=band.shrink // USUAL_SHRINK).of, pyramids)
        changes = np.quantile(np.abs(others - first), _USUAL_SHARE, axis=0).astype(np.float32)
        # The camera sways, and a few frames give only a rough figure for each pixel.
        spread = cv2.GaussianBlur(cv2.dilate(changes, np.ones((3, 3))), (0, 0), band.sigma_px)
        coarse = [side * USUAL_SHRINK // SPREAD_SHRINK for side in size]
        spreads.append(cv2.resize(spread, coarse, interpolation=cv2.INTER_AREA))
    return _packed(usual, np.vstack(spreads))


def _packed(usual: Grey, spreads_grey: Grey) -> Scenery:
    usual_png, spread_png = (
        cv2.imencode(".png", cv2.convertScaleAbs(values.astype(np.float32)))[1].tobytes()
        for values in (usual, spreads_grey * SPREAD_STEPS_PER_GREY)
    )
    return Scenery(usual_png=usual_png, spread_png=spread_png)
