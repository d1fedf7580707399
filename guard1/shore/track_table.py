"""The fixes in a table, as Argo, ERDDAP, GPS loggers and spreadsheets write it. No column is guessed."""

import re
from collections.abc import Callable
from pathlib import Path

from guard1.config.site import parse_latitude_deg, parse_longitude_deg
from guard1.errors import InputError
from guard1.shore import headings
from guard1.shore.recovery import TrackColumns
from guard1.tables import Table

# A time, a latitude and a longitude.
Fix = tuple[float, float, float]

# The headings of each role, as `headings.plain` spells them.
_HEADINGS = {
    **headings.TIME_HEADINGS,
    "latitude": ("latitude", "lat", "decimallatitude", "latitude deg", "lat deg"),
    "longitude": ("longitude", "lon", "long", "lng", "decimallongitude", "longitude deg", "lon deg"),
    "latitude side": ("n/s", "ns"),
    "longitude side": ("e/w", "ew"),
    "quality": ("position qc", "valid"),
    "platform": ("platform number", "platform code", "wmo"),
}
_SIDES = {"latitude": ("north", "south"), "longitude": ("east", "west")}
_DEGREES = r"(?:decimal)? ?(?:deg(?:rees?)?|dd|[°º])? ?"
_NO_FIX = re.compile(r"|nan|na|n/a|-?99+(?:[.,][09]*)?", re.IGNORECASE)
# Argo's codes for a bad or a missing position, and what loggers write.
_BAD_QUALITY = ("3", "4", "9", "v", "no fix", "false")
# Headings of columns that could change the meaning of the others, and the values with which they do not.
_QUALIFIERS = re.compile(rf"{headings.ZONE_HEADINGS}|datum|.*hemisphere|(?:lat|lon)\w* (?:min|sec)\w*")
_NEUTRAL = re.compile(rf"{headings.NEUTRAL_ZONES}|wgs ?-?84", re.IGNORECASE)
_ARGO_FILE = re.compile(r"(\d{7})_\d+D?\.NC$")


def read_fixes(path: Path, given: TrackColumns) -> list[Fix]:
    named = {role: getattr(given, role) for role in ("date", "time", "latitude", "longitude")}
    roles = headings.roles_of(_HEADINGS, named, given.ignore)
    table = Table(path, roles, headings.plain)
    columns = _columns(table.columns, roles, path)
    rows, units = list(table.rows()), list(map(headings.unit_of, table.headings))
    if rows and all(_is_unit(rows[0][1][columns[role]]) for role in _SIDES):
        units = [headings.spaced(unit) or old for unit, old in zip(rows.pop(0)[1], units, strict=False)]
    _refuse_other_meanings(path, table.columns, roles, [cells for _, cells in rows])
    sides = {role: _side(role, units[columns[role]], path) for role in _SIDES}
    headings.refuse_other_times(path, columns, units)

    fixes = []
    for line, cells in rows:
        cell = {role: cells[column] for role, column in columns.items()}
        is_bad = cell.get("quality", "").lower() in _BAD_QUALITY
        if is_bad or cells[0].startswith("#") or _NO_FIX.fullmatch(cell["latitude"]):
            continue
        try:
            latitude, longitude = (
                _angle_deg(cell[role], cell.get(f"{role} side", ""), sides[role], parse)
                for role, parse in (("latitude", parse_latitude_deg), ("longitude", _any_longitude_deg))
            )
            fixes.append((headings.time_of_s(cells, columns), latitude, longitude))
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return fixes


def _is_unit(cell: str) -> bool:
    """ERDDAP writes a row of units below the headings."""
    return not re.search(r"\d", cell) and not _NO_FIX.fullmatch(cell)


def _columns(names: list[str], roles: dict[str, str], path: Path) -> dict[str, int]:
    columns = headings.columns_of(names, roles, path, "track_columns")
    if not (columns.keys() >= _SIDES.keys() and columns.keys() & {"date", "time"}):
        raise InputError(
            f"{path} has no row of headings with time, latitude and longitude. "
            "Name its columns under track_columns, or add such a row, and save as CSV in UTF-8."
        )
    return columns


def _refuse_other_meanings(path: Path, names: list[str], roles: dict[str, str], rows: list[list[str]]) -> None:
    for column, name in enumerate(names):
        values = {cells[column].upper() for cells in rows} - {""}
        floats = {match[1] for value in values if (match := _ARGO_FILE.search(value))}
        if len(values if roles.get(name) == "platform" else floats) > 1:
            raise InputError(f"{path} has the fixes of several platforms, by its column '{name}'. Keep those of one.")
        is_side = bool(values & {"S", "W"}) and (values <= {"N", "S"} or values <= {"E", "W"})
        is_qualifier = _QUALIFIERS.fullmatch(name) and not all(map(_NEUTRAL.fullmatch, values))
        if name not in roles and (is_side or is_qualifier):
            raise InputError(
                f"{path} has a column '{name}', which could change what its times or positions mean. "
                "Work it into those, or list it under track_columns, ignore."
            )


def _side(role: str, unit: str, path: Path) -> str:
    """The letter of the hemisphere towards which the column's numbers run."""
    for side, letter in ((side, side[0]) for side in _SIDES[role]):
        if re.fullmatch(rf"{_DEGREES}(?:{side}|{letter})", unit):
            return letter.upper()
    if not re.fullmatch(_DEGREES, unit):
        raise InputError(f"{path} gives its {role} in '{unit}'. Convert it to degrees.")
    return ""


def _angle_deg(text: str, row_side: str, column_side: str, parse: Callable[[str], float]) -> float:
    text = text.replace(",", ".")
    if re.match(r"\D*\d{4}", text):
        raise ValueError(f"'{text}' may be degrees and minutes run together. Write degrees, such as 33.5.")
    is_unsigned = not re.search(r"^[-−]|^[NSEW]|[NSEW]$", text.upper())
    if column_side in ("S", "W") and (row_side or not is_unsigned):
        raise ValueError(f"'{text}' has a sign or a side, and so has its heading. Remove one of them.")
    # Some loggers write both the sign and the letter.
    if row_side.upper() in ("S", "W"):
        text = text.removeprefix("-")
    return parse(text + (row_side or (column_side if is_unsigned else "")))


def _any_longitude_deg(text: str) -> float:
    """Some tables run from 0 to 360."""
    if (match := re.fullmatch(r"(\d{3}(?:\.\d*)?)E?", text)) and 180 < float(match[1]) <= 360:
        return float(match[1]) - 360
    return parse_longitude_deg(text)
