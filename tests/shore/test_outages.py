import pytest
from msgspec.structs import replace

from guard1.config.mission import MissionSettings, ShootingSettings
from guard1.logbook.writer import Logbook
from guard1.records import Flag
from guard1.shore.deployment import open_deployment
from guard1.shore.outages import Outages
from guard1.shore.report.health import gap_tables
from tests.shore.folders import COMPLETE, START_S, shot, write_folder

TEN_HOURS = replace(COMPLETE, mission=MissionSettings(start_s=START_S, end_s=START_S + 36000))


def outages_of(folder, shots, events=(), config=COMPLETE, recovery=""):
    """Events are minutes, kind and detail."""
    write_folder(folder, shots, config)
    with Logbook(folder, "instrument") as logbook:
        for minutes, kind, detail in events:
            logbook.add_event(START_S + 60 * minutes, kind, detail)
    if recovery:
        (folder / "recovery.yaml").write_text(recovery)
    with open_deployment(folder) as deployment:
        return Outages(deployment)


@pytest.mark.parametrize(
    ("events", "cause", "is_planned"),
    [
        ([(20, "camera-fault", "No camera."), (100, "camera-mended", "")], "A fault of the camera: No camera", False),
        ([(15, "low-battery", ""), (95, "resumed", "")], "A low battery stopped the shooting", False),
        ([(100, "wake-cut-short", "")], "A crash or a power cut", False),
        ([(15, "paused-by-command", ""), (95, "resumed", "")], "Paused by a command", True),
        ([(15, "depth-range-left", "300 m"), (100, "depth-range-entered", "")], "Outside the range of depths", True),
        ([(1, "camera-fault", ""), (5, "camera-mended", ""), (20, "modem-fault", "")], "There are no frames", False),
    ],
)
def test_a_gap_has_the_cause_that_stood_at_its_time(tmp_path, events, cause, is_planned):
    (gap,) = outages_of(tmp_path, [shot(0), shot(10), shot(100), shot(110)], events).gaps
    assert (gap.start_s, gap.end_s, gap.is_planned) == (START_S + 600, START_S + 6000, is_planned)
    assert gap.cause.startswith(cause)


def test_unusable_frames_are_a_cause(tmp_path):
    shots = [shot(0), *(shot(minutes, flags=(Flag.LAMP_FAILED,)) for minutes in (10, 20, 30)), shot(40)]
    assert [gap.cause for gap in outages_of(tmp_path, shots).gaps] == ["3 frames flagged lamp-failed"]


@pytest.mark.parametrize("recovery", ["", "clock_checks: [{shown: 2027-01-01 00:00, actual: 2027-01-01 05:00}]"])
def test_daily_windows_push_no_outage_out_of_the_table(tmp_path, recovery):
    config = replace(COMPLETE, shooting=ShootingSettings(interval_s=600, windows=("00:00-01:00",)))
    shots = [shot(1440 * day + minutes) for day in range(25) for minutes in ((0, 50) if day == 7 else range(0, 60, 10))]
    gaps = gap_tables(outages_of(tmp_path, shots, config=config, recovery=recovery))
    assert [gap.end_s - gap.start_s for gap in gaps["listed"]] == [3000]
    assert len(gaps["planned"]["Outside the daily windows"]) == 24


def test_a_log_that_ends_without_a_word_says_so_but_keeps_its_plots(tmp_path):
    outages = outages_of(tmp_path, [shot(0), shot(10)], config=TEN_HOURS)
    assert (outages.stop.end_s, outages.span.end_s) == (START_S + 36000, START_S + 3600)
    assert "gives no cause" in outages.stop.cause


@pytest.mark.parametrize(
    ("last", "recovery"), [([], "out_of_water: 2027-01-01 00:25"), ([shot(20, flags=(Flag.IN_AIR,))], "")]
)
def test_an_early_recovery_is_no_outage(tmp_path, last, recovery):
    assert not outages_of(tmp_path, [shot(0), shot(10), *last], config=TEN_HOURS, recovery=recovery).gaps


def test_a_late_start_is_a_gap(tmp_path):
    outages = outages_of(tmp_path, [shot(580), shot(590)], [(0, "camera-fault", "Dead")], TEN_HOURS)
    assert [(gap.start_s, gap.cause) for gap in outages.gaps] == [(START_S, "A fault of the camera: Dead")]
    assert outages.span == (START_S, START_S + 36000)
