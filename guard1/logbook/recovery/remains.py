"""Getting at the rows of a damaged SQLite file, past bad pages and a lost first page. The file is never changed."""

import shutil
import sqlite3
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from guard1.errors import DamagedLogError
from guard1.logbook.migrations import LaterFormatError, read_format
from guard1.logbook.recovery.damage import finding_damage
from guard1.logbook.recovery.flipped_bit import mended
from guard1.logbook.rows import Row, connect
from guard1.logbook.schema import Log

_READ_FAILURES = (sqlite3.DatabaseError, ValueError, MemoryError)
_PAGE_BYTES = 4096
_PAGE_COUNT_FIELD = slice(28, 32)
_MAX_BAD_STRETCHES = 1000
_LONGEST_STRIDE = 2**24


@contextmanager
def open_remains(path: Path, blank: Log) -> Iterator[Log]:
    """`blank` is a new log. If the file no longer describes its tables, they are sought where `blank` has them."""
    with ExitStack() as stack:
        remains = _open(path, stack)
        if not _describes_itself(remains):
            with suppress(OSError):
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
                shutil.copyfile(path, copy)
                with copy.open("r+b") as file:
                    file.write(_first_page(blank))
                remains = _open(copy, stack)
        yield remains


def _open(path: Path, stack: ExitStack) -> Log:
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1" if path.exists() else ":memory:"
    remains = stack.enter_context(closing(connect(uri, uri=True)))
    with suppress(*_READ_FAILURES):
        # Lets SQLite open a file that is shorter than its header says.
        remains.execute("PRAGMA writable_schema = ON")
    return remains


def _describes_itself(remains: Log) -> bool:
    try:
        with finding_damage():
            read_format(remains)
    except LaterFormatError:
        return True
    except (DamagedLogError, sqlite3.DatabaseError):
        return False
    return True


def _first_page(blank: Log) -> bytes:
    """A header, and a description of the tables that is bare enough to fit on the one page with it."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as bare:
        tables = blank.execute("SELECT name, rootpage, sql FROM sqlite_master WHERE type = 'table'").fetchall()
        for name, _, sql in tables:
            columns = blank.execute(f"PRAGMA table_info({name})").fetchall()
            parts = [f"{column['name']} {column['type']}" for column in columns]
            if key := [column["name"] for column in columns if column["pk"]]:
                parts.append(f"PRIMARY KEY ({', '.join(key)})")
            ending = " WITHOUT ROWID" if sql.endswith("WITHOUT ROWID") else ""
            bare.execute(f"CREATE TABLE {name} ({', '.join(parts)}){ending}")
        bare.execute("PRAGMA writable_schema = ON")
        for name, root_page, _ in tables:
            bare.execute("UPDATE sqlite_master SET rootpage = ? WHERE name = ?", (root_page, name))
        page = bytearray(bare.serialize()[:_PAGE_BYTES])
    # With no count of pages, SQLite goes by the size of the file.
    page[_PAGE_COUNT_FIELD] = bytes(4)
    return bytes(page)


def intact_rows(remains: Log, table: str, order: str | None) -> Iterator[Row]:
    """Some may come twice. `order` is the numbered column by which the table can be entered again past a bad page."""
    query, after = f"SELECT * FROM {table}", 0
    for _ in range(_MAX_BAD_STRETCHES):
        with suppress(*_READ_FAILURES):
            for row in filter(None, map(mended, map(dict, remains.execute(query)))):
                yield row
                if order and isinstance(row.get(order), int):
                    after = max(after, row[order])
            return
        if order is None:
            return
        # Python reads one row ahead, and drops the last good row when that fails.
        yield from filter(None, map(mended, _next_row(remains, table, order, after) or ()))
        if (stride := _stride_past_damage(remains, table, order, after)) is None:
            return
        after += stride
        query = f"SELECT * FROM {table} WHERE {order} > {after}"


def _next_row(remains: Log, table: str, order: str, after: int) -> list[Row] | None:
    """Empty at the end of the table, and None where it cannot be read."""
    with suppress(*_READ_FAILURES):
        return list(map(dict, remains.execute(f"SELECT * FROM {table} WHERE {order} > {after} LIMIT 1")))
    return None


def _stride_past_damage(remains: Log, table: str, order: str, after: int) -> int | None:
    """Doubles the stride until it lands on a good page, then halves its way back to the first good row."""

    def lands(stride: int) -> bool:
        return _next_row(remains, table, order, after + stride) is not None

    stride = 1
    while not lands(stride):
        stride *= 2
        if stride > _LONGEST_STRIDE:
            return None
    return bisect_left(range(stride), True, lo=stride // 2 + 1, key=lands) if stride > 1 else 1
