"""Two deployments side by side: the ratio of their abundances over the time that they share, and how they differ."""

from typing import Any

import numpy as np
import pandas as pd

from guard1.shore.abundance import Abundance
from guard1.shore.bins import BIN_S, Bins, Grouping, bin_frames
from guard1.shore.deployment import Deployment
from guard1.shore.optics import LIGHTS, field_of_view_in_water_deg
from guard1.shore.statistics.estimate import Estimate, interval_columns
from guard1.shore.statistics.tally import Kind, Unit


def common_unit(*deployments: Deployment) -> Unit:
    is_calibrated = all(each.frames["usable"].any() and not each.uncalibrated() for each in deployments)
    return "per_m3" if is_calibrated else "per_frame"


def ratios(first: Abundance, second: Abundance) -> pd.DataFrame:
    """The second over the first: a row for all animals, and one for each taxon that both have.

    It has no rows if they share no time. Like is compared with like: both per m³ or neither, both corrected or neither.
    """
    pair = first, second
    shared, shared_s = _shared_bins([first.deployment, second.deployment])
    unit, rows = common_unit(first.deployment, second.deployment), []
    for taxon in [None, *(taxon for taxon in first.taxa if taxon in second.taxa)] if shared_s else []:
        tallies = [abundance.tally(bins, taxon) for abundance, bins in zip(pair, shared, strict=True)]
        kind: Kind = "corrected" if all(tally.is_corrected[0] for tally in tallies) else "raw"
        below, above = (
            tally.estimate(kind, unit).times(abundance.share(tally, taxon, unit))
            for abundance, tally in zip(pair, tallies, strict=True)
        )
        row: dict[str, Any] = {"taxon": taxon or "all", "shared_s": shared_s, "unit": unit}
        row["status"] = "corrected" if kind == "corrected" else "unvalidated"
        for name, estimate in (("first", below), ("second", above), ("ratio", _ratio(above, below))):
            row.update(zip(interval_columns(name), estimate.interval()[0], strict=True))
        rows.append(row)
    return pd.DataFrame(rows)


def _shared_bins(deployments: list[Deployment]) -> tuple[list[Bins], float]:
    """For each, one bin of the hours in which both have a usable frame; or of the days, if they shoot less often."""
    by: Grouping = "hour" if all(each.frames["weight_s"].median() <= 3600 for each in deployments) else "day"
    keys = []
    for deployment in deployments:
        bins = bin_frames(deployment, by)
        keys.append(np.where((bins.of_frames >= 0) & deployment.frames["usable"], bins.keys[bins.of_frames], np.nan))
    shared = np.intersect1d(keys[0], keys[1])
    whole = [Bins("deployment", 0, np.zeros(1), np.where(np.isin(own, shared), 0, -1)) for own in keys]
    return whole, len(shared) * BIN_S[by]


def _ratio(above: Estimate, below: Estimate) -> Estimate:
    """Both were drawn from the same random numbers, so each draw of one is set against all of the other."""
    best = above.best / below.best if below.best[0] > 0 else np.full(1, np.nan)
    return Estimate(best, (above.draws.T / below.draws.clip(min=1e-30)).reshape(1, -1))


def differences(first: Deployment, second: Deployment) -> list[str]:
    """What, besides the sea, may set their counts apart. Each is the end of a sentence."""
    found = []
    if {run.model_sha256 for run in first.runs} != {run.model_sha256 for run in second.runs}:
        found.append(f"were counted by different models: {first.models()} against {second.models()}")
    elif _recognition(first) != _recognition(second):
        found.append("were counted with different settings under recognition")
    ours, theirs = _calibration(first), _calibration(second)
    if keys := [key for key in ours if ours[key] != theirs[key]]:
        found.append(f"differ in their calibrations, under {' and '.join(keys)}")
    return found


def _recognition(deployment: Deployment) -> dict[str, Any]:
    """Without the model's path, since its hash is compared."""
    settings = deployment.runs[-1].config.get("recognition") or {} if deployment.runs else {}
    return {key: value for key, value in settings.items() if key != "model"}


def _calibration(deployment: Deployment) -> dict[str, object]:
    calibration = deployment.calibration
    views = {light: getattr(calibration, light) for light in LIGHTS}
    return {"the field of view": field_of_view_in_water_deg(calibration), **views}
