"""Rows with checksums. SQLite notices damage to its own structure, but not to the values that it holds."""

import math
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from operator import methodcaller
from typing import Any

import msgspec

from guard1.errors import DamagedLogError, LogError
from guard1.logbook.schema import Log

Row = dict[str, Any]

_ENCODER = msgspec.msgpack.Encoder(order="sorted")


class BadRowError(LogError):
    """One row that no log could hold. The log itself is sound."""


def connect(target: object, **options: Any) -> Log:
    """Rows can be indexed by column name, and garbled text is read rather than refused."""
    log: Log = sqlite3.connect(str(target), **options)
    log.row_factory = sqlite3.Row
    # Most text is one of a few words. Rows then share one copy of each, which is also quicker than decoding it.
    log.text_factory = lru_cache(64)(methodcaller("decode", "utf-8", "replace"))
    return log


def checksum(row: Mapping[str, object]) -> int:
    """Empty columns are left out, so that a migration can add columns without touching the old rows."""
    # SQLite may give back 2 as 2.0, and -0.0 as 0.0.
    values = {
        name: value + 0.0 if isinstance(value, int | float) else value
        for name, value in row.items()
        if value is not None and name != "checksum"
    }
    return zlib.crc32(_ENCODER.encode(values))


def is_intact(row: Row) -> bool:
    return row.get("checksum") is None or row["checksum"] == checksum(row)


def select(log: Log, query: str, parameters: Sequence[object] = ()) -> Iterator[Row]:
    """The rows of a `SELECT *` from one table. Raises DamagedLogError at one that fails its checksum."""
    for row in map(dict, log.execute(query, parameters)):
        if not is_intact(row):
            raise DamagedLogError("a row fails its checksum")
        yield row


def check_checksums(log: Log, table: str, query: str) -> None:
    """As reading every row with `select`, in a third of the time: SQLite and msgspec do the work of `checksum`."""
    kinds = {column["name"]: column["type"] for column in log.execute(f"PRAGMA table_info({table})")}
    if kinds.pop("checksum", None) is None:
        return
    names = sorted(kinds)
    values = msgspec.defstruct("Values", [(name, Any, None) for name in names], omit_defaults=True, gc=False)
    columns = ", ".join(f"{name} + 0.0" if kinds[name] in ("REAL", "INTEGER") else name for name in names)
    rows = log.execute(f"SELECT {columns}, checksum FROM ({query}) WHERE checksum NOTNULL")
    rows.row_factory = None
    encode = msgspec.msgpack.Encoder().encode
    if any(zlib.crc32(encode(values(*row[:-1]))) != row[-1] for row in rows):
        raise DamagedLogError("a row fails its checksum")


def select_one(log: Log, query: str, parameters: Sequence[object] = ()) -> Row | None:
    return next(select(log, query, parameters), None)


def insert(log: Log, table: str, row: Row, *, replace: bool = False, with_checksum: bool = True) -> None:
    """A number that is not finite is stored as empty. Raises BadRowError if the table cannot hold the row."""
    row = {name: value for name, value in row.items() if not isinstance(value, float) or math.isfinite(value)}
    try:
        if with_checksum:
            row["checksum"] = checksum(row)
        verb = "INSERT OR REPLACE" if replace else "INSERT"
        log.execute(f"{verb} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])
    except (TypeError, OverflowError, UnicodeEncodeError, sqlite3.ProgrammingError) as error:
        raise BadRowError(f"{table}: {error}") from error
    except sqlite3.IntegrityError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_CONSTRAINT_NOTNULL:
            raise
        raise BadRowError(str(error)) from error


def append(log: Log, table: str, row: Row) -> int:
    """Insert it with the next id, which is returned."""
    last = select_one(log, f"SELECT * FROM {table} ORDER BY id DESC LIMIT 1")
    row_id: int = last["id"] + 1 if last else 1
    insert(log, table, {"id": row_id, **row})
    return row_id


def log_row(log: Log) -> Row:
    """The one row in which a log describes itself."""
    rows = list(select(log, "SELECT * FROM log"))
    if len(rows) != 1:
        raise DamagedLogError("it does not say which log it is")
    return rows[0]


def update_log_row(log: Log, **changes: object) -> None:
    row = log_row(log) | changes
    row["checksum"] = checksum(row)
    log.execute(f"UPDATE log SET {', '.join(f'{name} = ?' for name in row)}", [*row.values()])
