"""What every export starts from, and how it asks for what is missing."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from guard1 import __version__
from guard1.config.site import Taxon
from guard1.errors import InputError
from guard1.logbook.schema import RECOVERY_NAME
from guard1.records import TimeSource
from guard1.shore.abundance import Abundance
from guard1.shore.bins import BIN_S, Grouping, bin_frames
from guard1.shore.deployment import Deployment
from guard1.shore.names import named
from guard1.shore.outages import Outages
from guard1.shore.statistics.composition import UNNAMED
from guard1.shore.water import Water
from guard1.shore.wording import counted, when

SOFTWARE = f"guard1 {__version__}"
CREDIT = ("deployment_id", "title", "summary", "institution", "contact_name", "contact_email", "license")
LICENCE_URLS = {
    "CC0-1.0": "http://creativecommons.org/publicdomain/zero/1.0/legalcode",
    "CC-BY-4.0": "http://creativecommons.org/licenses/by/4.0/legalcode",
    "CC-BY-NC-4.0": "http://creativecommons.org/licenses/by-nc/4.0/legalcode",
}
# The end of the year 2000, the latest in which a clock without power starts again.
_RESET_BEFORE_S = 978_307_200


@dataclass
class Request:
    """What the user asked to export, and the tables that every format builds on."""

    deployment: Deployment
    format_name: str
    by: Grouping | Literal["object"]
    depth_bin_m: float
    notes: list[str] = field(default_factory=list)

    @cached_property
    def abundance(self) -> Abundance:
        return Abundance(self.deployment)

    @cached_property
    def water(self) -> Water:
        return Water(self.deployment)

    @cached_property
    def outages(self) -> Outages:
        return Outages(self.deployment)

    def table(self, by: Grouping, taxon: str | None, *, classes: bool = False) -> pd.DataFrame:
        """Abundance, biomass and the water, with the position at the middle of each bin of time."""
        bins = bin_frames(self.deployment, by, self.depth_bin_m)
        table = self.abundance.table(by, taxon, self.depth_bin_m)
        if by in BIN_S:
            table["latitude"], table["longitude"] = self.deployment.position(table["time_s"].to_numpy() + BIN_S[by] / 2)
        table = table.join([self.water.means(bins), self.abundance.biomass(bins, taxon, classes=classes)])
        self.notes += self.water.notes + self.abundance.notes()
        if stop := self.outages.stop:
            self.notes.append(f"Counting stopped early, on {when(stop.start_s)}. {stop.cause}.")
        if by == "depth" and (without := (self.deployment.frames["usable"] & (bins.of_frames < 0)).sum()):
            self.notes.append(f"{counted(without, 'usable frame', 'has', 'have')} no depth, and so no bin.")
        if (table["status"] == "unvalidated").any():
            self.notes.append(f"Counts are marked as unvalidated. {self.abundance.review.advice()}")
        if by in (*BIN_S, "hour-of-day", "day-night"):
            self.check_times(hourly=by != "day")
        if uncalibrated := self.deployment.uncalibrated():
            self.notes.append(f"For individuals per m³, add {' and '.join(uncalibrated)} to {self.where()}.")
        return table

    def check_times(self, hourly: bool = False) -> None:
        """For whatever publishes a time."""
        frames = self.deployment.frames
        dated = frames[frames["dated"]]
        if hourly and (days := (dated["time_source"] == TimeSource.DATE_ONLY).sum()):
            if days == len(dated):
                raise InputError("The frames have a date in their names, but no time of day. Use --by day.")
            self.notes.append(
                f"{counted(days, 'frame', 'has', 'have')} no time of day, and so a bin only in the export --by day."
            )
        if (dated["time_source"] == TimeSource.UNTRUSTED_CLOCK).all() and dated["time_s"].min() < _RESET_BEFORE_S:
            raise InputError(f"The clock was never set, so no date is right. Add clock_checks to {self.where()}.")
        if undated := len(frames) - len(dated):
            self.notes.append(
                f"{counted(undated, 'frame', 'has', 'have')} a time that cannot be right, and so no date."
            )
        if untrusted := (~dated["time_trusted"]).sum():
            self.notes.append(f"Check the dates: {counted(untrusted, 'frame', 'has', 'have')} no trusted time.")

    def times(self, rows: pd.Series) -> pd.Series:
        """Of those frames, in ISO 8601. It is a date alone where that is all that is known, and empty where less is."""
        self.check_times()
        frames = self.deployment.frames.iloc[rows].set_axis(rows.index)
        times = iso_times(frames["time_s"])
        return times.where(frames["time_source"] != TimeSource.DATE_ONLY, times.str[:10]).where(frames["dated"], "")

    def time_grouping(self) -> Literal["hour", "day"]:
        if self.by == "hour" or self.by == "day":
            return self.by
        raise InputError(f"The {self.format_name} export is a series in time. Use --by hour or --by day.")

    def require(self, *keys: str, depth: bool = False, names: bool = False) -> None:
        """Every format that asks for anything asks for the position."""
        deployment = self.deployment
        metadata = deployment.metadata
        needed = [*keys, *(() if deployment.track else ("latitude_deg", "longitude_deg"))]
        if depth and deployment.frames["depth_m"].isna().all():
            needed.append("depth_m")
        missing = [key.removesuffix("_deg") for key in needed if getattr(metadata, key) is None]
        if names and (unnamed := [label for label in deployment.taxa if not named(label, metadata)]):
            missing.append(f"taxa (a label and a scientific_name for {', '.join(unnamed)})")
        if missing:
            raise InputError(
                f"The {self.format_name} export needs metadata that this deployment lacks: {', '.join(missing)}.\n"
                f"Write it under `metadata:` in {self.where()}."
            )

    def named_taxa(self) -> dict[str, Taxon]:
        if not self.deployment.taxa:
            raise InputError(f"No frame in {self.deployment.folder} has been analysed yet.")
        deployment = self.deployment
        taxa = {label: taxon for label in deployment.taxa if (taxon := named(label, deployment.metadata))}
        # A model that has learnt finer names keeps its first label. Unused, that would read as no animals at all.
        unused = [
            label
            for label, taxon in taxa.items()
            if taxon.scientific_name == "Animalia"
            and not (deployment.counts(label).any() or label in deployment.labels.animals())
        ]
        return {label: taxon for label, taxon in taxa.items() if label not in unused} or taxa

    def reviewers_taxa(self) -> dict[str, Taxon]:
        """The names that only the reviewer used. Their animals are also in the counts of the model's label."""
        labels = [label for label in self.abundance.composition.taxa if label != UNNAMED]
        taxa = {label: taxon for label in labels if (taxon := named(label, self.deployment.metadata))}
        if unknown := [label for label in labels if label not in taxa]:
            mend = f"Give each a scientific_name under metadata, taxa in {self.where()}."
            self.notes.append(f"These have no abundance of their own here: {', '.join(unknown)}. {mend}")
        return taxa

    def where(self) -> str:
        return f"{self.deployment.folder / RECOVERY_NAME} (or a file given with --recovery)"


def iso_times(time_s: pd.Series) -> pd.Series:
    """`records.iso_time`, for a whole column."""
    moments = np.floor(time_s.to_numpy(float)).astype("datetime64[s]")
    return pd.Series(np.datetime_as_string(moments, timezone="UTC"), time_s.index, dtype=str)
