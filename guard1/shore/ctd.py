"""The readings in a CTD's table, as loggers, ERDDAP and spreadsheets write it. No column or unit is guessed."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import pandas as pd

from guard1.config.sensors import Quantity
from guard1.errors import InputError
from guard1.shore import headings
from guard1.shore.recovery import CtdColumns
from guard1.tables import Table

MAX_CTD_BYTES = 100_000_000


class Known(NamedTuple):
    role: str
    # A pattern for the ways in which its unit is written, in lower case and without spaces.
    units: str
    quantity: Quantity
    # What the sea allows.
    least: float
    most: float


_MICRO = "(?:u|µ|μ|micro)"
_PER = r"(?:/{0}|{0}\^?1)"
_OXYGEN = "Oxygen"
# By their names in the exports.
KNOWN = {
    "ctd_temperature_c": Known(
        "temperature",
        r"|(?:its90,?)?(?:°|º|deg(?:rees?)?\.?)?c(?:elsius)?",
        Quantity("Temperature (CTD)", "°C", "sea_water_temperature", "degree_C"),
        -3,
        45,
    ),
    "ctd_salinity": Known(
        "salinity",
        r"|psu|pss(?:78)?|1|1e3|0\.001",
        Quantity("Salinity", "", "sea_water_practical_salinity", "1"),
        0,
        50,
    ),
    "ctd_oxygen_umol_per_kg": Known(
        "oxygen",
        rf"{_MICRO}mole?{_PER.format('kg')}",
        Quantity(_OXYGEN, "µmol/kg", "moles_of_oxygen_per_unit_mass_in_sea_water", "umol kg-1"),
        -10,
        1000,
    ),
    "ctd_oxygen_umol_per_l": Known(
        "oxygen",
        rf"{_MICRO}(?:m|mole?{_PER.format('l')})",
        Quantity(_OXYGEN, "µmol/L", "mole_concentration_of_dissolved_molecular_oxygen_in_sea_water", "mmol m-3"),
        -10,
        1000,
    ),
    "ctd_oxygen_mg_per_l": Known(
        "oxygen",
        rf"mg{_PER.format('l')}",
        Quantity(_OXYGEN, "mg/L", "mass_concentration_of_oxygen_in_sea_water", "mg l-1"),
        -1,
        30,
    ),
    "ctd_oxygen_ml_per_l": Known(
        "oxygen",
        rf"ml{_PER.format('l')}",
        Quantity(_OXYGEN, "mL/L", "volume_fraction_of_oxygen_in_sea_water", "ml l-1"),
        -1,
        20,
    ),
    "ctd_chlorophyll_mg_per_m3": Known(
        "chlorophyll",
        rf"mg/?m\^?[3³]|{_MICRO}g{_PER.format('l')}",
        Quantity("Chlorophyll", "mg/m³", "mass_concentration_of_chlorophyll_in_sea_water", "mg m-3"),
        -5,
        1000,
    ),
    "ctd_turbidity_ntu": Known(
        "turbidity", "|ntu|ftu|fnu", Quantity("Turbidity", "NTU", "sea_water_turbidity", "1"), -5, 5000
    ),
    "ctd_depth_m": Known("depth", r"|(?:saltwater,?)?(?:m|met(?:er|re)s?)", Quantity("Depth (CTD)", "m"), -11, 11000),
    # It stands in for a depth, from which it differs by 1 or 2%.
    "ctd_pressure_dbar": Known("pressure", "|db|dbars?|decibars?", Quantity("Pressure", "dbar"), -11, 11500),
}
_HEADINGS = {
    **headings.TIME_HEADINGS,
    "temperature": ("temperature", "temp", "temperature c", "temp c", "sea water temperature", "t090c", "tv290c"),
    "salinity": ("salinity", "sal", "psal", "salinity psu", "sea water practical salinity", "sal00"),
    "oxygen": ("oxygen", "dissolved oxygen", "doxy", "o2"),
    "chlorophyll": ("chlorophyll", "chlorophyll a", "chl", "chl a", "chla"),
    "turbidity": ("turbidity", "turb"),
    "depth": ("depth", "depth m", "depsm"),
    "pressure": ("pressure", "sea pressure", "pres", "prdm", "pressure dbar"),
}
# Loggers write these for a reading that they lack. The last is Sea-Bird's.
_MISSING = re.compile(r"|-+|nan|na|n/a|#n/a|null|(?:-99+|9999+)(?:[.,](?:0*|9*0*))?|-9[.,]990?e-29", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.IGNORECASE)
# Argo's and QARTOD's codes for a suspect, a bad or a missing value.
_BAD_QUALITY = ("3", "4", "9")


def read_ctd(path: Path, given: CtdColumns, span_s: tuple[float, float]) -> tuple[pd.DataFrame, list[str]]:
    """`time_s` and the columns of KNOWN, for the rows within that time; and the headings that were passed over."""
    named = msgspec.structs.asdict(given)
    roles = headings.roles_of(_HEADINGS, named | {"ignore": None}, given.ignore)
    table = _table(path, roles)
    columns = headings.columns_of(table.columns, roles, path, "ctd_columns")
    measured = [role for role in columns if role not in headings.TIME_HEADINGS]
    if absent := [heading for role, heading in named.items() if heading and role not in (*columns, "ignore")]:
        raise InputError(f"{path} has no column '{absent[0]}'. Mend ctd_columns.")
    if not measured or len(measured) == len(columns):
        raise InputError(
            f"{path} has no row of headings with a time and a quantity, such as temperature or salinity. "
            "Name its columns under ctd_columns, or add such a row, and save as CSV in UTF-8."
        )
    rows, units = (
        [row for row in table.rows() if not row[1][0].startswith("#")],
        list(map(headings.unit_of, table.headings)),
    )
    # ERDDAP writes a row of units below the headings.
    if rows and not any(re.search(r"\d", rows[0][1][columns[role]]) for role in columns.keys() - measured):
        units = [headings.spaced(unit) or old for unit, old in zip(rows.pop(0)[1], units, strict=True)]
    for role in measured:
        units[columns[role]] = units[columns[role]] or headings.unit_of(named[role] or "")
    headings.refuse_other_times(path, columns, units)
    _refuse_zones(path, table.columns, roles, rows)

    timed = []
    for line, cells in rows:
        try:
            time_s = headings.time_of_s(cells, columns)
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        if span_s[0] <= time_s <= span_s[1]:
            timed.append((time_s, line, cells))
    if not timed:
        raise InputError(f"{path} has no row within the time of the frames. Check its dates, and that they are UTC.")
    readings = {"time_s": [time_s for time_s, _, _ in timed]}
    for role in measured:
        name, column = _name(path, role, units[columns[role]]), columns[role]
        flags = [place for place, other in enumerate(table.columns) if other == f"{table.columns[column]} qc"]
        cells_at = [(line, "" if flags and row[flags[0]] in _BAD_QUALITY else row[column]) for _, line, row in timed]
        readings[name] = _values(path, cells_at, KNOWN[name])
    unread = [heading for heading, name in zip(table.headings, table.columns, strict=True) if name not in roles]
    return pd.DataFrame(readings), [heading for heading in unread if not headings.plain(heading).endswith(" qc")]


def _table(path: Path, roles: Mapping[str, str]) -> Table:
    try:
        if path.stat().st_size > MAX_CTD_BYTES:
            raise InputError(f"{path} is over {MAX_CTD_BYTES // 10**6} MB. Average its readings by the minute.")
        return Table(path, roles, headings.plain)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give `ctd` the path of a CSV file.") from error


def _refuse_zones(path: Path, names: list[str], roles: Mapping[str, str], rows: list[tuple[int, list[str]]]) -> None:
    for column, name in enumerate(names):
        zones = {cells[column] for _, cells in rows} if re.fullmatch(headings.ZONE_HEADINGS, name) else ()
        if name not in roles and not all(re.fullmatch(headings.NEUTRAL_ZONES, zone.lower()) for zone in zones):
            raise InputError(
                f"{path} has a column '{name}', which could change what its times mean. "
                "Work it into those, or list it under ctd_columns, ignore."
            )


def _name(path: Path, role: str, unit: str) -> str:
    choices = {name: known for name, known in KNOWN.items() if known.role == role}
    for name, known in choices.items():
        if re.fullmatch(known.units, unit.replace(" ", "")):
            return name
    allowed = " or ".join(known.quantity.unit or "PSU" for known in choices.values())
    raise InputError(
        f"{path} gives its {role} {f'in {unit!r}' if unit else 'without a unit'}. Give it in {allowed}, with the unit "
        "in brackets after the heading, or list the column under ctd_columns, ignore."
    )


def _values(path: Path, cells: Sequence[tuple[int, str]], known: Known) -> list[float]:
    """`cells` has each one's line and text."""
    texts = [(line, "" if _MISSING.fullmatch(text) else text.replace("−", "-")) for line, text in cells]
    commas = [(line, text) for line, text in texts if "," in text]
    # A comma is a decimal mark, unless the column also has points, or 1,250 could as well be over a thousand.
    if commas and (
        any("." in text for _, text in texts)
        or all(re.fullmatch(r"[1-9]\d?,\d{3}", text) and int(text.replace(",", "")) < known.most for _, text in commas)
    ):
        line, text = commas[0]
        raise InputError(f"{path}, line {line}: the comma in '{text}' is unclear. Use points, and no thousands marks.")
    values = []
    for line, text in texts:
        if text and not _NUMBER.fullmatch(text := text.replace(",", ".")):
            raise InputError(
                f"{path}, line {line}: '{text[:40]}' is no {known.role}. Write a plain number, or nothing."
            )
        values.append(value := float(text) if text else math.nan)
        if value < known.least or value > known.most:
            raise InputError(
                f"{path}, line {line}: no sea has a {known.role} of {text} {known.quantity.unit}".rstrip()
                + ". Check the column's unit, or empty that cell."
            )
    return values
