import csv
import json
import re
import shutil
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import guard1
from guard1.config.stored import stored_config
from guard1.errors import LogError
from guard1.files import without_syncs
from guard1.logbook import queries
from guard1.logbook.images import is_stored
from guard1.logbook.reader import read_generations, read_log
from guard1.logbook.recovery.damage import set_aside
from guard1.logbook.rows import update_log_row
from guard1.logbook.stored_files import ticket
from guard1.logbook.writer import Logbook
from guard1.mission.status import read_status
from guard1.records import Box, Flag, Frame, Result, Roi, TimeSource, Verdict

ANIMAL = Roi(box=Box(1, 2, 3, 4), label="jelly", verdict=Verdict.COUNTED, score=0.9)


def add(logbook, counts, file="a.jpg"):
    with logbook.transaction():
        for number, count in enumerate(counts):
            frame = Frame(
                time_s=number * 60, time_source=TimeSource.EXIF, file=file, sha256=f"{number:064x}", size_bytes=1
            )
            result = Result(flags=(Flag.BLANK,)) if count is None else Result(rois=(ANIMAL,) * count)
            logbook.add_result(logbook.add_frame(frame), frame, 1, result)
    logbook.complete_csv()


def write_log(folder, counts, origin="instrument", **how):
    with without_syncs(), Logbook(folder, origin) as logbook:
        add(logbook, counts, **how)
    return folder


def csv_rows(folder):
    with (folder / "counts.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_an_unjudged_frame_has_an_empty_count_and_a_name_stays_text(tmp_path):
    rows = csv_rows(write_log(tmp_path, [2, None, 0], file='=cmd(),"é".jpg'))
    assert [(row["count"], row["flag"]) for row in rows] == [("2", "ok"), ("", "blank"), ("0", "ok")]
    assert (rows[1]["time"], rows[1]["file"]) == ("1970-01-01T00:01:00Z", '\'=cmd(),"é".jpg')


def test_the_log_syncs_in_full_and_a_failed_transaction_leaves_nothing(tmp_path):
    with Logbook(tmp_path, "instrument") as logbook:
        assert logbook.log.execute("PRAGMA synchronous").fetchone()[0] == 2
        with pytest.raises(TypeError):
            add(logbook, [1, "two"])
        assert not is_stored(logbook.log, "a.jpg", "0" * 64)
        add(logbook, [1])
        assert is_stored(logbook.log, "a.jpg", "0" * 64)
        assert not is_stored(logbook.log, "b.jpg", "0" * 64)


@given(st.integers(0, 700), st.integers(0, 50))
def test_counts_csv_recovers_from_any_torn_tail(tmp_path_factory, length, zeros):
    folder = write_log(tmp_path_factory.mktemp("log"), range(8))
    whole = (folder / "counts.csv").read_bytes()
    (folder / "counts.csv").write_bytes(whole[:length] + bytes(zeros))
    write_log(folder, [])
    assert {path.name: path.read_bytes() for path in folder.glob("*.csv")} == {"counts.csv": whole}


def test_someones_edits_to_counts_csv_are_kept(tmp_path):
    with (write_log(tmp_path, [1]) / "counts.csv").open("a") as file:
        file.write("my note\n")
    assert len(csv_rows(write_log(tmp_path, [2]))) == 2
    assert "my note" in (tmp_path / "counts-kept-1.csv").read_text()


def test_no_kept_copy_is_overwritten_and_one_saved_as_utf_16_is_kept_too(tmp_path):
    path = write_log(tmp_path, [1]) / "counts.csv"
    edits = [path.read_bytes() + b"note\n", path.read_text().encode("utf-16"), path.read_text().encode("utf-16-le")]
    (tmp_path / "counts-kept-2.csv").write_bytes(b"kept earlier")
    for edit in edits:
        path.write_bytes(edit)
        write_log(tmp_path, [])
    assert {kept.read_bytes() for kept in tmp_path.glob("counts-kept-*")} == {b"kept earlier", *edits}
    assert len(csv_rows(tmp_path)) == 1


def test_stored_settings_open_even_if_todays_checks_would_refuse_them():
    stored = {"shooting": {"interval_s": 0.01, "gone": 1}, "lamp": {"pin": 18}, "camera": {"driver": "folder"}}
    config = stored_config(json.dumps(stored))
    assert (config.shooting.interval_s, config.lamp.pin, config.analysis.interval_s) == (0.01, 18, 3600)


def test_only_the_logbook_holds_sql():
    package = Path(guard1.__file__).parent
    sql = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA) |import sqlite3")
    assert {path.relative_to(package).parts[0] for path in package.rglob("*.py") if sql.search(path.read_text())} == {
        "logbook"
    }


