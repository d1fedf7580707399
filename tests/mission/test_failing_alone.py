"""No damage to what the instrument keeps, and no failure of one stage, stops the others."""

import errno
import json
import math
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from guard1.analysis.ordered import OrderedStep
from guard1.analysis.process import process
from guard1.devices.cameras.chdk.camera import ChdkCamera
from guard1.devices.power.lamp import Lamp
from guard1.devices.sensors.depth import Ms5837, Water
from guard1.logbook.on_camera import add_shot, shot_files
from guard1.logbook.state_store import SPARE_NAME, StateName
from guard1.logbook.writer import Logbook
from guard1.mission.acquire.battery import Battery
from guard1.mission.bench.check import SelfTest
from guard1.mission.link.packing import Packer
from guard1.mission.link.surfacing import Surfacing
from guard1.mission.schedule.due import Scheduler
from guard1.mission.schedule.interval import Interval
from guard1.mission.schedule.timekeeping import Timekeeper
from guard1.shore.deployment import open_deployment
from guard1.shore.report import write_report
from guard1.sim.faults import FAULTS
from tests.mission import poisons
from tests.mission.rig import LAMP, NOON_S, SWITCHED, Rig, battery
from tests.telemetry.voyage import Voyage

ROOT = Path(__file__).parents[2]
HALTING = {"timer": {"driver": "rtc"}}
NO_FLASH = {"camera": SWITCHED | {"exposure": {"flash": False}}}


def strike(rig, hours, fault):
    rig.at(hours, lambda: FAULTS[fault](rig.board))


def report_of(rig):
    with open_deployment(rig.folder) as deployment:
        write_report(deployment, rig.folder.parent / "report.html")
    return (rig.folder.parent / "report.html").read_text().partition('id="problems"')[2].partition("</section>")[0]


@pytest.mark.parametrize(
    ("damage", "sets_aside"),
    [
        ("UPDATE state SET value = x'c1c1c1'", False),
        ("UPDATE shots SET notes = x'7bff'", False),
        ("PRAGMA user_version = 1701", True),
        ("UPDATE log SET origin = 'process'", True),
        ("ALTER TABLE results RENAME unknowns TO unknownz", True),
        ("UPDATE results SET taxa = '{\"jel' WHERE frame_id = 5", True),
        ("UPDATE frames SET time_s = 1e300 WHERE id = 4", True),
        ("UPDATE totals SET count = 'many'", True),
        ("UPDATE runs SET config = '['", True),
    ],
)
def test_damage_that_sqlite_does_not_call_corrupt(tmp_path, damage, sets_aside):
    rig = Rig(tmp_path, **HALTING, **LAMP).run(1.6)
    with closing(sqlite3.connect(rig.folder / "log.sqlite", isolation_level=None)) as database:
        database.execute(damage)
    assert rig.status().frames == 5
    assert ("It is damaged" in report_of(rig)) == sets_aside
    status = rig.run(3.1).status()
    assert (status.frames, len(rig.taken), status.faults, status.logs_set_aside) == (13, 13, {}, sets_aside)
    assert ("damaged-001" in report_of(rig)) == sets_aside
    assert rig.board.activity == "board halted"


def test_values_that_cannot_be_decoded_are_reset_one_by_one(tmp_path):
    rig = Rig(tmp_path, **HALTING, **LAMP).run(1.6)
    with Logbook(rig.folder, "instrument") as logbook:
        state = json.loads(logbook.state(StateName.MISSION)) | {"interval": {"stretch": "x"}}
        logbook.set_state(StateName.MISSION, json.dumps(state).encode())
        logbook.set_state(StateName.STATIC_SCENE, b"\xc1")
        add_shot(logbook.log, shot_files(logbook.log)[0], b"{")
    rig.run(3).assert_nothing_lost(shots=12)
    assert {detail.split(":")[0][:12] for detail in rig.events("state-reset")} == {
        "mission",
        "the notes of",
        "static-scene",
    }
    assert len(rig.events("self-test")) == 1


def test_a_reading_that_is_no_number_is_a_fault_of_its_sensor(tmp_path, monkeypatch):
    monkeypatch.setattr(Ms5837, "read", lambda sensor: Water(math.nan, 10))
    rig = Rig(tmp_path, depth_sensor={"driver": "ms5837"}, **HALTING).run(2)
    rig.assert_nothing_lost(shots=8)
    assert list(rig.status().faults) == ["depth-sensor"]


