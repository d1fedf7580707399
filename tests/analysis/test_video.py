import os
import struct
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import pytest

from guard1.analysis.annotate import annotate_frame
from guard1.analysis.archive.clip_metadata import recorded_at
from guard1.analysis.archive.loading import read_logged
from guard1.analysis.archive.video import read_clip
from guard1.analysis.process import process
from guard1.errors import LogError
from guard1.logbook import queries
from guard1.logbook.reader import read_log
from guard1.logbook.writer import Logbook
from guard1.records import Box
from guard1.shore.pictures import view_jpeg
from guard1.shore.review.session import LabelChange, open_session
from guard1.training.data.reader import open_dataset
from guard1.vision.header import BadImageError
from tests.analysis.test_process import guard1
from tests.pictures import add_jelly, csv_rows, encoded, grey, water, write

# Four seconds of a moving pattern from libx264, which OpenCV's own wheels can read but not write.
H264 = Path(__file__).with_name("h264.mp4")


def film(path, frames, per_s=10, codec="mp4v"):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), per_s, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def numbered(count=50):
    """Each frame has its own colour. Its pattern moves slowly, so that most frames are stored as changes."""
    blue = grey(cv2.blur(water(0, (96, 128), 100, 60), (3, 3)))
    return [cv2.merge([np.roll(blue, n, 1), np.roll(blue, n, 1), np.full_like(blue, 40 + 3 * n)]) for n in range(count)]


def number_of(jpeg):
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    frames = numbered()
    number = np.argmin([cv2.norm(pixels, frame, cv2.NORM_L1) for frame in frames])
    assert cv2.mean(pixels) == pytest.approx(cv2.mean(frames[number]), abs=5)
    return number


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv", ".avi"])
def test_a_clip_gives_a_frame_a_second_in_colour_and_each_is_found_again(tmp_path, suffix):
    clip = film(tmp_path / f"in/dive 20270501-120000{suffix}", numbered())
    write(tmp_path / "in/still.jpg", encoded(water(0, (48, 64))))
    process(tmp_path / "in", tmp_path / "out", jobs=1)
    *rows, still = csv_rows(tmp_path / "out")
    assert [(row["time"], row["file"]) for row in rows] == [
        (f"2027-05-01T12:00:0{second}Z", f"{clip.name}#t={second}.000") for second in range(5)
    ]
    assert (still["file"], [row["count"] != "" for row in rows]) == ("still.jpg", [True] * 5)
    with read_log(tmp_path / "out") as log:
        found = [read_logged(clip, frame.file, frame.sha256) for _, frame in list(queries.frames(log))[:5]]
    assert found == [frame.jpeg for frame in read_clip(clip, 1)]
    assert list(map(number_of, found)) == [0, 10, 20, 30, 40]


def test_the_spacing_can_be_chosen_but_not_mixed(tmp_path):
    film(tmp_path / "a.avi", numbered(20))
    for every, frames in (("500ms", 4), ("1 ms", 20)):
        guard1("process", tmp_path / "a.avi", "--out", tmp_path / every, "--every", every, "--jobs", 1)
        assert len(csv_rows(tmp_path / every)) == frames
    with pytest.raises(LogError, match=r"every 0\.5 s"):
        process(tmp_path / "a.avi", tmp_path / "500ms")
    assert "not a duration" in guard1("process", tmp_path / "a.avi", "--out", tmp_path / "x", "--every", "5").stderr


def test_a_clip_is_resumed_where_it_stopped(tmp_path):
    clip = film(tmp_path / "in/a.avi", numbered())
    assert [frame.at_s for frame in read_clip(clip, 1, after_s=2)] == [3, 4]
    runs = [process(folder, tmp_path / "out", jobs=1) for folder in (tmp_path / "in", tmp_path / "in", tmp_path)]
    assert [run.new_frames for run in runs] == [5, 0, 0]
    assert runs[1].passed_over == {"counted before": ["a.avi"]}
    process(tmp_path / "out", tmp_path / "again", jobs=1)
    assert csv_rows(tmp_path / "again") == csv_rows(tmp_path / "out")


