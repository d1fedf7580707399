"""What the instrument, `status`, `process` and the trainers ask of one log."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from guard1.errors import DamagedLogError
from guard1.logbook.rows import Row, log_row, select, select_one
from guard1.logbook.schema import Log
from guard1.records import NOT_AT_SEA, Box, Frame, TimeSource


class Count(NamedTuple):
    """What telemetry needs of one analysed frame."""

    frame_id: int
    time_s: float
    depth_m: float | None
    animals: int | None
    unknowns: int
    # JSON: the count by label.
    taxa: str
    flags: str

    @property
    def is_at_sea(self) -> bool:
        return NOT_AT_SEA.isdisjoint(self.flags.split())


def generation(log: Log) -> str:
    return str(log_row(log)["generation"])


def origin(log: Log) -> str:
    return str(log_row(log)["origin"])


def runs(log: Log) -> list[Row]:
    return list(select(log, "SELECT * FROM runs ORDER BY id"))


def last_run(log: Log) -> Row | None:
    return select_one(log, "SELECT * FROM runs ORDER BY id DESC LIMIT 1")


def targets(log: Log) -> set[str]:
    """The labels that any of its models counts."""
    return {label for run in runs(log) for label in msgspec.json.decode(run["model_card"]).get("targets", ())}


def working_px(log: Log) -> int:
    """The size at which its latest model reads a frame. 0 if no model has run."""
    run = last_run(log)
    return int(msgspec.json.decode(run["model_card"])["vision"]["working_px"]) if run else 0


def last_counting_model(log: Log) -> str | None:
    """The hash of the model that made the newest result."""
    query = "SELECT model_sha256 FROM results JOIN runs ON runs.id = run_id ORDER BY frame_id DESC LIMIT 1"
    row = log.execute(query).fetchone()
    return row[0] if row else None


def frame_from_row(row: Mapping[str, Any]) -> Frame:
    try:
        return msgspec.convert(row, Frame)
    except msgspec.ValidationError as error:
        raise DamagedLogError(f"a frame's row is garbled ({error})") from error


def frames(log: Log) -> Iterator[tuple[int, Frame]]:
    return ((row["id"], frame_from_row(row)) for row in select(log, "SELECT * FROM frames ORDER BY id"))


def frame(log: Log, frame_id: int) -> Frame | None:
    row = select_one(log, "SELECT * FROM frames WHERE id = ?", (frame_id,))
    return frame_from_row(row) if row else None


def frame_ids(log: Log, sha256: str) -> list[int]:
    """Those of the frames with this content."""
    # Without the plus, SQLite puts the whole hash into the first test, and then has no use for the index.
    query = "SELECT id FROM frames WHERE substr(sha256, 1, 12) = ? AND +sha256 = ? ORDER BY id"
    return [row[0] for row in log.execute(query, (sha256[:12], sha256))]


def model_of(log: Log, frame_id: int) -> str:
    """The hash of the model that counted a frame. It is empty where a damaged log has lost that."""
    query = "SELECT model_sha256 FROM results JOIN runs ON runs.id = run_id WHERE frame_id = ?"
    row = log.execute(query, (frame_id,)).fetchone()
    return str(row[0]) if row else ""


def has_image(log: Log, image: str) -> bool:
    return log.execute("SELECT 1 FROM frames WHERE image = ?", (image,)).fetchone() is not None


def rois(log: Log, frame_id: int) -> list[Row]:
    return list(select(log, "SELECT * FROM rois WHERE frame_id = ? ORDER BY number", (frame_id,)))


def box_of(roi: Mapping[str, Any]) -> Box:
    return Box(roi["left_px"], roi["top_px"], roi["width_px"], roi["height_px"])


def counted_through(log: Log) -> int:
    """The id of the last frame that has a result."""
    return int(log.execute("SELECT coalesce(max(frame_id), 0) FROM results").fetchone()[0])


def waiting_frames(log: Log) -> int:
    """Stored, and not yet counted."""
    return int(log.execute("SELECT count(*) FROM frames WHERE id > ?", (counted_through(log),)).fetchone()[0])


def analysed_frames(log: Log, after: int = 0) -> Iterator[Row]:
    """Each frame's row joined with that of its result, in order."""
    rows = select(log, "SELECT * FROM frames WHERE id > ? ORDER BY id", (after,))
    for result in select(log, "SELECT * FROM results WHERE frame_id > ? ORDER BY frame_id", (after,)):
        if not (row := next((row for row in rows if row["id"] == result["frame_id"]), None)):
            raise DamagedLogError("a result has no frame")
        yield row | result


def unchecked_counts(log: Log) -> Iterator[Row]:
    """As `analysed_frames`, with only the columns of counts.csv. It is quicker, since it ignores the checksums."""
    columns = "frame_id, time_s, time_source, file, lighting, depth_m, count, unknowns, taxa, flags"
    return map(dict, log.execute(f"SELECT {columns} FROM results JOIN frames ON id = frame_id ORDER BY frame_id"))


def counts(log: Log, after: int) -> list[Count]:
    names = ("frame_id", "time_s", "depth_m", "count", "unknowns", "taxa", "flags")
    return [Count(*(row[name] for name in names)) for row in analysed_frames(log, after)]


def has_begun(log: Log) -> bool:
    """Whether it, or a log that it took over from, holds a frame."""
    described = log_row(log)
    return bool(described["frames"] or described["earlier_logs"])


def recent_image_bytes(log: Log, number: int) -> list[int]:
    rows = select(log, "SELECT * FROM frames ORDER BY id DESC LIMIT ?", (number,))
    return [row["size_bytes"] for row in rows if row["time_source"] != TimeSource.EARLIER]


def recent_results(log: Log, number: int) -> list[Row]:
    """The newest first."""
    return list(select(log, "SELECT * FROM results ORDER BY frame_id DESC LIMIT ?", (number,)))


def totals(log: Log) -> list[Row]:
    return list(select(log, "SELECT * FROM totals"))


def static_sightings(log: Log) -> int:
    return int(log.execute("SELECT coalesce(sum(static), 0) FROM results").fetchone()[0])


def newest_judged_s(log: Log) -> float | None:
    """The time of the newest frame that has a count."""
    newest = frame(log, max((row["last_frame_id"] for row in totals(log) if row["judged"]), default=0))
    return newest.time_s if newest else None


def readings(log: Log, last: int = -1) -> list[tuple[float, str, float]]:
    """All of them, or the last so many, in order: time, name and value."""
    rows = select(log, "SELECT * FROM readings ORDER BY id DESC LIMIT ?", (last,))
    return [(row["time_s"], row["name"], row["value"]) for row in rows][::-1]


def events(log: Log, last: int = -1) -> list[tuple[float, str, str]]:
    """All of them, or the last so many, in order: time, kind and detail."""
    rows = select(log, "SELECT * FROM events ORDER BY id DESC LIMIT ?", (last,))
    return [(row["time_s"], row["kind"], row["detail"]) for row in rows][::-1]