def test_a_row_that_cannot_be_inserted_is_dropped_with_an_event(tmp_path):
    rig = Rig(tmp_path)
    with rig.simulation.mission() as mission:
        for value in (math.nan, object(), 12.5):
            mission.recorder.reading("battery_v", value)
        assert mission.recorder.commit()
    assert (len(rig.events("row-dropped")), rig.status().readings) == (2, {"battery_v": 12.5})


@pytest.mark.parametrize(
    ("owner", "method", "fault", "shots"),
    [
        (Timekeeper, "update", "clock", 13),
        (Ms5837, "read", "depth-sensor", 13),
        (Battery, "is_flat", "sensing", 13),
        (Lamp, "lit", "lamp", 13),
        (ChdkCamera, "files", "camera", 13),
        (ChdkCamera, "expose", "shooting", 7),
        (OrderedStep, "record", "analysis", 13),
        (Interval, "review_stretch", "batch", 13),
        (Surfacing, "look", "surfacing", 13),
        (Packer, "pack", "telemetry", 13),
        (Scheduler, "take_batch_slot", "wake", None),
    ],
)
def test_whatever_a_stage_raises_is_a_fault_and_the_board_still_halts(
    tmp_path, monkeypatch, owner, method, fault, shots
):
    rig = Voyage(tmp_path, depth_sensor={"driver": "ms5837"}, **HALTING, **LAMP).run(0.6)
    monkeypatch.setattr(owner, method, lambda *_, **__: 1 / 0)
    rig.run(2.1)
    assert "division by zero" in rig.status().faults[fault]
    assert fault in report_of(rig)
    assert (rig.board.activity, rig.board.lamp_is_lit) == ("board halted", False)
    monkeypatch.undo()
    rig.run(3.1).assert_nothing_lost(shots)
    assert rig.taken[-1].time_s > rig.start_s + 2.5 * 3600
    assert not rig.status().faults


def test_a_self_test_that_raises_costs_no_shot(tmp_path, monkeypatch):
    monkeypatch.setattr(SelfTest, "_plan", lambda test: 1 / 0)
    rig = Rig(tmp_path, **HALTING, **LAMP).run(1)
    rig.assert_nothing_lost(shots=4)
    assert list(rig.status().faults) == ["self-test"]


def lose_log(rig):
    (rig.folder / "log.sqlite").write_bytes(bytes(5000))


@pytest.mark.parametrize("loss", [lambda rig: FAULTS["damaged-log"](rig.board), lose_log], ids=["header", "whole"])
def test_a_dead_lamp_is_still_known_after_the_log_is_lost(tmp_path, loss):
    rig = Rig(tmp_path, **HALTING, **LAMP, **NO_FLASH)
    strike(rig, 0.6, "lamp-dead")
    rig.at(2.1, lambda: loss(rig))
    frames = rig.run(4).recover().frames()
    assert [frame["count"] is None for frame in frames] == [False] * 3 + [True] * 13
    assert "lamp" in rig.status().faults


@pytest.mark.parametrize("loss", [lambda rig: FAULTS["damaged-log"](rig.board), lose_log], ids=["header", "whole"])
def test_a_reckoned_time_outlives_the_log(tmp_path, loss):
    rig = Rig(tmp_path, **HALTING)
    strike(rig, 0.6, "clock-reset")
    rig.at(2.1, lambda: loss(rig))
    frames = rig.run(4).recover().frames()
    assert [frame["time_s"] for frame in frames] == pytest.approx([photo.time_s for photo in rig.taken], abs=60)
    assert "clock" in rig.status().faults


def test_a_dead_lamp_is_still_known_after_the_log_and_its_spare_are_lost_together(tmp_path):
    rig = Rig(tmp_path, **HALTING, **LAMP, **NO_FLASH)
    strike(rig, 0.6, "lamp-dead")
    rig.at(2.1, lambda: (lose_log(rig), (rig.folder / SPARE_NAME).write_bytes(b"junk")))
    assert [frame["count"] is None for frame in rig.run(4).recover().frames()] == [False] * 3 + [True] * 13


@pytest.mark.parametrize("name", ["counts.csv", "counts-salvaged.bin"])
def test_the_counts_of_a_lost_log_outlive_the_loss_of_one_more_file(tmp_path, name):
    rig = Rig(tmp_path, **HALTING).run(2.1)
    counts = [(frame["file"], frame["count"]) for frame in rig.frames()]
    lose_log(rig)
    rig.run(3.1)
    (rig.folder / "damaged-001" / name).write_bytes(bytes(900))
    assert [(frame["file"], frame["count"]) for frame in rig.frames()][: len(counts)] == counts


