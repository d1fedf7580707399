"""Plots that are described once, and written as SVG at any width: for a screen, a telephone or a journal's column."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup, escape
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from guard1.shore.deployment import Floats
from guard1.shore.report.axes import Axis

# 85 mm and 170 mm, at 96 px to the inch. Text is then 8 pt.
COLUMN_PX, PAGE_PX = 321, 642

_FONT_PX = 11
# No letter is measured, so each is given a little more than the usual width.
_LETTER_PX = 5.9
_LINE_PX = 16
_MARGIN_RIGHT_PX = 24
_RAMP_PX = 60
_INK, _GRID = "#33475b", "#e1e8ee"
_MOST_DOTS = 48
_LONGEST_LABEL = 44


class Style(NamedTuple):
    # The class of its marks.
    name: str
    colour: str
    width_px: float = 1.4


# Drawn over whatever lies below.
HATCHED = Style("suspect", "url(#HATCH)")


class Area(NamedTuple):
    """Where a plot lies in its figure."""

    x: Axis
    y: Axis
    left: float
    top: float
    right: float
    bottom: float

    def place(self, x: ArrayLike, y: ArrayLike) -> Floats:
        across = (np.asarray(x, float) - self.x.start) / (self.x.end - self.x.start)
        up = (np.asarray(y, float) - self.y.start) / (self.y.end - self.y.start)
        across, up = np.broadcast_arrays(across.clip(0, 1), up.clip(0, 1))
        return np.column_stack(
            [self.left + across * (self.right - self.left), self.bottom + up * (self.top - self.bottom)]
        )


class Plot:
    """A mark with a `key` is listed above the figure, if it draws anything. A NaN breaks a line or a band."""

    def __init__(self, x: Axis, y: Axis, height_px: int) -> None:
        self.x, self.y, self.height_px = x, y, height_px
        self.marks: list[Callable[[Area], str]] = []
        self.tips: list[tuple[float, float, str]] = []
        # For each label: the width of its sample, and the sample, drawn about the height 0.
        self.key: dict[str, tuple[int, str]] = {}

    def line(self, x: ArrayLike, y: ArrayLike, style: Style, key: str = "", upright: bool = False) -> None:
        """In an upright plot, such as a profile, x runs down the page. So it does for the marks below."""

        def draw(area: Area) -> str:
            points = area.place(y, x) if upright else area.place(x, y)
            runs = [points[run] for run in _runs(points)]
            dots = [point for run in runs if len(run) == 1 or len(points) <= _MOST_DOTS for point in run]
            return _stroke(map(_through, runs), "line", style) + _stroke(
                (f"M{x:.1f} {y:.1f}h.01" for x, y in dots), "dots", style._replace(width_px=2.6 * style.width_px)
            )

        self._add(draw, np.isfinite(np.add(x, y)).any(), key, _stroke(["M1 0H15"], "sample", style))

    def band(self, along: ArrayLike, low: ArrayLike, high: ArrayLike, style: Style, upright: bool = False) -> None:
        """An interval. Where it runs past the axis, an arrowhead says so."""

        def placed(area: Area, values: ArrayLike) -> Floats:
            return area.place(values, along) if upright else area.place(along, values)

        def draw(area: Area) -> str:
            first, second = placed(area, low), placed(area, high)
            outlines = [np.concatenate([first[run], second[run][::-1]]) for run in _runs(first + second)]
            bands = _fill((_through(points) + "Z" for points in outlines if len(points) > 2), "band", style)
            alone = (_through(points) for points in outlines if len(points) == 2)
            return f'<g opacity=".2">{bands}{_stroke(alone, "band", style._replace(width_px=5), "butt")}</g>'

        sample = f'<g opacity=".2">{_fill([_SWATCH], "sample", style)}</g>'
        self._add(draw, np.isfinite(high).any(), "95% interval", sample)
        is_cut = np.asarray(high) > (self.x if upright else self.y).end
        head = "m0 -3l5 3l-5 3Z" if upright else "m-3 0l3 -5l3 5Z"

        def arrows(area: Area) -> str:
            return _fill((f"M{x:.1f} {y:.1f}{head}" for x, y in placed(area, high)[is_cut]), "cut", style)

        self._add(
            arrows,
            is_cut.any(),
            "Interval runs past the axis",
            _fill([f"M8 {0 if upright else 2}{head}"], "sample", style),
        )

    def boxes(
        self, left: ArrayLike, right: ArrayLike, bottom: ArrayLike, top: ArrayLike, style: Style, key: str = ""
    ) -> None:
        def draw(area: Area) -> str:
            corners = np.hstack(np.broadcast_arrays(area.place(left, bottom), area.place(right, top))).tolist()
            outlines = (f"M{a:.1f} {b:.1f}H{c:.1f}V{d:.1f}H{a:.1f}Z" for a, b, c, d in corners if a != c and b != d)
            return _fill(outlines, "box", style)

        is_drawn = (np.not_equal(left, right) & np.not_equal(bottom, top)).any()
        self._add(draw, is_drawn, key, _fill([_SWATCH], "sample", style))

    def shade(self, starts: ArrayLike, ends: ArrayLike, style: Style, key: str, upright: bool = False) -> None:
        """Across the whole plot. Stretches that touch become one."""
        starts, ends = np.asarray(starts, float), np.asarray(ends, float)
        is_apart = ~np.isclose(starts[1:], ends[:-1], rtol=1e-12)
        stretches = starts[np.append(True, is_apart)[: len(starts)]], ends[np.append(is_apart, True)[: len(ends)]]
        first, last = stretches
        if upright:
            self.boxes(-np.inf, np.inf, first, last, style, key)
        else:
            self.boxes(first, last, -np.inf, np.inf, style, key)

    def swatch(self, style: Style, key: str) -> None:
        """An entry in the key for a colour of a picture."""
        self.key[key] = 21, _fill([_SWATCH], "sample", style)

    def picture(self, rgb: NDArray[np.uint8], ramp: NDArray[np.uint8], labels: Sequence[str]) -> None:
        """It fills the plot. `labels` are the values at the start, the middle and the end of its ramp of colours."""
        # Some viewers smooth a picture whatever it asks for, so each cell gets several pixels.
        uri = _png_uri(rgb.repeat(max(240 // rgb.shape[0], 1), axis=0).repeat(max(700 // rgb.shape[1], 1), axis=1))
        self.marks.append(lambda it: _image(uri, it.left, it.top, it.right - it.left, it.bottom - it.top))
        parts, x = [], 0.0
        for label, half in zip_longest(labels, np.array_split(ramp, 2)):
            parts.append(_text(x, 4, "start", label))
            x += _LETTER_PX * len(label) + 4
            if half is not None:
                parts.append(_image(_png_uri(half[None]), x, -5, _RAMP_PX, 10))
                x += _RAMP_PX + 3
        self.key[""] = round(x), "".join(parts)

    def _add(self, draw: Callable[[Area], str], is_drawn: object, key: str, sample: str) -> None:
        if is_drawn:
            self.marks.append(draw)
            if key:
                self.key[key] = 21, sample


class Figure(NamedTuple):
    """Plots, one above the other. Those with the same horizontal axis label it once."""

    # Of its files, and its place in the page.
    name: str
    title: str
    plots: Sequence[Plot]
    numbers: pd.DataFrame
    caption: str = ""
    is_wide: bool = False

    def svg(self, width_px: int, *, with_tips: bool = False) -> Markup:
        # Every plot is given the same margins, so that their times line up.
        letters = max(len(label) for plot in self.plots for _, label in plot.y.ticks(plot.height_px))
        left = max(10 + _LETTER_PX * letters, 30)
        parts, bottom = self._key(width_px)
        for plot, below in zip(self.plots, [*self.plots[1:], None], strict=True):
            top = bottom + (_LINE_PX + 8 if plot.y.title else 8)
            area = Area(plot.x, plot.y, left, top, width_px - _MARGIN_RIGHT_PX, top + plot.height_px)
            is_labelled = below is None or below.x is not plot.x
            parts += [*_frame(area, is_labelled), *(mark(area) for mark in plot.marks)]
            parts += _tips(area, plot.tips) if with_tips else []
            bottom = area.bottom + 10
            if is_labelled:
                bottom += 2 * _LINE_PX if plot.x.title else _LINE_PX
        hatch = f"hatch-{self.name}-{width_px}"
        head = (
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            f'class="w{width_px}" viewBox="0 0 {width_px} {bottom:.0f}" '
            f'width="{width_px * 25.4 / 96:.1f}mm" height="{bottom * 25.4 / 96:.1f}mm" role="img" '
            f'aria-label="{escape(self.title)}" font-family="Arial, Helvetica, \'Liberation Sans\', sans-serif" '
            f'font-size="{_FONT_PX}" fill="{_INK}">'
            f'<pattern id="{hatch}" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
            '<path d="M2.5 0V5" stroke="#e9a23b" stroke-width="1.1"/></pattern>'
        )
        return Markup(head + "".join(parts).replace(f'fill="{HATCHED.colour}"', f'fill="url(#{hatch})"') + "</svg>")

    def _key(self, width_px: int) -> tuple[list[str], float]:
        """The entries, on as many lines as they need, and the height of those."""
        parts, x, y = [], 0.0, 0
        for label, (sample_px, sample) in {name: it for plot in self.plots for name, it in plot.key.items()}.items():
            entry_px = sample_px + _LETTER_PX * min(len(label), _LONGEST_LABEL)
            if not y or x + entry_px > width_px:
                x, y = 0, y + _LINE_PX
            entry = sample + _text(sample_px, 4, "start", label)
            parts.append(f'<g class="key" transform="translate({x:.0f} {y - 8})">{entry}</g>')
            x += entry_px + 10
        return parts, y + 4 if y else 0


_SWATCH = "M0 -5H16V5H0Z"


def _frame(area: Area, is_labelled: bool) -> Iterator[str]:
    yield _text(0, area.top - 10, "start", area.y.title)
    for value, label in area.y.ticks(area.bottom - area.top):
        y = area.place(0, value)[0, 1]
        yield f'<path d="M{area.left:.1f} {y:.1f}H{area.right}" stroke="{_GRID}"/>'
        yield _text(area.left - 6, y + 4, "end", label)
    for value, label in area.x.ticks(area.right - area.left):
        x = area.place(value, 0)[0, 0]
        yield f'<path d="M{x:.1f} {area.bottom}v4" stroke="{_INK}" stroke-width=".7"/>'
        if is_labelled:
            yield _text(x, area.bottom + _LINE_PX, "middle", label)
    if is_labelled:
        yield _text((area.left + area.right) / 2, area.bottom + 2 * _LINE_PX + 2, "middle", area.x.title)


def _tips(area: Area, tips: Iterable[tuple[float, float, str]]) -> Iterator[str]:
    """Text that shows when the pointer rests between two values of x."""
    pixels = (area.right - area.left) / (area.x.end - area.x.start)
    for start, end, text in tips:
        size = f'y="{area.top}" width="{(end - start) * pixels:.1f}" height="{area.bottom - area.top}"'
        x = area.left + (start - area.x.start) * pixels
        yield f'<rect class="tip" x="{x:.1f}" {size}><title>{escape(text)}</title></rect>'


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _png_uri(rgb: NDArray[np.uint8]) -> str:
    png = io.BytesIO()
    Image.fromarray(rgb).save(png, "png", compress_level=4)
    return data_uri(png.getvalue(), "png")


def _image(uri: str, x: float, y: float, width: float, height: float) -> str:
    size = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    sharp = 'image-rendering="optimizeSpeed" style="image-rendering:pixelated"'
    return f'<image {size} preserveAspectRatio="none" {sharp} xlink:href="{uri}"/>'


def _stroke(pieces: Iterable[str], kind: str, style: Style, cap: str = "round") -> str:
    paint = f'fill="none" stroke="{style.colour}" stroke-width="{style.width_px:.2g}" stroke-linecap="{cap}"'
    outline = "".join(pieces)
    return f'<path class="{kind} {style.name}" {paint} stroke-linejoin="round" d="{outline}"/>' if outline else ""


def _fill(pieces: Iterable[str], kind: str, style: Style) -> str:
    outline = "".join(pieces)
    return f'<path class="{kind} {style.name}" fill="{style.colour}" d="{outline}"/>' if outline else ""


def _text(x: float, y: float, anchor: str, text: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    text = text if len(text) <= _LONGEST_LABEL + 10 else text[:_LONGEST_LABEL] + "…"
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>' if text else ""


def _through(points: Floats) -> str:
    return ("M%.1f %.1f" + "L%.1f %.1f" * (len(points) - 1)) % tuple(points.ravel().tolist())


def _runs(points: Floats) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.isfinite(points).all(axis=1), prepend=False, append=False))
    return [slice(start, end) for start, end in edges.reshape(-1, 2)]
