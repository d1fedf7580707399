import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

from guard1.analysis.archive.loading import Loader
from guard1.analysis.process import process
from guard1.cli.main import main
from guard1.errors import InputError, LogError
from guard1.shore.deployment import open_deployment
from guard1.sim.sea.photographs import Shot, encode_jpeg
from tests.pictures import add_jelly, csv_rows, encoded, jelly_jpeg, water, write


def guard1(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def record(folder):
    with closing(sqlite3.connect(folder / "log.sqlite")) as database:
        queries = ("* FROM frames", "* FROM results", "frame_id, number, verdict, score, left_px, area_px FROM rois")
        return [database.execute(f"SELECT {query}").fetchall() for query in queries], csv_rows(folder)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for number in range(100):
        # Every fourth frame is the same picture, so that the static scene takes part.
        write(folder / f"frame{number}.jpg", jelly_jpeg(number if number % 4 else 0, 1 + number % 2))
    return folder


@pytest.fixture(scope="module")
def expected(archive, tmp_path_factory):
    out = tmp_path_factory.mktemp("expected")
    process(archive, out, jobs=1)
    return record(out)


def test_a_card_as_it_comes(tmp_path):
    card, jelly = tmp_path / "card", jelly_jpeg(1)
    files = {
        "DCIM/100CANON/IMG_0001.JPG": (jelly, "1", "ok"),
        "DCIM/100CANON/IMG_0002.JPG": (b"", "", "unreadable"),
        "DCIM/100CANON/IMG_0003.JPG": (jelly[:5000], "", "truncated"),
        "DCIM/101CANON/IMG_0001.JPG": (jelly_jpeg(2, 2), "2", "ok"),
        "plongée d'été/no signal, 2.Png": (encoded(np.zeros((48, 64)), ".png"), "", "blank"),
        "plongée d'été/no signal, 10.TIFF": (encoded(water(), ".tif"), "0", "ok"),
    }
    for name, (content, _, _) in files.items():
        write(card / name, content)
    for litter in ("DCIM/100CANON/._IMG_0001.JPG", "DCIM/Thumbs.db", ".Trashes/old.jpg", "__MACOSX/a.jpg"):
        write(card / litter, jelly)
    before = snapshot(card)

    result = guard1("process", card, "--out", tmp_path / "out")
    assert "Frames: 6 (6 new, 3 that could not be judged)\nAnimals: 3" in result.stdout
    rows = csv_rows(tmp_path / "out")
    assert list(rows[0])[:4] == ["time", "file", "count", "flag"]
    assert [(row["file"], row["count"], row["flag"]) for row in rows] == [(n, *f[1:]) for n, f in files.items()]
    assert len(list((tmp_path / "out/crops").rglob("*.jpg"))) == 3
    assert snapshot(card) == before


def test_odd_names_stay_text(tmp_path):
    write(tmp_path / "in/=1+1.jpg", jelly_jpeg(1))
    write(tmp_path / "in" / os.fsdecode(b"caf\xe9.jpg"), jelly_jpeg(2))
    (tmp_path / "in/gone.jpg").symlink_to("nowhere")
    (tmp_path / "in/loop").symlink_to(".")
    process(tmp_path / "in", tmp_path / "out")
    rows = [(row["file"], row["count"]) for row in csv_rows(tmp_path / "out")]
    assert rows == [("'=1+1.jpg", "1"), ("caf\\xe9.jpg", "1"), ("gone.jpg", "")]


def test_a_second_card_with_the_same_names_is_added_and_the_first_is_not_counted_again(tmp_path):
    for seed, new_frames in ((1, 1), (1, 0), (2, 1), (1, 0)):
        write(tmp_path / "card/IMG_0001.JPG", jelly_jpeg(seed))
        assert process(tmp_path / "card", tmp_path / "out").new_frames == new_frames
    assert len(csv_rows(tmp_path / "out")) == 2


def test_its_own_output_is_never_taken_for_frames(tmp_path):
    write(tmp_path / "a.jpg", jelly_jpeg(1))
    assert [process(tmp_path, tmp_path / out).frames for out in ("first", "first", "second")] == [1, 1, 1]


def test_refusals(tmp_path):
    (tmp_path / "in").mkdir()
    with pytest.raises(InputError, match="no JPEG"):
        process(tmp_path / "in", tmp_path / "out")
    write(tmp_path / "in/a.jpg", jelly_jpeg(1))
    with pytest.raises(InputError, match="never altered"):
        process(tmp_path / "in", tmp_path / "in")
    process(tmp_path / "in", tmp_path / "out")
    with pytest.raises(LogError, match="another model"):
        process(tmp_path / "in", tmp_path / "out", model="ensemble")
    result = guard1("process", tmp_path / "in", "--out", tmp_path / "new", "--model", "nothing.json")
    assert (result.exit_code, "nothing.json is no file" in result.stderr) == (1, True)
    assert not (tmp_path / "new").exists()


def test_a_configuration_sets_masks_and_the_cameras_zone(tmp_path):
    write(tmp_path / "in/20270701-120000.jpg", jelly_jpeg(1, 2))
    settings = b"camera_time_zone: +02:00\nrecognition:\n  masks:\n    - {left: 0, top: 0, right: 0.3, bottom: 1}\n"
    guard1("process", tmp_path / "in", "--out", tmp_path / "out", "--config", write(tmp_path / "c.yaml", settings))
    (row,) = csv_rows(tmp_path / "out")
    assert (row["time"], row["time_source"], row["count"]) == ("2027-07-01T10:00:00Z", "file-name", "1")


def test_an_earlier_deployment_is_analysed_again_with_its_times(tmp_path):
    write(tmp_path / "in/a.jpg", jelly_jpeg(1))
    process(tmp_path / "in", tmp_path / "first")
    os.utime(tmp_path / "in/a.jpg", (0, 0))
    process(tmp_path / "first", tmp_path / "second")
    assert csv_rows(tmp_path / "second") == csv_rows(tmp_path / "first")
    shutil.rmtree(tmp_path / "in")
    assert process(tmp_path / "first", tmp_path / "third").unjudged == 1


def test_annotate_marks_the_animal_in_green(tmp_path):
    write(tmp_path / "in/a.jpg", jelly_jpeg(1))
    process(tmp_path / "in", tmp_path / "out")
    assert guard1("annotate", tmp_path / "out", 1, "--out", tmp_path / "a.png").exit_code == 0
    assert (cv2.imread(str(tmp_path / "a.png")) == (80, 230, 80)).all(axis=2).sum() > 100
    assert "no image of frame 2" in guard1("annotate", tmp_path / "out", 2, "--out", tmp_path / "b.png").stderr


def test_jobs_change_nothing(archive, expected, tmp_path):
    process(archive, tmp_path, jobs=3)
    assert record(tmp_path) == expected


def test_a_killed_run_resumes_to_the_same_record(archive, expected, tmp_path):
    script = f"""
import os, signal
from guard1.analysis import process
from guard1.logbook.writer import Logbook
process._COMMIT_FRAMES = 16
add_result = Logbook.add_result
def dying(self, frame_id, *rest):
    if frame_id == 25:
        os.kill(os.getpid(), signal.SIGKILL)
    add_result(self, frame_id, *rest)
Logbook.add_result = dying
process.process({str(archive)!r}, {str(tmp_path)!r}, jobs=2)
"""
    # The pipes close only when the workers have gone too.
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120).returncode == -signal.SIGKILL
    )
    assert process(archive, tmp_path, jobs=1).new_frames == 100 - 16
    assert record(tmp_path) == expected


