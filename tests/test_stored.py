"""What a release stored must open, whole, in every later one. The files under stored/ are never written again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from guard1.config.schema import load_config
from guard1.logbook.labels import read_labels
from guard1.logbook.writer import Logbook
from guard1.mission.status import read_status
from guard1.recognition.files import load_model
from guard1.recognition.scoring import score_regions
from guard1.shore.deployment import open_deployment
from guard1.shore.report import write_report
from guard1.telemetry.received import read_packets
from guard1.telemetry.series import count_rows

FIRST = Path(__file__).parent / "stored/0.1.0"


def test_a_log_is_read_and_carried_on(tmp_path):
    folder = shutil.copytree(FIRST / "deployment", tmp_path / "deployment")
    status = read_status(folder, 0)
    assert (status.frames, status.animals) == (11, 7)
    with open_deployment(folder) as deployment:
        write_report(deployment, tmp_path / "report.html")
    assert "Ligurian Sea" in (tmp_path / "report.html").read_text()
    (folder / "counts.csv").unlink()
    with Logbook(folder, "instrument") as logbook:
        logbook.complete_csv()
    assert (folder / "counts.csv").read_bytes() == (FIRST / "deployment/counts.csv").read_bytes()


def test_labels():
    labels = read_labels(FIRST / "deployment", None)
    assert list(labels.decided().values()) == ["jelly"]
    assert [missed.box for (missed,) in labels.frames.values()] == [(1, 2, 30, 40)]


def test_packets():
    assert [row["count"] for row in count_rows(read_packets([FIRST / "deployment/received"]).packets)] == [1, 3, 2, 1]


def test_configurations():
    assert load_config(FIRST / "demo.yaml").shooting.interval_s == 300
    assert load_config(FIRST / "float.yaml").shooting.depth


def test_a_model_gives_the_same_scores():
    features = np.array([[15, 30, 80, 0.9, 0.8, 1900, 220, 0.01, 20, 4, 0.3]])
    crops = np.arange(256, dtype=np.uint8).reshape(1, 16, 16)
    scores = score_regions(load_model(FIRST / "cascade.json").model, features, lambda *_: crops)
    assert (scores.target[0], scores.ensemble[0]) == pytest.approx((0.63219, 0.75000), abs=1e-4)
