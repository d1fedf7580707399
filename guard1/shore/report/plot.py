"""Small SVG plots. They need no script and no font, and take their colours from the page's style sheet."""

import base64
import io
import math
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from guard1.shore.deployment import Floats

_MARGIN_LEFT, _MARGIN_RIGHT, _MARGIN_TOP, _MARGIN_BOTTOM = 54, 18, 26, 26
_TIME_STEPS_S = (60, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 345600, 604800, 1209600)
_MONTH_S = 30.44 * 86400


class Axis(NamedTuple):
    """`start` is at the left or the bottom, and may be the larger."""

    start: float
    end: float
    ticks: list[tuple[float, str]]
    title: str = ""


def figure(value: float) -> str:
    """Two or three digits, which is all that a count can bear."""
    if not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}"


def number_axis(low: float, high: float, title: str = "", ticks: int = 4) -> Axis:
    """From a round number to a round number."""
    if not high > low:
        low, high = (0, 1) if not low or math.isnan(low) else (low - abs(low) / 20, low + abs(low) / 20)
    power = 10.0 ** math.floor(math.log10((high - low) / ticks))
    step = next(power * size for size in (1, 2, 2.5, 5, 10, 20) if power * size * (ticks + 0.5) >= high - low)
    values = [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
    return Axis(values[0], values[-1], [(value, f"{value:,.8g}") for value in values], title)


def time_axis(start_s: float, end_s: float, ticks: int, min_step_s: int = 0) -> Axis:
    wanted_s = max((end_s - start_s) / ticks, min_step_s)
    if step_s := next((step_s for step_s in _TIME_STEPS_S if step_s >= wanted_s), None):
        times_s = np.arange(math.ceil(start_s / step_s), end_s // step_s + 1) * step_s
        labels = [_written(time_s, "%H:%M" if time_s % 86400 else "%-d %b") for time_s in times_s]
    else:
        step = next(
            (step for step in (1, 2, 3, 6) if step * _MONTH_S >= wanted_s), 12 * math.ceil(wanted_s / _MONTH_S / 12)
        )
        months = np.arange(start_s // _MONTH_S // step - 1, end_s // _MONTH_S // step + 2, dtype=int) * step
        times_s = months.astype("datetime64[M]").astype("datetime64[s]").astype(float)
        times_s = times_s[(times_s >= start_s) & (times_s <= end_s)]
        labels = [_written(time_s, "%Y" if step >= 12 else "%b %Y") for time_s in times_s]
    return Axis(start_s, end_s, list(zip(times_s.tolist(), labels, strict=True)))


def hour_axis(step: int) -> Axis:
    return Axis(0, 24, [(hour, f"{hour:02d}:00") for hour in range(0, 25, step)])


def flipped(axis: Axis) -> Axis:
    return axis._replace(start=axis.end, end=axis.start)


def _written(time_s: float, pattern: str) -> str:
    moment = datetime.fromtimestamp(time_s, UTC)
    return moment.strftime(pattern.replace("%-d", str(moment.day)))


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


class Plot:
    """`style` names a class in the style sheet. A NaN breaks a line or a band."""

    def __init__(self, name: str, x: Axis, y: Axis, width: int, height: int) -> None:
        self._name, self._x, self._y, self._width, self._height = name, x, y, width, height
        self._left, self._right = _MARGIN_LEFT, width - _MARGIN_RIGHT
        self._top, self._bottom = _MARGIN_TOP, height - _MARGIN_BOTTOM - (16 if x.title else 0)
        self._marks: list[str] = []

    def _place(self, x: ArrayLike, y: ArrayLike) -> Floats:
        across = (np.asarray(x, float) - self._x.start) / (self._x.end - self._x.start)
        up = (np.asarray(y, float) - self._y.start) / (self._y.end - self._y.start)
        across, up = np.broadcast_arrays(across.clip(0, 1), up.clip(0, 1))
        return np.column_stack(
            [self._left + across * (self._right - self._left), self._bottom + up * (self._top - self._bottom)]
        )

    def line(self, x: ArrayLike, y: ArrayLike, style: str) -> None:
        points = self._place(x, y)
        runs = [points[run] for run in _runs(points)]
        self._path(map(_through, runs), f"line {style}")
        dots = [point for run in runs if len(run) == 1 or len(points) <= 48 for point in run]
        self._path((f"M{x:.1f} {y:.1f}h0" for x, y in dots), f"dots {style}")

    def band(self, low: tuple[ArrayLike, ArrayLike], high: tuple[ArrayLike, ArrayLike], style: str) -> None:
        """Between two lines, each given as (x, y)."""
        first, second = self._place(*low), self._place(*high)
        outlines = [np.concatenate([first[run], second[run][::-1]]) for run in _runs(first + second)]
        self._path((_through(points) + "Z" for points in outlines if len(points) > 2), f"band {style}")
        self._path((_through(points) for points in outlines if len(points) == 2), f"band alone {style}")

    def boxes(self, left: ArrayLike, right: ArrayLike, bottom: ArrayLike, top: ArrayLike, style: str) -> None:
        corners = np.hstack(np.broadcast_arrays(self._place(left, bottom), self._place(right, top))).tolist()
        outlines = (f"M{a:.1f} {b:.1f}H{c:.1f}V{d:.1f}H{a:.1f}Z" for a, b, c, d in corners if a != c and b != d)
        self._path(outlines, f"box {style}")

    def tips(self, left: ArrayLike, right: ArrayLike, texts: Iterable[str]) -> None:
        """Text that shows when the pointer rests between two values of x."""
        for start, end, text in zip(self._place(left, 0)[:, 0], self._place(right, 0)[:, 0], texts, strict=True):
            size = f'y="{self._top}" width="{end - start:.1f}" height="{self._bottom - self._top}"'
            self._marks.append(f'<rect class="tip" x="{start:.1f}" {size}><title>{escape(text)}</title></rect>')

    def picture(self, rgb: NDArray[np.uint8]) -> None:
        png = io.BytesIO()
        Image.fromarray(rgb).save(png, "png")
        size = (
            f'x="{self._left}" y="{self._top}" width="{self._right - self._left}" height="{self._bottom - self._top}"'
        )
        self._marks.append(f'<image {size} preserveAspectRatio="none" href="{data_uri(png.getvalue(), "png")}"/>')

    def _path(self, pieces: Iterable[str], style: str) -> None:
        if outline := "".join(pieces):
            self._marks.append(f'<path class="{style}" d="{outline}"/>')

    def svg(self) -> Markup:
        parts = [_text(0, 12, "start", self._y.title)]
        parts.append(_text((self._left + self._right) / 2, self._height - 4, "middle", self._x.title))
        for value, label in self._y.ticks:
            y = self._place(0, value)[0, 1]
            parts += [f'<path class="grid" d="M{self._left} {y:.1f}H{self._right}"/>']
            parts += [_text(self._left - 8, y + 4, "end", label)]
        for value, label in self._x.ticks:
            x = self._place(value, 0)[0, 0]
            parts += [
                f'<path class="tick" d="M{x:.1f} {self._bottom}v5"/>',
                _text(x, self._bottom + 19, "middle", label),
            ]
        head = f'<svg viewBox="0 0 {self._width} {self._height}" role="img" aria-label="{escape(self._name)}">'
        return Markup("".join([head, *parts, *self._marks, "</svg>"]))


def _text(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>' if text else ""


def _through(points: Floats) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points.tolist())


def _runs(points: Floats) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.isfinite(points).all(axis=1), prepend=False, append=False))
    return [slice(start, end) for start, end in edges.reshape(-1, 2)]
