"""What a technician does before sealing: check, plan, preview, the magnet, and starting afresh."""

import json
import threading
import urllib.error
import urllib.request
from pathlib import Path

import cv2
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from guard1.cli.main import main
from guard1.config.hardware import BoardSettings
from guard1.config.schema import load_config
from guard1.devices.board import LinuxBoard
from guard1.errors import FolderTakenError, InputError
from guard1.logbook.reader import read_generations
from guard1.mission.bench.check import Grade
from guard1.mission.bench.measured import read_bench_log
from guard1.mission.bench.new_deployment import move_aside
from guard1.mission.bench.preview import focus_score
from guard1.mission.bench.preview_server import PreviewServer
from guard1.mission.plan import make_plan
from guard1.shore.deployment import open_deployment
from guard1.sim.sea.photographs import Shot, encode_jpeg
from guard1.sim.sea.scenes import Sea
from guard1.telemetry.summary import Grid, summarise
from tests.mission.rig import AUTONOMOUS, HOUR_S, LAMP, MIDNIGHT_S, NOON_S, SWITCHED, Rig, battery

EXAMPLES = Path(__file__).parents[2] / "config"
YEAR = {"end": "2028-03-01"}


def failures(rig):
    return {finding.part: finding.detail for finding in rig.check() if finding.grade is Grade.FAIL}


@pytest.mark.parametrize("kind", ["tmpfs", "overlay"])
def test_a_data_folder_in_memory_is_no_go(tmp_path, kind):
    rig = Rig(tmp_path, NOON_S)
    rig.board.file_system = lambda folder: kind
    assert list(failures(rig)) == ["storage"]
    assert LinuxBoard(BoardSettings()).file_system(Path("/proc/self")) == "proc"


def test_the_disk_is_judged_by_the_size_of_the_real_shot(tmp_path):
    rig = Rig(tmp_path, NOON_S, mission=YEAR, shooting={"interval": "5 min"})
    assert not failures(rig)
    photograph = rig.body._photograph
    rig.body._photograph = lambda shot: photograph(shot).ljust(1_770_000, b"\0")
    # 49.8 GB, at 288 frames a day of 1,770 kB and 7 kB beside each.
    assert "storage runs out on 2027-06-06, after 97 days" in failures(rig)["plan"]


def test_the_battery_is_judged_by_its_measured_charge(tmp_path):
    rig = Rig(tmp_path, NOON_S, mission=YEAR, battery=battery(8000))
    assert not failures(rig)
    rig.board.used_wh["earlier"] = 4000
    assert "battery runs out first" in failures(rig)["plan"]


def test_plan_fails_when_the_mission_cannot_last(tmp_path):
    for capacity_wh, status in ((9000, 0), (100, 1)):
        text = "data_folder: d\ncamera: {driver: picamera}\nmission: {start: 2030-01-01, end: 2031-01-01}\n"
        (tmp_path / "g.yaml").write_text(f"{text}battery: {{capacity_wh: {capacity_wh}}}")
        assert CliRunner().invoke(main, ["plan", str(tmp_path / "g.yaml")]).exit_code == status


def test_the_frugal_example_is_planned_under_a_tenth_of_a_watt():
    plan = make_plan(load_config(EXAMPLES / "frugal.yaml"), MIDNIGHT_S)
    assert plan.daily.shots_per_day == 288
    assert plan.daily.total_wh_per_day < 2.4


def test_plan_takes_what_the_instrument_measured_and_names_the_guesses(tmp_path):
    true = {"boot_w": 0.9, "board_idle_w": 0.5, "board_busy_w": 2.5, "camera_w": 2, "lamp_w": 6}
    power = true | {"boot": "14 s", "analysis_per_frame": "3 s"}
    rig = Rig(tmp_path, timer={"driver": "witty-pi-4"}, battery=battery(100), power=power, **LAMP).run(3.1)
    figures = read_bench_log(rig.folder)
    assert {name: figures[name] for name in true} == pytest.approx(true, rel=0.02)
    assert (figures["boot_s"], figures["analysis_per_frame_s"]) == pytest.approx((14, 3), abs=1)
    logged_wh = sum(row["value"] for row in rig.rows("SELECT value FROM readings WHERE name = 'awake_wh'"))
    awake_wh = sum(wh for part, wh in rig.board.used_wh.items() if part not in ("board halted", "shutting down"))
    assert logged_wh == pytest.approx(awake_wh, rel=0.15)
    measured, guessed = make_plan(load_config(EXAMPLES / "mooring.yaml"), 0, figures).text().split("Guesses")
    assert "power.lamp_w: 6" in measured
    assert ("power.board_halted_w" in guessed, "power.lamp_w" in guessed) == (True, False)


def test_plan_says_when_its_bench_is_a_simulation(tmp_path):
    folder = Rig(tmp_path).run(1.1).folder
    arguments = ["plan", str(EXAMPLES / "mooring.yaml"), "--bench", str(folder)]
    assert "simulation" not in CliRunner().invoke(main, arguments).stderr
    (folder / "truth.csv").touch()
    assert "is a simulation" in CliRunner().invoke(main, arguments).stderr


def test_the_boot_is_timed_from_the_alarm_since_the_uptime_misses_the_boot_loader(tmp_path):
    rig = Rig(tmp_path, timer={"driver": "rtc"})
    power_off = rig.board.power_off
    rig.board.power_off = lambda: power_off() + 6
    assert read_bench_log(rig.run(3.1).folder)["boot_s"] == pytest.approx(25 + 6, abs=1)


