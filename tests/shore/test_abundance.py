from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from guard1.config.recognition import MaskedRegion, RecognitionSettings
from guard1.config.schema import Config
from guard1.config.site import Calibration, View
from guard1.errors import InputError
from guard1.records import Flag, Lighting, TimeSource
from guard1.shore.bins import MAX_LISTED_GAP
from guard1.shore.optics import optics
from guard1.shore.statistics.patchiness import measure_patchiness
from tests.shore.folders import shot, table_of, write_folder
from tests.shore.simulated_log import START_S, Sea, write_log

PERFECT = Sea(true_positive_rate=1 - 1e-9, false_positive_rate=1e-9, clutter_per_frame=0.1)


def test_gaps_are_never_zeros(mooring):
    table = table_of(mooring, "hour")
    np.testing.assert_array_equal(table["count"], [4, 0, np.nan, np.nan, 0, 0])
    assert table["frames"].tolist() == [2, 2, 0, 1, 1, 1]
    assert table["doubtful_frames"].tolist() == [0, 0, 0, 0, 1, 0]
    assert table["qartod"].tolist() == [1, 1, 9, 4, 3, 1]
    assert table["status"].tolist() == ["unvalidated"] * 2 + ["gap"] * 2 + ["unvalidated"] * 2
    assert table.filter(like="per_").iloc[2:4].isna().all(axis=None)
    assert table.filter(like="corrected").isna().all(axis=None)


def test_each_light_has_its_own_volume(mooring):
    assert table_of(mooring, "hour")["raw_per_m3"][0] == pytest.approx((3 / 1.0 + 1 / 0.5) / 2)
    assert table_of(mooring, "hour", "hydrozoa")["raw_per_m3"][0] == pytest.approx(0.5)


def test_a_bin_with_an_uncalibrated_light_has_no_concentration(tmp_path):
    config = Config(calibration=Calibration(daylight=View(volume_m3=2)))
    write_folder(tmp_path, [shot(0, "jelly"), shot(60, "jelly"), shot(70, lighting=Lighting.FLASH)], config)
    table = table_of(tmp_path, "hour")
    np.testing.assert_array_equal(table["raw_per_m3"], [0.5, np.nan])
    assert table["raw_per_frame"].tolist() == [1, 0.5]


@pytest.mark.parametrize("logged", [True, False])
def test_faster_shooting_in_a_bloom_does_not_inflate_the_mean(tmp_path, logged):
    quiet = [shot(minute, interval_s=600 if logged else None) for minute in range(0, 120, 10)]
    bloom = [shot(minute, "jelly", interval_s=120 if logged else None) for minute in range(120, 240, 2)]
    assert table_of(write_folder(tmp_path, quiet + bloom), "day")["raw_per_frame"][0] == pytest.approx(0.5)


def test_frames_out_of_order_and_at_one_time(tmp_path):
    archive = {"interval_s": None, "time_source": TimeSource.FILE_TIME, "lighting": Lighting.UNKNOWN}
    write_folder(tmp_path, [shot(61, "jelly", **archive), shot(1, **archive), shot(1, "jelly", **archive)])
    assert table_of(tmp_path, "hour")["raw_per_frame"].tolist() == [0.5, 1]


def test_a_clock_that_restarts_in_1970_does_not_list_every_hour_since(tmp_path):
    write_folder(tmp_path, [shot(0), shot(-START_S / 60, "jelly", flags=(Flag.TIME_UNTRUSTED,))])
    assert table_of(tmp_path, "hour")["status"].tolist() == ["unvalidated", "gap", "gap", "unvalidated"]
    write_folder(tmp_path / "shorter", [shot(0), shot(60 * MAX_LISTED_GAP)])
    assert len(table_of(tmp_path / "shorter", "hour")) == MAX_LISTED_GAP + 1


def test_depth_bins(tmp_path):
    shots = [shot(0, "jelly", depth_m=-0.1), shot(10, depth_m=4), shot(20, "jelly", depth_m=12), shot(30, "jelly")]
    table = table_of(write_folder(tmp_path, shots), "depth", depth_bin_m=5)
    assert table["top_m"].tolist() == [0, 5, 10]
    np.testing.assert_array_equal(table["raw_per_frame"], [0.5, np.nan, 1])


