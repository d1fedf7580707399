"""Finding the damage that SQLite does not call corrupt. Each check raises DamagedLogError."""

from collections.abc import Iterable

from guard1.errors import DamagedLogError
from guard1.logbook import queries
from guard1.logbook.recovery.damage import finding_damage
from guard1.logbook.rows import check_checksums, log_row
from guard1.logbook.schema import Log
from guard1.records import Lighting, TimeSource, Verdict

# The tables that make up the record, each with the column that orders it.
RECORD_TABLES = {"runs": "id", "frames": "id", "results": "frame_id", "readings": "id", "events": "id"}
_NEWEST_ROWS = 40


def _one_of(column: str, choices: Iterable[str]) -> str:
    return f"{column} IN ({', '.join(repr(str(choice)) for choice in choices)})"


# Objects, and the rows that format 1 wrote, have no checksums. They can only be asked to make sense.
_TIME = "BETWEEN -1e10 AND 1e11"
_SENSE = {
    "log": "generation != '' AND generation NOT GLOB '*[^0-9a-f]*' AND origin IN ('instrument', 'process')",
    "runs": f"time_s {_TIME} AND json_valid(config) AND json_valid(model_card)",
    "frames": f"""id BETWEEN 1 AND 1e11 AND time_s {_TIME} AND coalesce(abs(depth_m), 0) < 1e5
        AND sha256 NOT GLOB '*[^0-9a-f]*'
        AND {_one_of("time_source", TimeSource)} AND {_one_of("lighting", Lighting)}""",
    "results": "json_valid(taxa) AND min(coalesce(count, 0), unknowns, rejected, static) >= 0",
    "totals": f"earliest_s {_TIME} AND latest_s {_TIME}",
    "rois": f"""{_one_of("verdict", Verdict)} AND score BETWEEN 0 AND 1 AND weight BETWEEN 0 AND 1e6
        AND min(width_px, height_px) >= 0 AND max(abs(left_px), abs(top_px), width_px, height_px) < 1e6""",
    "readings": f"time_s {_TIME}",
    "events": f"time_s {_TIME}",
}


def makes_sense(log: Log, table: str) -> str:
    """An SQL condition that a sound row of that table meets."""
    terms = []
    for column in log.execute(f"PRAGMA table_info({table})"):
        name, kind = column["name"], column["type"].lower()
        # Text sorts after every number, and the plus keeps SQLite from converting it. That is quicker than typeof.
        is_number, is_of_kind = f"+{name} BETWEEN -1e18 AND 1e18", f"typeof({name}) = '{kind}'"
        term = {"real": is_number, "integer": f"{is_of_kind} AND {is_number}"}.get(kind, is_of_kind)
        terms.append(term if column["notnull"] else f"({name} ISNULL OR {term})")
    return " AND ".join([*terms, _SENSE.get(table, "1")])


def check_before_batch(log: Log) -> None:
    # Otherwise a board that stays up reads the pages in its memory, and never those on the card.
    log.execute("PRAGMA shrink_memory")
    with finding_damage():
        check_newest_rows(log)


def check_newest_rows(log: Log) -> None:
    """All that the next batch and `status` rest on. It costs the same at any age."""
    for table in ("log", "totals"):
        _check_rows(log, table, f"SELECT * FROM {table}")
    for table, order in RECORD_TABLES.items():
        _check_rows(log, table, f"SELECT * FROM {table} ORDER BY {order} DESC LIMIT {_NEWEST_ROWS}")
    last_frame = log.execute("SELECT coalesce(max(id), 0) FROM frames").fetchone()[0]
    if last_frame != log_row(log).get("frames", last_frame):
        raise DamagedLogError("frames are missing from it")
    if not sum(row["frames"] for row in queries.totals(log)) == queries.counted_through(log) <= last_frame:
        raise DamagedLogError("its results do not add up to its totals")


def check_whole(log: Log) -> None:
    if (verdict := log.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise DamagedLogError(verdict)
    for table in RECORD_TABLES:
        _check_rows(log, table, f"SELECT * FROM {table}")
    _check_sense(log, "rois", "SELECT * FROM rois")
    for table in ("frames", "results"):
        rows, first, last = log.execute(f"SELECT count(*), min(rowid), max(rowid) FROM {table}").fetchone()
        if rows and (first, last) != (1, rows):
            raise DamagedLogError(f"{table} are missing from it")


def _check_rows(log: Log, table: str, query: str) -> None:
    check_checksums(log, table, query)
    rows_have_checksums = log.execute(f"SELECT 1 FROM pragma_table_info('{table}') WHERE name = 'checksum'").fetchone()
    if not rows_have_checksums or log.execute(f"SELECT 1 FROM ({query}) WHERE checksum ISNULL").fetchone():
        _check_sense(log, table, query)


def _check_sense(log: Log, table: str, query: str) -> None:
    if log.execute(f"SELECT 1 FROM ({query}) WHERE ({makes_sense(log, table)}) IS NOT TRUE").fetchone():
        raise DamagedLogError(f"a row of its {table} makes no sense")
