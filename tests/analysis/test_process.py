import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

from guard1.analysis import process as processing
from guard1.analysis.process import process
from guard1.cli.main import main
from guard1.errors import InputError, LogError
from tests.pictures import csv_rows, encoded, jelly_jpeg, water, write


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
        load, killed = processing.load, []

        def loading_and_killing(source):
            if source.file == "frame50.jpg":
                while not (busy := [worker for worker, keys in client.has_what().items() if keys]):
                    time.sleep(0.05)
                killed.append(client.run(os.getpid, workers=busy[:1])[busy[0]])
                os.kill(killed[0], signal.SIGKILL)
            return load(source)

        monkeypatch.setattr(processing, "load", loading_and_killing)
        process(archive, tmp_path, scheduler=cluster.scheduler_address)
    assert killed
    assert record(tmp_path) == expected
