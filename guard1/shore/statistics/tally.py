"""The counts of one set of bins, and the abundance that they give."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaincinv

from guard1.shore.deployment import Deployment, Floats, Indices
from guard1.shore.optics import LIGHTS, calibration_errors
from guard1.shore.statistics.bands import Band
from guard1.shore.statistics.correction import DRAWS, Correction
from guard1.shore.statistics.estimate import TAILS, Draws, Estimate
from guard1.shore.statistics.patchiness import Patchiness

Kind = Literal["raw", "corrected"]
Unit = Literal["per_frame", "per_m3"]
KINDS: tuple[Kind, ...] = ("raw", "corrected")
UNITS: tuple[Unit, ...] = ("per_frame", "per_m3")

# A frame without animals still has this share of a usual frame's say in the make-up of its bin.
_EMPTY_SAY = 0.02
_CHUNK_BINS = 4096


def animals_by_frame(counts: Floats, correction: Correction | None) -> Floats:
    return np.asarray(correction.objects @ correction.animals.mean(axis=1), float) if correction else counts


def counted_share(deployment: Deployment, correction: Correction | None) -> float:
    """The share of all animals that the model counted."""
    if not correction:
        return 1
    counts = deployment.counts(None)
    _, rows, block_of = np.unique(correction.blocks, return_index=True, return_inverse=True)
    counted = counts @ correction.shares(rows, np.full(len(rows), Band.COUNTED)).mean(axis=1)[block_of]
    return float(np.clip(counted / max(animals_by_frame(counts, correction).sum(), 1e-9), 0.01, 1))


class Tally:
    """`bin_of` gives each frame's bin, or -1, and `counts` its animals. What is not known of a bin is NaN."""

    def __init__(
        self,
        deployment: Deployment,
        bin_of: Indices,
        bins: int,
        counts: Floats,
        patchiness: Patchiness,
        correction: Correction | None,
    ) -> None:
        self.deployment, self.patchiness, self.correction = deployment, patchiness, correction
        self._frames, self._counts, self._size = deployment.frames, counts, bins
        # The frames that count, and the bin of each.
        self.rows = np.flatnonzero(self._frames["usable"].to_numpy() & (bin_of >= 0))
        self.bins = bin_of[self.rows]
        self.usable_frames = np.bincount(self.bins, minlength=bins)
        # 1, or NaN in a gap.
        self.seen = np.where(self.usable_frames > 0, 1, np.nan)
        self.count = self.total(counts) * self.seen
        uncovered = self.total(~correction.covers) if correction else np.ones(bins)
        self.is_corrected = (self.usable_frames > 0) & (uncovered == 0)
        weight_s = self._frames["weight_s"].to_numpy()
        # Each frame's share of its bin's time.
        self._shares = weight_s[self.rows] / self.total(weight_s)[self.bins]
        self._matrices: dict[Unit, sparse.csr_array] = {}
        self._estimates: dict[tuple[Kind, Unit], Estimate] = {}

    def total(self, of_frames: pd.Series | Floats) -> Floats:
        return np.bincount(self.bins, np.asarray(of_frames, float)[self.rows], self._size).astype(float)

    def weights(self, unit: Unit) -> sparse.csr_array:
        """Bins by frames: what one animal in a frame adds to its bin's abundance."""
        if unit not in self._matrices:
            cells = np.nan_to_num(self._weights(unit)), (self.bins, self.rows)
            self._matrices[unit] = sparse.csr_array(cells, (self._size, len(self._frames)))
        return self._matrices[unit]

    def make_up(self, unit: Unit, group_of: Indices, groups: int) -> sparse.csr_array:
        """Bins by groups of frames: the share of a bin's animals that are in each."""
        say = np.nan_to_num(self._weights(unit)) * (self.animals[self.rows] + _EMPTY_SAY * self.animals.mean() + 1e-9)
        shares = say / np.bincount(self.bins, say, self._size).clip(min=1e-300)[self.bins]
        return sparse.csr_array((shares.astype(np.float32), (self.bins, group_of[self.rows])), (self._size, groups))

    @cached_property
    def animals(self) -> Floats:
        """In each frame."""
        return animals_by_frame(self._counts, self.correction)

    def best(self, unit: Unit) -> Floats:
        """Corrected where the review allows, and raw elsewhere. Without an interval, it is quick."""
        raw = self._raw(unit)
        if not self.is_corrected.any():
            return raw
        weights = self.weights(unit)
        chunks = (weights[start : start + _CHUNK_BINS] for start in range(0, self._size, _CHUNK_BINS))
        corrected = np.concatenate([_median(self._corrected_draws(chunk)) for chunk in chunks])
        return np.where(self.is_corrected & ~np.isnan(raw), corrected, raw)

    def estimate(self, kind: Kind, unit: Unit) -> Estimate:
        """Jeffreys' distribution for the number of independent sightings that the count is worth.

        A corrected one takes that once for each draw of the correction.
        """
        if (kind, unit) not in self._estimates:
            step, best = self._step(unit), self._raw(unit)
            means = np.broadcast_to(best[:, None].astype(np.float32), (self._size, DRAWS))
            if kind == "corrected":
                step = np.where(self.is_corrected, step, np.nan)
                if self.correction and np.isfinite(step).any():
                    step *= self.correction.widening(weights := self.weights(unit))
                    means = self._corrected_draws(weights)
                best = np.where(np.isnan(step), np.nan, _median(means))
            steps, known = step[:, None].astype(np.float32), np.isfinite(step)
            draws = np.full(means.shape, np.nan, np.float32)
            sightings = np.random.default_rng(0).standard_gamma(means[known] / steps[known] + 0.5, dtype=np.float32)
            draws[known] = steps[known] * sightings
            if self._is_doubted(unit):
                draws *= self.make_up(unit, self._frames["light"].to_numpy(), len(LIGHTS)) @ (1 / self._volume_errors)
            self._estimates[kind, unit] = Estimate(best, draws)
        return self._estimates[kind, unit]

    def best_estimate(self, unit: Unit) -> Estimate:
        """Corrected where the review allows, and raw elsewhere."""
        if self.is_corrected[self.usable_frames > 0].all():
            return self.estimate("corrected", unit)
        raw, corrected = (self.estimate(kind, unit) for kind in KINDS)
        best = np.where(self.is_corrected, corrected.best, raw.best)
        return Estimate(best, np.where(self.is_corrected[:, None], corrected.draws, raw.draws))

    def interval(self, kind: Kind, unit: Unit, factor: Estimate | None = None) -> Floats:
        """As `Estimate.interval`."""
        if kind == "corrected" and not self.is_corrected.any():
            return np.full((self._size, 3), np.nan)
        if kind == "corrected" or factor or self._is_doubted(unit):
            return self.estimate(kind, unit).times(factor).interval()
        # With nothing else in doubt, the ends are known exactly.
        raw, step = self._raw(unit), self._step(unit)
        low, high = (step * gammaincinv(raw / step + 0.5, tail) for tail in TAILS)
        return np.column_stack([raw, np.minimum(low, raw), high])

    @cached_property
    def _volume_errors(self) -> Draws:
        return np.asarray(calibration_errors(self.deployment.calibration, DRAWS)[0], np.float32)

    def _is_doubted(self, unit: Unit) -> bool:
        return unit == "per_m3" and bool((self._volume_errors != 1).any())

    def _exposures(self, unit: Unit) -> Floats:
        return self._frames["volume_m3"].to_numpy()[self.rows] if unit == "per_m3" else np.ones(len(self.rows))

    def _weights(self, unit: Unit) -> Floats:
        return np.asarray(self._shares / self._exposures(unit))

    def _raw(self, unit: Unit) -> Floats:
        return np.asarray(np.bincount(self.bins, self._weights(unit) * self._counts[self.rows], self._size) * self.seen)

    def _step(self, unit: Unit) -> Floats:
        """What one more independent sighting would add. The variance of the estimate is this times its mean."""
        squares = np.bincount(self.bins, self._weights(unit) ** 2 * self._exposures(unit), self._size)
        return np.asarray(squares * self.patchiness.dispersion(self.count / self.usable_frames))

    def _corrected_draws(self, weights: sparse.csr_array) -> Draws:
        assert self.correction
        return np.asarray((weights.astype(np.float32) @ self.correction.objects) @ self.correction.animals)


def _median(draws: Draws) -> Floats:
    """Sorting short rows is several times as quick as `np.median`."""
    return np.asarray(np.sort(draws, axis=1)[:, DRAWS // 2 - 1 : DRAWS // 2 + 1].mean(axis=1, dtype=float))
