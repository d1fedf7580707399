"""Where a review stands: the deployment's corrected abundance, and what more work would do for its interval."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from guard1.shore.abundance import Abundance
from guard1.shore.deployment import Deployment
from guard1.shore.review.catalogue import Crop, Picture
from guard1.shore.statistics.forecast import Forecast

# Two portions of work that take about as long.
MORE_CROPS, MORE_FRAMES = 100, 20
# A portion that narrows the interval by less than this share is not worth the while.
_WORTHWHILE = 0.03


class Estimate(Struct, rename="camel"):
    unit: Literal["per_frame", "per_m3"]
    value: float
    low: float
    high: float
    # How many more crops and frames, and the interval's expected width after each.
    more_crops: int
    width_after_crops: float
    more_frames: int
    width_after_frames: float


class Outlook(Struct, rename="camel"):
    # None until the counts are corrected.
    estimate: Estimate | None
    needed_crops: int
    needed_frames: int
    # The tab that helps most. None where more work would gain little, or none is left.
    best_tab: Literal["random", "frames"] | None


def outlook_of(deployment: Deployment, crops: Sequence[Crop], frames: Sequence[Picture]) -> Outlook:
    """`crops` and `frames` are those that the reviewer would be shown next."""
    abundance = Abundance(deployment)
    review, whole = abundance.review, abundance.table("deployment").iloc[0]
    correction = review.correction(None)
    if whole["status"] != "corrected" or not correction:
        # Frames come first, since each also settles the crops in it.
        if review.shortfall.frames and frames:
            return Outlook(None, *review.shortfall, "frames")
        return Outlook(None, *review.shortfall, "random" if review.shortfall.objects and crops else None)

    unit: Literal["per_frame", "per_m3"] = "per_frame" if np.isnan(whole["corrected_per_m3"]) else "per_m3"
    value, low, high = (float(whole[f"corrected_{unit}{end}"]) for end in ("", "_low", "_high"))
    forecast = Forecast(deployment, review, correction, unit == "per_m3", high - low)
    # The log may have grown since the review began, which moves its rows.
    objects = [(row, it.pick.band) for it in crops for row in deployment.rows_showing(it.picture.scene.sha256)[:1]]
    rows = [row for picture in frames for row in deployment.rows_showing(picture.scene.sha256)[:1]]
    after_crops, after_frames = forecast.width_after_objects(objects), forecast.width_after_frames(rows)
    estimate = Estimate(unit, value, low, high, len(crops), after_crops, len(frames), after_frames)
    if min(after_crops, after_frames) >= (1 - _WORTHWHILE) * (high - low):
        return Outlook(estimate, 0, 0, None)
    return Outlook(estimate, 0, 0, "random" if after_crops < after_frames else "frames")
