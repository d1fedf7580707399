"""Abundance by time or depth: raw and corrected, per frame and per m³, with 95% intervals."""

from enum import IntEnum
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaincinv

from guard1.errors import InputError
from guard1.records import TimeSource
from guard1.shore.deployment import Deployment, Floats, Indices
from guard1.shore.statistics.correction import DRAWS, Correction, Review
from guard1.shore.statistics.patchiness import measure_patchiness

Grouping = Literal["hour", "day", "depth", "hour-of-day", "deployment"]

BIN_S = {"hour": 3600, "day": 86400}
UNITS = ("per_frame", "per_m3")
# A longer gap, such as a clock that restarts in 1970 leaves, is listed by its first and last bins alone.
MAX_LISTED_GAP = 2000

_TAILS = (0.025, 0.975)
_CHUNK_BINS = 4096


class Qartod(IntEnum):
    PASS = 1
    NOT_EVALUATED = 2
    SUSPECT = 3
    FAIL = 4
    MISSING = 9


class Abundance:
    """Tables of one deployment. Those of one taxon, asked for in a row, share one fit of the correction."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.review = Review(deployment)

    def table(self, by: Grouping = "day", taxon: str | None = None, depth_bin_m: float = 10) -> pd.DataFrame:
        """One row a bin, for one taxon or for all together. A gap is NaN. docs/abundance.md lists the columns."""
        if taxon is not None and taxon not in self.deployment.taxa:
            raise InputError(f"'{taxon}' is not counted here. Use one of: {', '.join(self.deployment.taxa)}.")
        # A model with one label counts every animal under it, whatever finer names the reviewer used.
        taxon = taxon if len(self.deployment.taxa) > 1 else None
        frames = self.deployment.frames
        table, bin_of = bin_frames(frames, by, depth_bin_m)
        rows = np.flatnonzero(frames["usable"] & (bin_of >= 0))
        used, counts, bins = frames.iloc[rows], self.deployment.counts(taxon)[rows], bin_of[rows]

        def total(values: pd.Series | Floats) -> Floats:
            return np.bincount(bins, values, len(table)).astype(float)

        table["frames"] = np.bincount(bin_of[bin_of >= 0], minlength=len(table))
        table["usable_frames"] = np.bincount(bins, minlength=len(table))
        table["doubtful_frames"] = total(used["doubtful"]).astype(int)
        seen = np.where(table["usable_frames"] > 0, 1, np.nan)
        table["observed_s"] = total(used["weight_s"])
        table["volume_m3"] = total(used["volume_m3"]) * seen
        table["count"] = total(counts) * seen
        table["unknowns"] = total(used["unknowns"]) * seen
        table["static"] = total(used["static"]) * seen
        depths = used["depth_m"].groupby(bins)
        table["depth_mean_m"], table["depth_min_m"], table["depth_max_m"] = depths.mean(), depths.min(), depths.max()

        share = used["weight_s"].to_numpy() / table["observed_s"].to_numpy()[bins]
        patchiness = measure_patchiness(frames, self.deployment.counts(taxon), hourly=by in ("hour", "hour-of-day"))
        dispersion = patchiness.dispersion((table["count"] / table["usable_frames"]).to_numpy())
        correction = self.review.correction(taxon)
        covered = seen * np.where(total(~correction.covers[rows]) == 0, 1, np.nan) if correction else seen * np.nan
        table["status"] = np.select([np.isnan(seen), np.isnan(covered)], ["gap", "unvalidated"], "corrected")
        table["qartod"] = _qartod(table)
        for unit, exposure in zip(UNITS, (np.ones(len(rows)), used["volume_m3"].to_numpy()), strict=True):
            weight = share / exposure
            raw = total(weight * counts) * seen
            # What one more independent sighting would add. The variance of the estimate is this times its mean.
            step = total(weight**2 * exposure) * dispersion
            table[_columns("raw", unit)] = _raw_interval(raw, step)
            table[_columns("corrected", unit)] = np.nan
            if correction and np.isfinite(step).any():
                weights = sparse.csr_array((np.nan_to_num(weight), (bins, rows)), (len(table), len(frames)))
                table[_columns("corrected", unit)] = _corrected_interval(weights, correction, step * covered)
        return table


def _qartod(table: pd.DataFrame) -> Indices:
    """Only the images are judged: a bloom is no spike, and a run of zeros is no flat line."""
    good = table["usable_frames"] - table["doubtful_frames"]
    faults = [table["frames"] == 0, table["usable_frames"] == 0, good <= table["frames"] / 2]
    return np.select(faults, [Qartod.MISSING, Qartod.FAIL, Qartod.SUSPECT], Qartod.PASS)


def _columns(kind: str, unit: str) -> list[str]:
    return [f"{kind}_{unit}{end}" for end in ("", "_low", "_high")]


def bin_frames(frames: pd.DataFrame, by: Grouping, depth_bin_m: float) -> tuple[pd.DataFrame, Indices]:
    """The bins, with the empty ones between them, and each frame's bin, which is -1 without a depth or a date."""
    if by == "deployment":
        return pd.DataFrame(index=[0]), np.zeros(len(frames), np.intp)
    time_s = frames["time_s"].where(frames["dated"])
    of_known_hour_s = time_s.where(frames["time_source"] != TimeSource.DATE_ONLY)
    # Without any, the report still has its plots, and says what they show.
    if by != "day" and of_known_hour_s.notna().any():
        time_s = of_known_hour_s
    if by == "hour-of-day":
        return pd.DataFrame({"hour": range(24)}), (time_s // 3600 % 24).fillna(-1).to_numpy(np.intp)
    if by == "depth":
        if not 0.01 <= depth_bin_m <= 11000:
            raise InputError(f"A depth bin of {depth_bin_m} m is not allowed. Give 0.01 to 11000 m.")
        if frames["depth_m"].isna().all():
            raise InputError("No frame has a depth. Group by hour or by day, or give metadata.depth_m.")
        # At the surface a pressure sensor can read a little below zero.
        index = np.floor(frames["depth_m"].clip(lower=0).to_numpy() / depth_bin_m)
    elif by in BIN_S:
        index = time_s.to_numpy() // BIN_S[by]
    else:
        raise InputError(f"Cannot group by '{by}'. Use one of: {', '.join(get_args(Grouping))}.")
    filled = np.unique(index[~np.isnan(index)])
    stretches = np.split(filled, np.flatnonzero(np.diff(filled) > MAX_LISTED_GAP) + 1)
    listed = np.concatenate([np.arange(stretch[0] - 1, stretch[-1] + 2) for stretch in stretches])[1:-1]
    bin_of = np.where(np.isnan(index), -1, np.searchsorted(listed, index))
    if by == "depth":
        return pd.DataFrame({"top_m": listed * depth_bin_m, "bottom_m": (listed + 1) * depth_bin_m}), bin_of
    return pd.DataFrame({"time_s": listed * BIN_S[by]}), bin_of


def _raw_interval(raw: Floats, step: Floats) -> Floats:
    """Jeffreys' interval for the number of independent sightings that the count is worth."""
    low, high = (step * gammaincinv(raw / step + 0.5, tail) for tail in _TAILS)
    return np.column_stack([raw, np.minimum(low, raw), high])


def _corrected_interval(weights: sparse.csr_array, correction: Correction, step: Floats) -> Floats:
    """As `_raw_interval`, once for each draw of the correction."""
    rng = np.random.default_rng(0)
    objects = (weights @ correction.objects).astype(np.float32)
    step = step * correction.widening(weights)
    result = np.full((len(step), 3), np.nan)
    known = np.flatnonzero(np.isfinite(step))
    for start in range(0, len(known), _CHUNK_BINS):
        bins = known[start : start + _CHUNK_BINS]
        draws = objects[bins] @ correction.animals
        middle = np.median(draws, axis=1).astype(float)
        noisy = step[bins, None] * rng.standard_gamma(draws / step[bins, None] + 0.5)
        noisy.sort(axis=1)
        low, high = noisy[:, [round(tail * (DRAWS - 1)) for tail in _TAILS]].T
        result[bins] = np.column_stack([middle, np.minimum(low, middle), np.maximum(high, middle)])
    return result
