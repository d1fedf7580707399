import cv2
import numpy as np
import pytest

from guard1.errors import ModelError
from guard1.recognition.files import SHIPPED, load_model
from guard1.recognition.recognise import recognise
from guard1.recognition.selection import distinct
from guard1.records import Verdict
from guard1.sim.sea.bystanders import fish, shrimp
from guard1.sim.sea.jellies import JELLIES
from guard1.sim.sea.scenes import Sea
from guard1.training.convnet import Architecture, ConvNet, frozen
from tests.pictures import add_jelly, grey, picture_of, water


def count(frame, name="cascade"):
    pixels = grey(frame)
    rois = recognise(load_model(name).model, picture_of(pixels)).rois
    return sum(roi.verdict is Verdict.COUNTED for roi in rois)


def alone(kind, individual, length_px):
    frame = water(individual)
    add_jelly(frame, 320, 240, length_px, individual, angle_deg=37 * individual, kind=kind)
    return frame


@pytest.mark.parametrize("length_px", [30, 90, 300])
def test_one_animal_counts_once_at_any_size(length_px):
    counts = [count(alone(kind, individual, length_px)) for individual, kind in enumerate(JELLIES * 2)]
    assert counts.count(1) >= 0.85 * len(counts)


def test_fish_and_shrimps_are_mistaken_no_more_often_than_the_model_card_says():
    assert np.mean([count(alone(kind, individual, 80)) for individual in range(150) for kind in (fish, shrimp)]) <= 0.1


def test_neighbours_in_a_bloom_stay_apart():
    frame = water()
    for number in range(24):
        add_jelly(frame, 120 + 62 * (number % 6), 130 + 62 * (number // 6), 46, angle_deg=50 * number)
    assert 22 <= count(frame) <= 24


@pytest.mark.parametrize(("flakes", "largest_px"), [(250, 5), (50, 14)])
def test_a_snow_storm_is_not_counted(flakes, largest_px):
    rng, false_counts = np.random.default_rng(0), 0
    for seed in range(10):
        frame = water(seed)
        for x, y, radius, brightness in rng.integers((0, 0, 1, 80), (640, 480, largest_px, 255), (flakes, 4)).tolist():
            cv2.circle(frame, (x, y), radius, brightness, -1, cv2.LINE_AA)
        false_counts += count(frame)
    assert false_counts <= 1


@pytest.mark.parametrize(("name", "least_r"), [("cascade", 0.9), ("ensemble", 0.5)])
def test_counts_follow_the_truth_in_the_simulated_sea(name, least_r):
    sea = Sea(seed=5)
    scenes = [sea.photograph(time_s, lamp_on=time_s > 62_000, depth_m=20) for time_s in range(40_000, 80_000, 800)]
    assert np.corrcoef([count(s.grey, name) for s in scenes], [len(s.animals) for s in scenes])[0, 1] > least_r


def test_a_network_that_gives_no_numbers_is_an_error_and_not_empty_water():
    net = ConvNet(Architecture(16, (4,), (2,)), classes=2)
    net.head.bias.data[:] = float("nan")
    with pytest.raises(ModelError, match="no numbers"):
        frozen(net).probabilities(np.zeros((1, 16, 16), np.uint8))


def test_the_shipped_models_are_small_and_name_their_sources():
    assert sum(path.stat().st_size for path in SHIPPED.values()) < 10_000_000
    cascade, ensemble = (load_model(name).model.card for name in SHIPPED)
    assert any("Brackish" in source and "CC BY-SA 4.0" in source for source in cascade.sources)
    assert min(cascade.rates["recall"], cascade.rates["precision"]) > 0.5
    assert ensemble.sources
    assert ensemble.rates["tpr"] > ensemble.rates["fpr"]


@pytest.mark.parametrize(
    ("scores", "kept"),
    [
        ((0.9, 0.95, 0.6), [0]),  # the whole animal hides its pieces
        ((0.1, 0.9, 0.9), [1, 2, 0]),  # a rejected group leaves its members
        ((0.8, 0.99, 0.98), [1, 2]),  # and so does an accepted one, if they are more convincing
        ((0.1, 0.1, 0.1), [0, 1, 2]),  # specks in front of scenery are objects of their own
    ],
)
def test_nested_regions(scores, kept):
    boxes = np.array([(0, 0, 100, 100), (10, 10, 20, 20), (60, 60, 20, 20)])
    assert distinct(boxes, np.array(scores), 0.5) == kept
