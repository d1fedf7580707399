"""Numbers, times and places as the report and the methods paragraph write them."""

import math

from guard1.records import iso_time
from guard1.telemetry.wording import in_handy_unit


def figure(value: float) -> str:
    """Two or three digits, which is all that a count can bear."""
    if not math.isfinite(value):
        return "–"
    if 0 < abs(value) < 1e-4:
        return f"{value:.6f}".rstrip("0").rstrip(".")
    return f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}"


def whole(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) else "–"


def counted(number: float, noun: str, one: str = "", several: str = "") -> str:
    """`1 frame has` or `1,200 frames have`."""
    return (f"1 {noun} {one}" if number == 1 else f"{whole(number)} {noun}s {several}").rstrip()


def when(time_s: float) -> str:
    return iso_time(time_s)[:16].replace("T", " ")


def duration(length_s: float) -> str:
    length, unit = in_handy_unit(length_s)
    return f"{figure(round(length, 1))} {unit}"


def place(latitude: float, longitude: float) -> str:
    return f"{abs(latitude):.3f}° {'S' if latitude < 0 else 'N'}, {abs(longitude):.3f}° {'W' if longitude < 0 else 'E'}"
