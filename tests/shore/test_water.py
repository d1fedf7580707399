from datetime import UTC, datetime

import astral.sun
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard1.config.reader import with_absolute_paths
from guard1.config.schema import Config
from guard1.errors import InputError
from guard1.logbook.writer import Logbook
from guard1.shore.bins import bin_frames
from guard1.shore.deployment import open_deployment
from guard1.shore.sun import elevation_deg
from guard1.shore.water import Water
from tests.shore.folders import START_S, shot, table_of, write_folder


def means_of(folder, ctd="", by="hour", columns="{}"):
    if ctd:
        (folder / "ctd.csv").write_bytes(ctd.encode())
        (folder / "recovery.yaml").write_text(f"ctd: ctd.csv\nctd_columns: {columns}")
    with open_deployment(folder) as deployment:
        return Water(deployment).means(bin_frames(deployment, by))


@given(st.integers(946_684_800, 2_900_000_000), st.floats(-89, 89), st.floats(-180, 180))
def test_the_sun_agrees_with_astral(time_s, latitude, longitude):
    expected = astral.sun.elevation(astral.Observer(latitude, longitude), datetime.fromtimestamp(time_s, UTC), False)
    assert elevation_deg(time_s, latitude, longitude) == pytest.approx(expected, abs=0.1)


def test_day_and_night_follow_the_sun_and_not_the_lamp(tmp_path):
    """At this place and date the sun rises at 06:56 and sets at 15:58."""
    write_folder(tmp_path, [shot(410, "jelly", "jelly"), shot(419), shot(720, "jelly"), shot(965, "jelly")])
    table = table_of(tmp_path, "day-night")
    assert table[["sun", "raw_per_frame"]].to_numpy().tolist() == [["day", 0.5], ["night", 1.5]]
    assert means_of(tmp_path)["day_share"].dropna().tolist() == [0.5, 1, 0]
    with pytest.raises(InputError, match="need the position"):
        table_of(write_folder(tmp_path / "nowhere", [shot(0)], Config()), "day-night")


def test_the_air_on_deck_is_not_the_water(mooring):
    with Logbook(mooring, "instrument") as logbook:
        for minutes, celsius, depth_m in ((1, 30, 0.1), (30, 14, 12)):
            logbook.add_reading(START_S + 60 * minutes, "temperature_c", celsius)
            logbook.add_reading(START_S + 60 * minutes, "depth_m", depth_m)
    assert means_of(mooring)["temperature_c"][0] == 14


@pytest.mark.parametrize(
    "text",
    [
        "time,temperature,salinity\n2027-01-01 00:10,13.5,38\n2027-01-01 00:40,14.5,\n2026-12-31 09:00,60,0\n",
        "\ufeffMooring A\r\n\r\nDate;Time;Temp (°C);Sal (PSU)\r\n"
        "2027/1/1;0:10;13,5;38,0\r\n;;;\r\n2027/1/1;0:40;14,5;-999\r\n",
        "time,sea_water_temperature,psal\nUTC,degree_C,1e-3\n2027-01-01T00:10:00Z,14,38\n2027-01-01T00:20:00Z,NaN,NaN\n",
        "TIME\tTEMP\tTEMP_QC\tPSAL\n2027-01-01T02:10+02:00\t14\t1\t38\n2027-01-01T00:20Z\t44\t4\t-9.990e-29\n",
        "time,depth (m),temp,sal\n2027-01-01 00:10,2,25,30\n2027-01-01 00:11,21,14,38\n2027-01-01 00:15,200,9,39\n",
        "Date,Time,T090C,Sal00\n01 Jan 2027,00:10:00,14,38\n",
        "Date/Time;Temp [°C];Sal [PSU]\n1.1.2027 00:10;14;38\n1.2.2027 00:10;2;30\n",
    ],
    ids=["plain", "spreadsheet", "ERDDAP", "flags", "a cast", "names of months", "points"],
)
def test_a_ctd_table_as_its_makers_write_it(mooring, text):
    means = means_of(mooring, text)[["ctd_temperature_c", "ctd_salinity"]]
    assert means.iloc[0].tolist() == [14, 38]
    assert means.iloc[1:].isna().all(axis=None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", "no row of headings"),
        ("time,temp\n01/02/2027,14\n", "line 2"),
        ("time,temp\n2020-01-01,14\n", "no row within"),
        ("time,temp (°F)\n2027-01-01,40\n", "in '°f'"),
        ("time,temp\n2027-01-01,287\n", "no sea has"),
        ("time,temp\n2027-01-01,warm\n", "'warm' is no temperature"),
        ("time,oxygen\n2027-01-01,8\n", "without a unit"),
        ("time,temp,temperature\n2027-01-01,14,15\n", "two columns"),
        ("Time (local),temp\n2027-01-01,14\n", "'local'"),
        ('"Date Time, GMT+02:00",temp\n2027-01-01,14\n', "no row of headings"),
        ("time,zone,temp\n2027-01-01,+2,14\n", "column 'zone'"),
        ('time,depth,temp\n2027-01-01,"1,250",4\n', "comma"),
    ],
)
def test_a_bad_ctd_table_is_named(mooring, text, cause):
    with pytest.raises(InputError, match=cause):
        means_of(mooring, text)


def test_a_ctds_columns_can_be_named_with_their_units(mooring):
    means = means_of(mooring, "When,DO\n2027-01-01,8\n", columns="{time: When, oxygen: DO (mg/L)}")
    assert means["ctd_oxygen_mg_per_l"][0] == 8


def test_a_floats_ctd_fills_the_bins_of_depth(tmp_path):
    write_folder(tmp_path, [shot(0, depth_m=35), shot(10, depth_m=5)])
    means = means_of(tmp_path, "time,temp\n2027-01-01 00:00,9\n2027-01-01 00:04,11\n2027-01-01 00:10,15\n", "depth")
    np.testing.assert_array_equal(means["ctd_temperature_c"], [15, np.nan, 11, 9])


def test_a_recount_still_finds_the_tables(tmp_path):
    (path := tmp_path / "recovery.yaml").write_text("ctd: [a.csv, b.csv]\ntrack: c.csv\n")
    expected = f'ctd: ["{tmp_path}/a.csv", "{tmp_path}/b.csv"]\ntrack: "{tmp_path}/c.csv"\n'
    assert with_absolute_paths(path, ("track", "ctd")) == expected
