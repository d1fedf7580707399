import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard1.errors import InputError
from guard1.logbook.label_set import carry_labels, read_labels
from guard1.logbook.labels import LABELS_NAME, AnimalName, FrameCheck, Label, Missed, RoiLabel, Search, append_labels
from guard1.records import Box
from tests.garbling import garbled


def entry(number, label):
    return Label(sha256="ab", box=Box(number, 0, 5, 5), label=label, how="alone", time_s=0)


def names(folder):
    return {box.left: label.label for box, label in read_labels(folder).boxes.get("ab", {}).items()}


def test_the_last_word_counts_and_nothing_is_rewritten(tmp_path):
    path = tmp_path / LABELS_NAME
    searches = [Search(sha256=sha256, outcome="searched", time_s=0) for sha256 in ("ab", "cd")]
    append_labels(path, [entry(1, "jelly"), entry(2, "jelly"), entry(3, "unsure"), *searches])
    before = path.read_bytes()
    append_labels(path, [entry(1, "other"), entry(2, None), Search(sha256="cd", outcome=None, time_s=0)])
    assert path.read_bytes().startswith(before)
    assert (names(tmp_path), list(read_labels(tmp_path).searches)) == ({1: "other", 3: "unsure"}, ["ab"])


@given(st.integers(1, 90))
def test_a_torn_line_costs_no_other_label(tmp_path_factory, lost_bytes):
    path = tmp_path_factory.mktemp("labels") / LABELS_NAME
    append_labels(path, [entry(1, "méduse"), entry(2, "méduse")])
    path.write_bytes(path.read_bytes()[:-lost_bytes])
    survivors = set(names(path.parent))
    append_labels(path, [entry(3, "other")])
    assert 1 in survivors
    assert set(names(path.parent)) == survivors | {3}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"time,count\n", "not a file of labels"),
        (b'{"guard1_labels": 99}\n', "later release"),
        (b'{"guard1_labels": 1}\n{"type": "roi"}\n', "line 2"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, cause):
    (tmp_path / LABELS_NAME).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path)


def test_another_file_is_never_appended_to(tmp_path):
    (tmp_path / "counts.csv").write_text("time,count\n")
    with pytest.raises(InputError):
        append_labels(tmp_path / "counts.csv", [entry(1, "jelly")])
    assert (tmp_path / "counts.csv").read_text() == "time,count\n"


def test_only_the_default_file_may_be_absent(tmp_path):
    assert read_labels(tmp_path).pictures() == []
    with pytest.raises(InputError, match="mistyped"):
        read_labels(tmp_path, tmp_path / "mistyped.jsonl")


def test_a_garbled_file_is_refused_or_gives_numbers_that_the_log_can_hold(tmp_path):
    path, rng, refused = tmp_path / LABELS_NAME, random.Random(0), 0
    check = FrameCheck(generation="g", frame_id=7, missed=(Missed(Box(1, 2, 3, 4), "salp"),), time_s=0)
    append_labels(path, [entry(1, "jelly"), check])
    sound = path.read_bytes()
    for _ in range(1000):
        path.write_bytes(garbled(sound, rng))
        try:
            labels = read_labels(tmp_path)
        except InputError:
            refused += 1
            continue
        boxes = [box for boxes in labels.boxes.values() for box in boxes]
        boxes += [mark.box for old in labels.old for mark in old.missed or ()]
        numbers = [old.frame_id for old in labels.old] + [side for box in boxes for side in box]
        assert all(abs(number) < 2**31 for number in numbers)
    assert 0 < refused < 1000


def test_a_file_of_format_1_keeps_its_lines_when_it_is_added_to(tmp_path):
    path = tmp_path / LABELS_NAME
    line = b'{"type":"roi","generation":"g","frame_id":1,"number":2,"sample":"random","label":"fish","time_s":0}\n'
    path.write_bytes(b'{"guard1_labels": 1}\n' + line)
    append_labels(path, [AnimalName(label="fish", gelatinous=False)])
    labels = read_labels(tmp_path)
    assert path.read_bytes().startswith(b'{"guard1_labels":3}\n' + line)
    assert labels.old == [RoiLabel(generation="g", frame_id=1, number=2, sample="random", label="fish", time_s=0)]
    assert labels.for_counting("fish") == "other"


def test_a_recount_gets_the_labels_that_it_lacks_and_keeps_its_own(tmp_path):
    first, recount = tmp_path / "first", tmp_path / "recount"
    append_labels(first / LABELS_NAME, [entry(1, "jelly"), entry(2, "jelly")])
    carry_labels(first, recount)
    append_labels(recount / LABELS_NAME, [entry(1, "other"), entry(2, None)])
    append_labels(first / LABELS_NAME, [entry(3, "salp")])
    carry_labels(first, recount)
    assert names(recount) == {1: "other", 3: "salp"}
