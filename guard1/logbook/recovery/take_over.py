"""A new log takes over from those that were set aside: their unfinished work, their files and what they had learnt."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from guard1.logbook import on_camera, queries
from guard1.logbook.images import image_mark, mark_in_name
from guard1.logbook.recovery.salvage import keep_copy, salvage
from guard1.logbook.recovery.strays import marks_of, match_images, stray_frames
from guard1.logbook.rows import update_log_row
from guard1.logbook.schema import Log
from guard1.logbook.state_store import StateName, logged_state
from guard1.logbook.stored_files import Kind, StoredFile, add_file, stored_image
from guard1.logbook.writer import Logbook
from guard1.records import Frame


def take_over(logbook: Logbook, places: list[Path], keep_alive: Callable[[], None]) -> None:
    """In one transaction, so it happens once. The log may have frames of its own, if format 1 began it."""
    log, folder = logbook.log, logbook.folder
    own_frames = [frame for _, frame in queries.frames(log)]
    frames: list[Frame] = []
    # The flags of each frame's result, or None where it has no result.
    flags: list[str | None] = []
    with logbook.transaction():
        for place in places:
            with closing(salvage(place, folder, history=False, keep_alive=keep_alive)) as earlier:
                results = dict(earlier.execute("SELECT frame_id, flags FROM results").fetchall())
                for frame_id, frame in queries.frames(earlier):
                    frames.append(frame)
                    flags.append(results.get(frame_id))
                keep_copy(earlier, place)
                if place == places[-1] and logged_state(log, StateName.MISSION) is None:
                    _copy_notes(earlier, logbook)
        keep_alive()
        matched, unclaimed = match_images(folder, frames + own_frames)
        own_marks = {mark for frame in own_frames for mark in marks_of(frame)}
        inherited = [pair for pair in zip(matched, flags, strict=False) if own_marks.isdisjoint(marks_of(pair[0]))]
        counted = [(frame, text) for frame, text in inherited if text is not None]
        waiting = [frame for frame, text in inherited if text is None]
        _inherit(logbook, counted, [*waiting, *_not_on_camera(log, folder, unclaimed)], keep_alive)
        _inherit_crops(logbook)
        update_log_row(log, earlier_logs=len(places))


def _copy_notes(earlier: Log, logbook: Logbook) -> None:
    for name in StateName:
        if value := logged_state(earlier, name):
            logbook.set_state(name, value)
    for file, notes in earlier.execute("SELECT file, notes FROM shots"):
        on_camera.add_shot(logbook.log, file, notes)
    on_camera.leave_on_camera(logbook.log, earlier.execute("SELECT file, size_bytes, modified_s FROM left_on_camera"))


def _not_on_camera(log: Log, folder: Path, strays: list[str]) -> list[Frame]:
    """A stray whose shot is still noted was copied and never committed. It will be collected again, with its notes."""
    shots = on_camera.shot_files(log)
    return [
        stray
        for stray in stray_frames(folder, strays)
        if all(image_mark(stray.sha256, file) != mark_in_name(stray.file) for file in shots)
    ]


def _inherit(
    logbook: Logbook, counted: list[tuple[Frame, str]], waiting: list[Frame], keep_alive: Callable[[], None]
) -> None:
    marks: set[str] = set()
    for frame, flags in counted:
        keep_alive()
        marks |= marks_of(frame)
        if frame.image:
            add_file(logbook.log, stored_image(frame.image, frame.sha256, flags, frame_id=None))
    for frame in waiting:
        # A frame may have waited in several logs, or have been counted in a later one.
        if frame.sha256 and marks.isdisjoint(marks_of(frame)):
            marks |= marks_of(frame)
            logbook.add_frame(frame)
    logbook.log.executemany("INSERT OR IGNORE INTO earlier_images (mark) VALUES (?)", [(mark,) for mark in marks])


def _inherit_crops(logbook: Logbook) -> None:
    for path in logbook.folder.glob("crops/*/[!.]*.jpg"):
        if not path.name.startswith(logbook.generation[:4]):
            add_file(logbook.log, StoredFile(Kind.CROP, path.relative_to(logbook.folder).as_posix()))
