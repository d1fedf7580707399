"""What a filling disk costs, and in which order."""

import errno
import hashlib
import sqlite3

import cv2
import numpy as np
import pytest

from guard1.analysis.frame import analyse_frame
from guard1.analysis.process import process
from guard1.analysis.shrunken import decode_as_original, shrink_image
from guard1.devices.cameras.folder import FolderCamera
from guard1.logbook.images import original_of, original_sha256
from guard1.logbook.reader import read_log
from guard1.logbook.stored_files import ticket
from guard1.logbook.writer import Logbook
from guard1.mission.acquire import space
from guard1.recognition.files import load_model
from guard1.records import Frame, TimeSource
from guard1.sim.faults import FAULTS
from guard1.vision.header import read_header
from tests.mission.rig import NOON_S, Rig
from tests.pictures import add_jelly, encoded, water
from tests.telemetry.voyage import made_up

OFTEN = {"shooting": {"interval": "5 min"}, "analyse": made_up}
LARGE = {
    "width_px": 1280,
    "shooting": {"interval": "10 min"},
    "recognition": {"model": "cascade"},
    "storage": {"capacity_gb": 0.0125, "reserve_mb": 1, "frame_kb": 1000, "sample_share": 0.15},
}


def small_disk(share):
    return {"capacity_gb": 0.009, "reserve_mb": 1, "frame_kb": 100, "sample_share": share}


def sample(frames, share):
    return [frame for frame in frames if ticket(frame["sha256"]) < share]


def stored(rig):
    return {path.relative_to(rig.folder).as_posix() for path in rig.folder.glob("images/*/*")}


def test_old_frames_go_first_and_every_count_and_the_sample_stay(tmp_path):
    rig = Rig(tmp_path, storage=small_disk(0.2), **OFTEN).run(12).recover()
    frames = rig.frames()
    assert len(frames) == len(rig.csv_rows()) == 144
    assert all(frame["image"] for frame in sample(frames, 0.2))
    kept = [bool(frame["image"]) for frame in frames if frame not in sample(frames, 0.2)]
    assert kept == sorted(kept)
    assert 30 < sum(kept) < 70
    assert stored(rig) == {frame["image"] for frame in frames} - {None}
    assert rig.events("images-given-up")


def test_a_sample_that_outgrows_the_disk_is_thinned_at_random_too(tmp_path):
    storage = {"capacity_gb": 0.004, "reserve_mb": 1, "frame_kb": 100, "sample_share": 1}
    rig = Rig(tmp_path, storage=storage, shooting={"interval": "30 min"}, analyse=made_up).run(48).recover()
    frames = rig.frames()
    assert len(frames) == len(rig.taken) == 96
    lowest_gone = min(ticket(frame["sha256"]) for frame in frames if not frame["image"])
    assert 0.15 < lowest_gone < 0.5


def test_large_frames_are_shrunk_before_any_is_deleted_and_can_be_counted_again(tmp_path):
    rig = Rig(tmp_path, NOON_S + 4 * 3600, **LARGE).run(3).recover()
    frames = rig.frames()
    contents = [(rig.folder / frame["image"]).read_bytes() for frame in frames]
    assert [original_sha256(content) for content in contents] == [photo.sha256 for photo in rig.taken]
    shrunken = [frame for frame, content in zip(frames, contents, strict=True) if original_of(content)]
    assert len(shrunken) >= 5
    assert sample(frames, 0.15)
    assert not sample(shrunken, 0.15)
    assert (rig.events("images-given-up"), bool(rig.events("images-shrunk"))) == ([], True)

    process(rig.folder, tmp_path / "again", jobs=1)
    with read_log(tmp_path / "again") as log:
        again = [dict(row) for row in log.execute("SELECT * FROM frames JOIN results ON frame_id = id")]
        boxes = log.execute("SELECT left_px, top_px FROM rois WHERE verdict = 'counted'").fetchall()
    for name in ("sha256", "time_s", "width_px", "height_px"):
        assert [frame[name] for frame in again] == [frame[name] for frame in frames]
    animals = sum(frame["count"] for frame in frames)
    assert sum(abs(new["count"] - old["count"]) for new, old in zip(again, frames, strict=True)) <= animals / 10
    first = np.array([list(row.values()) for row in rig.rows("SELECT left_px, top_px FROM rois")])
    assert np.median([np.abs(first - tuple(box)).sum(axis=1).min() for box in boxes]) <= 4


def test_a_disk_too_full_to_shrink_on_loses_one_frame_and_shrinks_the_rest(tmp_path, monkeypatch):
    rig = Rig(tmp_path, NOON_S, analyse=made_up, **LARGE).run(1.1)
    before, write = stored(rig), space.write_image

    def write_if_room(path, content):
        if stored(rig) >= before:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(space, "write_image", write_if_room)
    frames = rig.run(3.1).frames()
    assert (len(frames), sum(frame["image"] is None for frame in frames)) == (19, 1)
    assert rig.events("images-shrunk")


