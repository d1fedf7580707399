"""What the report and the figures say of several deployments side by side."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import pandas as pd

from guard1.errors import InputError
from guard1.shore.bins import BIN_S, Grouping, bin_frames
from guard1.shore.comparison import common_unit, differences, ratios
from guard1.shore.outages import Span
from guard1.shore.report import curves
from guard1.shore.report.axes import Axis, hour_axis, number_axis
from guard1.shore.report.contents import Contents
from guard1.shore.report.ecology import UNIT_NAMES, best_table, grouping_for, numbers_of
from guard1.shore.report.plot import Figure, Plot


class Compared:
    def __init__(self, each: Sequence[Contents]) -> None:
        self.each = each
        folders = [contents.deployment.folder.resolve() for contents in each]
        if len(set(folders)) < len(folders):
            raise InputError("One folder is given twice. Give each deployment once.")
        # Two instruments are often set up from one configuration, and so have one id.
        choices = (
            [it.name for it in each],
            [it.name for it in folders],
            [f"{it.name}-{n}" for n, it in enumerate(folders, 1)],
        )
        self.names = next(names for names in choices if len(set(names)) == len(names))
        self._unit = common_unit(*(contents.deployment for contents in each))
        self.unit = UNIT_NAMES[self._unit]
        self.span = Span(min(it.outages.span.start_s for it in each), max(it.outages.span.end_s for it in each))

    @cached_property
    def ratios(self) -> pd.DataFrame:
        """Of each later deployment to the first."""
        tables = [
            ratios(self.each[0].abundance, other.abundance).assign(first_name=self.names[0], second_name=name)
            for name, other in zip(self.names[1:], self.each[1:], strict=True)
        ]
        return pd.concat(tables, ignore_index=True)

    def cautions(self) -> Iterator[str]:
        first = self.each[0]
        for name, other in zip(self.names[1:], self.each[1:], strict=True):
            pair, rows = f"{self.names[0]} and {name}", self.ratios[self.ratios["second_name"] == name]
            yield from (f"{pair} {how}." for how in differences(first.deployment, other.deployment))
            if rows.empty:
                yield f"{pair} share no time with usable frames, so they have no ratio."
                continue
            if (rows["status"] != "corrected").any():
                yield (
                    f"The ratio of {pair} is of raw counts, since not both are corrected by a review. It leaves out "
                    "the classifier's mistakes, which differ from one water to another."
                )
            if (rows["unit"] != "per_m3").any():
                yield f"{pair} are compared per frame, since not both are calibrated. Their volumes may differ."

    @cached_property
    def figures(self) -> dict[str, Figure]:
        by = grouping_for(self.span)
        bin_s = BIN_S[by]
        time = curves.dated_axis(self.span.start_s // bin_s * bin_s, -(-self.span.end_s // bin_s) * bin_s)
        made = [self._stacked("comparison", f"Abundance by {by}", by, time)._replace(is_wide=True)]
        if all(contents.deployment.is_profiling for contents in self.each):
            made.append(self._stacked("comparison-by-depth", "Abundance by depth", "depth", None))
        if all(contents.outages.last_s - contents.outages.first_s > 25 * 3600 for contents in self.each):
            made.append(
                self._stacked("comparison-by-hour", "The daily cycle", "hour-of-day", hour_axis("Hour of the day, UTC"))
            )
        return {figure.name: figure for figure in made}

    def _stacked(self, name: str, title: str, by: Grouping, axis: Axis | None) -> Figure:
        """A plot for each deployment, all on the same scales. Without an axis, it is that of depth."""
        depth_bin_m = self.each[0].ecology.depth_bin_m
        binned = [bin_frames(contents.deployment, by, depth_bin_m) for contents in self.each]
        tables = [
            best_table(contents.abundance, bins, None, self._unit).drop(columns="raw")
            for contents, bins in zip(self.each, binned, strict=True)
        ]
        numbers = pd.concat(table.assign(deployment=name) for name, table in zip(self.names, tables, strict=True))
        axis = axis or number_axis(numbers["top_m"].min(), numbers["bottom_m"].max(), "Depth, m")
        scale = curves.value_axis("", numbers, 3)
        plots = []
        for label, contents, bins, table in zip(self.names, self.each, binned, tables, strict=True):
            plots.append(plot := Plot(axis, scale._replace(title=f"{label[:30]}, individuals {self.unit}"), 105))
            if by == "hour":
                curves.shade_nights(plot, contents.deployment)
            size = BIN_S.get(by, depth_bin_m if by == "depth" else 1)
            curves.draw_bins(plot, table, bins.keys * size, (bins.keys + 1) * size)
        caption = f"{title}, on one scale."
        if by == "depth":
            caption += f" Bins are {depth_bin_m:g} m high."
        return Figure(name, title, plots, numbers_of(numbers, f"individuals_{self._unit}"), caption)
