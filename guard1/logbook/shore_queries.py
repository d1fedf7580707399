"""What the report, the review and the exports ask of one log. Each gives a cursor, for reading in bulk."""

from collections.abc import Callable
from sqlite3 import Cursor

from guard1.logbook.schema import Log
from guard1.records import Verdict

# Any of the functions below.
Query = Callable[..., Cursor]

# In place of the flags of a frame that is stored but not analysed.
PENDING = "pending"

# The types of the columns that these queries give in bulk. All others are floats, which may be empty.
COLUMN_KINDS: dict[str, type] = {
    **dict.fromkeys(("id", "frame_id", "number", "left_px", "top_px"), int),
    **dict.fromkeys(("time_source", "lighting", "taxa", "flags", "label", "verdict", "kind", "detail"), object),
    **dict.fromkeys(("file", "image", "sha256"), object),
}
# Multiplying by the golden ratio of 2³² scatters the frames evenly.
_SCATTERED = "frame_id * 2654435769 % 4294967296"


def measure_columns(log: Log, *names: str) -> str:
    """For a SELECT from `rois`. A log of an earlier format has no values for the measures that came later."""
    stored = {column["name"] for column in log.execute("PRAGMA table_info(rois)")}
    return ", ".join(name if name in stored else f"NULL AS {name}" for name in names)


def _sizes(log: Log) -> str:
    """The columns from which an object's length and width follow, in any format."""
    body = measure_columns(log, "body_length_px", "body_width_px")
    return f"frame_id, number, width_px, height_px, {body}, minor_px / major_px AS roundness"


def _objects(log: Log) -> str:
    return f"SELECT {_sizes(log)}, label, verdict, score, left_px, top_px FROM rois"


def frames(log: Log) -> Cursor:
    query = """
        SELECT id AS frame_id, time_s, time_source, lighting, depth_m, interval_s, image IS NOT NULL AS has_image,
            count, unknowns, rejected, static, coalesce(taxa, '{}') AS taxa, coalesce(flags, ?) AS flags,
            width_px, height_px, brightness_grey, sharpness, particles, run_id
        FROM frames LEFT JOIN results ON frame_id = id
    """
    return log.execute(query, (PENDING,))


def frame_column(log: Log, name: str) -> Cursor:
    return log.execute(f"SELECT id, {name} FROM frames")


def frame(log: Log, frame_id: int) -> Cursor:
    return log.execute("SELECT * FROM frames LEFT JOIN results ON frame_id = id WHERE id = ?", (frame_id,))


def rois(log: Log, frame_id: int) -> Cursor:
    return log.execute("SELECT * FROM rois WHERE frame_id = ? ORDER BY number", (frame_id,))


def roi(log: Log, frame_id: int, number: int) -> Cursor:
    return log.execute("SELECT * FROM rois WHERE frame_id = ? AND number = ?", (frame_id, number))


def found_object(log: Log, frame_id: int, number: int) -> Cursor:
    """With the columns of `found_objects`."""
    return log.execute(f"{_objects(log)} WHERE frame_id = ? AND number = ?", (frame_id, number))


def found_objects(log: Log) -> Cursor:
    """The counted and the unknown ones."""
    return log.execute(f"{_objects(log)} WHERE verdict IN (?, ?)", (Verdict.COUNTED, Verdict.UNKNOWN))


def nth_found_object(log: Log, frame_id: int, verdict: str, place: int) -> Cursor:
    """Of those of one frame with that verdict, from 0."""
    query = f"{_objects(log)} WHERE frame_id = ? AND verdict = ? ORDER BY number LIMIT 1 OFFSET ?"
    return log.execute(query, (frame_id, verdict, place))


def counted_sizes(log: Log, label: str | None, share: float) -> Cursor:
    """Of the counted objects with that label, or of all, in a share of the frames."""
    query = f"SELECT {_sizes(log)} FROM rois WHERE verdict = ? AND {_SCATTERED} < ? AND label = coalesce(?, label)"
    return log.execute(query, (Verdict.COUNTED, share * 2**32, label))


def rejects_by_frame(log: Log, least_score: float) -> Cursor:
    query = "SELECT frame_id, sum(weight) AS objects FROM rois WHERE score >= ? AND verdict = ? GROUP BY frame_id"
    return log.execute(query, (least_score, Verdict.REJECTED))


def objects_to_review(log: Log, least_score: float, share: float) -> Cursor:
    """All objects, but the rejects that score below `least_score` only from a share of the frames."""
    query = f"""
        SELECT frame_id, number, verdict, score, weight, left_px + width_px / 2 AS x_px, top_px + height_px / 2 AS y_px
        FROM rois WHERE verdict != ? OR score >= ? OR {_SCATTERED} < ?
    """
    return log.execute(query, (Verdict.REJECTED, least_score, share * 2**32))


def readings(log: Log, name: str) -> Cursor:
    return log.execute("SELECT time_s, value FROM readings WHERE name = ?", (name,))


def readings_by_step(log: Log, name: str, step_s: float) -> Cursor:
    query = """
        SELECT avg(time_s) AS time_s, avg(value) AS mean FROM readings WHERE name = ?
        GROUP BY CAST(time_s / ? AS INTEGER)
    """
    return log.execute(query, (name, step_s))


def outer_readings(log: Log) -> Cursor:
    """The times of the first and the last."""
    return log.execute("SELECT time_s FROM readings WHERE id IN (1, (SELECT max(id) FROM readings))")


def events(log: Log) -> Cursor:
    """`shown_s` keeps the time as the instrument's clock showed it."""
    return log.execute("SELECT time_s, time_s AS shown_s, kind, detail FROM events ORDER BY id")


def flagged_times(log: Log, flag: str) -> Cursor:
    return log.execute("SELECT time_s FROM frames JOIN results ON frame_id = id WHERE instr(flags, ?)", (flag,))