def test_a_cluster_gives_the_same_rows_although_a_worker_is_killed(archive, expected, tmp_path, monkeypatch):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        load, killed = Loader.load, []

        def loading_and_killing(loader, file):
            if file.source.file == "frame50.jpg":
                while not (busy := [worker for worker, keys in client.has_what().items() if keys]):
                    time.sleep(0.05)
                killed.append(client.run(os.getpid, workers=busy[:1])[busy[0]])
                os.kill(killed[0], signal.SIGKILL)
            return load(loader, file)

        monkeypatch.setattr(Loader, "load", loading_and_killing)
        process(archive, tmp_path, scheduler=cluster.scheduler_address)
    assert killed
    assert record(tmp_path) == expected


def small(seed):
    return encoded(water(seed, (48, 64)))


def test_nothing_in_a_folder_hangs_aborts_or_hides_the_rest(tmp_path, monkeypatch):
    card = tmp_path / "card"
    for name in ("a.jpg", "theirs/b.jpg", "lost+found/c.jpg", "notes.txt", "d.CR2"):
        write(card / name, small(len(name)))
    os.mkfifo(card / "pipe.jpg")
    for folder in (card, card / "theirs"):
        with closing(sqlite3.connect(folder / "log.sqlite")) as database:
            database.execute("CREATE TABLE dives (depth)")
    # Permissions do not bind the root user, who may be running the tests.
    iterdir = Path.iterdir

    def guarded(folder):
        if folder.name == "lost+found":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    said = guard1("process", card, "--out", tmp_path / "out", "--jobs", 1).stderr
    assert [row["file"] for row in csv_rows(tmp_path / "out")] == ["a.jpg", "theirs/b.jpg"]
    for words in ("(Permission denied): lost+found/", "a pipe or a device: pipe.jpg", "(.cr2): d.CR2", "notes.txt"):
        assert words in said