def test_a_copy_pulled_mid_write_is_read_without_being_changed(tmp_path):
    with Logbook(write_log(tmp_path / "live", [1, 2]), "instrument") as logbook, logbook.transaction():
        logbook.log.execute("PRAGMA cache_size = 1")
        for _ in range(200):
            logbook.add_event(0, "filler", "x" * 1000)
        copy = shutil.copytree(tmp_path / "live", tmp_path / "copy")
    before = {path: path.read_bytes() for path in copy.iterdir()}
    with read_log(copy) as database:
        assert database.execute("SELECT count(*) FROM events").fetchone()[0] == 0
    assert {path: path.read_bytes() for path in copy.iterdir()} == before


def test_foreign_and_later_logs_are_refused(tmp_path):
    with pytest.raises(LogError, match=r"has no log\.sqlite"):
        read_status(tmp_path, 0)
    with pytest.raises(LogError, match="written by an instrument"):
        Logbook(write_log(tmp_path, [1]), "process")
    with Logbook(tmp_path, "instrument") as logbook:
        update_log_row(logbook.log, format=99)
        logbook.log.execute("PRAGMA user_version = 99")
    with pytest.raises(LogError, match="later release"):
        read_status(tmp_path, 0)


@given(st.lists(st.none() | st.integers(0, 3), min_size=1, max_size=12))
def test_status_totals_equal_the_rows(tmp_path_factory, counts):
    status = read_status(write_log(tmp_path_factory.mktemp("log"), counts, "process"), 0)
    assert (status.frames, status.animals) == (len(counts), sum(filter(None, counts)))
    assert status.flags.get("blank", 0) == status.frames - status.judged == counts.count(None)
    assert status.health.startswith("processed")


@pytest.fixture(scope="module")
def large_log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("large"), [number % 3 for number in range(300)])


@settings(max_examples=8)
@given(st.integers(0, 40), st.booleans())
def test_whichever_page_is_lost_readers_still_get_every_count(tmp_path_factory, large_log, page, truncated):
    folder = shutil.copytree(large_log, tmp_path_factory.mktemp("damaged") / "log")
    with (folder / "log.sqlite").open("r+b") as file:
        file.seek(page * 4096)
        file.truncate() if truncated else file.write(b"\xee" * 4096)
    set_aside(folder)
    with read_generations(write_log(folder, [5])) as databases:
        query = "SELECT count FROM results JOIN frames ON id = frame_id ORDER BY id"
        assert [row[0] for database in databases for row in database.execute(query)] == [0, 1, 2] * 100 + [5]


@settings(max_examples=25)
@given(st.sampled_from([b"IMG_0001.JPG", b"exif", (3600).to_bytes(2), struct.pack(">d", 20.37)]), st.integers(0, 95))
def test_one_flipped_bit_in_a_row_is_put_right_without_counts_csv(tmp_path_factory, stored, bit):
    folder = tmp_path_factory.mktemp("flipped")
    frame = Frame(
        time_s=3600, time_source=TimeSource.EXIF, file="IMG_0001.JPG", sha256="ab", size_bytes=1, depth_m=20.37
    )
    with without_syncs(), Logbook(folder, "instrument") as logbook:
        logbook.add_frame(frame)
    content = bytearray((folder / "log.sqlite").read_bytes())
    content[content.index(stored, content.index(b"exifIMG_0001") - 2) + bit // 8 % len(stored)] ^= 1 << bit % 8
    (folder / "log.sqlite").write_bytes(content)
    with read_generations(folder) as (log,):
        assert list(queries.frames(log)) == [(1, frame)]


def test_damage_that_the_instrument_never_met_is_read_around(tmp_path, large_log, capsys):
    folder = shutil.copytree(large_log, tmp_path / "log")
    with (folder / "log.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(b"\xee" * 4096 * 8)
    assert read_status(folder, 0).animals == 300
    assert "is damaged" in capsys.readouterr().err
    (folder / "counts.csv").unlink()
    (folder / "log.sqlite").write_bytes(b"junk" * 100)
    with pytest.raises(LogError, match="beyond reading"):
        read_status(folder, 0)


def test_tickets_are_spread_evenly_over_hashes():
    hashes = [f"{number:04x}".ljust(64, "8") for number in range(0, 65536, 64)]
    assert [sum(ticket(sha256) < share for sha256 in hashes) for share in (0.25, 0.125)] == [256, 128]
