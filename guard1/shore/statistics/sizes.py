"""What an animal of each bin amounts to on average: its volume, its carbon, and its chance of each size class.

Times the abundance, these give biovolume, carbon and size classes. The review says how many animals each counted object
stands for, and `ranging` how large those truly are. docs/ecology.md describes the method.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from guard1.config.site import CarbonRelation
from guard1.logbook.labels import OTHER
from guard1.shore.deployment import Deployment, Floats, Indices
from guard1.shore.objects import biovolume_ml, without_disowned
from guard1.shore.optics import calibration_errors, even_normals
from guard1.shore.statistics import ranging
from guard1.shore.statistics.bands import Band
from guard1.shore.statistics.composition import UNNAMED, sampled_animals
from guard1.shore.statistics.correction import DRAWS, Review
from guard1.shore.statistics.estimate import Draws, Estimate
from guard1.shore.statistics.ranging import STEP
from guard1.shore.statistics.size_cells import SizeCells
from guard1.shore.statistics.tally import Tally, counted_share

# By the names of their columns.
SIZE_CLASSES = {
    "length_under_10_mm": (0, 10),
    "length_10_20_mm": (10, 20),
    "length_20_40_mm": (20, 40),
    "length_40_80_mm": (40, 80),
    "length_80_160_mm": (80, 160),
    "length_over_160_mm": (160, math.inf),
}

# Sizes are fitted this often, and each fit serves several draws.
_FITS = DRAWS // 4
# The distribution of true lengths is fitted for each period with this many independent animals.
_PERIOD_ANIMALS, _MAX_PERIODS = 200, 12
# A few animals that happen to be alike do not show that all are. So this many more are taken to vary in volume as is
# usual: with this variance, over the square of the mean.
_PRIOR_ANIMALS, _PRIOR_VARIATION = 5, 2.0
# What the fits do not show: the error of their own form, in natural logs of length.
_FORM_SD = 0.1
# Each bin is taken to hold so many more objects, typical of its period, so that an empty one has a size too. The
# animals that a reviewer has named are so few that they mostly speak for the whole deployment.
_TYPICAL_OBJECTS, _TYPICAL_NAMED = 1, 6
_MG = {"ug": 0.001, "µg": 0.001, "mg": 1, "g": 1000}
_MM = {"mm": 1, "cm": 10}


class _Means(NamedTuple):
    # Bins by draws. They hold the luck of whole periods; a bin that is only part of one has more.
    draws: Draws
    # The variance among animals, over the square of their mean.
    variation: float
    # The independent animals that each bin's mean rests on, and those in the periods that it spans.
    own: Floats
    shared: Floats


class _Binned(NamedTuple):
    """How the objects fall into the bins of one tally."""

    tally: Tally
    # For each object: its bin, and what it adds to that bin's abundance.
    bins: Indices
    weights: Floats
    # For each bin: its objects; its share of animals in each period; the weight of each period's typical object.
    objects: Indices
    spread: sparse.csr_array
    typical: sparse.csr_array
    # Bins by draws: the weighted animals that all of those stand for.
    animals: Draws


def sizes_of(
    deployment: Deployment, review: Review, objects: pd.DataFrame, taxon: str | None, lingering: float
) -> "Sizes | None":
    """`objects` are the counted ones, and `taxon` None is all animals. None where none of them has a length in mm."""
    objects = objects[objects["length_mm"] > 0]
    sample = review.sample[review.sample["band"] == Band.COUNTED]
    name = deployment.taxa[0] if taxon == UNNAMED else taxon
    sample = sample[["row", "number"]].assign(is_animal=sample["label"] == name if name else sample["label"] != OTHER)
    is_named = taxon is not None and taxon not in deployment.taxa
    if is_named:
        # Only those that the reviewer saw are known to be of the taxon, and few of them show one animal twice.
        lingering *= len(sample) / max(len(objects), 1)
        objects = objects.merge(sample[sample["is_animal"]], on=["row", "number"])
    elif review.lights:
        objects = objects.merge(sample, "left", on=["row", "number"])
    else:
        objects = without_disowned(deployment, objects)
    return Sizes(deployment, review, objects, taxon, 1 + lingering) if len(objects) else None


class Sizes:
    """Where `objects` has `is_animal`, it gives the reviewer's word on a random sample of them.

    `repeats` is the number of sightings that are worth one independent animal.
    """

    def __init__(
        self, deployment: Deployment, review: Review, objects: pd.DataFrame, taxon: str | None, repeats: float
    ) -> None:
        self._objects, self._frames, self._repeats = objects, len(deployment.frames), repeats
        is_named = taxon is not None and taxon not in deployment.taxa
        self._typical = _TYPICAL_NAMED if is_named else _TYPICAL_OBJECTS
        reviewed = objects.get("is_animal", pd.Series(np.nan, objects.index)).to_numpy(float)
        is_reviewed = np.isfinite(reviewed)
        animals = len(objects) * (reviewed[is_reviewed].sum() + 1) / (is_reviewed.sum() + 1) / repeats
        self._cells = cells = SizeCells(deployment, objects, int(np.clip(animals // _PERIOD_ANIMALS, 1, _MAX_PERIODS)))
        self._in_periods = np.bincount(cells.period, cells.objects)
        self._latest: _Binned | None = None

        rng = np.random.default_rng(3)
        # Cells by fits: the animals that an object stands for.
        weights = np.ones((len(cells.objects), _FITS), np.float32)
        if "is_animal" in objects and not is_named:
            weights = cells.chances(cells.of_objects[is_reviewed], reviewed[is_reviewed], _FITS, rng) + 1e-9
        sampled = sampled_animals(deployment, review)
        log_mm = np.log(sampled["side_px"].clip(lower=1) * deployment.frames["mm_per_px"].to_numpy()[sampled["row"]])
        # A model's own taxa are corrected one at a time, without the fit of all animals that this needs.
        if review.lights and taxon not in deployment.taxa and (known := log_mm.notna()).any():
            is_missed = 1 - sampled["is_counted"][known].to_numpy(float)
            found = counted_share(deployment, review.correction(None))
            weights *= found + (1 - found) * cells.missed(log_mm[known].to_numpy(float), is_missed, weights, rng)
        self._usual_weights = weights.mean(axis=1, dtype=float)[cells.of_objects]
        # The luck of having seen so many of each size.
        independent = (cells.objects[:, None] / repeats).astype(np.float32)
        weights *= rng.standard_gamma(independent, weights.shape, np.float32) / independent + 1e-9

        self._blurs = np.stack([ranging.blur(view, len(cells.middles)) for view in cells.views])
        seen = np.zeros((*cells.shape[1:], _FITS), np.float32)
        np.add.at(seen, (cells.light, cells.step, cells.period), weights * independent)
        true = ranging.true_lengths(seen.reshape(*seen.shape[:2], -1), self._blurs).reshape(seen.shape[1:])
        self._true, self._weights = np.tile(true, DRAWS // _FITS), np.tile(weights, DRAWS // _FITS)
        self._log_errors = np.log(calibration_errors(deployment.calibration, DRAWS)[1][cells.lights])
        self._log_errors += _FORM_SD * even_normals(DRAWS, rng)

    def volume_ml(self, tally: Tally) -> Estimate:
        return self._power(tally, (biovolume_ml(self._objects) / self._objects["length_mm"] ** 3).to_numpy(), 3)

    def carbon_mg(self, tally: Tally, relation: CarbonRelation) -> Estimate:
        factor = relation.factor * _MG[relation.carbon_unit] / _MM[relation.length_unit] ** relation.exponent
        return self._power(tally, np.full(len(self._objects), factor), relation.exponent)

    def class_share(self, tally: Tally, low_mm: float, high_mm: float) -> Estimate:
        def inside(log_mm: Floats) -> Floats:
            """The share of each step that lies in the class."""
            below_low, below_high = ((math.log(max(mm, 1e-9)) - log_mm) / STEP + 0.5 for mm in (low_mm, high_mm))
            return np.asarray(below_high.clip(0, 1) - below_low.clip(0, 1))

        shares, _, own, shared = self._means(tally, np.ones(len(self._objects)), inside)
        shares = shares.clip(0, 1)
        animals = (1 / (1 / own - 1 / shared + 1 / shared**2))[:, None]
        rng = np.random.default_rng(4)
        draws = rng.beta(shares * animals + 0.5, (1 - shares) * animals + 0.5)
        # Jeffreys' half an animal, for a class of which no fit has seen any.
        draws = (draws + rng.standard_gamma(0.5, DRAWS) / shared[:, None]) / (1 + 0.5 / shared[:, None])
        return Estimate(np.median(shares, axis=1).astype(float).round(4), draws.astype(np.float32))

    def _power(self, tally: Tally, factors: Floats, exponent: float) -> Estimate:
        """The mean of each object's factor times a power of its true length."""
        factors = factors * np.exp(exponent * self._cells.off_middle)
        means, variation, own, shared = self._means(tally, factors, lambda log_mm: np.exp(exponent * log_mm))
        cautious = (variation * shared + _PRIOR_VARIATION * _PRIOR_ANIMALS) / (shared + _PRIOR_ANIMALS)
        sd = np.sqrt(np.log1p((np.maximum(cautious, variation) / own - variation / shared).clip(min=0)))[:, None]
        noise = np.exp(sd**2 / 2 + sd * np.random.default_rng(4).standard_normal(means.shape, np.float32))
        return Estimate(np.median(means, axis=1).astype(float), (means * noise).astype(np.float32))

    def _means(self, tally: Tally, factors: Floats, of_length: Callable[[Floats], Floats]) -> _Means:
        """Of each object's factor times a function of the logarithm of its true length."""
        cells, (_, lights, steps, periods) = self._cells, self._cells.shape
        at_steps = of_length(cells.middles[:, None] + self._log_errors[:, None]).astype(np.float32)
        weighed = (self._true * at_steps[:, :, None]).reshape(lights, steps, -1)
        expected = self._blurs @ weighed / (self._blurs @ self._true.reshape(steps, -1))
        values = expected.reshape(lights, steps, periods, DRAWS)[cells.light, cells.step, cells.period]

        binned = self._binned(tally)
        means = self._total(binned, factors, self._weights * values) / np.maximum(binned.animals, 1e-30)
        weights, each = self._usual_weights, factors * values.mean(axis=1)[cells.of_objects]
        variation = np.average((each / max(np.average(each, weights=weights), 1e-30) - 1) ** 2, weights=weights**2)
        # Objects that stand for unequal numbers of animals tell less than as many equal ones.
        worth = weights.mean() ** 2 / (weights**2).mean() / self._repeats
        shared = 1 / (binned.spread.power(2) @ (1 / (1 + worth * self._in_periods))).clip(min=1e-12)
        own = self._typical + worth * binned.objects
        return _Means(means.astype(np.float32), float(variation), np.minimum(own, shared), shared)

    def _binned(self, tally: Tally) -> _Binned:
        """The latest is kept, since each quantity of a table needs it."""
        if not self._latest or self._latest.tally is not tally:
            cells, weights = self._cells, tally.weights("per_m3")
            spread = tally.make_up("per_m3", cells.period_of_frames, len(self._in_periods))
            typical = sparse.diags_array(self._typical * weights.sum(axis=1) / tally.usable_frames.clip(min=1)) @ spread
            bin_of = np.full(self._frames, -1)
            bin_of[tally.rows] = tally.bins
            bins = bin_of[cells.rows]
            # An object in no bin has no weight.
            of_objects = bins.clip(min=0), weights.sum(axis=0)[cells.rows]
            objects = np.bincount(bins[bins >= 0], minlength=weights.shape[0])
            binned = _Binned(tally, *of_objects, objects, spread, typical.astype(np.float32), np.empty(0, np.float32))
            self._latest = binned._replace(animals=self._total(binned, np.ones(len(bins)), self._weights))
        return self._latest

    def _total(self, binned: _Binned, of_objects: Floats, of_cells: Draws) -> Draws:
        """The weighted sum, in each bin, of each object's value times the draws of its cell."""
        cells, shape = self._cells, (len(binned.objects), len(of_cells))
        # Entries for one place add up.
        own = sparse.csr_array((of_objects * binned.weights, (binned.bins, cells.of_objects)), shape, np.float32)
        by_period = np.eye(len(self._in_periods))[:, cells.period] * np.bincount(cells.of_objects, of_objects)
        usual = (by_period / self._in_periods[:, None]).astype(np.float32) @ of_cells
        return np.asarray(own @ of_cells + binned.typical @ usual)
