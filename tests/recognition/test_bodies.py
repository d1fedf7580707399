"""From the examiner's maps to one body for each animal."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard1.recognition.bodies import distinct_bodies, without_arms
from guard1.recognition.examiner import CELLS, MAPS, MIDDLE, ONE, SAME_ANIMAL, SIZE, STEP, Looks
from guard1.vision.fisheye import cell_places, to_crop


def looks_at(boxes, beliefs, bodies=None, claim=-9):
    """What a faultless examiner would make of each box, which shows its body."""
    boxes = np.array(boxes, float)
    maps, logits = np.zeros((len(boxes), MAPS, CELLS, CELLS)), np.full((len(boxes), 3), -30.0)
    maps[:, MIDDLE], maps[:, SAME_ANIMAL] = -9, claim
    logits[:, 0], logits[:, ONE] = 0, beliefs
    for own, box, body, belief in zip(maps, boxes, np.array(bodies or boxes, float), beliefs, strict=True):
        start, end = to_crop(box, body[:2]), to_crop(box, body[:2] + body[2:])
        column, row = ((start + end + 2) * CELLS / 4).astype(int)
        own[MIDDLE, row, column], own[SIZE, row, column] = belief, np.log((end - start) * CELLS / 2)
        step = (start + end) / 2 - cell_places(CELLS)[[column, row]]
        own[STEP, row, column] = step / np.sqrt((end - start).prod())
    return Looks(boxes, logits, np.zeros((len(boxes), 1)), maps)


@given(st.tuples(st.integers(20, 240), st.integers(20, 240), st.integers(40, 120), st.integers(40, 120)))
def test_a_body_anywhere_in_a_crop_gets_its_box_in_the_frame(body):
    found = looks_at([(140, 140, 100, 100)], [2], [body]).bodies(least_peak=0)
    assert found.boxes.tolist() == [pytest.approx(body, abs=0.5)]


@pytest.mark.parametrize(("claim", "animals"), [(-9, 2), (2, 1)])
def test_a_body_that_its_neighbour_claims_is_a_part_of_it(claim, animals):
    looks = looks_at([(100, 100, 60, 60), (104, 98, 58, 62), (160, 110, 40, 40)], [4, 3, 3], claim=claim)
    assert len(distinct_bodies(looks).boxes) == animals


@pytest.mark.parametrize(
    ("others", "beliefs", "kept"),
    [
        ([(300, 150, 30, 30)], [1], 1),  # a small, weak body within its reach is an arm
        ([(700, 150, 30, 30)], [1], 2),  # but not beyond it
        ([(260, 100, 120, 120)], [5], 2),  # a plain neighbour is an animal
        ([(left, 100, 110, 110) for left in (230, 350, 470)], [1, 1, 1], 4),  # and so are weak ones in a swarm
    ],
)
def test_the_arms_of_a_large_jellyfish_are_set_aside(others, beliefs, kept):
    bodies = distinct_bodies(looks_at([(100, 100, 120, 120), *others], [5, *beliefs]))
    assert len(without_arms(bodies, bodies.boxes[:, 2] > 100)) == kept
    assert len(without_arms(bodies, np.zeros(len(bodies.boxes), bool))) == 1 + len(others)
