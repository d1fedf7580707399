"""What tracks and CTD tables have in common: headings with units, and a time in one column or two."""

import calendar
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from guard1.config.values import parse_instant_s
from guard1.errors import InputError

# The headings of each role, as `plain` spells them.
TIME_HEADINGS = {
    "date": ("date", "utc date", "date utc"),
    "time": ("time", "utc time", "time utc", "datetime", "date time", "date/time", "timestamp", "time stamp", "utc"),
}
# Headings of a column that could change the meaning of the times, and the values with which it does not.
ZONE_HEADINGS = r"(?:time ?)?zone|tz|(?:utc|gmt|time) offset"
NEUTRAL_ZONES = r"|utc|gmt|z|[+-]?0+(?::00)?"

_TIME_UNIT = re.compile(r"|utc|gmt|z|iso ?8601|(?:yyyy|hh)[ymdhistz:/ ]*")
_DAY_FIRST = re.compile(r"(\d\d?)[ .-]([a-zA-Z]{3}|(?<=\.)\d\d?)[ .-](\d{4})\b")
_MONTHS = {name.lower(): str(number) for number, name in enumerate(calendar.month_abbr)}


def spaced(text: str) -> str:
    return re.sub(r"[\s_-]+", " ", text.lower()).strip(" #")


def plain(heading: str) -> str:
    """Without its unit: `Latitude (deg N)` is latitude."""
    return spaced(re.split(r"[(\[]", heading)[0])


def unit_of(heading: str) -> str:
    match = re.search(r"[(\[]([^)\]]*)", heading)
    return spaced(match[1]) if match else ""


def roles_of(
    usual: Mapping[str, Sequence[str]], given: Mapping[str, str | None], ignore: Sequence[str]
) -> dict[str, str]:
    """The role of each heading. One that the user gives for a role takes the place of the usual ones."""
    roles = {heading: role for role, headings in usual.items() if not given.get(role) for heading in headings}
    roles |= {plain(heading): role for role, heading in given.items() if heading}
    return roles | dict.fromkeys(map(plain, ignore), "ignored")


def columns_of(names: Sequence[str], roles: Mapping[str, str], path: Path, key: str) -> dict[str, int]:
    """The column of each role. `key` is where recovery.yaml names columns."""
    columns: dict[str, int] = {}
    for column, name in enumerate(names):
        role = roles.get(name, "ignored")
        if role != "ignored" and columns.setdefault(role, column) != column:
            raise InputError(
                f"{path} has two columns for the {role}: '{names[columns[role]]}' and '{name}'. "
                f"Remove one, or name the right one under {key}."
            )
    return columns


def refuse_other_times(path: Path, columns: Mapping[str, int], units: Sequence[str]) -> None:
    for role in columns.keys() & TIME_HEADINGS.keys():
        if not _TIME_UNIT.fullmatch(units[columns[role]]):
            raise InputError(f"{path} gives its {role} in '{units[columns[role]]}'. Convert it to UTC.")


def time_of_s(cells: Sequence[str], columns: Mapping[str, int]) -> float:
    """Also 20260601103000, 2026/6/1 9:30, 1 Jun 2026 and 1.6.2026, but never 1/6/2026. Raises ValueError."""
    text = " ".join(cells[columns[role]] for role in TIME_HEADINGS if role in columns).strip()
    if (day_first := _DAY_FIRST.match(text)) and (month := _MONTHS.get(day_first[2].lower(), day_first[2])).isdigit():
        text = f"{day_first[3]}-{month}-{day_first[1]}{text[day_first.end() :]}"
    text = re.sub(r"^(\d{8})(\d{6})$", r"\1T\2", text)
    return parse_instant_s(re.sub(r"(?<![\d.,])(\d)(?!\d)", r"0\1", text))
