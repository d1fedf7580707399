"""counts.csv: a view of the record that opens anywhere. It is only appended to, and catches up when it is behind."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from guard1.files import sync, sync_path
from guard1.logbook.queries import analysed_frames, unchecked_counts
from guard1.logbook.rows import Row
from guard1.logbook.schema import CSV_NAME, Log
from guard1.records import Flag, iso_time

COLUMNS = ("time", "file", "count", "flag", "unknowns", "taxa", "lighting", "depth_m", "time_source", "frame")

_HEADER = ",".join(COLUMNS).encode() + b"\n"
_TAIL_BYTES = 8192
_FORMULA_STARTS = ("=", "+", "-", "@", "\t")


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet shows and does not evaluate, on one line."""
    text = text.replace("\r", " ").replace("\n", " ")
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def complete_csv(log: Log, folder: Path) -> None:
    """Append the rows that the file lacks. Whatever a cut tore is written again."""
    path = folder / CSV_NAME
    last_id = _last_frame_id(log, path)
    if last_id is None:
        _start_again(log, path)
    with path.open("ab") as file:
        size_before = file.tell()
        file.writelines(map(_line, analysed_frames(log, last_id or 0)))
        if file.tell() > size_before:
            file.flush()
            # Without this, a cut can leave a hole in the middle of the file, where the next wake would not look.
            sync(file.fileno())


def mend_csv(log: Log, folder: Path) -> None:
    """Compare the whole file with the record, which would cost a wake too much, and write it again if it differs."""
    if csv_differs(log, folder):
        _start_again(log, folder / CSV_NAME)
    complete_csv(log, folder)


def csv_differs(log: Log, folder: Path) -> bool:
    """A file that is only behind does not differ."""
    if not (path := folder / CSV_NAME).exists():
        return False
    # The file is read first, since the instrument may be adding to both.
    content = path.read_bytes()
    return not csv_of(log).startswith(content)


def csv_of(log: Log) -> bytes:
    return _HEADER + b"".join(map(_line, unchecked_counts(log)))


def _line(row: Row) -> bytes:
    taxa = " ".join(f"{label}:{number}" for label, number in json.loads(row["taxa"]).items())
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(
        (
            iso_time(row["time_s"]),
            spreadsheet_text(row["file"]),
            row["count"],
            row["flags"] or "ok",
            None if row["count"] is None else row["unknowns"],
            spreadsheet_text(taxa),
            row["lighting"],
            None if row["depth_m"] is None else round(row["depth_m"], 2),
            row["time_source"],
            row["frame_id"],
        )
    )
    return text.getvalue().encode()


def _last_frame_id(log: Log, path: Path) -> int | None:
    """The last frame in the file, if the file ends just as the record would have it."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
            tail = file.read()
    except OSError:
        return None
    if tail == _HEADER:
        return 0
    number = tail.rpartition(b",")[2].strip()
    if not number.isdigit() or len(number) > 15 or b"\0" in tail:
        return None
    row = next(analysed_frames(log, int(number) - 1), None)
    return int(number) if row and tail.endswith(b"\n" + _line(row)) else None


def _start_again(log: Log, path: Path) -> None:
    """A file that holds anything the record does not, such as someone's edits, is kept under another name."""
    if path.exists() and not _is_all_ours(path, {_HEADER, *map(_line, analysed_frames(log))}):
        names = (path.with_name(f"counts-kept-{number}.csv") for number in count(1))
        path.rename(next(name for name in names if not name.exists()))
        sync_path(path.parent)
    path.write_bytes(_HEADER)


def _is_all_ours(path: Path, ours: set[bytes]) -> bool:
    """A cut may have left the start of one of our lines at the end, and zeros after it."""
    try:
        content = path.read_bytes()
    except OSError:
        return False
    *lines, last = content.rstrip(b"\0").splitlines(keepends=True) or [b""]
    return ours.issuperset(lines) and any(line.startswith(last) for line in ours)


def whole_lines(content: bytes) -> list[str]:
    """Of a file that may be damaged. Those on either side of a hole stay apart."""
    return content.decode(errors="replace").replace("\r\n", "\n").replace("\0", "\n").split("\n")[:-1]


def listed_frames(content: bytes) -> Iterator[Row]:
    """What the file says of each frame, in the log's own terms, for when the log has lost it.

    The file may be damaged too. A line counts only if it makes sense, and its number fits that of a neighbour.
    """
    rows = list(filter(None, map(_parsed, whole_lines(content))))
    numbers = [0, *(row["frame_id"] for row in rows), 0]
    for row, before, after in zip(rows, numbers, numbers[2:], strict=False):
        if row["frame_id"] in (before + 1, after - 1):
            yield row


def _parsed(line: str) -> Row | None:
    with suppress(ValueError, csv.Error):
        cells = dict(zip(COLUMNS, next(csv.reader([line]), ()), strict=True))
        for name in ("file", "taxa"):
            if cells[name].startswith("'") and cells[name][1:].startswith(_FORMULA_STARTS):
                cells[name] = cells[name][1:]
        taxa = {label: int(number) for label, number in re.findall(r"(.+?):(\d+)(?: |$)", cells["taxa"])}
        # A line has no checksum, but it gives its count twice.
        if cells["count"] and int(cells["count"]) != sum(taxa.values()):
            return None
        return {
            "frame_id": int(cells["frame"]),
            "time_s": datetime.strptime(cells["time"], "%Y-%m-%dT%H:%M:%S%z").timestamp(),
            "time_source": cells["time_source"],
            "file": cells["file"],
            "lighting": cells["lighting"],
            "depth_m": float(cells["depth_m"]) if cells["depth_m"] else None,
            "count": int(cells["count"]) if cells["count"] else None,
            "unknowns": int(cells["unknowns"] or 0),
            "taxa": json.dumps(taxa),
            "flags": "" if cells["flag"] == "ok" else " ".join(map(Flag, cells["flag"].split())),
        }
    return None
