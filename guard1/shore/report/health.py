"""The report's figures and tables about the instrument."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from guard1.config.sensors import QUANTITIES
from guard1.logbook import shore_queries
from guard1.logbook.shore_queries import PENDING
from guard1.mission.faults import Fault
from guard1.records import UNJUDGED, Lighting
from guard1.shore.deployment import Deployment, Floats
from guard1.shore.outages import GAP_INTERVALS, Outages, Span
from guard1.shore.report import curves
from guard1.shore.report.axes import number_axis, time_axis
from guard1.shore.report.plot import Figure, Plot, Style
from guard1.shore.water import WATER

_POINTS = 240
_LISTED_GAPS = 20
# Of each kind of event, so many of the first are listed, and as many of the last.
_LISTED_EVENTS = 3
_MEASURES = {
    "brightness_grey": ("Brightness", "Grey level, 0 to 255"),
    "sharpness": ("Sharpness", "Sharpness; a steady fall suggests fouling"),
    "particles": ("Particles", "Particles in a frame"),
}
# The water's own quantities are plotted below the abundance.
_READINGS = {
    **{
        name: (quantity.title, f"{quantity.title}, {quantity.unit}", 1.0)
        for name, quantity in QUANTITIES.items()
        if name not in WATER
    },
    "free_bytes": ("Free storage", "Free storage, GB", 1e-9),
}
_QUALITIES = Style("good", "#0a8a90"), Style("doubtful", "#e9a23b"), Style("unusable", "#c8453c")


def frame_quality(deployment: Deployment, span: Span) -> Figure:
    frames = deployment.frames
    step_s = max((span.end_s - span.start_s) / _POINTS, 4 * frames["weight_s"].median())
    step_s = min(np.ceil(step_s / 3600) * 3600, span.end_s - span.start_s)
    edges_s = np.arange(span.start_s, span.end_s + step_s, step_s)
    kinds = frames["usable"] & ~frames["doubtful"], frames["doubtful"], ~frames["usable"]
    numbers = [np.histogram(frames["time_s"][chosen], edges_s)[0] for chosen in kinds]
    tops = np.cumsum(numbers, axis=0)
    plot = Plot(curves.dated_axis(*span), number_axis(0, tops.max(), f"Frames in {step_s / 3600:,.0f} h", 3), 90)
    table = pd.DataFrame({"time_s": edges_s[:-1]})
    for style, number, top in zip(_QUALITIES, numbers, tops, strict=True):
        plot.boxes(edges_s[:-1], edges_s[1:], top - number, top, style, style.name.capitalize())
        table[f"{style.name}_frames"] = number
    return Figure("image-quality", "Image quality", [plot], table, "Frames by their quality.", True)


def panels(deployment: Deployment, outages: Outages) -> Iterator[Figure]:
    span = outages.span
    step_s = (span.end_s - span.start_s) / _POINTS
    # Over many days, whole days keep day and night from beating against the step.
    step_s = np.ceil(step_s / 86400) * 86400 if step_s > 3 * 3600 else step_s
    for name, title, label, time_s, values in _series(deployment, outages, float(step_s)):
        if (shown := time_s.between(*span) & np.isfinite(values)).any():
            plot = Plot(time_axis(*span), number_axis(values[shown].min(), values[shown].max(), label, 3), 100)
            plot.line(*_broken_at_gaps(time_s[shown], values[shown]), curves.WATER)
            numbers = pd.DataFrame({"time_s": time_s[shown], name: values[shown]})
            yield Figure(f"instrument-{title.lower().replace(' ', '-')}", title, [plot], numbers, f"{label}.")


def _series(
    deployment: Deployment, outages: Outages, step_s: float
) -> Iterator[tuple[str, str, str, pd.Series, pd.Series]]:
    frames = deployment.frames
    measures = frames[["time_s", *_MEASURES]].groupby(frames["time_s"] // step_s).mean()
    for name, (title, label) in _MEASURES.items():
        if frames[name].min() < frames[name].max():
            yield name, title, label, measures["time_s"], measures[name]
    for name, (title, label, scale) in _READINGS.items():
        rows = deployment.timed(shore_queries.readings_by_step, name, step_s)
        yield name.replace("bytes", "gb"), title, label, rows["time_s"], scale * rows["mean"]
    # The instrument logs how long the lamp was switched on, whether or not it lit.
    lamp = deployment.timed(shore_queries.readings, "lamp_on_s")
    lamp["value"] = lamp["value"].mask(_is_within(lamp["time_s"], _lamp_failures(outages)), 0).cumsum() / 60
    lamp = lamp.groupby(lamp["time_s"] // step_s).last()
    yield "lamp_lit_min", "Lamp use", "Minutes lit so far", lamp["time_s"], lamp["value"]


def _broken_at_gaps(time_s: pd.Series, values: pd.Series) -> tuple[Floats, Floats]:
    steps_s = time_s.diff()
    breaks = np.flatnonzero(steps_s > GAP_INTERVALS * steps_s.median())
    return np.insert(time_s.to_numpy(float), breaks, np.nan), np.insert(values.to_numpy(float), breaks, np.nan)


def _lamp_failures(outages: Outages) -> pd.DataFrame:
    return outages.spells([f"{Fault.LAMP}-fault"], f"{Fault.LAMP}-mended")


def _is_within(time_s: pd.Series, spells: pd.DataFrame) -> Any:
    return np.searchsorted(spells["time_s"], time_s, "right") > np.searchsorted(spells["end_s"], time_s, "right")


def lamp_failure(deployment: Deployment, outages: Outages) -> dict[str, Any] | None:
    """When the lamp failed, and what became of the frames that needed it."""
    if (spells := _lamp_failures(outages)).empty:
        return None
    frames = deployment.frames
    return {
        "first_s": spells["time_s"].iloc[0],
        "times": len(spells),
        "mended": bool(np.isfinite(spells["end_s"].iloc[-1])),
        "by_flash": (frames["lighting"] == Lighting.FLASH).sum(),
        "unlit": ((frames["lighting"] == Lighting.LAMP_FAILED) & ~frames["usable"]).sum(),
    }


def flag_totals(deployment: Deployment) -> list[tuple[str, int, bool]]:
    """Each flag, its number of frames, and whether they keep their counts."""
    totals: Counter[str] = Counter()
    for flags, frames in deployment.frames["flags"].value_counts().items():
        totals.update(dict.fromkeys(flags.split(), frames))
    return [(flag, frames, flag not in {*UNJUDGED, PENDING}) for flag, frames in totals.most_common()]


def gap_tables(outages: Outages) -> dict[str, Any]:
    """The longest outages, each with its cause. Planned pauses are only summed, so that they push none out."""
    lost = [gap for gap in outages.gaps if not gap.is_planned]
    planned: dict[str, list[float]] = {}
    for gap in outages.gaps:
        if gap.is_planned:
            planned.setdefault(gap.cause, []).append(gap.end_s - gap.start_s)
    longest = sorted(lost, key=lambda gap: gap.start_s - gap.end_s)[:_LISTED_GAPS]
    return {"number": len(lost), "listed": sorted(longest), "planned": planned}


def listed_events(outages: Outages) -> pd.DataFrame:
    """The first and the last few of each kind, in order of time, each with its `place` among so many, its `number`."""
    events = outages.events
    kinds = events.groupby("kind")["time_s"]
    events = events.assign(place=kinds.cumcount() + 1, number=kinds.transform("size"))
    return events[(events["place"] <= _LISTED_EVENTS) | (events["place"] > events["number"] - _LISTED_EVENTS)]
