"""The report's figures and tables about the animals."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from guard1.shore.abundance import BIOVOLUME, CARBON, Abundance, Qartod
from guard1.shore.bins import BIN_S, Bins, Grouping, bin_frames
from guard1.shore.comparison import common_unit
from guard1.shore.deployment import Floats
from guard1.shore.names import named
from guard1.shore.objects import without_disowned
from guard1.shore.optics import LIGHTS
from guard1.shore.outages import Span
from guard1.shore.report import curves
from guard1.shore.report.axes import Axis, hour_axis, number_axis
from guard1.shore.report.day_map import day_by_hour
from guard1.shore.report.plot import Figure, Plot
from guard1.shore.statistics.estimate import interval_columns
from guard1.shore.statistics.sizes import SIZE_CLASSES
from guard1.shore.statistics.tally import Unit
from guard1.shore.sun import has_position, is_day
from guard1.shore.water import WATER, Water
from guard1.shore.wording import counted, figure, when

UNIT_NAMES = {"per_m3": "per m³", "per_frame": "per frame"}
_HOURLY_DAYS = 10
_MAX_TIPS = 400
_PLOTTED_TAXA = 8
_ENDS = ["best", "low", "high"]
_BIOMASS_TITLES = {BIOVOLUME: "Biovolume, mL per m³", CARBON: "Carbon, mg per m³"}


def grouping_for(span: Span) -> Grouping:
    return "hour" if span.end_s - span.start_s <= _HOURLY_DAYS * 86400 else "day"


def best_table(abundance: Abundance, bins: Bins, taxon: str | None, unit: Unit) -> pd.DataFrame:
    """`best`, `low` and `high` are corrected where the review allows, and raw elsewhere."""
    table, tally = abundance.effort(bins, taxon), abundance.tally(bins, taxon)
    share = abundance.share(tally, taxon, unit)
    raw = tally.interval("raw", unit, share)
    table[_ENDS] = np.where(tally.is_corrected[:, None], tally.interval("corrected", unit, share), raw)
    # The model never named the reviewer's taxa, so they have no count to show beside the corrected one.
    return table if share else table.assign(raw=raw[:, 0])


def numbers_of(table: pd.DataFrame, name: str, unit: str = "") -> pd.DataFrame:
    """What a figure shows, under headings that say what it is."""
    table = table.drop(columns=["observed_s", "unknowns", "static", "depth_min_m", "depth_max_m"], errors="ignore")
    return table.rename(columns=dict(zip(_ENDS, interval_columns(name), strict=True)) | {"raw": f"raw_{unit}"})


class Ecology:
    def __init__(self, abundance: Abundance, span: Span, depth_bin_m: float) -> None:
        self._abundance, self._span, self.depth_bin_m = abundance, span, depth_bin_m
        self._deployment = deployment = abundance.deployment
        self.water = Water(deployment)
        self._unit = common_unit(deployment)
        self.unit, self.by = UNIT_NAMES[self._unit], grouping_for(span)
        self._title = f"Individuals {self.unit}"
        self._bins, self._whole_bins = bin_frames(deployment, self.by), bin_frames(deployment, "deployment")
        bin_s = BIN_S[self.by]
        self._edges_s = self._bins.keys * bin_s, (self._bins.keys + 1) * bin_s
        self._time_axis = curves.dated_axis(span.start_s // bin_s * bin_s, -(-span.end_s // bin_s) * bin_s)
        self.whole = self._table(self._whole_bins, sizes=True, classes=True).iloc[0]
        self.series = self._table(self._bins, sizes=True)

    def _table(
        self, bins: Bins, taxon: str | None = None, *, sizes: bool = False, classes: bool = False
    ) -> pd.DataFrame:
        table = best_table(self._abundance, bins, taxon, self._unit)
        is_sized = sizes and self._unit == "per_m3"
        return table.join(self._abundance.biomass(bins, taxon, classes=classes)) if is_sized else table

    def _numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.drop(columns=table.filter(regex=f"^{BIOVOLUME}|^{CARBON}").columns)
        return numbers_of(table, f"individuals_{self._unit}", self._unit)

    def figures(self) -> dict[str, Figure]:
        """In the order of the page. A float's first is its profile."""
        deployment = self._deployment
        made = [
            self._depth_profile() if deployment.is_profiling else None,
            self._over_time(),
            day_by_hour(self._abundance, self._span, self._unit, self.unit, days_are_rows=self.by == "hour"),
            self._daily_cycle()
            if np.ptp(deployment.frames["time_s"][deployment.frames["dated"]]) > 25 * 3600
            else None,
            self._taxa_over_time(),
            self._biomass(),
            self._lengths(),
        ]
        return {each.name: each for each in made if each}

    def peak(self) -> tuple[Any, bool]:
        """The highest bin of those that were well observed, if any; and whether one of the others is higher."""
        series = self.series
        usual = series["usable_frames"][series["usable_frames"] > 0].median()
        sound = series[
            (series["qartod"] == Qartod.PASS) & (series["usable_frames"] >= usual / 2) & (series["best"] > 0)
        ]
        peak = sound.loc[sound["best"].idxmax()] if len(sound) else None
        return peak, bool(series["best"].max() > (0 if peak is None else peak["best"]))

    def day_and_night(self) -> pd.DataFrame | None:
        if not has_position(self._deployment):
            return None
        table = self._table(bin_frames(self._deployment, "day-night"))
        return table if (table["status"] != "gap").all() else None

    @cached_property
    def taxa(self) -> list[dict[str, Any]]:
        """The commonest first."""
        abundance, metadata = self._abundance, self._deployment.metadata
        taxa = [
            {
                "name": taxon,
                "scientific_name": known.scientific_name if (known := named(taxon, metadata)) else "",
                "labelled": abundance.composition.labelled.get(taxon, 0),
                "whole": self._table(self._whole_bins, taxon, sizes=True).iloc[0],
                "series": self._table(self._bins, taxon, sizes=True),
            }
            for taxon in abundance.taxa
        ]
        return sorted(taxa, key=lambda taxon: -taxon["whole"]["best"])

    def size_classes(self) -> Iterator[tuple[str, str]]:
        """The words for each, and its column."""
        for name, (low, high) in SIZE_CLASSES.items():
            if f"{name}_per_m3" in self.whole:
                label = f"under {high}" if not low else f"over {low}" if high == np.inf else f"{low} to {high}"
                yield label, f"{name}_per_m3"

    def _time_plot(self, table: pd.DataFrame, title: str, height_px: int) -> Plot:
        plot = Plot(self._time_axis, curves.value_axis(title, table, 4 if height_px > 120 else 2), height_px)
        if self.by == "hour":
            curves.shade_nights(plot, self._deployment)
        curves.draw_bins(plot, table, *self._edges_s)
        return plot

    def _water_plots(self, means: pd.DataFrame, axis: Axis, along: Floats, upright: bool = False) -> Iterator[Plot]:
        for name, values in means.items():
            title = ", ".join(filter(None, WATER[name][:2])) if name in WATER else "Depth of the camera, m"
            scale = number_axis(values.min(), values.max(), title, 3 if upright else 2)
            plot = Plot(scale, axis, 130) if upright else Plot(axis, scale if name in WATER else scale.flipped(), 56)
            plot.line(along, values.to_numpy(), curves.WATER, upright=upright)
            yield plot

    def _over_time(self) -> Figure:
        table, means = self.series, self.water.means(self._bins)
        plot = self._time_plot(table, self._title, 200)
        if len(table) <= _MAX_TIPS:
            plot.tips = list(zip(*self._edges_s, map(self._tip, table.itertuples()), strict=True))
        shown = means.filter(WATER)
        # A depth that was given, and not measured, never changes.
        if self._deployment.frames["depth_m"].nunique() > 1:
            shown["depth_m"] = table["depth_mean_m"]
        plots = [plot, *self._water_plots(shown, self._time_axis, np.mean(self._edges_s, axis=0))]
        caption = f"Abundance by {self.by}."
        if len(plots) > 1:
            caption += " Below it are the means of the water in the same bins."
        return Figure("abundance", f"Abundance by {self.by}", plots, self._numbers(table).join(means), caption, True)

    def _daily_cycle(self) -> Figure:
        deployment, frames = self._deployment, self._deployment.frames
        table = self._table(bin_frames(deployment, "hour-of-day"))
        plot = Plot(hour_axis("Hour of the day, UTC"), curves.value_axis(self._title, table), 170)
        if has_position(deployment):
            days_s = np.unique(frames["time_s"][frames["dated"]] // 86400) * 86400
            hours = np.arange(0, 24, 0.25)
            times_s = days_s[:: len(days_s) // 100 + 1, None] + 3600 * (hours + 0.125)
            night = hours[is_day(deployment, times_s.ravel()).reshape(times_s.shape).mean(axis=0) < 0.5]
            plot.shade(night, night + 0.25, curves.NIGHT, "Night, on most days")
        else:
            lit = (frames["light"] == LIGHTS.index("lamp")).groupby(frames["time_s"] // 3600 % 24).mean()
            plot.shade(lit.index[lit > 0.5], lit.index[lit > 0.5] + 1, curves.NIGHT, "Mostly by lamp")
        curves.draw_bins(plot, table, np.arange(24.0), np.arange(24.0) + 1)
        caption = "Abundance by hour of the day. " + (
            "Frames by daylight and by lamp are each divided by their own volume."
            if self._unit == "per_m3"
            else "Daylight and the lamp show different volumes, and this curve does not allow for that."
        )
        return Figure("daily-cycle", "The daily cycle", [plot], self._numbers(table), caption)

    def _depth_profile(self) -> Figure:
        frames = self._deployment.frames
        bins = bin_frames(self._deployment, "depth", self.depth_bin_m)
        table, means = self._table(bins), self.water.means(bins)
        tops_m, bottoms_m = table["top_m"].to_numpy(), table["bottom_m"].to_numpy()
        depth = number_axis(tops_m[0], bottoms_m[-1], "Depth, m", 5).flipped()
        plot = Plot(curves.value_axis(self._title, table), depth, 260)
        curves.draw_bins(plot, table, tops_m, bottoms_m, upright=True)
        # A float that reads its sensors only at the surface has no profile of them.
        shown = means.filter(WATER).dropna(axis=1, thresh=3)
        plots = [plot, *self._water_plots(shown, depth, (tops_m + bottoms_m) / 2, upright=True)]
        caption = f"Abundance in bins of {self.depth_bin_m:g} m, over all profiles."
        if without := (frames["usable"] & frames["depth_m"].isna()).sum():
            verbs = "has no depth, and is left out", "have no depth, and are left out"
            caption += f" {counted(without, 'usable frame', *verbs)} of it."
        return Figure("depth-profile", "Depth profile", plots, self._numbers(table).join(means), caption)

    def _taxa_over_time(self) -> Figure | None:
        taxa = [taxon for taxon in self.taxa if taxon["whole"]["best"] > 0][:_PLOTTED_TAXA]
        if not taxa:
            return None
        plots = [self._time_plot(taxon["series"], f"{taxon['name'][:30]}, {self.unit}", 70) for taxon in taxa]
        numbers = pd.concat(self._numbers(taxon["series"]).assign(taxon=taxon["name"]) for taxon in taxa)
        caption = f"Abundance by {self.by} of each taxon, each on its own scale."
        if self._abundance.composition.taxa:
            labelled = counted(self._abundance.composition.labelled.sum(), "animal")
            caption += f" Their shares come from {labelled} that were drawn at random and named by the reviewer."
        return Figure("taxa", "Taxa over time", plots, numbers, caption, True)

    def _biomass(self) -> Figure | None:
        plots: list[Plot] = []
        numbers = []
        # Biovolume is plotted for all together, and carbon for whatever has a relation.
        shown = [("all", self.series, name) for name in _BIOMASS_TITLES]
        for taxon, series, name in [*shown, *((it["name"], it["series"], CARBON) for it in self.taxa[:_PLOTTED_TAXA])]:
            if name in series and series[name].notna().any():
                table = series[["time_s", "status", "qartod", *interval_columns(name)]]
                title = _BIOMASS_TITLES[name] if taxon == "all" else f"{_BIOMASS_TITLES[name]}: {taxon[:30]}"
                renamed = table.rename(columns=dict(zip(interval_columns(name), _ENDS, strict=True)))
                plots.append(self._time_plot(renamed, title, 70 if plots else 130))
                numbers.append(table.assign(taxon=taxon))
        caption = (
            f"Biovolume by {self.by}. Each body is taken as a spheroid of its length and width. The intervals allow "
            "for the unknown range of each animal."
        )
        return Figure("biovolume", "Biovolume", plots, pd.concat(numbers), caption, True) if plots else None

    def _lengths(self) -> Figure | None:
        objects = without_disowned(self._deployment, self._abundance.counted_objects)
        if objects.empty:
            return None
        unit = "mm" if objects["length_mm"].notna().all() else "px"
        lengths = objects["length_mm" if unit == "mm" else "body_length_px"].to_numpy(float)
        x = number_axis(0, np.quantile(lengths, 0.99), f"Apparent length, {unit}", 5)
        numbers, edges = np.histogram(lengths.clip(max=x.end), (len(x.ticks(0)) - 1) * 4, (0, x.end))
        shares = 100 * numbers / len(lengths)
        plot = Plot(x, number_axis(0, shares.max(), "% of counted objects"), 170)
        plot.boxes(edges[:-1] + edges[1] / 16, edges[1:] - edges[1] / 16, 0, shares, curves.BEST)
        table = pd.DataFrame(
            {f"from_{unit}": edges[:-1], f"to_{unit}": edges[1:], "objects": numbers, "percent": shares}
        )
        caption = (
            f"Body lengths of the counted objects, without those that the reviewer rejected. The median is "
            f"{figure(np.median(lengths))} {unit}. One camera cannot measure range, so a near animal reads too large "
            "and a far one too small."
        )
        if longer := (lengths > x.end).sum():
            table.iloc[-1, 1] = lengths.max()
            caption += f" The last bar includes {counted(longer, 'longer object')}."
        return Figure("lengths", "Lengths", [plot], table, caption)

    def _tip(self, row: Any) -> str:
        moment = when(row.time_s)[: 16 if self.by == "hour" else 10]
        if row.status == "gap":
            return f"{moment}: no usable frame"
        doubt = "; suspect" if row.qartod == Qartod.SUSPECT else ""
        return (
            f"{moment}: {figure(row.best)} {self.unit} ({figure(row.low)} to {figure(row.high)}), {row.status}; "
            f"{row.count:.0f} counted in {counted(row.usable_frames, 'frame')}{doubt}"
        )
