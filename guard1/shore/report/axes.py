"""Axes, whose ticks depend on how much room a plot is given."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import numpy as np

Ticks = list[tuple[float, str]]

_TIME_STEPS_S = (60, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 345600, 604800, 1209600)
_MONTH_S = 30.44 * 86400
# The room that one date needs, across a plot and down it.
_DATE_PX, _LINE_PX = 72, 22


class Axis(NamedTuple):
    """`start` is at the left or the bottom, and may be the larger."""

    start: float
    end: float
    # From the axis's length in pixels.
    ticks: Callable[[float], Ticks]
    title: str = ""

    def flipped(self) -> "Axis":
        return self._replace(start=self.end, end=self.start)


def number_axis(low: float, high: float, title: str = "", steps: int = 4) -> Axis:
    """From a round number to a round number."""
    if not high - low > 1e-6 * abs(high):
        low, high = (0, 1) if not low or math.isnan(low) else (low - abs(low) / 20, low + abs(low) / 20)
    power = 10.0 ** math.floor(math.log10((high - low) / steps))
    step = next(power * size for size in (1, 2, 2.5, 5, 10, 20) if power * size * (steps + 0.5) >= high - low)
    values = [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
    ticks = [(value, f"{value:,.8g}".replace("-", "−", 1 if value < 0 else 0)) for value in values]
    return Axis(values[0], values[-1], lambda length_px: ticks, title)


def time_axis(start_s: float, end_s: float, title: str = "", min_step_s: int = 0) -> Axis:
    return Axis(start_s, end_s, partial(_time_ticks, start_s, end_s, min_step_s), title)


def day_rows_axis(start_s: float, end_s: float) -> Axis:
    """Each day is a row, from the top down, with its date in the middle."""

    def ticks(length_px: float) -> Ticks:
        days = _time_ticks(start_s, end_s - 1, 86400, length_px * _DATE_PX / _LINE_PX)
        return [(time_s + 43200, label) for time_s, label in days]

    return Axis(end_s, start_s, ticks)


def hour_axis(title: str) -> Axis:
    return Axis(0, 24, lambda length_px: [(hour, f"{hour:02d}:00") for hour in range(0, 25, 6)], title)


def _time_ticks(start_s: float, end_s: float, min_step_s: int, length_px: float) -> Ticks:
    wanted_s = max((end_s - start_s) * _DATE_PX / length_px, min_step_s)
    if step_s := next((step_s for step_s in _TIME_STEPS_S if step_s >= wanted_s), None):
        # Steps of several days are counted from the first midnight.
        origin_s = math.ceil(start_s / 86400) * 86400
        times_s = origin_s + step_s * np.arange(
            math.ceil((start_s - origin_s) / step_s), (end_s - origin_s) // step_s + 1
        )
        labels = [_written(time_s, "%H:%M" if time_s % 86400 else "%-d %b") for time_s in times_s]
    else:
        step = next(
            (step for step in (1, 2, 3, 4, 6) if step * _MONTH_S >= wanted_s), 12 * math.ceil(wanted_s / _MONTH_S / 12)
        )
        months = np.arange(start_s // _MONTH_S // step - 1, end_s // _MONTH_S // step + 2, dtype=int) * step
        times_s = months.astype("datetime64[M]").astype("datetime64[s]").astype(float)
        times_s = times_s[(times_s >= start_s) & (times_s <= end_s)]
        labels = [_written(time_s, "%Y" if step >= 12 else "%b %Y") for time_s in times_s]
    return list(zip(times_s.tolist(), labels, strict=True))


def _written(time_s: float, pattern: str) -> str:
    moment = datetime.fromtimestamp(time_s, UTC)
    return moment.strftime(pattern.replace("%-d", str(moment.day)))
