"""Long logs that were read through and found sound are remembered by their hash, in the user's cache folder.

Hashing takes a tenth of the time of those checks, and a review, its reports and its exports open one log many times.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from guard1 import __version__
from guard1.logbook.reader import read_generations
from guard1.logbook.recovery.damage import SalvagedLog
from guard1.logbook.schema import DATABASE_NAME, Log

# A shorter log is read through in a moment.
LONG_BYTES = 10_000_000


@contextmanager
def read_sound_generations(folder: Path) -> Iterator[list[Log]]:
    """As `read_generations`, but the same bytes are read through only once."""
    path = folder / DATABASE_NAME
    stamp, mark = _stamp(path), _mark(path)
    is_known = mark is not None and os.access(mark, os.F_OK)
    with read_generations(folder, verify=not is_known) as logs:
        # The instrument may have written to it between the hash and the checks.
        if mark and not is_known and not isinstance(logs[-1], SalvagedLog) and stamp == _stamp(path):
            with suppress(OSError):
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()
        yield logs


def _stamp(log: Path) -> tuple[int, int] | None:
    return (log.stat().st_size, log.stat().st_mtime_ns) if log.is_file() else None


def _mark(log: Path) -> Path | None:
    """The empty file that stands for this content. None where remembering is not possible, or not worth while."""
    journal = log.with_name(f"{log.name}-journal")
    # RuntimeError is that of a user without a home.
    with suppress(OSError, RuntimeError):
        if log.stat().st_size >= LONG_BYTES and not (journal.exists() and journal.stat().st_size):
            cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
            with log.open("rb") as file:
                return cache / "guard1" / f"sound-{__version__}-{hashlib.file_digest(file, 'sha256').hexdigest()}"
    return None