def test_a_dark_frame_is_scaled_like_the_rest_of_its_series(tmp_path):
    for number, paint in enumerate((lambda frame: None, lambda frame: add_jelly(frame, 80, 60))):
        paint(frame := water(number, (120, 160)))
        write(tmp_path / f"in/{number}.png", cv2.imencode(".png", (frame * 16).astype(np.uint16))[1].tobytes())
    process(tmp_path / "in", tmp_path / "out", jobs=1)
    with closing(sqlite3.connect(tmp_path / "out/log.sqlite")) as database:
        assert database.execute("SELECT min(brightness_grey), max(brightness_grey) < 40 FROM results").fetchone() == (
            pytest.approx(30, abs=1),
            True,
        )


def shoot(folder, minutes, seed=0, prefix=""):
    for minute in minutes:
        write(folder / f"{prefix}20270501T12{minute:02d}00.jpg", small(seed + minute).ljust(9000))


@pytest.mark.parametrize("minutes", [range(0, 40, 10), range(3, 40, 10)], ids=["same times", "other times"])
def test_a_second_mooring_is_refused(tmp_path, minutes):
    shoot(tmp_path / "site/a", range(0, 40, 10))
    shoot(tmp_path / "site/b", minutes, seed=100)
    process(tmp_path / "site/a", tmp_path / "out", jobs=1)
    for images, out in (("site/b", "out"), ("site", "both")):
        with pytest.raises(InputError, match="Two cameras"):
            process(tmp_path / images, tmp_path / out)
    assert len(csv_rows(tmp_path / "out")) == 4


@pytest.mark.parametrize("tag", ["{}1234567890", "1234567{}-1234-1234-1234-123456789012"], ids=["hash", "UUID"])
def test_names_that_end_in_a_hash_are_of_one_camera(tmp_path, tag):
    for minute in range(8):
        path = write(tmp_path / f"in/{minute}-{tag.format('ab'[minute % 2])}.jpg", small(minute))
        path.write_bytes(encode_jpeg(cv2.imread(str(path), 0), Shot(1_800_000_000 + 60 * minute, 0.01, 100, False)))
    assert process(tmp_path / "in", tmp_path / "out", jobs=1).frames == 8


def test_one_camera_may_come_in_parts_and_in_any_order(tmp_path):
    parts = {"first": range(0, 15, 5), "third": range(30, 45, 5), "second/empty": (15, 25), "second/seen": (20,)}
    for name, minutes in parts.items():
        shoot(tmp_path / "in" / name, minutes)
    for name in ("first", "third", "second", ""):
        process(tmp_path / "in" / name, tmp_path / "out", jobs=1)
    assert len(csv_rows(tmp_path / "out")) == 9


def test_a_second_deployment_is_refused(tmp_path):
    for name, minute in (("a", 0), ("b", 30)):
        shoot(tmp_path / name, [minute])
        process(tmp_path / name, tmp_path / f"{name}-counts")
    process(tmp_path / "a-counts", tmp_path / "out")
    with pytest.raises(InputError, match="another deployment"):
        process(tmp_path / "b-counts", tmp_path / "out")


def test_a_recount_keeps_what_was_learnt_after_recovery(tmp_path):
    shoot(tmp_path / "in", range(0, 40, 10))
    process(tmp_path / "in", tmp_path / "first", jobs=1)
    write(tmp_path / "first/recovery.yaml", b"in_water: 2027-05-01 12:15\ntrack: fixes.csv  # from the ship\n")
    write(tmp_path / "first/fixes.csv", b"time,lat,lon\n2027-05-01,1,2\n")
    process(tmp_path / "first", tmp_path / "second", jobs=1)
    with open_deployment(tmp_path / "second") as deployment:
        assert (len(deployment.frames), deployment.track.longitude_deg.tolist()) == (2, [2])