@pytest.mark.parametrize("damage", ["digit", "hole"])
def test_a_count_that_is_damaged_in_both_its_copies_is_made_again(tmp_path, damage):
    rig = Rig(tmp_path, **HALTING).run(2.1)
    counts = {int(frame["time_s"]): frame["count"] for frame in rig.frames()}
    lines = [line.split(",") for line in (rig.folder / "counts.csv").read_text().split("\n")]
    if damage == "digit":
        lines[3][2] = "7"
    else:
        # What is left on either side of the hole would make a whole line.
        lines[3:5] = [[lines[3][0] + "\0" * 80, *lines[4][1:]]]
    (rig.folder / "counts.csv").write_text("\n".join(map(",".join, lines)))
    lose_log(rig)
    frames = rig.run(3.1).frames()
    assert sorted((int(frame["time_s"]), frame["count"]) for frame in frames)[: len(counts)] == [*counts.items()]
    assert len(frames) == len(rig.taken)


def test_a_log_that_has_lost_its_header_still_gives_every_row(tmp_path):
    rig = Rig(tmp_path, **LAMP).run(2.1)
    frames, events = rig.frames(), rig.events("self-test")
    FAULTS["damaged-log"](rig.board)
    assert [frame | {"checksum": None} for frame in frames] == rig.frames()
    assert rig.events("self-test") == events == ["go"]


@pytest.mark.parametrize("name", ["log.sqlite", "counts.csv", SPARE_NAME])
def test_a_file_with_an_unreadable_sector_is_replaced(tmp_path, monkeypatch, name):
    rig = Rig(tmp_path, **HALTING).run(1.2)
    # The link keeps any other file from being given the same inode.
    os.link(rig.folder / name, bad := tmp_path / "bad")
    open_path = Path.open

    def open_unless_bad(path, *arguments, **how):
        if path.exists() and path.samefile(bad):
            raise OSError(errno.EIO, "Input/output error")
        return open_path(path, *arguments, **how)

    monkeypatch.setattr(Path, "open", open_unless_bad)
    rig.run(3).assert_nothing_lost(shots=12)
    assert not (rig.folder / name).samefile(bad)
    assert not rig.status().faults


def test_a_board_that_halted_on_a_flat_battery_works_at_once_with_a_new_one(tmp_path):
    rig = Rig(tmp_path, battery=battery(1000))
    rig.board.sag_v = 3
    rig.board.power_off = lambda: setattr(rig.board, "sag_v", 0) or 60
    rig.run(4)
    assert (len(rig.events("resumed")), rig.board.activity) == (1, "board awake")


def test_a_damaged_spare_state_is_written_again(tmp_path):
    rig = Rig(tmp_path, **HALTING).run(1.2)
    (rig.folder / SPARE_NAME).write_bytes(b"junk")
    rig.run(2.2).assert_nothing_lost(shots=9)
    assert StateName.MISSION in msgspec.msgpack.decode((rig.folder / SPARE_NAME).read_bytes()[4:])


@pytest.mark.parametrize("timer", ["resident", "rtc"])
@pytest.mark.parametrize(("sag_s", "pauses"), [(50, 0), (540, 0), (3600, 1)])
def test_a_sag_of_a_full_battery_never_ends_the_mission(tmp_path, timer, sag_s, pauses):
    shooting = {"interval": "15 s" if sag_s == 50 else "2 min"}
    rig = Rig(tmp_path, NOON_S, battery=battery(1000), shooting=shooting, timer={"driver": timer})
    rig.at(0.02, lambda: setattr(rig.board, "sag_v", 3))
    rig.at(0.02 + sag_s / 3600, lambda: setattr(rig.board, "sag_v", 0))
    rig.run(0.08 + 2 * sag_s / 3600)
    assert (len(rig.events("low-battery")), len(rig.events("resumed"))) == (pauses, pauses)
    assert rig.taken[-1].time_s > rig.clock.true_s - 150


@pytest.mark.parametrize("poison", ["broken_model", "broken_library"])
def test_a_failing_model_and_then_a_power_cut_condemn_no_frame(tmp_path, poison):
    rig = Rig(tmp_path, NOON_S, analyse=getattr(poisons, poison))
    rig.run(0.9)
    with rig.simulation.mission() as mission:
        # As a cut in the middle of a batch leaves it.
        mission.scheduler.ask_for_batch()
        mission.scheduler.take_batch_slot()
        mission.recorder.commit()
    rig.run(1.1)
    assert (rig.status().frames, rig.status().waiting, list(rig.status().faults)) == (0, 5, ["analysis"])
    rig.simulation._analyse = None
    assert all(frame["count"] is not None for frame in rig.assert_nothing_lost(shots=5))


