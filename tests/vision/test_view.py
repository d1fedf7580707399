import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import draw

from guard1.config.vision import ANY_LIGHT
from guard1.recognition.second_opinion import window_around
from guard1.vision.boxes import overlaps
from guard1.vision.candidates import find_candidates
from guard1.vision.fisheye import fisheye_crops, to_crop, to_frame
from guard1.vision.measures import measures_of
from guard1.vision.pyramid import Pyramid
from guard1.vision.view import view_of
from tests.pictures import grey, picture_of, water

BODY = np.array([[260, 200, 120, 80]])


def with_ellipse(water_bgr, animal_bgr):
    frame = water(level=0)[..., None] + np.float32(water_bgr)
    return grey(cv2.ellipse(frame, (320, 240), (60, 40), 0, 0, 360, animal_bgr, cv2.FILLED))


@pytest.mark.parametrize(
    "animal_bgr",
    [(190, 150, 90), (90, 50, 20), (60, 85, 90)],
    ids=["bright", "dark", "as bright as the water, but red"],
)
def test_an_animal_makes_a_region_however_it_differs_from_the_water(animal_bgr):
    view = view_of(picture_of(with_ellipse((140, 100, 30), animal_bgr)), ANY_LIGHT)
    assert overlaps(find_candidates(view.pyramid, ANY_LIGHT).boxes, BODY).max() > 0.7


def test_black_borders_are_cut_off_and_black_water_is_not():
    plain = with_ellipse((40, 30, 10), (200, 200, 200))
    view = view_of(picture_of(cv2.copyMakeBorder(plain, 60, 60, 80, 80, cv2.BORDER_CONSTANT)), ANY_LIGHT)
    assert (view.pyramid.pixels(1) == plain).all()
    assert view.to_original(BODY).tolist() == [[340, 260, 120, 80]]
    in_the_dark = cv2.circle(np.zeros((480, 640, 3), np.uint8), (320, 130), 60, (200, 200, 200), cv2.FILLED)
    assert view_of(picture_of(in_the_dark), ANY_LIGHT).to_original(BODY).tolist() == BODY.tolist()


@given(
    rows=st.integers(1, 900),
    columns=st.integers(1, 900),
    box=st.tuples(st.floats(-50, 900), st.floats(-50, 900), st.floats(1, 900), st.floats(1, 900)),
)
def test_any_box_gives_crops_and_measures_and_lies_inside_the_original(rows, columns, box):
    picture = picture_of(grey(water(shape=(rows, columns))))
    view, boxes = view_of(picture, ANY_LIGHT), np.array([box])
    assert fisheye_crops(view.pyramid, boxes, 32).shape == (1, 32, 32, 3)
    assert window_around(view.pyramid, boxes[0]).shape == (160, 160, 3)
    ((left, top, width, height),) = view.to_original(boxes).tolist()
    assert 0 <= left < left + width <= columns
    assert 0 <= top < top + height <= rows
    assert np.isfinite([*measures_of(picture, (left, top, width, height)).values()]).all()


@given(x=st.integers(230, 410), y=st.integers(150, 330))
def test_a_fisheye_crop_shows_a_spot_where_its_bend_says(x, y):
    frame = cv2.circle(np.zeros((480, 640, 3), np.uint8), (x, y), 5, (255, 255, 255), cv2.FILLED)
    (crop,) = fisheye_crops(Pyramid(frame), BODY, 96)
    moments, place = cv2.moments(crop[..., 0]), to_crop(BODY[0], np.array([x, y]) + 0.5)
    seen = (np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5) / 48 - 1
    assert seen == pytest.approx(place, abs=0.02)
    assert to_frame(BODY[0], place) == pytest.approx([x + 0.5, y + 0.5], abs=0.1)


@pytest.mark.parametrize("level", [20, 180])
def test_a_body_is_measured_inside_a_loose_box_whether_it_is_dark_or_bright(level):
    frame, pixels = water(level=100), draw.ellipse(240, 320, 30, 60, rotation=0.5)
    frame[pixels] = level
    measures = measures_of(picture_of(grey(frame)), (250, 185, 140, 110))
    assert (measures["minor_px"], measures["major_px"]) == pytest.approx((60, 120), abs=4)
    assert measures["area_px"] == pytest.approx(len(pixels[0]), rel=0.08)
