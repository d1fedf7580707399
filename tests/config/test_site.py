from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard1.config.reader import parse_settings
from guard1.config.site import Calibration, Metadata, View, parse_latitude_deg, parse_longitude_deg
from guard1.errors import ConfigError


@pytest.mark.parametrize("text", ["-43.79", "43.79 S", "S43.79", "43 47.4 S", "43°47'24\"S", "−43.79°", "43° 47.4' s"])
def test_a_latitude_as_people_write_it(text):
    assert parse_latitude_deg(text) == pytest.approx(-43.79)


@pytest.mark.parametrize("text", ["91", "43.79 E", "-43.79 S", "43 61 N", "43.5 30", "43,79", "north", "nan"])
def test_what_is_no_latitude_is_refused(text):
    with pytest.raises(ValueError, match="not a latitude"):
        parse_latitude_deg(text)


@given(st.integers(0, 179), st.floats(0, 59.99), st.sampled_from("EW"))
def test_degrees_and_minutes(degrees, minutes, side):
    expected = (degrees + minutes / 60) * (-1 if side == "W" else 1)
    assert parse_longitude_deg(f"{degrees} {minutes:.4f} {side}") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "spdx"), [("cc0", "CC0-1.0"), ("CC BY 4.0", "CC-BY-4.0"), ("CC-BY-NC", "CC-BY-NC-4.0")]
)
def test_licences(text, spdx):
    assert parse_settings(f"license: {text}".encode(), Metadata, Path("m.yaml")).license == spdx


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lamp: {near_m: 0.2, far_m: 1}", "field_of_view_deg and port"),
        ("lamp: {far_m: 1}", "both near_m and far_m"),
        ("lamp: {near_m: 2, far_m: 1}", "less than far_m"),
        ("lamp: {volume_m3: 0}", "not allowed"),
    ],
)
def test_a_calibration_is_never_guessed(text, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_settings(text.encode(), Calibration, Path("c.yaml"))


@pytest.mark.parametrize(
    "text", ["0.8 ± 0.1", "0.8±0.1", "0.8 +- 0.1", "0.8 m +/- 0.1 m", "0.8 ± 12.5%", "0.8 ± 12.5 %"]
)
def test_a_range_with_its_doubt(text):
    view = parse_settings(f"{{near_m: 0.2, far_m: {text}}}".encode(), View, Path("c.yaml"))
    assert (view.far_m, view.doubts()) == (0.8, {"far_m": pytest.approx(0.1)})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.8 ± 10", "less than far_m"),
        ("0.8 ± 10 cm", "wrong unit"),
        ("0.8 ±", "no value"),
        ("0.8 ± -1", "not allowed"),
    ],
)
def test_a_doubt_is_never_guessed(text, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_settings(f"near_m: 0.2\nfar_m: {text}".encode(), View, Path("c.yaml"))