@pytest.mark.parametrize(
    ("size_px", "suffix", "small_px"),
    [((3648, 2736), ".jpg", (912, 684)), ((2560, 1440), ".jpg", (1280, 720)), ((1280, 960), ".png", (640, 480))],
)
def test_a_shrunken_image_keeps_its_colour_and_at_least_the_working_size(size_px, suffix, small_px):
    pixels = np.random.default_rng(0).integers(0, 30, (*size_px[::-1], 3), np.uint8) + np.uint8([10, 60, 200])
    content = cv2.imencode(suffix, pixels)[1].tobytes()
    small = shrink_image(content, 640)
    assert (read_header(small).width_px, read_header(small).height_px) == small_px
    assert cv2.imdecode(np.frombuffer(small, np.uint8), cv2.IMREAD_COLOR).mean((0, 1)) == pytest.approx(
        pixels.mean((0, 1)), abs=2
    )
    assert decode_as_original(small, 640)[1:4] == decode_as_original(content, 640)[1:4]
    assert original_sha256(small) == hashlib.sha256(content).hexdigest()
    assert shrink_image(small, 640) is None


def test_a_shrunken_image_gives_the_boxes_and_the_lengths_of_its_original():
    add_jelly(scene := water(1), 300, 200, 90)
    content = encoded(cv2.resize(scene, (3648, 2736)))
    frame = Frame(time_s=0, time_source=TimeSource.CLOCK, file="a.jpg", sha256="", size_bytes=0)
    first, again = (
        next(roi for roi in analyse_frame(load_model("cascade").model, (), frame, it).result.rois if roi.crop_jpeg)
        for it in (content, shrink_image(content, 640))
    )
    assert again.box == pytest.approx(first.box, abs=12)
    assert again.measures["body_length_px"] == pytest.approx(first.measures["body_length_px"], rel=0.03)


@pytest.mark.parametrize("timer", ["resident", "rtc"])
def test_a_foreign_file_that_fills_the_disk_for_a_while_costs_none_of_the_sample(tmp_path, timer):
    rig = Rig(tmp_path, storage=small_disk(0.3), timer={"driver": timer}, **OFTEN)
    rig.at(4.5, lambda: setattr(rig.board.disk, "capacity_bytes", 0))
    rig.at(6.5, lambda: setattr(rig.board.disk, "capacity_bytes", 9e6))
    frames = rig.run(12).recover().frames()
    assert len(frames) == len(rig.taken) == 144
    assert len(sample(frames, 0.3)) > 30
    assert all(frame["image"] for frame in sample(frames, 0.3))
    assert not rig.status().faults


def test_a_few_protected_files_go_at_once_if_the_log_cannot_be_written_otherwise(tmp_path, monkeypatch):
    rig = Rig(tmp_path, storage=small_disk(1), **OFTEN).run(4.1)
    before, set_state = stored(rig), Logbook.set_state

    def set_state_if_room(*arguments):
        if rig.board.free_bytes(rig.folder) == 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        set_state(*arguments)

    monkeypatch.setattr(Logbook, "set_state", set_state_if_room)
    rig.board.disk.capacity_bytes -= rig.board.free_bytes(rig.folder) + 1000
    rig.run(7.1)
    assert len(before - stored(rig)) == 4
    assert not rig.rows("SELECT * FROM frames WHERE id > 49")
    assert len(rig.rows("SELECT * FROM shots")) == len(rig.card.images()) > 30


def test_the_images_of_a_log_that_was_set_aside_are_thinned_too(tmp_path):
    rig = Rig(tmp_path, storage=small_disk(0.1), **OFTEN)
    rig.at(7.5, lambda: FAULTS["damaged-log"](rig.board))
    frames = rig.run(16).recover().frames()
    assert len(frames) == len(rig.taken)
    assert all(frame["image"] for frame in frames[-40:] + sample(frames, 0.1))
    assert not any(frame["image"] for frame in frames[:80] if frame not in sample(frames, 0.1))


def test_under_the_reserve_a_backlog_takes_work_in_proportion_to_its_size(tmp_path, monkeypatch):
    work, describe, connect = [], FolderCamera._describe, sqlite3.connect

    def counted(*arguments, **how):
        database = connect(*arguments, **how)
        database.set_progress_handler(lambda: work.append("steps"), 100)
        return database

    monkeypatch.setattr(FolderCamera, "_describe", lambda *arguments: work.append("looks") or describe(*arguments))
    monkeypatch.setattr(sqlite3, "connect", counted)
    costs = []
    for files in (60, 240):
        storage = {"capacity_gb": 0.002, "reserve_mb": 5, "frame_kb": 1, "sample_share": 0}
        camera = {"driver": "folder", "folder": "in"}
        rig = Rig(tmp_path / str(files), camera=camera, storage=storage, analyse=made_up)
        for number in range(files):
            rig.card.save(rig.card.next_name(), b"\xff\xd8 %d \xff\xd9" % number, NOON_S)
        work.clear()
        rig.recover()
        costs.append(np.array([work.count("looks"), work.count("steps")]))
        assert (rig.status().frames, rig.card.images()) == (files, [])
    assert (costs[1] < 5 * costs[0]).all()
