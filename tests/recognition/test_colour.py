import cv2
import numpy as np
import pytest

from guard1.config.recognition import MaskedRegion
from guard1.recognition.files import load_model
from guard1.recognition.recognise import recognise
from guard1.recognition.sightings import TERMINALS, Sightings
from guard1.records import Verdict
from tests.pictures import add_jelly, grey, picture_of, water

MODEL = load_model("cascade").model


def counted(pixels, masks=()):
    return [roi for roi in recognise(MODEL, picture_of(pixels), masks).rois if roi.verdict is Verdict.COUNTED]


def in_colour(individual, water_bgr, change_bgr):
    """A drawn medusa that changes the colour of the water by that much where it is densest."""
    density = np.zeros((480, 640), np.float32)
    add_jelly(density, 250 + 20 * individual, 220, 110, individual, angle_deg=50 * individual, gain=1)
    return grey(water(individual, level=0)[..., None] + np.float32(water_bgr) + density[..., None] * change_bgr)


@pytest.mark.parametrize(
    ("water_bgr", "change_bgr"),
    [((200, 160, 90), (-150, -120, -70)), ((170, 110, 20), (-110, -40, 120))],
    ids=["a silhouette", "as bright as the water, but red"],
)
def test_it_counts_dark_and_coloured_animals(water_bgr, change_bgr):
    pictures = [in_colour(individual, water_bgr, change_bgr) for individual in range(10)]
    assert [len(counted(each)) for each in pictures].count(1) >= 8


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: cv2.flip(pixels, 1),
        lambda pixels: cv2.resize(pixels, None, fx=1.9, fy=1.9),
        lambda pixels: cv2.copyMakeBorder(pixels, 70, 70, 0, 0, cv2.BORDER_CONSTANT),
        lambda pixels: cv2.putText(pixels, "2027-03-01 08:40:06", (10, 465), 0, 0.8, (255, 255, 255), 2),
    ],
    ids=["mirrored", "enlarged", "bordered", "stamped"],
)
def test_the_form_of_a_file_does_not_change_its_count(change):
    pictures = [in_colour(individual, (60, 40, 10), (110, 120, 130)) for individual in range(6)]
    assert [len(counted(change(pixels))) for pixels in pictures] == [1] * 6


def test_a_counted_animal_has_a_colour_crop_and_its_measures_unless_it_is_masked():
    pixels = in_colour(0, (60, 40, 10), (60, 90, 170))
    (roi,) = counted(pixels)
    blue, _, red, _ = cv2.mean(cv2.imdecode(np.frombuffer(roi.crop_jpeg, np.uint8), cv2.IMREAD_COLOR))
    assert blue - red > 10
    assert roi.measures["major_px"] == pytest.approx(110, rel=0.25)
    assert not counted(pixels, masks=[MaskedRegion(left=0.3, top=0.35, right=0.5, bottom=0.55)])


@pytest.mark.parametrize(("step_px", "crowded"), [(100, False), (60, True)])
def test_a_swarm_is_crowded_once_its_animals_all_but_touch(step_px, crowded):
    frame = water()
    for number in range(20):
        add_jelly(frame, 110 + step_px * (number % 5), 90 + step_px * (number // 5), 50, angle_deg=50 * number)
    assert recognise(MODEL, picture_of(grey(frame))).crowded == crowded
    assert 15 <= len(counted(grey(frame))) <= 20


@pytest.mark.parametrize(("members", "is_counted"), [(0, [False, False]), (3, [False, False]), (30, [True, False])])
def test_a_dense_swarm_carries_a_doubtful_body_but_not_a_hopeless_one(members, is_counted):
    terminals = np.zeros((2, len(TERMINALS)))
    terminals[:, TERMINALS.index("swarm")] = members
    sightings = Sightings(np.zeros((2, 4)), terminals, np.zeros((2, 0)), unfinished=False)
    assert (MODEL.scorer.beliefs(sightings, np.array([0.35, 0.17])) > 0).tolist() == is_counted
