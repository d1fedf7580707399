import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import draw

from guard1.records import FEATURE_NAMES, MEASURE_NAMES
from guard1.vision.measures import measures_of
from tests.pictures import grey, picture_of, water

WATER_BGR = (140, 100, 30)


def box_around(rows, columns):
    return columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1


@given(
    length=st.integers(16, 200),
    slenderness=st.floats(1, 3),
    rotation=st.floats(-3, 3),
    animal_bgr=st.sampled_from([(190, 150, 90), (90, 50, 20), (60, 85, 90)]),
)
def test_a_body_has_its_length_and_width_however_it_is_turned_or_coloured(length, slenderness, rotation, animal_bgr):
    frame = water(level=0)[..., None] + np.float32(WATER_BGR)
    body = draw.ellipse(240, 320, length / slenderness / 2, length / 2, rotation=rotation)
    frame[body] = animal_bgr
    measures = measures_of(picture_of(grey(frame)), box_around(*body))
    assert set(measures) == set(MEASURE_NAMES)
    assert measures["body_length_px"] == pytest.approx(length, abs=2)
    assert measures["body_width_px"] == pytest.approx(length / slenderness, abs=2)


def test_tentacles_are_no_part_of_the_body_and_the_models_own_features_are_kept():
    frame = water(level=40)
    frame[draw.ellipse(150, 320, 25, 40)] = 160
    for x in (295, 320, 345):
        cv2.line(frame, (x, 160), (x + 10, 330), 160, 3)
    own = dict.fromkeys(FEATURE_NAMES, 7.0)
    measures = measures_of(picture_of(grey(frame))._replace(shrink=2), (278, 123, 85, 210), own)
    assert (measures["body_length_px"], measures["body_width_px"]) == pytest.approx((160, 100), abs=8)
    assert measures.items() >= own.items()
