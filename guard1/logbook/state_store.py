"""What must survive a restart: named values that commit with the rows that they describe, and two spare copies."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path

import msgspec

from guard1.files import checked_body, with_checksum, write_durably
from guard1.logbook.rows import insert, is_intact
from guard1.logbook.schema import Log

SPARE_NAME, OLDER_SPARE_NAME = "spare-state.bin", "spare-state.old"


class StateName(StrEnum):
    MISSION = "mission"
    STATIC_SCENE = "static-scene"
    EARLIER_SCENES = "earlier-scenes"
    OUTBOX = "outbox"
    HISTORY_COPIED = "history-copied"


def logged_state(log: Log, name: StateName) -> bytes | None:
    """None if the log has no such value, or only a damaged one."""
    row = log.execute("SELECT * FROM state WHERE name = ?", (name,)).fetchone()
    return row["value"] if row and isinstance(row["value"], bytes) and is_intact(dict(row)) else None


def spare_state(folder: Path, name: StateName) -> bytes | None:
    """It may be as old as the last batch but one."""
    for file in (SPARE_NAME, OLDER_SPARE_NAME):
        with suppress(OSError):
            if body := checked_body((folder / file).read_bytes()):
                return msgspec.msgpack.decode(body, type=dict[str, bytes]).get(name)
    return None


def read_state(log: Log, folder: Path, name: StateName) -> bytes | None:
    return logged_state(log, name) or spare_state(folder, name)


def write_state(log: Log, name: StateName, value: bytes) -> None:
    insert(log, "state", {"name": name, "value": value}, replace=True)


def save_spare(log: Log, folder: Path) -> None:
    """So that what the instrument has learnt outlives the log."""
    # The scenes are large, and a few frames replace them.
    names = [name for name in StateName if name is not StateName.EARLIER_SCENES]
    values = {name.value: value for name in names if (value := read_state(log, folder, name))}
    # Keeping the last one costs the card no more than replacing it.
    with suppress(FileNotFoundError):
        (folder / SPARE_NAME).replace(folder / OLDER_SPARE_NAME)
    write_durably(folder / SPARE_NAME, with_checksum(msgspec.msgpack.encode(values)))