def test_a_run_that_stops_within_a_clip_resumes_to_the_same_rows(tmp_path, monkeypatch):
    clip = film(tmp_path / "a.avi", numbered())
    monkeypatch.setattr("guard1.analysis.ordered._STRETCH_FRAMES", 2)
    monkeypatch.setattr("guard1.analysis.process._COMMIT_FRAMES", 1)
    process(clip, tmp_path / "whole", jobs=1)
    with monkeypatch.context() as patch:
        patch.setattr(Logbook, "complete_csv", lambda logbook: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            process(clip, tmp_path / "out", jobs=1)
    assert process(clip, tmp_path / "out", jobs=1).new_frames == 3
    assert csv_rows(tmp_path / "out") == csv_rows(tmp_path / "whole")


def test_a_clip_may_have_any_name(tmp_path):
    film(tmp_path / "in/a.avi", numbered(10)).rename(tmp_path / "in" / os.fsdecode(b"caf\xe9 %d:.avi"))
    assert process(tmp_path / "in", tmp_path / "out", jobs=1)[:2] == (1, 0)


@pytest.mark.parametrize("suffix", [".avi", ".mkv"])
def test_a_clip_that_was_cut_gives_what_it_has_and_a_flag(tmp_path, suffix, capfd):
    clip = film(tmp_path / f"a{suffix}", numbered())
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 55 // 100])
    assert [frame.failure for frame in read_clip(clip, 1)] == [None, None, None, "truncated"]
    assert capfd.readouterr().err == ""


def test_a_hole_costs_only_the_frames_up_to_the_next_whole_one(tmp_path):
    clip = film(tmp_path / "a.mp4", numbered())
    content, middle = clip.read_bytes(), clip.stat().st_size * 55 // 100
    clip.write_bytes(content[:middle] + bytes(512) + content[middle + 512 :])
    frames = list(read_clip(clip, 1))
    assert [frame.failure for frame in frames] == [None, None, None, "damaged", None]
    assert number_of(frames[-1].jpeg) == 40


@pytest.mark.parametrize("percent", [10, 30, 42, 55, 66, 80])
def test_no_damaged_frame_passes_though_the_decoder_works_ahead_or_says_nothing(tmp_path, percent):
    content, start = H264.read_bytes(), H264.stat().st_size * percent // 100
    frames = list(read_clip(write(tmp_path / "a.mp4", content[:start] + bytes(512) + content[start + 512 :]), 0.2))
    assert {frame for frame in frames if not frame.failure} < set(read_clip(H264, 0.2))
    assert 0 < sum(frame.failure == "damaged" for frame in frames) < 10


def test_a_clip_that_cannot_be_opened_has_a_row(tmp_path):
    write(tmp_path / "in/a.mp4", bytes(4000))
    for _ in range(2):
        process(tmp_path / "in", tmp_path / "out", jobs=1)
    assert [(row["count"], row["flag"]) for row in csv_rows(tmp_path / "out")] == [("", "unreadable")]


def test_a_clip_without_a_time_in_its_name_is_timed_from_its_metadata(tmp_path):
    noon = datetime(2027, 5, 1, 12, tzinfo=UTC)
    assert recorded_at(film(tmp_path / "undated.mp4", numbered(2))) is None
    write(tmp_path / "in/GOPR0001.MP4", H264.read_bytes())
    process(tmp_path / "in", tmp_path / "out", jobs=1)
    assert [(row["time"], row["time_source"]) for row in csv_rows(tmp_path / "out")][1] == (
        "2027-05-01T12:00:01Z",
        "clip-metadata",
    )
    matroska = b"\x1a\x45\xdf\xa3....\x44\x61\x88" + struct.pack(">q", (int(noon.timestamp()) - 978_307_200) * 10**9)
    assert recorded_at(write(tmp_path / "a.mkv", matroska)) == noon
    avi = b"RIFF....AVI IDIT\x1a\0\0\0SAT MAY 01 12:00:00 2027\n\0"
    assert recorded_at(write(tmp_path / "a.avi", avi)) == noon.replace(tzinfo=None)


@pytest.fixture(scope="module")
def fixed_camera(tmp_path_factory):
    """Ten seconds, with clutter that is always or seldom seen, and an animal that drifts a pixel a second."""
    folder, frames = tmp_path_factory.mktemp("fixed"), []
    for second in range(10):
        add_jelly(frame := water(second), 150, 200)
        if second % 3 == 0:
            add_jelly(frame, 300, 400, individual=1)
        add_jelly(frame, 450 + second, 300)
        frames.append(cv2.cvtColor(grey(frame), cv2.COLOR_GRAY2BGR))
    clip = film(folder / "20270501-120000.avi", frames, per_s=1, codec="MJPG")
    return folder, process(clip, folder / "out", jobs=2)


def test_clutter_is_set_aside_in_all_of_a_short_clip_and_a_drifter_in_none(fixed_camera):
    folder, totals = fixed_camera
    assert [row["count"] for row in csv_rows(folder / "out")] == ["1"] * 10
    assert totals.static >= 14


def test_annotate_review_and_training_find_a_frame_in_its_clip(fixed_camera):
    folder = fixed_camera[0] / "out"
    annotate_frame(folder, 8, folder / "8.png")
    assert (cv2.imread(str(folder / "8.png")) == (80, 230, 80)).all(axis=2).sum() > 100
    session = open_session(folder)
    item = next(picture for picture in session.catalogue.frames if picture.scene.row == 7)
    assert view_jpeg(item.photo, Box(0, 0, *item.size_px))
    session.save([LabelChange(item.scene.sha256, Box(1, 2, 30, 40), None, "jelly", "drawn")])
    with open_dataset(folder) as dataset:
        assert dataset.items[0].path.read_bytes() == list(read_clip(item.photo.path, 1))[7].jpeg
    with pytest.raises(BadImageError, match="no longer the clip"):
        read_logged(item.photo.path, item.photo.file, "0" * 64)
