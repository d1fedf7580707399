import sqlite3
from contextlib import closing

from guard1.logbook import reader
from guard1.shore import found_sound
from tests.shore.folders import shot, table_of, write_folder


def test_a_log_is_read_through_once_and_again_when_it_changes(tmp_path, monkeypatch, capsys):
    checks, check_whole = [], reader.check_whole
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(found_sound, "LONG_BYTES", 0)
    monkeypatch.setattr(reader, "check_whole", lambda log: (checks.append(log), check_whole(log)))
    folder = write_folder(tmp_path / "log", [shot(0, "jelly"), *(shot(minutes) for minutes in range(1, 50))])
    assert [table_of(folder)["count"][0] for _ in range(2)] == [1, 1]
    assert len(checks) == 1

    with closing(sqlite3.connect(folder / "log.sqlite")) as log, log:
        log.execute("UPDATE results SET count = 70 WHERE frame_id = 1")
    assert all(table_of(folder)["count"][0] < 70 for _ in range(2))
    assert len(checks) == 3
    assert capsys.readouterr().err.count("is damaged") == 2
