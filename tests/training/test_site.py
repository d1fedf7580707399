"""Adapting the default model to one camera."""

import json

import cv2
import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from guard1.recognition.files import load_model
from guard1.recognition.recognise import recognise
from guard1.records import Verdict
from guard1.training.data.dataset import Dataset, LabelledFrame
from guard1.training.data.splits import grouped
from guard1.training.nudging import nudged
from tests.pictures import add_jelly, encoded, grey, picture_of, water, write
from tests.training.drawing import run
from tests.training.test_commands import run_without

LENGTH_PX = 60


def frame_of(seed):
    """One drifting animal, and its box. The fouling is a jelly to look at, but is always in the same place."""
    frame, (x, y) = water(seed), np.random.default_rng(seed).integers((300, 80), (560, 400)).tolist()
    add_jelly(frame, 120, 240, LENGTH_PX)
    add_jelly(frame, x, y, LENGTH_PX, angle_deg=40 * seed)
    return grey(frame), [x - LENGTH_PX / 2, y - LENGTH_PX / 2, LENGTH_PX, LENGTH_PX]


def annotated(folder, frame_of=frame_of):
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "jelly"}]}
    for seed in range(20):
        pixels, box = frame_of(seed)
        write(folder / f"{seed}.jpg", encoded(pixels))
        coco["images"].append({"id": seed, "file_name": f"{seed}.jpg"})
        coco["annotations"].append({"id": seed, "image_id": seed, "category_id": 1, "bbox": box})
    (folder / "boxes.json").write_text(json.dumps(coco))
    return folder


def counts(model, frame_of=frame_of):
    found = (recognise(load_model(model).model, picture_of(frame_of(seed)[0])).rois for seed in range(90, 96))
    return [sum(roi.verdict is Verdict.COUNTED for roi in rois) for rois in found]


def test_it_learns_a_cameras_scenery_without_torch(tmp_path):
    data, model = annotated(tmp_path / "frames"), tmp_path / "site.json"
    result = run_without(["torch", "onnx", "sklearn"], "train", data, "--start", "cascade", "--out", model)
    assert (result.returncode, "not recommended" in result.stdout) == (0, False), result.stderr
    assert (counts("cascade"), counts(model)) == ([2] * 6, [1] * 6)


def test_it_learns_soft_patches_that_the_networks_dismiss_and_tells_them_from_sharp_ones(tmp_path):
    def turbid(seed):
        frame = water(seed, level=110)
        (x, y), corner = np.random.default_rng(seed).integers((60, 60), (260, 420), (2, 2)).tolist()
        frame += cv2.GaussianBlur(cv2.circle(np.zeros_like(frame), (x, y), 6, 90, cv2.FILLED), (0, 0), 7)
        cv2.rectangle(frame, (corner[0] + 320, corner[1], 25, 25), 160, cv2.FILLED)
        return grey(frame), [x - 14, y - 14, 28, 28]

    run("train", annotated(tmp_path / "frames", turbid), "--start", "cascade", "--out", tmp_path / "site.json")
    assert sum(counts("cascade", turbid)) <= 2
    assert counts(tmp_path / "site.json", turbid) == [1] * 6


def test_a_model_that_is_no_better_is_not_recommended(tmp_path):
    data = annotated(tmp_path / "frames")
    run("train", data, "--start", "cascade", "--out", tmp_path / "first")
    assert "not recommended" in run("train", data, "--start", tmp_path / "first", "--out", tmp_path / "second")
    assert "no better" in load_model(tmp_path / "second").model.card.notes


def test_the_frames_of_one_days_clips_are_held_out_by_clip(tmp_path):
    names = [f"dive{clip}.mp4#t={second}.000" for clip in range(6) for second in range(4)]
    frames = [LabelledFrame(tmp_path, name, (), group="2027-01-01") for name in names]
    groups = [item.group for item in grouped(Dataset(tmp_path, "", frames), None).items]
    assert groups == [name.partition("#")[0] for name in names]


def test_many_labels_outweigh_the_first_weights_as_in_plain_logistic_regression():
    rng = np.random.default_rng(0)
    inputs = np.column_stack([np.ones(20_000), rng.normal(3, 2, (20_000, 3))])
    classes = (inputs @ [-1, 1, -0.5, 0] + rng.logistic(size=len(inputs)) > 0).astype(int)
    shares = softmax(inputs @ nudged(inputs, classes, rng.normal(0, 0.3, (4, 2)), np.eye(4)), axis=1)
    assert np.abs(shares - LogisticRegression().fit(inputs, classes).predict_proba(inputs)).max() < 0.02
