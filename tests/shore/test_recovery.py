import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from guard1.errors import ConfigError, InputError
from guard1.records import Flag, TimeSource
from guard1.shore.deployment import open_deployment
from guard1.shore.track import read_track
from tests.shore.folders import contents, shot, table_of, write_folder
from tests.shore.simulated_log import START_S


def test_frames_on_deck_are_left_out_by_the_corrected_clock(mooring):
    before = contents(mooring)
    (mooring / "recovery.yaml").write_text(
        "in_water: 2027-01-01 00:05\nout_of_water: 2027-01-01 05:30\nclock_checks:\n"
        "  - {shown: 2027-01-01 00:00, actual: 2027-01-01 00:00}\n"
        "  - {shown: 2027-01-01 10:00, actual: 2027-01-01 12:00}\n"
    )
    with open_deployment(mooring) as deployment:
        assert ((deployment.frames["time_s"] - START_S) / 60).tolist() == [12, 72, 84, 216, 288]
        assert deployment.frames_out_of_water == 2
    assert contents(mooring).items() > before.items()


def test_added_keys_replace_logged_ones_and_leave_the_rest(mooring, tmp_path):
    (tmp_path / "late.yaml").write_text("metadata: {title: New, latitude: 0}\ncalibration: {lamp: {volume_m3: 4}}")
    with open_deployment(mooring, recovery=tmp_path / "late.yaml") as deployment:
        metadata = deployment.metadata
        assert (metadata.title, metadata.latitude_deg, metadata.longitude_deg) == ("New", 0, 9.16)
        assert deployment.frames["volume_m3"][:2].tolist() == [1, 4]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("in_water: 2028-01-01", "The frames run from 2027-01-01"),
        ("in_water: 2027-02-01\nout_of_water: 2027-01-01", "must be before"),
        ("in_water: 01/02/2027", "year-month-day"),
        ("track: absent.csv", "absent.csv"),
        ("track: old.csv", "no fix within a month"),
    ],
)
def test_mistakes_are_named(mooring, text, cause):
    (mooring / "recovery.yaml").write_text(text)
    (mooring / "old.csv").write_text("time,lat,lon\n2020-01-01,1,1\n")
    with pytest.raises((ConfigError, InputError), match=cause):
        table_of(mooring)


