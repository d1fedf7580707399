"""The kinds of value that settings hold, and how people spell them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct


class Settings(Struct, frozen=True, kw_only=True):
    """A section of a YAML file. Its `__post_init__` raises ValueError for values that cannot go together."""


class Spelled(NamedTuple):
    """Marks a type that is read from text by `parse`. Its YAML key is the field's name without `suffix`."""

    parse: Callable[[str], object]
    suffix: str = ""


class Doubted(NamedTuple):
    """Marks a number that may be written `0.8 ± 0.1`. The second part goes to the field of this name."""

    field: str


_UNIT_S = {
    name: seconds
    for names, seconds in [
        ("ms msec millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("week weeks", 7 * 86400),
    ]
    for name in names.split()
}
_DURATION_TERM = r"(\d+(?:\.\d*)?(?:e[+-]?\d+)?|\.\d+)(?:/([1-9]\d*))?\s*([a-z]+)\s*"


def suggest(word: str, choices: list[str]) -> str:
    """The end of a message about a misspelt word."""
    from difflib import get_close_matches

    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Use one of: {', '.join(choices)}."


def parse_duration_s(text: str) -> float:
    """`90s`, `5 min`, `1.5 h`, `1h 30min` or `1/125 s`."""
    lower = text.lower()
    if not re.fullmatch(f"(?:{_DURATION_TERM})+", lower):
        raise ValueError(f"'{text}' is not a duration. Write a number and a unit, such as '90 s', '5 min' or '1.5 h'.")
    total_s = 0.0
    for number, divisor, unit in re.findall(_DURATION_TERM, lower):
        if unit not in _UNIT_S:
            mend = "Did you mean 'min'?" if unit == "m" else suggest(unit, ["ms", "s", "min", "h", "days", "weeks"])
            raise ValueError(f"'{unit}' is not a unit of time. {mend}")
        total_s += float(number) / int(divisor or 1) * _UNIT_S[unit]
    return total_s


def parse_time_of_day_s(text: str) -> int:
    """Seconds after midnight, from `18:30`, `6:05:30` or `24:00`."""
    if match := re.fullmatch(r"(\d\d?):([0-5]\d)(?::([0-5]\d))?", text):
        hours, minutes, seconds = (int(part or 0) for part in match.groups())
        if (total_s := hours * 3600 + minutes * 60 + seconds) <= 86400:
            return total_s
    raise ValueError(f"'{text}' is not a time of day. Write it on the 24-hour clock, such as 18:30.")


def parse_instant_s(text: str) -> float:
    """An ISO 8601 date, with or without a time. It is UTC unless it gives an offset."""
    try:
        moment = datetime.fromisoformat(text.upper().removesuffix("UTC").strip().replace("/", "-"))
    except ValueError:
        raise ValueError(f"'{text}' is not a date. Write year-month-day, such as 2027-05-01 18:30.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_zone(text: str) -> tzinfo:
    """`UTC`, an offset such as `+02:00` or `UTC-8`, or a name such as `Europe/Rome`."""
    if match := re.fullmatch(r"(?:UTC|GMT|Z)?\s*(?:([+-])([01]?\d)(?::?([0-5]\d))?)?", text.upper()):
        offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"'{text}' is not a time zone. Write UTC, +02:00 or a name such as Europe/Rome.") from None


def _checked_zone(text: str) -> str:
    parse_zone(text)
    return text


_CENTURY_S = 100 * 365 * 86400.0

# A field `interval_s: Duration` is written `interval: 5 min`.
Duration = Annotated[float, Meta(ge=0, le=_CENTURY_S), Spelled(parse_duration_s, "_s")]
PositiveDuration = Annotated[float, Meta(gt=0, le=_CENTURY_S), Spelled(parse_duration_s, "_s")]
Instant = Annotated[float, Spelled(parse_instant_s, "_s")]
Zone = Annotated[str, Spelled(_checked_zone)]
Positive = Annotated[float, Meta(gt=0)]
NotNegative = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]


class PathMark:
    """Marks a path, which is taken from the YAML file's folder when it is relative."""


FilePath = Annotated[str, PathMark]