def test_depth_bins_need_depths(tmp_path):
    with pytest.raises(InputError, match="No frame has a depth"):
        table_of(write_folder(tmp_path, [shot(0)], Config()), "depth")


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 3), st.booleans()), min_size=1, max_size=12))
def test_every_usable_animal_is_in_one_bin_and_intervals_hold_their_estimate(tmp_path_factory, frames):
    shots = [shot(minute, *["jelly"] * n, flags=(Flag.BLANK,) * blank) for minute, n, blank in frames]
    folder = write_folder(tmp_path_factory.mktemp("log"), shots)
    for by in ("hour", "day", "depth", "hour-of-day", "deployment"):
        table = table_of(folder, by)
        assert table["count"].sum() == sum(n for _, n, blank in frames if not blank)
        assert table["frames"].sum() == len(frames)
        seen = table[table["status"] != "gap"]
        assert seen["raw_per_m3"].between(seen["raw_per_m3_low"], seen["raw_per_m3_high"]).all()


def test_without_patchiness_the_interval_is_jeffreys(tmp_path):
    table = table_of(write_folder(tmp_path, [shot(10 * index, "jelly") for index in range(20)]), "day")
    expected = stats.chi2.ppf([0.025, 0.975], 2 * 20 + 1) / 2 / 20
    assert table[["raw_per_frame_low", "raw_per_frame_high"]].iloc[0].tolist() == pytest.approx(expected)


def test_raw_intervals_allow_for_lingering_and_patches(tmp_path):
    truth = write_log(tmp_path, replace(PERFECT, days=200, per_m3=1, linger_frames=3), seed=1)
    table = table_of(tmp_path, "day")
    true = pd.Series(truth.per_m3).groupby((truth.time_s - START_S) // 86400).mean().to_numpy()
    poisson_error = 1.96 * table["raw_per_m3"] / np.sqrt(table["count"])
    assert (abs(table["raw_per_m3"] - true) < poisson_error).mean() < 0.7
    assert 0.9 < ((table["raw_per_m3_low"] < true) & (true < table["raw_per_m3_high"])).mean() < 0.99


def test_the_volume_agrees_with_points_thrown_into_the_view():
    calibration = Calibration(field_of_view_deg=60, port="dome", lamp=View(near_m=0.3, far_m=1))
    x, y, z = np.random.default_rng(0).uniform((-1, -1, 0), 1, (400_000, 3)).T
    half_width = z * np.tan(np.radians(30))
    inside = (z > 0.3) & (abs(x) < half_width) & (abs(y) < half_width * 0.75)
    found = optics(calibration, "lamp", 4000, 3000)
    assert found.volume_m3 == pytest.approx(4 * inside.mean(), rel=0.01)
    assert found.mm_per_px == pytest.approx(np.median(2000 * half_width[inside] / 4000), rel=0.01)


def test_a_flat_port_magnifies_and_a_measured_value_wins():
    view = View(near_m=0, far_m=1, volume_m3=7)
    flat, dome = (
        optics(Calibration(field_of_view_deg=5, port=port, lamp=view), "lamp", 4, 3) for port in ("flat", "dome")
    )
    assert dome.mm_per_px / flat.mm_per_px == pytest.approx(1.34, rel=0.01)
    assert flat.volume_m3 == 7


def test_masked_water_is_no_part_of_the_volume(tmp_path):
    halves = (MaskedRegion(left=0, top=0, right=0.5, bottom=0.75), MaskedRegion(left=0, top=0.25, right=0.5, bottom=1))
    config = Config(calibration=Calibration(daylight=View(volume_m3=2)), recognition=RecognitionSettings(masks=halves))
    whole = table_of(write_folder(tmp_path, [shot(0, "jelly", "jelly", "jelly")], config), "deployment").iloc[0]
    assert (whole["volume_m3"], whole["raw_per_m3"]) == (1, 3)


@pytest.mark.parametrize(("clips", "seconds", "arrivals_per_s"), [(1, 60, 0.1), (4, 10, 0.1), (1, 600, 0.03)])
def test_intervals_allow_for_one_animal_in_many_frames(clips, seconds, arrivals_per_s):
    """Animals stay for 8 s on average, and one sighting in five is missed."""
    rng, held = np.random.default_rng(0), []
    time_s = np.concatenate([3600 * clip + np.arange(seconds) for clip in range(clips)])
    frames = pd.DataFrame({"time_s": time_s, "usable": True, "weight_s": 1.0, "light": 0})
    for _ in range(100):
        arrive_s = rng.uniform(-100, time_s[-1], rng.poisson(arrivals_per_s * (time_s[-1] + 100)))
        leave_s = arrive_s + rng.exponential(8, len(arrive_s))
        counts = rng.binomial(((arrive_s < time_s[:, None]) & (time_s[:, None] < leave_s)).sum(axis=1), 0.8) * 1.0
        if counts.any():
            step = measure_patchiness(frames, counts, hourly=False).dispersion(counts.mean()) / len(counts)
            low, high = stats.gamma.ppf([0.025, 0.975], counts.mean() / step + 0.5) * step
            held.append(low < 0.8 * 8 * arrivals_per_s < high)
    assert np.mean(held) >= 0.9