@pytest.mark.parametrize(
    "text",
    [
        "time,latitude,longitude\nUTC,degrees_north,degrees_east\n"
        "2027-01-01T00:00:00Z,-1.0e+01,179.5\n2027-01-01T02:00:00Z,-12,-178.5\n",
        "\ufeffFloat 7\r\n\r\nLon;Lat (°N);Time\r\n-178,5;-12;2027-01-01 02:00\r\n;;\r\n179,5;-10;2027-01-01 00:00\r\n",
        "Date\tTime\tLat\tLong\n2027-01-01\t00:00\t10 S\t179 30 E\n2027-01-01\t01:00\t\t\n"
        "2027-01-01\t02:00\t12 S\t178.5 W",
    ],
)
def test_a_track_crosses_the_date_line_however_it_was_saved(tmp_path, text):
    (tmp_path / "track.csv").write_bytes(text.encode())
    latitudes, longitudes = read_track(tmp_path / "track.csv").at(START_S + np.array([-3600, 3600]))
    assert (latitudes.tolist(), longitudes.tolist()) == ([-10, -11], [179.5, -179.5])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", "no row of headings"),
        ("time,lat,lon\n01/02/2027,1,2\n", "line 2"),
        ("time,lat,lon\n", "no positions"),
        ("time,lat_error,lon_error\n2027-01-01,1,2\n", "track_columns"),
        ("time,lat,latitude,lon\n2027-01-01,1,2,3\n", "two columns"),
        ("time,lat,side,lon\n2027-01-01,1,S,2\n", "column 'side'"),
        ("time,lat,lon,Time zone\n2027-01-01,1,2,+07:00\n", "column 'time zone'"),
        ("time,lat,lat_min,lon\n2027-01-01,1,30,2\n", "column 'lat min'"),
        ("Time (local),lat,lon\n2027-01-01,1,2\n", "'local'"),
        ("time,lat (rad),lon\n2027-01-01,1,2\n", "'rad'"),
        ("time,lat (deg S),lon\n2027-01-01,-1,2\n", "has a sign"),
        ("time,lat,lon\n2027-01-01,0030.5,00710.2\n", "degrees and minutes"),
        ("time,lat,lon\n2027-01-01,33,5,72,1\n", "line 2 has more cells"),
        ("time,depth,lat,lon,speed\n2027-01-01,33,72,1\n", "line 2 has fewer cells"),
        ("platform_number,time,lat,lon\n1,2027-01-01,1,2\n2,2027-01-02,3,4\n", "several platforms"),
    ],
)
def test_a_bad_track_is_named(tmp_path, text, cause):
    (tmp_path / "track.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_track(tmp_path / "track.csv")


@pytest.mark.parametrize(
    "text",
    [
        "DATE,TIME,LATITUDE,N/S,LONGITUDE,E/W\n2026/06/01,10:30:00,33.5,S,72.1,W\n",
        "time,Latitude (deg S),Longitude (deg W)\n2026-06-01 10:30,33.5,72.1\n",
        "# Profiles\nfile,date,latitude,longitude,date_update\n"
        "R9900001_001.nc,20260601103000,-33.5,-72.1,20260702075100\n"
        "R9900001_002.nc,20260611103000,,,20260702075100\nR9900001_003.nc,20260621103000,-99.999,-999.999,2026\n",
        "PLATFORM_CODE,DATE (YYYY-MM-DDTHH:MI:SSZ),DATE_QC,LATITUDE (degree_north),LONGITUDE (degree_east),"
        "POSITION_QC\n1,2026-06-01T10:30:00Z,1,-33.5,-72.1,1\n1,2026-06-02T10:30:00Z,1,5,5,4\n",
        "time (UTC),latitude (degrees_north),longitude (degrees_east)\n2026-06-01T10:30:00Z,-33.5,287.9\n",
        "time,latitude,longitude\nUTC,degrees_south,degrees_west\n2026-06-01T10:30:00Z,33.5,72.1\n",
        "INDEX,UTC DATE,UTC TIME,LOCAL DATE,LOCAL TIME,VALID,LATITUDE,N/S,LONGITUDE,E/W,\n"
        "1,2026/6/1,10:30:00,2026/6/1,6:30:00,SPS,-33.5,S,-72.1,W,\n"
        "2,2026/6/1,11:00:00,2026/6/1,7:00:00,NO FIX,0,N,0,E,\n",
        '<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg><trkpt lat="-33.5" lon="-72.1">'
        "<time>2026-06-01T10:30:00Z</time></trkpt></trkseg></trk></gpx>",
    ],
    ids=["side columns", "side headings", "Argo index", "Argo table", "ERDDAP", "row of units", "logger", "GPX"],
)
def test_a_track_as_its_makers_write_it(tmp_path, text):
    (path := tmp_path / ("track.gpx" if text.startswith("<") else "track.csv")).write_text(text)
    assert np.ravel(read_track(path)).tolist() == pytest.approx([1_780_309_800, -33.5, -72.1], abs=1e-6)


def test_a_tracks_columns_can_be_named(mooring):
    (mooring / "track.csv").write_text("When,Y,X,lat,wind\n2027-01-01,-3,4,80,S\n")
    columns = "{time: When, latitude: Y, longitude: X, ignore: [wind]}"
    (mooring / "recovery.yaml").write_text(f"track: track.csv\ntrack_columns: {columns}")
    with open_deployment(mooring) as deployment:
        assert np.ravel(deployment.track).tolist() == [START_S, -3, 4]


YEAR_2000_S = 946_684_800


def test_a_check_of_a_clock_that_was_reset_dates_only_the_frames_since(tmp_path):
    reset = {"time_source": TimeSource.UNTRUSTED_CLOCK, "flags": (Flag.TIME_UNTRUSTED,)}
    write_folder(tmp_path, [shot(0), shot((YEAR_2000_S - START_S) / 60, "jelly", **reset)])
    assert table_of(tmp_path, "day")[["time_s", "count"]].to_numpy().tolist() == [[START_S, 0]]
    assert table_of(tmp_path, "deployment")["count"][0] == 1
    (tmp_path / "recovery.yaml").write_text("clock_checks: [{shown: 2000-01-03, actual: 2027-01-04}]")
    assert table_of(tmp_path, "day")[["time_s", "count"]].to_numpy().tolist() == [[START_S, 0], [START_S + 86400, 1]]


@pytest.mark.parametrize("before", ["", "{shown: 2026-12-31, actual: 2026-12-31}, "])
def test_a_check_that_describes_no_frame_is_refused(mooring, before):
    (mooring / "recovery.yaml").write_text(f"clock_checks: [{before}{{shown: 2000-01-03, actual: 2027-01-04}}]")
    with pytest.raises(InputError, match=r"2000-01-03.*reset"):
        table_of(mooring)


def test_a_copy_pulled_mid_write_gives_what_was_committed(mooring, tmp_path):
    with closing(sqlite3.connect(mooring / "log.sqlite", isolation_level=None)) as database:
        database.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM rois; DELETE FROM frames WHERE id < 3")
        database.executemany("INSERT INTO events (time_s, kind, detail) VALUES (0, 'filler', ?)", [("x" * 4000,)] * 50)
        copy = shutil.copytree(mooring, tmp_path / "copy")
    before = contents(copy)
    assert table_of(copy)["count"].tolist() == [4]
    assert contents(copy) == before


def test_a_log_that_was_set_aside_is_counted_too(tmp_path):
    write_folder(tmp_path, [shot(0, "jelly", "jelly")], generation="aa")
    (tmp_path / "damaged-001").mkdir()
    (tmp_path / "log.sqlite").rename(tmp_path / "damaged-001/log.sqlite")
    write_folder(tmp_path, [shot(60, "jelly")], generation="bb")
    assert table_of(tmp_path, "hour")["count"].tolist() == [2, 1]
