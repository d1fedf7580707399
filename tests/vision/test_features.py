import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import regionprops, shannon_entropy

from guard1.records import FEATURE_NAMES
from guard1.vision.features import Region, measure


def features_of(mask, grey=None, shrink=1):
    (contour,), _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    grey = mask * 150 + 50 if grey is None else grey
    return dict(zip(FEATURE_NAMES, measure([Region(contour, grey, shrink)])[0], strict=True))


def canvas():
    return np.zeros((200, 200), np.uint8)


def test_a_rectangle_has_the_textbook_values():
    mask = canvas()
    mask[50:80, 40:120] = 1
    assert features_of(mask) == pytest.approx(
        {
            "semi_minor_px": 15,
            "minor_px": 30,
            "major_px": 80,
            "eccentricity": math.sqrt(80**2 - 30**2) / 80,
            "solidity": 1,
            "area_px": 2400,
            "perimeter_px": 2 * 80 + 2 * 30 - 4,
            "histogram_index": np.std([1] + [0] * 255),
            "grey_std": 0,
            "entropy": 0,
            # It fills its box, so there is no outside.
            "contrast": 0,
        },
        abs=1e-4,
    )


def test_a_disc_is_round_and_contrasts_with_the_corners_of_its_box():
    found = features_of(cv2.circle(canvas(), (100, 100), 40, 1, -1))
    assert found["eccentricity"] < 0.15
    assert found["area_px"] == pytest.approx(math.pi * 40**2, rel=0.02)
    assert found["contrast"] == pytest.approx((200 - 50) / (200 + 50))


def test_two_equal_tones_give_one_bit_of_entropy():
    mask, grey = canvas(), canvas()
    mask[50:80, 40:120] = 1
    grey[:, :80], grey[:, 80:] = 100, 200
    found = features_of(mask, grey)
    assert (found["entropy"], found["grey_std"]) == pytest.approx((math.log(2), 50))


def test_a_cross_fills_five_sevenths_of_its_hull():
    mask = canvas()
    mask[75:125, 25:175] = mask[25:175, 75:125] = 1
    assert features_of(mask)["solidity"] == pytest.approx(5 / 7, rel=0.01)


def test_lengths_are_in_working_pixels_at_any_scale():
    mask = canvas()
    mask[50:80, 40:120] = 1
    found = features_of(mask, shrink=4)
    assert (found["major_px"], found["area_px"]) == pytest.approx((320, 2400 * 16))


@given(st.integers(0, 10**6), st.integers(35, 70), st.integers(12, 30), st.integers(0, 179))
def test_features_agree_with_scikit_image(seed, long_px, short_px, angle):
    corners = cv2.boxPoints(((100, 100), (2 * long_px, 2 * short_px), angle)).round().astype(np.int32)
    mask = cv2.fillPoly(canvas(), [corners], 1)
    grey = np.random.default_rng(seed).integers(20, 220, mask.shape).astype(np.uint8)
    (peer,) = regionprops(mask, grey)
    found, pixels = features_of(mask, grey), grey[mask > 0]
    assert found["area_px"] == peer.area
    # The paper's axes are a box's sides. scikit-image's are those of the ellipse with the same moments.
    assert found["major_px"] == pytest.approx(peer.axis_major_length * math.sqrt(3) / 2, abs=2.5)
    assert found["minor_px"] == pytest.approx(peer.axis_minor_length * math.sqrt(3) / 2, abs=2.5)
    assert found["eccentricity"] == pytest.approx(peer.eccentricity, abs=0.06)
    assert found["solidity"] == pytest.approx(peer.solidity, abs=0.04)
    assert found["grey_std"] == pytest.approx(peer.intensity_std, rel=1e-3)
    assert found["entropy"] == pytest.approx(shannon_entropy(pixels, base=math.e))
    assert found["histogram_index"] == pytest.approx((np.bincount(pixels, minlength=256) / len(pixels)).std())
