"""Labels belong to the picture, and outlast the run and the model for which they were made."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard1.analysis.process import process
from guard1.logbook.label_set import LabelSet, read_labels
from guard1.logbook.labels import LABELS_NAME, Label, Missed, Search
from guard1.records import Box, Verdict
from guard1.shore.deployment import open_deployment
from guard1.shore.labelled_scene import Found, LabelledScene, Scene, Training
from guard1.shore.review.session import LabelChange, SearchChange, open_session
from guard1.shore.statistics.correction import Review
from guard1.training.data.reader import open_dataset
from tests.pictures import jelly_jpeg, write
from tests.shore.folders import box_of, label, search, shot, table_of, write_folder
from tests.shore.reviewer import Reviewer

FRAMES = 150
# Each frame has three things. The first is always an animal, and the second in every third frame.
ANIMALS = {f"IMG_{index:04d}.PNG": [box_of(1), box_of(2)][: 1 + (index % 3 == 0)] for index in range(FRAMES)}
TRUE_PER_FRAME = 4 / 3


def first_run(folder):
    """It counts the first thing, rejects the second, and never finds the third."""
    return write_folder(folder, [shot(10 * index, "jelly", rejected=1) for index in range(FRAMES)])


def second_run(folder, **card):
    """It counts all three."""
    shots = [shot(10 * index, "jelly", "jelly", "jelly") for index in range(FRAMES)]
    return write_folder(folder, shots, generation="ff", shift_px=2, **card)


def reviewed(folder, frames, crops, **options):
    reviewer = Reviewer(open_session(folder, **options), ANIMALS, np.random.default_rng(0))
    reviewer.search(frames)
    reviewer.label(crops)
    return reviewer


def things(reviewer):
    """What was asked, by picture and by which of the three things it is."""
    return {(picture, box and box.left // 30) for picture, box in reviewer.asked}


def standing(folder, labels):
    with open_deployment(folder, labels=labels) as deployment:
        return Review(deployment)


def test_another_models_sample_is_topped_up_and_nothing_is_asked_twice(tmp_path):
    first = reviewed(first_run(tmp_path / "first"), 10, 120)
    recount, labels = second_run(tmp_path / "second"), first.session.path
    # The first sample never saw the third things, so only the searched frames hold for the second model.
    assert len(standing(recount, labels).sample) == 30
    second = reviewed(recount, 0, 80, labels=labels)
    assert things(first).isdisjoint(things(second))
    sample = standing(recount, labels).sample
    assert len(sample) > 30 + 80 + 40
    assert sample["number"].value_counts(normalize=True).tolist() == pytest.approx([1 / 3] * 3, abs=0.07)
    shutil.copy(labels, recount)
    for folder in (tmp_path / "first", recount):
        assert table_of(folder, "deployment")["corrected_per_frame"][0] == pytest.approx(TRUE_PER_FRAME, rel=0.1)


def test_the_same_model_keeps_its_correction_in_another_folder(tmp_path):
    first = reviewed(first_run(tmp_path / "first"), 10, 40)
    shots = [shot(10 * index, "jelly", rejected=1) for index in range(FRAMES)]
    again = write_folder(tmp_path / "again", shots, generation="ff")
    shutil.copy(first.session.path, again)
    assert table_of(again, "deployment").equals(table_of(tmp_path / "first", "deployment"))


def test_labels_that_trained_a_model_are_counted_but_do_not_validate_it(tmp_path):
    first = reviewed(first_run(tmp_path / "first"), 20, 60)
    with open_dataset(tmp_path / "first") as dataset:
        recount = second_run(tmp_path / "second", trained_on=dataset.label_ids)
    shutil.copy(first.session.path, recount)
    open_session(recount)
    review = standing(recount, None)
    assert (len(review.sample), review.searched, review.shortfall, review.lights) == (0, [], (30, 10), [])
    second = reviewed(recount, FRAMES, 0)
    assert things(first).isdisjoint(things(second))
    assert len(standing(recount, None).searched) == FRAMES - 20
    assert table_of(recount, "deployment")["corrected_per_frame"][0] == pytest.approx(TRUE_PER_FRAME)


def test_a_card_that_does_not_list_its_labels_may_have_learnt_from_all_that_are_older(tmp_path):
    first = first_run(tmp_path / "first")
    search(first, dict.fromkeys(range(1, 21), ()))
    plain, trained = (
        second_run(tmp_path / name, sources=[f"first ({name}): 9 jelly"]) for name in ("COCO", "reviewed deployment")
    )
    assert [len(standing(folder, first / LABELS_NAME).searched) for folder in (plain, trained)] == [20, 0]


def test_process_carries_the_labels_of_format_1_into_a_recount(tmp_path):
    for number in range(2):
        write(tmp_path / f"images/{number}.jpg", jelly_jpeg(number))
    process(tmp_path / "images", tmp_path / "first", jobs=1)
    with open_deployment(tmp_path / "first") as deployment:
        (generation,) = deployment.generations
        number = next(found.number for found in deployment.scene(0).objects if found.verdict == Verdict.COUNTED)
    fields = f'"generation":"{generation}","frame_id":1,"number":{number},"sample":"random","time_s":0'
    (tmp_path / "first" / LABELS_NAME).write_text(f'{{"guard1_labels":1}}\n{{"type":"roi",{fields},"label":"salp"}}\n')
    process(tmp_path / "first", tmp_path / "second", model="ensemble", jobs=1)
    with open_deployment(tmp_path / "second") as deployment:
        assert list(deployment.labels.decided().values()) == ["salp"]


def test_old_labels_that_were_kept_off_the_card_say_how_to_reach_another_run(tmp_path, capsys):
    first, recount = first_run(tmp_path / "first"), second_run(tmp_path / "second")
    label(first, {(1, 1): "other"})
    labels = (first / LABELS_NAME).rename(tmp_path / "mine.jsonl")
    standing(recount, labels)
    assert "Open the folder that they were made in" in capsys.readouterr().err
    open_session(first, labels=labels)
    with open_deployment(recount, labels=labels) as deployment:
        assert deployment.labels.decided() == {("ff", 1, 1): "other"}


def test_an_old_search_lapses_where_a_box_that_nobody_judged_is_no_longer_counted(tmp_path):
    first = first_run(tmp_path / "first")
    search(first, {1: (Missed(Box(60, 80, 20, 20), "jelly"),), 2: ()})
    recount = write_folder(tmp_path / "second", [shot(0, rejected=1), shot(10, "jelly")], generation="ff", shift_px=2)
    assert standing(recount, first / LABELS_NAME).searched == [1]
    (again,) = open_session(recount, labels=first / LABELS_NAME).page("frames").items
    assert (again.outcome, [shown.box for shown in again.boxes]) == (None, [Box(60, 80, 20, 20)])


def test_the_trainer_gets_all_that_the_review_knows(tmp_path):
    session = open_session(first_run(tmp_path), names={"fish": False})
    searched, partly, skipped = (picture.scene.sha256 for picture in session.catalogue.frames[:3])
    drawn = Box(60, 80, 20, 20)
    session.save(
        [
            LabelChange(searched, box_of(1), None, "other"),
            LabelChange(searched, drawn, None, "jelly", "drawn"),
            SearchChange(searched, None, "searched"),
            LabelChange(partly, box_of(1), None, "fish"),
            LabelChange(partly, box_of(2), None, "jelly", "group"),
            LabelChange(partly, drawn, None, "unsure", "drawn"),
            SearchChange(skipped, None, "skipped"),
        ]
    )
    with open_dataset(tmp_path) as dataset:
        assert {item.searched: dict(item.marks) for item in dataset.items} == {
            True: {box_of(1): "other", drawn: "jelly"},
            False: {box_of(1): "other", box_of(2): "jelly", drawn: None},
        }
        assert (len(dataset.items), len(set(dataset.label_ids))) == (2, 6)
    assert len(read_labels(tmp_path).searches) == 2


BOXES = st.lists(st.builds(Box, *[st.integers(0, 12)] * 2, *[st.integers(5, 20)] * 2), max_size=6, unique=True)


@given(BOXES, BOXES)
def test_a_searched_frame_has_the_reviewers_number_of_animals_whatever_a_model_finds(animals, found):
    labels = [Label(sha256="a", box=box, label="jelly", how="drawn", time_s=0) for box in animals]
    labels.append(Search(sha256="a", outcome="searched", time_s=0))
    scene = Scene(0, "a", "", [Found(1, box, Verdict.COUNTED, 0.9, "jelly", 1, None) for box in found])
    labelled = LabelledScene(scene, LabelSet(labels), Training(frozenset(), 0))
    assert labelled.answers.count("jelly") + len(labelled.marks) == len(animals)
    assert None not in labelled.answers
