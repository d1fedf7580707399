"""A sound, temporary log of whatever can be read of a damaged one. Its counts.csv supplies the counts that it lost."""

import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from guard1.files import checked_body, with_checksum, write_durably
from guard1.logbook.counts_csv import csv_of, listed_frames, whole_lines
from guard1.logbook.migrations import create
from guard1.logbook.recovery.damage import SalvagedLog
from guard1.logbook.recovery.remains import intact_rows, open_remains
from guard1.logbook.recovery.soundness import RECORD_TABLES, makes_sense
from guard1.logbook.rows import BadRowError, Row, connect, insert
from guard1.logbook.schema import CSV_NAME, DATABASE_NAME, Log
from guard1.logbook.totals import rebuild_totals

_COPY_NAME = "counts-salvaged.bin"
_TABLES: dict[str, str | None] = {
    **RECORD_TABLES,
    "rois": "frame_id",
    **dict.fromkeys(("log", "shots", "left_on_camera", "state")),
}
_HISTORY = ("rois", "readings", "events")
_STEPS_PER_SIGN_OF_LIFE = 100_000


def salvage(place: Path, folder: Path, *, history: bool = True, keep_alive: Callable[[], None] = lambda: None) -> Log:
    """The log in `place`, whose images are in `folder`. Without `history` it has no objects, readings or events."""
    sound = connect("", factory=SalvagedLog)
    sound.set_progress_handler(keep_alive, _STEPS_PER_SIGN_OF_LIFE)
    sound.execute("BEGIN")
    create(sound, "instrument")
    sound.execute("DELETE FROM log")
    with open_remains(place / DATABASE_NAME, sound) as remains:
        for table, order in _TABLES.items():
            if history or table not in _HISTORY:
                columns = {column["name"] for column in sound.execute(f"PRAGMA table_info({table})")} - {"checksum"}
                for row in intact_rows(remains, table, order):
                    _add(sound, table, {name: value for name, value in row.items() if name in columns})
                _drop_nonsense(sound, table)
    for content in (checked_body(_content(place / _COPY_NAME)) or b"", _content(place / CSV_NAME)):
        for listed in listed_frames(content):
            _restore(sound, listed)
    for table in ("frames", "results"):
        _drop_nonsense(sound, table)
    sound.execute("DELETE FROM results WHERE frame_id NOT IN (SELECT id FROM frames)")
    sound.execute("DELETE FROM rois WHERE frame_id NOT IN (SELECT frame_id FROM results)")
    _forget_deleted_files(sound, folder)
    _name(sound, place)
    rebuild_totals(sound)
    sound.commit()
    return sound


def keep_copy(sound: Log, place: Path) -> None:
    """Of the salvaged counts. Otherwise one that the damaged log has lost would be left with a single copy."""
    if not (place / _COPY_NAME).exists():
        # A full disk must not keep the new log from starting.
        with suppress(OSError):
            write_durably(place / _COPY_NAME, with_checksum(csv_of(sound)))


def _content(path: Path) -> bytes:
    """Empty if the file is unreadable or gone."""
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _add(sound: Log, table: str, row: Row) -> None:
    # A row that was read may still be garbled, or have come before.
    with suppress(BadRowError, sqlite3.DatabaseError):
        insert(sound, table, row, with_checksum=False)


def _drop_nonsense(sound: Log, table: str) -> None:
    sound.execute(f"DELETE FROM {table} WHERE ({makes_sense(sound, table)}) IS NOT TRUE")


def _restore(sound: Log, listed: Row) -> None:
    """Rows that the log still has are left as they are."""
    frame = {name: listed[name] for name in ("time_s", "time_source", "file", "lighting", "depth_m")}
    _add(sound, "frames", {"id": listed["frame_id"], "sha256": "", "size_bytes": 0, **frame})
    result = {name: listed[name] for name in ("frame_id", "count", "unknowns", "taxa", "flags")}
    run_id = sound.execute("SELECT coalesce(max(id), 0) FROM runs").fetchone()[0]
    _add(sound, "results", {"run_id": run_id, "rejected": 0, "static": 0, **result})


def _forget_deleted_files(sound: Log, folder: Path) -> None:
    """A log that was set aside is never written again, so it does not know what a filling disk has cost since."""
    sound.create_function("is_gone", 1, lambda path: not Path(path).is_absolute() and not _exists(folder / path))
    sound.execute("UPDATE frames SET image = NULL WHERE iif(image ISNULL, 0, is_gone(image))")
    sound.execute("UPDATE rois SET crop = NULL WHERE iif(crop ISNULL, 0, is_gone(crop))")


def _exists(path: Path) -> bool:
    # A garbled name may be no path at all.
    with suppress(OSError):
        return path.exists()
    return False


def _name(sound: Log, place: Path) -> None:
    """Labels refer to a log by its generation, so one that has lost it gets the same stand-in every time."""
    if sound.execute("SELECT count(*) FROM log").fetchone()[0] != 1:
        lines = whole_lines(_content(place / CSV_NAME))
        sound.execute("DELETE FROM log")
        stand_in = hashlib.sha256(str([place.name, *lines[:2]]).encode()).hexdigest()[:16]
        sound.execute("INSERT INTO log (generation, origin) VALUES (?, 'instrument')", (stand_in,))
