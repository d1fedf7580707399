"""The plot of a value with its interval, over time, depth or the hours of the day."""

import numpy as np
import pandas as pd

from guard1.records import iso_time
from guard1.shore.abundance import Qartod
from guard1.shore.deployment import Deployment, Floats
from guard1.shore.report.axes import Axis, number_axis, time_axis
from guard1.shore.report.plot import HATCHED, Plot, Style
from guard1.shore.sun import is_day

BEST = Style("best", "#0a8a90", 1.8)
RAW = Style("raw", "#7d5ba6", 1.1)
WATER = Style("water", "#2b5f9e")
GAP = Style("gap", "#d8d8d8")
NIGHT = Style("night", "#e2ebfd")

_NIGHT_STEP_S = 300


def dated_axis(start_s: float, end_s: float) -> Axis:
    years = dict.fromkeys(iso_time(time_s)[:4] for time_s in (start_s, end_s - 1))
    return time_axis(start_s, end_s, f"{' to '.join(years)}, UTC")


def value_axis(title: str, table: pd.DataFrame, steps: int = 4) -> Axis:
    """For `best` and `high`, and `raw` if it is there."""
    # The interval of a bin with one frame would otherwise flatten all the others.
    top = np.nanmax([0, *table.filter(["best", "raw"]).max(), table["high"].quantile(0.95)])
    top = table["high"].max() if table["high"].max() < 1.5 * top else top
    return number_axis(0, top, title, steps)


def shade_nights(plot: Plot, deployment: Deployment) -> None:
    starts_s = np.arange(plot.x.start, plot.x.end, _NIGHT_STEP_S)
    night_s = starts_s[is_day(deployment, starts_s + _NIGHT_STEP_S / 2) == 0]
    plot.shade(night_s, night_s + _NIGHT_STEP_S, NIGHT, "Night")


def draw_bins(plot: Plot, table: pd.DataFrame, starts: Floats, ends: Floats, upright: bool = False) -> None:
    """`table` has `best`, `low`, `high`, `status` and `qartod`, and may have `raw` for comparison."""
    along = (starts + ends) / 2
    is_filled = (table["status"] != "gap").to_numpy()
    # Whatever no bin with a usable frame covers, also before the first and after the last.
    axis = plot.y if upright else plot.x
    first, last = sorted([axis.start, axis.end])
    gap_starts, gap_ends = np.append(first, ends[is_filled]), np.append(starts[is_filled], last)
    is_gap = gap_ends - gap_starts > 1e-9 * (last - first)
    plot.shade(gap_starts[is_gap], gap_ends[is_gap], GAP, "No usable frame", upright)
    is_suspect = (table["qartod"] == Qartod.SUSPECT).to_numpy()
    plot.shade(starts[is_suspect], ends[is_suspect], HATCHED, "Suspect images", upright)

    def line(values: pd.Series, style: Style, key: str) -> None:
        plot.line(along, values.to_numpy(), style, key, upright)

    is_corrected = table["status"] == "corrected"
    raw_style = RAW if is_corrected.any() else BEST
    for chosen, style in ((~is_corrected, raw_style), (is_corrected, BEST)):
        plot.band(along, table["low"].where(chosen).to_numpy(), table["high"].where(chosen).to_numpy(), style, upright)
    line(
        table.get("raw", table["best"].mask(is_corrected)),
        raw_style,
        "Raw" if is_corrected.any() else "Raw, unvalidated",
    )
    line(table["best"].where(is_corrected), BEST, "Corrected")
