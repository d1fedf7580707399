"""What a release stored must open, whole, in every later one. The files under stored/ are never written again."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from guard1.analysis.shrunken import decode_as_original
from guard1.config.schema import load_config
from guard1.logbook.kept_config import read_kept
from guard1.logbook.label_set import read_labels
from guard1.logbook.migrations import read_format
from guard1.logbook.reader import read_log
from guard1.logbook.state_store import StateName, spare_state
from guard1.logbook.writer import Logbook
from guard1.mission.state import decode_state
from guard1.mission.status import read_status
from guard1.recognition.files import load_model
from guard1.recognition.recognise import recognise
from guard1.records import Verdict
from guard1.shore.abundance import Abundance
from guard1.shore.bins import bin_frames
from guard1.shore.deployment import open_deployment
from guard1.shore.objects import found_objects
from guard1.shore.report import write_report
from guard1.sim.faults import FAULTS
from guard1.telemetry.received import read_packets
from guard1.telemetry.series import count_rows
from tests.mission.rig import Rig
from tests.pictures import picture_of
from tests.shore.folders import write_mooring

FIRST = Path(__file__).parent / "stored/0.1.0"
SECOND = Path(__file__).parent / "stored/0.2.0"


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


def rows_of(folder, tables, columns=None):
    with read_log(folder) as log:
        return {
            table: [
                dict(row)
                for row in log.execute(f"SELECT {', '.join(columns[table][0]) if columns else '*'} FROM {table}")
            ]
            for table in tables
        }


def test_the_migration_keeps_every_row_and_all_that_was_learnt(tmp_path):
    folder = shutil.copytree(FIRST / "deployment", tmp_path / "deployment")
    tables = ("log", "runs", "frames", "results", "totals", "rois", "readings", "events")
    before = rows_of(folder, tables)
    with Logbook(folder, "instrument") as logbook:
        assert read_format(logbook.log) == 2
        state, reset = decode_state(logbook.state(StateName.MISSION))
    assert rows_of(folder, tables, before) == before
    assert (reset, state.lamp.noticed_by, state.schedule.next_shot_s) == ([], {"current"}, 1_780_285_200)
    assert (state.time.reckoning.time_s, state.schedule.verdict_to_blink) == (1_780_284_960.5, False)


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize(("release", "frames"), [(FIRST, 11), (SECOND, 12)], ids=["0.1.0", "0.2.0"])
def test_an_instrument_carries_on_in_a_stored_folder(tmp_path, release, frames, damaged):
    folder = shutil.copytree(release / "deployment", tmp_path / "data")
    rig = Rig(tmp_path, start_s=1_780_290_000, lamp={"pin": 18})
    if damaged:
        FAULTS["damaged-log"](rig.board)
    status = rig.run(0.9).recover().status()
    assert (status.frames, status.faults, status.logs_set_aside) == (frames + 4, {}, damaged)
    assert len(rig.events("self-test")) == 1
    with open_deployment(folder) as deployment:
        assert deployment.frames["count"].notna().sum() == frames + 4


def test_the_files_beside_a_log_of_format_2():
    folder = SECOND / "deployment"
    status = read_status(folder, 0)
    assert (status.frames, status.animals, status.faults) == (12, 9, {})
    assert "2 delivered" in status.outbox
    assert decode_state(spare_state(folder, StateName.MISSION))[0].lamp.noticed_by == {"current"}
    assert read_kept(folder).config.lamp.pin == 18
    assert decode_as_original((SECOND / "shrunken.jpg").read_bytes(), 640)[1:4] == (2, 1280, 960)


def test_labels():
    with open_deployment(FIRST / "deployment") as deployment:
        labels = deployment.labels
    assert (list(labels.decided().values()), len(labels.stored.sampled)) == (["jelly"], 1)
    assert [missed.box for (missed,) in labels.frames.values()] == [(1, 2, 30, 40)]


def test_labels_of_format_2(tmp_path):
    with open_deployment(write_mooring(tmp_path), labels=SECOND / "labels.jsonl") as deployment:
        assert (list(deployment.labels.decided().values()), deployment.labels.gelatinous) == (["fish"], {"fish": False})


def test_labels_of_format_3(tmp_path):
    labels = read_labels(tmp_path, SECOND / "labels-3.jsonl")
    assert {box: it.label for boxes in labels.boxes.values() for box, it in boxes.items()} == {
        (307, 294, 48, 40): "jelly",
        (1318, 650, 42, 36): "other",
        (728, 162, 132, 148): "jelly",
    }
    assert [search.outcome for search in labels.searches.values()] == ["searched"]
    assert (len(labels.sampled), labels.gelatinous) == (1, {"jelly": True})


def test_packets():
    assert [row["count"] for row in count_rows(read_packets([FIRST / "deployment/received"]).packets)] == [1, 3, 2, 1]


def test_configurations():
    assert load_config(FIRST / "demo.yaml").shooting.interval_s == 300
    assert load_config(FIRST / "float.yaml").shooting.depth


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=["0.1.0", "0.2.0"])
def test_a_model_gives_the_same_scores(release):
    features = np.array([[15, 30, 80, 0.9, 0.8, 1900, 220, 0.01, 20, 4, 0.3]])
    crops = np.arange(256, dtype=np.uint8).reshape(1, 16, 16)
    model = load_model(release / "cascade.json").model
    scores = model.scorer.score_regions(model.card, features, lambda *_: crops)
    assert (scores.target[0], scores.ensemble[0]) == pytest.approx((0.63219, 0.75000), abs=1e-4)


def test_a_model_of_a_site_gives_the_same_count():
    """To keep the file small, its networks are stand-ins that dismiss everything. So the animal is found as a patch."""
    picture = picture_of(cv2.imread(str(SECOND / "site.jpg")))
    rois, *_ = recognise(load_model(SECOND / "site.json").model, picture, ())
    (counted,) = (roi for roi in rois if roi.verdict is Verdict.COUNTED)
    assert (counted.box, counted.score) == ((152, 244, 28, 28), pytest.approx(0.748, abs=0.01))


def test_a_log_without_measured_bodies_has_sizes_from_its_boxes_and_outlines():
    with open_deployment(FIRST / "deployment") as deployment:
        objects, abundance = found_objects(deployment), Abundance(deployment)
        biovolume = abundance.biomass(bin_frames(deployment, "deployment"))["biovolume_ml_per_m3"][0]
    sides = objects[["width_px", "height_px"]]
    assert objects["body_length_px"].between(sides.max(axis=1) - 1e-9, np.hypot(*sides.T.to_numpy())).all()
    assert objects["body_width_px"].between(1, sides.min(axis=1) + 1e-9).all()
    assert biovolume > 0
