import json

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from guard1.training.cyclegan.augment import shortfalls
from guard1.training.cyclegan.model import fit_cyclegan, generated, sketched
from guard1.training.data.dataset import is_generated
from guard1.training.data.reader import open_dataset
from guard1.training.data.splits import grouped
from guard1.training.detector.holdout import split
from tests.training.drawing import class_folders, frames, refusal, run


def test_the_rare_taxa_of_table_3_are_topped_up():
    assert shortfalls(dict(enumerate([300, 379, 411, 348, 450, 300, 58, 60]))) == {6: 321, 7: 319}


@given(st.dictionaries(st.sampled_from("abcdefgh"), st.integers(1, 5000)))
def test_one_topping_up_leaves_rare_taxa_level_and_never_the_commonest(counts):
    levels = {counts[label] + lacking for label, lacking in shortfalls(counts).items()}
    assert len(levels) <= 1
    assert levels <= set(counts.values())
    assert all(2 * counts[label] < max(counts.values()) for label in shortfalls(counts))


def test_the_generator_puts_back_the_detail_that_a_sketch_lacks():
    random, images = np.random.default_rng(0), np.zeros((4, 24, 24), np.float32)
    for radius, image in enumerate(images, 5):
        cv2.circle(image, (12, 12), radius, 1, 2)
    generator = fit_cyclegan(images, np.zeros(4, int), 150, 0)

    def detail(others):
        return np.mean([np.abs(cv2.Laplacian(image, -1)).mean() for image in others])

    made = [generated(generator, image, 0, random) for image in images]
    assert 1.5 * detail([sketched(image, random) for image in images]) < detail(made) < 1.5 * detail(images)


def test_generated_specimens_are_marked_boxed_and_never_tested_on(tmp_path, monkeypatch):
    data = class_folders(tmp_path / "crops" / "train", {"dot": 12, "jelly": 3}).parent
    class_folders(data / "test", {"dot": 5, "jelly": 4}, seed=1)
    before = sorted(data.rglob("*"))
    monkeypatch.chdir(tmp_path)
    assert "jelly     3          9" in run("augment", data, "--epochs", 2, "--jobs", 1)
    assert sorted(data.rglob("*")) == before

    out = tmp_path / "crops-augmented"
    assert cv2.imread(out / "contact-sheet.png").std() > 10
    listed = json.loads((out / "generated.json").read_text())["images"]
    assert {image["made_from"] for image in listed} == {f"train/jelly/jelly{number}.png" for number in range(3)}
    assert all(min(image["box"][2:]) > 15 for image in listed)
    assert len({(out / image["file"]).read_bytes() for image in listed}) == 9
    with open_dataset(out) as dataset:
        kept, held = split(grouped(dataset, None), 0)
    assert {item.name for item in kept if is_generated(item)} == {image["file"] for image in listed}
    assert dataset._replace(items=kept).label_counts() == {"dot": 12, "jelly": 12}
    assert [item.name[:5] for item in held] == ["test/"] * 9

    run("train", out, "--method", "elastic-net", "--positive", "jelly", "--out", "model.json")
    assert "9 of the 33 images" in run("describe", "model.json")
    metrics = json.loads(run("evaluate", "model.json", out, "--json"))
    assert metrics["true_positives"] + metrics["false_negatives"] == 7
    assert "exists already" in refusal("augment", data)
    assert "generated images already" in refusal("augment", out)
    assert "inside" in refusal("augment", data, "--out", data / "more")
    assert "is rare" in refusal("augment", data / "test")


def test_a_generated_frame_adds_one_rare_animal_and_no_common_one(tmp_path):
    data, out = tmp_path / "frames", tmp_path / "out"
    for name, objects in frames(data, 2).items():
        lines = [
            f"{int(kind == 'jelly')} {(x + w / 2) / 320} {(y + h / 2) / 240} {w / 320} {h / 240}\n"
            for kind, (x, y, w, h) in objects
        ]
        (data / name).with_suffix(".txt").write_text("".join(lines))
    (data / "classes.txt").write_text("rod\njelly\n")
    run("augment", data, "--out", out, "--epochs", 1, "--jobs", 1)
    with open_dataset(out) as dataset:
        assert dataset.label_counts() == {"rod": 4, "jelly": 4}
    made = next(filter(is_generated, dataset.items))
    left, top, width, height = map(round, next(mark.box for mark in made.marks if mark.label))
    change = cv2.absdiff(cv2.imread(made.path, 0), cv2.imread(data / "f1.png", 0))
    assert change[top : top + height, left : left + width].max() > 30
    change[top - 12 : top + height + 12, left - 12 : left + width + 12] = 0
    assert not change.any()