def test_an_image_that_was_damaged_while_it_waited_gets_no_count(tmp_path):
    rig = Rig(tmp_path, NOON_S, analyse=poisons.broken_model).run(0.1)
    (image,) = rig.folder.glob("images/*/*")
    content = bytearray(image.read_bytes())
    content[-20] ^= 1
    image.write_bytes(content)
    rig.simulation._analyse = None
    assert [frame["flags"] for frame in rig.recover().frames()] == ["unreadable"]


@pytest.mark.parametrize(("start_s", "lighting"), [(NOON_S, "daylight"), (NOON_S + 12 * 3600, "lamp-failed")])
def test_with_the_lamp_and_the_light_sensor_dead_the_pixels_decide(tmp_path, start_s, lighting):
    rig = Rig(tmp_path, start_s, battery=battery(100), **LAMP, **NO_FLASH)
    strike(rig, 0.1, "lamp-dead")
    rig.at(0.1, lambda: rig.board.bus.chips.pop(0x23))
    frames = rig.run(1).assert_nothing_lost(shots=4)[1:]
    assert {(frame["lighting"], frame["count"] is None) for frame in frames} == {(lighting, lighting != "daylight")}
    assert {row["lighting"] for row in rig.csv_rows()[1:]} == {lighting}


def test_once_no_sensor_can_see_the_lamp_the_flash_backs_it_up(tmp_path):
    rig = Rig(tmp_path, **LAMP)
    strike(rig, 0.1, "sensors-dead")
    strike(rig, 0.4, "lamp-dead")
    rig.run(1).assert_nothing_lost(shots=4)
    assert all(photo.lit for photo in rig.taken)


def test_a_power_cut_that_puts_the_lamp_out_during_the_shot_leaves_no_count(tmp_path):
    rig = Rig(tmp_path, **LAMP, **NO_FLASH).run(0.2)
    delays_s = [1.8]
    rig.on_rise(18, lambda: delays_s and rig.clock.after(delays_s.pop(), lambda: FAULTS["power-cut"](rig.board)))
    frames = rig.run(1.5).assert_nothing_lost()
    assert [frame["count"] is None for frame in frames] == [not photo.lit for photo in rig.taken]
    assert [frame["lighting"] for frame in frames if frame["count"] is None] == ["lamp-failed"]


def test_a_lamp_that_dies_during_the_shot_leaves_no_count(tmp_path):
    rig = Rig(tmp_path, battery=battery(100), **LAMP, **NO_FLASH).run(0.2)
    rig.on_rise(18, lambda: rig.clock.after(0.5, lambda: FAULTS["lamp-dead"](rig.board)))
    frames = rig.run(0.6).assert_nothing_lost()
    assert [frame["count"] is None for frame in frames] == [not photo.lit for photo in rig.taken]
    assert frames[-1]["count"] is None


def test_frames_that_waited_in_one_damaged_log_and_were_counted_in_the_next_are_not_counted_again(tmp_path):
    rig = Rig(tmp_path, analyse=poisons.broken_model, **HALTING).run(1.1)
    FAULTS["damaged-log"](rig.board)
    rig.simulation._analyse = None
    lose_log(rig.run(2.1))
    assert rig.run(3.1).status().frames == len(rig.taken) == 13
    assert process(rig.folder, tmp_path / "again", jobs=1).frames == 13


def test_the_report_names_a_counts_csv_that_differs_from_the_log(tmp_path):
    rig = Rig(tmp_path).run(1.2)
    assert not report_of(rig)
    path = rig.folder / "counts.csv"
    path.write_bytes(path.read_bytes().replace(b"IMG_0002", b"IMG_0012"))
    assert "counts.csv" in report_of(rig)


def test_mixed_injuries_stop_nothing_and_lose_nothing(tmp_path):
    command = [sys.executable, ROOT / "scripts/benchmarks/faults.py", "--trials", "25"]
    done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)})
    totals = json.loads(done.stdout)
    assert (totals.pop("failures"), totals.pop("trials")) == ({}, 25)
    assert set(totals.pop("wakes to resume")) <= {"1", "2", "3"}
    assert len(totals) == 6
    assert min(totals.values()) > 0
