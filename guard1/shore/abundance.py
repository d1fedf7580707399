"""Abundance by time or depth, for each taxon: raw and corrected, per frame and per m³, with 95% intervals."""

from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from guard1.errors import InputError
from guard1.shore.bins import Bins, Grouping, bin_frames
from guard1.shore.deployment import Deployment, Indices
from guard1.shore.names import carbon_relation
from guard1.shore.objects import counted_sizes
from guard1.shore.statistics.composition import Composition
from guard1.shore.statistics.correction import Review
from guard1.shore.statistics.estimate import Estimate, interval_columns
from guard1.shore.statistics.patchiness import Patchiness, measure_patchiness
from guard1.shore.statistics.sizes import SIZE_CLASSES, Sizes, sizes_of
from guard1.shore.statistics.tally import KINDS, UNITS, Tally, Unit

BIOVOLUME, CARBON = "biovolume_ml_per_m3", "carbon_mg_per_m3"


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
        self._patchiness: dict[tuple[str | None, bool], Patchiness] = {}
        self._sizes: dict[str | None, Sizes | None] = {}
        self._latest: tuple[tuple[object, ...], Tally] | None = None

    @cached_property
    def composition(self) -> Composition:
        return Composition(self.deployment, self.review)

    @property
    def taxa(self) -> list[str]:
        """Those that have tables of their own: the labels of a model that has several, and the reviewer's names."""
        return [*self._counted_apart(), *self.composition.taxa]

    def notes(self) -> list[str]:
        """What the user asked for, and cannot have."""
        labels = {label.lower() for label in [*self.deployment.taxa, *self.taxa]}
        return [
            f"A relation for carbon is given for '{taxon.label}', but no counted or sampled animal has that label."
            for taxon in self.deployment.metadata.taxa
            if taxon.carbon and taxon.label.lower() not in labels
        ]

    def table(self, by: Grouping = "day", taxon: str | None = None, depth_bin_m: float = 10) -> pd.DataFrame:
        """One row a bin, for one taxon or for all together. A gap is NaN. docs/abundance.md lists the columns."""
        bins = bin_frames(self.deployment, by, depth_bin_m)
        tally = self.tally(bins, taxon)
        table = self.effort(bins, taxon)
        for unit in UNITS:
            share = self.share(tally, taxon, unit)
            for kind in KINDS:
                table[interval_columns(f"{kind}_{unit}")] = tally.interval(kind, unit, share)
        return table

    def biomass(self, bins: Bins, taxon: str | None = None, *, classes: bool = True) -> pd.DataFrame:
        """Biovolume, carbon and size classes per m³, with a row for each bin. It has no columns where none is known."""
        tally, table = self.tally(bins, taxon), pd.DataFrame(index=range(len(bins.keys)))
        if self.deployment.frames["volume_m3"].isna().all() or not (sizes := self._sizes_of(taxon)):
            return table
        per_animal = {BIOVOLUME: sizes.volume_ml(tally)}
        if relation := carbon_relation(taxon, self.deployment):
            per_animal[CARBON] = sizes.carbon_mg(tally, relation)
        animals = tally.best_estimate("per_m3").times(self.share(tally, taxon, "per_m3"))
        for name, each in per_animal.items():
            table[interval_columns(name)] = animals.times(each).interval()
        for name, edges_mm in SIZE_CLASSES.items() if classes else ():
            table[interval_columns(f"{name}_per_m3")] = animals.times(sizes.class_share(tally, *edges_mm)).interval()
        # A bin with a light that has no scale holds animals of unknown size.
        return table.where(pd.Series(tally.total(self.deployment.frames["mm_per_px"].isna()) == 0), axis=0)

    def effort(self, bins: Bins, taxon: str | None = None) -> pd.DataFrame:
        """The columns of `table` up to `qartod`."""
        frames, tally, table = self.deployment.frames, self.tally(bins, taxon), bins.table()
        table["frames"] = np.bincount(bins.of_frames[bins.of_frames >= 0], minlength=len(table))
        table["usable_frames"] = tally.usable_frames
        table["doubtful_frames"] = tally.total(frames["doubtful"]).astype(int)
        table["observed_s"] = tally.total(frames["weight_s"])
        table["volume_m3"] = tally.total(frames["volume_m3"]) * tally.seen
        table["count"] = np.nan if self._is_reviewers(taxon) else tally.count
        table["unknowns"] = tally.total(frames["unknowns"]) * tally.seen
        table["static"] = tally.total(frames["static"]) * tally.seen
        depths = frames["depth_m"].iloc[tally.rows].groupby(tally.bins)
        table["depth_mean_m"], table["depth_min_m"], table["depth_max_m"] = depths.mean(), depths.min(), depths.max()
        table["status"] = np.select([np.isnan(tally.seen), tally.is_corrected], ["gap", "corrected"], "unvalidated")
        table["qartod"] = _qartod(table)
        return table

    def tally(self, bins: Bins, taxon: str | None = None) -> Tally:
        """For a name of the reviewer's it is the tally of all animals, of which `share` gives that taxon's part."""
        if taxon is not None and taxon not in self.deployment.taxa and not self._is_reviewers(taxon):
            names = dict.fromkeys([*self.deployment.taxa, *self.taxa])
            raise InputError(f"'{taxon}' is not counted here. Use one of: {', '.join(names)}.")
        # A model with one label counts every animal under it, whatever finer names the reviewer used.
        taxon = taxon if taxon in self._counted_apart() else None
        key = taxon, bins.by, len(bins.keys), bins.of_frames.tobytes()
        if not self._latest or self._latest[0] != key:
            counts, patchiness = self.deployment.counts(taxon), self._patchiness_of(taxon, bins.by)
            correction = self.review.correction(taxon)
            self._latest = key, Tally(self.deployment, bins.of_frames, len(bins.keys), counts, patchiness, correction)
        return self._latest[1]

    def share(self, tally: Tally, taxon: str | None, unit: Unit) -> Estimate | None:
        return self.composition.share(taxon, tally, unit) if taxon and self._is_reviewers(taxon) else None

    @cached_property
    def counted_objects(self) -> pd.DataFrame:
        return counted_sizes(self.deployment)

    def _counted_apart(self) -> list[str]:
        return self.deployment.taxa if len(self.deployment.taxa) > 1 else []

    def _is_reviewers(self, taxon: str | None) -> bool:
        return taxon is not None and taxon not in self.deployment.taxa and taxon in self.composition.taxa

    def _patchiness_of(self, taxon: str | None, by: Grouping) -> Patchiness:
        key = taxon, by in ("hour", "hour-of-day")
        if key not in self._patchiness:
            self._patchiness[key] = measure_patchiness(self.deployment.frames, self.deployment.counts(taxon), key[1])
        return self._patchiness[key]

    def _sizes_of(self, taxon: str | None) -> Sizes | None:
        taxon = taxon if taxon is not None and taxon in self.taxa else None
        if taxon not in self._sizes:
            is_counted_apart = taxon in self._counted_apart()
            objects = counted_sizes(self.deployment, taxon) if is_counted_apart else self.counted_objects
            lingering = self._patchiness_of(taxon if is_counted_apart else None, "hour").lingering
            self._sizes[taxon] = sizes_of(self.deployment, self.review, objects, taxon, lingering)
        return self._sizes[taxon]


def _qartod(table: pd.DataFrame) -> Indices:
    """Only the images are judged: a bloom is no spike, and a run of zeros is no flat line."""
    good = table["usable_frames"] - table["doubtful_frames"]
    faults = [table["frames"] == 0, table["usable_frames"] == 0, good <= table["frames"] / 2]
    return np.select(faults, [Qartod.MISSING, Qartod.FAIL, Qartod.SUSPECT], Qartod.PASS)
