"""A position track: a table of times, latitudes and longitudes, as a float's operator or a spreadsheet saves it."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from guard1.config.site import parse_latitude_deg, parse_longitude_deg
from guard1.config.values import parse_instant_s
from guard1.errors import InputError

MAX_TRACK_BYTES = 100_000_000

_HEADINGS = {
    "time": ("time", "datetime", "timestamp", "date"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long", "lng"),
}
_NO_FIX = ("", "nan", "na", "n/a")


class Track(NamedTuple):
    time_s: NDArray[np.float64]
    latitude_deg: NDArray[np.float64]
    longitude_deg: NDArray[np.float64]

    def at(self, time_s: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Latitudes and longitudes: straight between fixes, the short way round, and the nearest fix outside them."""
        longitude_deg = np.interp(time_s, self.time_s, np.unwrap(self.longitude_deg, period=360))
        return np.interp(time_s, self.time_s, self.latitude_deg), (longitude_deg + 180) % 360 - 180


def read_track(path: Path) -> Track:
    try:
        if path.stat().st_size > MAX_TRACK_BYTES:
            raise InputError(f"{path} is over {MAX_TRACK_BYTES // 10**6} MB, too large for a track. Keep fewer fixes.")
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give `track` the path of a CSV file.") from error
    header, delimiter, columns = _find_header(lines, path)
    fixes = []
    for number, line in enumerate(lines[header + 1 :], header + 2):
        try:
            cells = _cells(line, delimiter)
            *time, latitude, longitude = (cells[column] if column < len(cells) else "" for column in columns)
            is_units = number == header + 2 and not re.search(r"\d", latitude + longitude)
            if is_units or line.startswith("#") or line == lines[header] or latitude.lower() in _NO_FIX:
                continue
            position = parse_latitude_deg(latitude.replace(",", ".")), parse_longitude_deg(longitude.replace(",", "."))
            fixes.append((parse_instant_s(" ".join(time)), *position))
        except (ValueError, csv.Error) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not fixes:
        raise InputError(f"{path} holds no positions. Add a row for each fix.")
    return Track(*np.array(sorted(fixes)).T)


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[int]]:
    """Its index, its delimiter, and the columns of the time (which may be two), the latitude and the longitude."""
    for index, line in enumerate(lines[:100]):
        for delimiter in ",;\t|":
            # A heading may go on to its unit: `Latitude (deg N)`.
            names = [re.split(r"[^a-z]", cell.lower())[0] for cell in _cells(line[:10_000], delimiter)]
            found = [next((names.index(n) for n in known if n in names), None) for known in _HEADINGS.values()]
            if None not in found:
                date = [names.index("date")] if {"date", "time"} <= set(names) else []
                return index, delimiter, date + [column for column in found if column is not None]
    raise InputError(f"{path} has no row of headings with {', '.join(_HEADINGS)}. Add one, and save as CSV in UTF-8.")
