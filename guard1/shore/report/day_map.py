"""The map of abundance by day and hour."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from guard1.shore.abundance import Abundance, Qartod
from guard1.shore.bins import bin_frames
from guard1.shore.deployment import Deployment, Floats
from guard1.shore.outages import Span
from guard1.shore.report.axes import day_rows_axis, hour_axis
from guard1.shore.report.curves import GAP, dated_axis
from guard1.shore.report.plot import HATCHED, Figure, Plot, Style
from guard1.shore.statistics.tally import Unit
from guard1.shore.sun import is_day
from guard1.shore.wording import figure

_COLOURS = ((12, 35, 64), (17, 92, 122), (24, 158, 155), (133, 214, 160), (250, 240, 150))
_SUN = Style("sun", "#f58ca0", 1.2)
_MOST_COLUMNS = 500


def day_by_hour(abundance: Abundance, span: Span, unit: Unit, unit_name: str, *, days_are_rows: bool) -> Figure:
    bins = bin_frames(abundance.deployment, "hour")
    hourly = abundance.effort(bins)
    first_day = span.start_s // 86400
    days = math.ceil(span.end_s / 86400 - first_day)
    merged = math.ceil(days / _MOST_COLUMNS)
    columns = math.ceil(days / merged)
    hourly = hourly.assign(best=abundance.tally(bins).best(unit), suspect=hourly["qartod"] == Qartod.SUSPECT)
    hourly = hourly[hourly["status"] != "gap"]
    keys = [(hourly["time_s"] // 86400 - first_day) // merged, hourly["time_s"] // 3600 % 24]
    cells = hourly[["best", "suspect"]].groupby([key.astype(int) for key in keys]).mean()
    column, hour = (cells.index.get_level_values(level).to_numpy(int) for level in (0, 1))
    values = np.full((24, columns), np.nan)
    values[hour, column] = cells["best"]
    top = cells["best"].max() if (cells["best"] > 0).any() else 1.0
    rgb = _coloured(np.nan_to_num(values) / top)
    rgb[np.isnan(values)] = list(bytes.fromhex(GAP.colour[1:]))

    edges_s = (first_day + merged * np.arange(columns + 1)) * 86400
    if days_are_rows:
        plot = Plot(hour_axis("Hour of the day, UTC"), day_rows_axis(edges_s[0], edges_s[-1]), 185)
    else:
        plot = Plot(dated_axis(edges_s[0], edges_s[-1]), hour_axis("Hour of the day").flipped(), 170)
    labels = ["0", figure(top / 4), f"{figure(top)} {unit_name}"]
    plot.picture(rgb.transpose(1, 0, 2) if days_are_rows else rgb, _coloured(np.linspace(0, 1, 64) ** 2), labels)
    is_suspect = cells["suspect"].to_numpy() > 0.5
    times_s, hours = edges_s[column[is_suspect] + [[0], [1]]], hour[is_suspect] + [[0], [1]]
    (left, right), (bottom, top_edge) = (hours, times_s) if days_are_rows else (times_s, hours)
    plot.boxes(left, right, bottom, top_edge, HATCHED, "Suspect images")
    if np.isnan(values).any():
        plot.swatch(GAP, "No usable frame")
    if not days_are_rows:
        for turns in _sunrises_and_sunsets(abundance.deployment, edges_s[:-1]):
            plot.line(edges_s[:-1] + merged * 43200, turns, _SUN, "Sunrise and sunset")

    kinds = " and ".join(sorted(hourly["status"].unique())).replace("unvalidated", "unvalidated raw")
    caption = f"Abundance by day and hour{f', from {kinds} counts' if kinds else ''}. Colour follows its square root."
    if merged > 1:
        caption += f" Each column is the mean of {merged} days."
    numbers = pd.DataFrame(
        {
            "time_s": edges_s[column] + 3600 * hour,
            f"individuals_{unit}": cells["best"].to_numpy(),
            "suspect": is_suspect,
        }
    )
    return Figure("day-by-hour", "Day by hour", [plot], numbers, caption, not days_are_rows)


def _coloured(shares: Floats) -> NDArray[np.uint8]:
    # The square root keeps quiet seasons readable beside a bloom.
    level, stops = np.sqrt(shares), np.linspace(0, 1, len(_COLOURS))
    return np.stack([np.interp(level, stops, channel) for channel in zip(*_COLOURS, strict=True)], -1).astype(np.uint8)


def _sunrises_and_sunsets(deployment: Deployment, days_s: Floats) -> list[Floats]:
    """The hour of each, on each day. It is NaN where there is none, and where it crosses midnight."""
    hours = np.arange(0, 24.1, 0.1)
    changes = np.diff(is_day(deployment, (days_s[:, None] + 3600 * hours).ravel()).reshape(len(days_s), -1))
    turns = [
        np.where((changes == it).any(axis=1), hours[(changes == it).argmax(axis=1)] + 0.05, np.nan) for it in (1, -1)
    ]
    return [np.where(np.abs(np.diff(each, prepend=np.nan)) > 12, np.nan, each) for each in turns]