@pytest.mark.parametrize("camera", [SWITCHED, AUTONOMOUS], ids=["triggered", "autonomous"])
def test_images_that_were_on_the_card_are_kept_flagged_and_left_out(tmp_path, camera):
    rig = Rig(tmp_path, camera=camera)
    for time_s in (NOON_S - 86400, MIDNIGHT_S + 600):
        grey = Sea(1, 64, 48).photograph(time_s, lamp_on=True, depth_m=5).grey
        rig.card.save(rig.card.next_name(), encode_jpeg(grey, Shot(time_s, 0.01, 100, False)), time_s)
    frames = rig.run(1.1).recover().frames()
    assert ["earlier" in frame["flags"] for frame in frames] == [True, True] + [False] * len(rig.taken)
    with open_deployment(rig.folder) as deployment:
        assert len(deployment.frames) == len(rig.taken)


def test_frames_shot_in_air_are_flagged_and_left_out_unless_asked_for(tmp_path):
    rig = Rig(tmp_path, NOON_S, depth_sensor={"driver": "ms5837"})
    rig.board.depth_m = lambda: 0.3 if rig.clock.true_s < rig.start_s + 0.6 * HOUR_S else 20
    with pytest.raises(InputError, match="taken in air"), open_deployment(rig.run(0.2).folder):
        pass
    assert ["in-air" in frame["flags"] for frame in rig.run(1.1).frames()] == [True] * 3 + [False] * 2
    with open_deployment(rig.folder) as deployment:
        assert (len(deployment.frames), deployment.frames_out_of_water) == (2, 3)
    with read_generations(rig.folder) as (log,):
        assert sum(each.usable + each.unusable for each in summarise(log, 0, Grid(3600, 0)).bins) == 2
    (rig.folder / "recovery.yaml").write_text("include: [in-air]")
    with open_deployment(rig.folder) as deployment:
        assert len(deployment.frames) == 5


@pytest.mark.parametrize("timer", ["resident", "rtc"])
def test_the_magnet_raises_the_hotspot_also_after_the_missions_end(tmp_path, timer):
    rig = Rig(tmp_path, timer={"driver": timer, "maintenance_pin": 26}, mission={"end": "2027-03-01 00:30"})
    rig.board.pins.inputs[26] = lambda: not 0.2 < (rig.clock.true_s - rig.start_s) / HOUR_S < 0.7
    assert [rig.run(hours).board.has_hotspot for hours in (0.1, 0.3, 0.6, 0.72)] == [False, True, True, False]
    assert (rig.board.activity == "board halted") == (timer == "rtc")


def test_a_new_deployment_moves_the_old_one_aside_but_never_a_running_one(tmp_path):
    rig = Rig(tmp_path).run(0.1)
    with rig.simulation.mission(), pytest.raises(FolderTakenError):
        move_aside(rig.folder, tmp_path / "guard1.yaml")
    for number in (1, 2):
        log = (rig.run(number).folder / "log.sqlite").read_bytes()
        assert move_aside(rig.folder, tmp_path / "guard1.yaml") == tmp_path / f"data-{number}"
        assert (tmp_path / f"data-{number}/log.sqlite").read_bytes() == log
    assert move_aside(rig.folder, tmp_path / "guard1.yaml") is None


def test_the_focus_score_falls_with_blur_and_not_with_the_light():
    grey = Sea(0, 320, 240).photograph(NOON_S, lamp_on=True, depth_m=5).grey
    scores = [focus_score(cv2.GaussianBlur(grey, (0, 0), blur_px)) for blur_px in (0.1, 1, 2, 4)]
    assert scores == sorted(scores, reverse=True)
    assert focus_score(grey // 2) == pytest.approx(scores[0], rel=0.05)


@pytest.mark.parametrize("driver", ["chdk", "picamera", "usb"])
def test_a_preview_shows_the_picture_and_the_sensors_and_leaves_no_frame(tmp_path, driver):
    rig = Rig(tmp_path, camera={"driver": driver}, **LAMP)
    rig.board.boot()
    with rig.simulation.mission() as mission:
        preview = mission.preview()
        look = preview.look()
        assert (look["size_px"], look["sensors"][0]["part"], "lamp" in look["facts"]) == (
            (64, 48),
            "light sensor",
            True,
        )
        assert not list(mission.instrument.camera.files())
        rig.board.usb.plugged = rig.board.programs.plugged = False
        assert set(preview.look()) == {"sensors", "error"}
    assert (rig.frames(), rig.board.lamp_is_lit) == ([], False)


def test_the_preview_page_draws_the_picture_and_says_when_it_is_old(tmp_path, page):
    rig = Rig(tmp_path, **LAMP)
    rig.board.boot()
    with rig.simulation.mission() as mission, PreviewServer(0) as server:
        look = mission.preview().look()
        server.latest = json.dumps(look).encode()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        expect(page.locator("#focus")).to_have_text(str(look["focus"]), timeout=60_000)
        expect(page.locator("#sensors")).to_contain_text("light sensor")
        assert page.evaluate("[picture.width, picture.height]") == [64, 48]
        server.shutdown()
    expect(page.locator("#error")).to_contain_text("This picture is old", timeout=60_000)


def test_the_preview_shoots_only_for_its_own_page(tmp_path):
    def get(path, **headers):
        request = urllib.request.Request(f"http://127.0.0.1:{server.server_port}{path}", headers=headers)
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()

    with PreviewServer(0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        assert b"<canvas" in get("/")
        for headers in ({"Host": "elsewhere.example"}, {"Sec-Fetch-Site": "cross-site"}):
            with pytest.raises(urllib.error.HTTPError):
                get("/look", **headers)
        assert not server.is_wanted.is_set()
        assert (json.loads(get("/look")), server.is_wanted.is_set()) == ({}, True)
        server.shutdown()
