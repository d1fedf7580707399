"""recovery.yaml: what is known only after recovery. It is applied on reading, and the record stays as it was."""

from itertools import pairwise
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from guard1.config.reader import read_settings
from guard1.config.site import Calibration, Metadata
from guard1.config.values import FilePath, Instant, Settings
from guard1.logbook.schema import RECOVERY_NAME

S = TypeVar("S", Calibration, Metadata)


class ClockCheck(Settings, frozen=True, kw_only=True):
    """What the instrument's clock showed at a known time."""

    shown_s: Instant
    actual_s: Instant


class TrackColumns(Settings, frozen=True, kw_only=True):
    """The headings of a track whose columns have other names than the usual ones."""

    date: str | None = None
    time: str | None = None
    latitude: str | None = None
    longitude: str | None = None
    # Columns that are known not to matter.
    ignore: tuple[str, ...] = ()


class CtdColumns(Settings, frozen=True, kw_only=True):
    """As `TrackColumns`. A heading may be followed by its unit in brackets, where the table gives none."""

    date: str | None = None
    time: str | None = None
    temperature: str | None = None
    salinity: str | None = None
    oxygen: str | None = None
    chlorophyll: str | None = None
    turbidity: str | None = None
    depth: str | None = None
    pressure: str | None = None
    ignore: tuple[str, ...] = ()


class Recovery(Settings, frozen=True, kw_only=True):
    in_water_s: Instant | None = None
    out_of_water_s: Instant | None = None
    # Frames with these flags are left out unless they are named here.
    include: tuple[Literal["in-air", "earlier"], ...] = ()
    clock_checks: tuple[ClockCheck, ...] = ()
    track: FilePath | None = None
    track_columns: TrackColumns = TrackColumns()
    ctd: tuple[FilePath, ...] = ()
    ctd_columns: CtdColumns = CtdColumns()
    calibration: Calibration = Calibration()
    metadata: Metadata = Metadata()

    def __post_init__(self) -> None:
        if self.in_water_s and self.out_of_water_s and self.in_water_s >= self.out_of_water_s:
            raise ValueError("in_water must be before out_of_water.")
        if any(earlier.actual_s >= later.actual_s for earlier, later in pairwise(self.clock_checks)):
            raise ValueError("list clock_checks from the earliest to the latest, each at another time.")


def read_recovery(folder: Path, path: Path | None) -> Recovery:
    if path is None and not (folder / RECOVERY_NAME).exists():
        return Recovery()
    return read_settings(path or folder / RECOVERY_NAME, Recovery)


def overlaid(logged: S, added: S) -> S:
    """Each key that was added takes the place of the logged one."""
    given = {name: value for name, value in msgspec.structs.asdict(added).items() if value not in (None, ())}
    if "field_of_view_deg" in given:
        # A logged angle in water would overrule it.
        given.setdefault("field_of_view_in_water_deg", None)
    return msgspec.structs.replace(logged, **given)
