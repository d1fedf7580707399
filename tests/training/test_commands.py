import csv
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from guard1.logbook.labels import FrameCheck, Missed, RoiLabel, append_labels
from guard1.logbook.reader import read_log
from guard1.recognition.files import load_model
from guard1.records import Box
from guard1.training import evaluation
from guard1.training.options import Options
from guard1.vision.boxes import overlaps
from tests.pictures import encoded, grey, jelly_jpeg, water, write
from tests.training.drawing import class_folders, feature_table, frames, refusal, run, save, yolo_frames

QUICKLY = {
    "gp": ["--members", 5, "--generations", 5],
    "elastic-net": [],
    "svm": [],
    "network": ["--epochs", 12],
    "cascade": ["--epochs", 12],
}
WITHOUT = "import sys; sys.modules.update(dict.fromkeys({})); from guard1.cli.main import main; main()"


def train(data, method, model, *options):
    return run("train", data, "--method", method, "--out", model, "--jobs", 1, *QUICKLY[method], *options)


def evaluate(*arguments):
    return json.loads(run("evaluate", *arguments, "--json"))


def counts(folder):
    with (folder / "counts.csv").open(encoding="utf-8-sig") as file:
        return {row["file"]: int(row["count"]) for row in csv.DictReader(file)}


def run_without(modules, *arguments):
    command = [sys.executable, "-c", WITHOUT.format(modules), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("crops"), {"jelly": 20, "other": 40})


@pytest.mark.parametrize("method", QUICKLY)
def test_a_model_of_crops_counts_small_pictures_on_a_board(tmp_path, crops, method):
    model = tmp_path / "model.json"
    assert "Balanced accuracy" in train(crops, method, model, "--positive", "jelly")
    assert evaluate(model, class_folders(tmp_path / "test", {"jelly": 9, "other": 9}, seed=1))["balanced_accuracy"] == 1
    assert "20 jelly" in run("describe", model)

    # They differ in size, since a camera's own series would be refused.
    for margin_px, name in enumerate(frames(tmp_path / "frames", 6, seed=2)):
        save(path := tmp_path / "frames" / name, cv2.imread(str(path))[margin_px:])
    extras = ["torch", "onnx", "sklearn", "scipy", "pandas", "joblib"]
    board = run_without(
        extras, "process", tmp_path / "frames", "--out", tmp_path / "out", "--model", model, "--jobs", 1
    )
    assert board.returncode == 0, board.stderr
    assert counts(tmp_path / "out") == {f"f{number}.png": number % 3 for number in range(6)}


def test_dark_animals_are_noticed_and_a_seed_fixes_the_file(tmp_path):
    data = class_folders(tmp_path / "dark", {"jelly": 8, "other": 8}, dark=True)
    first, again, another = (tmp_path / name for name in "abc")
    for model, seed in (first, 1), (again, 1), (another, 2):
        train(data, "gp", model, "--seed", seed)
    assert first.read_bytes() == again.read_bytes() != another.read_bytes()
    assert load_model(first).model.card.vision.polarity == "dark"
    assert evaluate(first, data)["accuracy"] == 1


def test_a_network_names_many_classes_and_merged_labels_are_remembered(tmp_path):
    data = class_folders(tmp_path / "data", {"jelly": 20, "dot": 8, "other": 20})
    train(data, "network", tmp_path / "many", "--epochs", 25)
    assert load_model(tmp_path / "many").model.card.targets == ("dot", "jelly")
    rates = evaluate(tmp_path / "many", data)
    assert (rates["balanced_accuracy"], rates["recall of dot"]) == (1, 1)
    train(data, "svm", tmp_path / "merged", "--positive", "jelly,dot")
    assert evaluate(tmp_path / "merged", data)["true_positives"] == 28


def test_frames_give_rates_of_counts_and_a_lost_animal_is_a_miss(tmp_path):
    train(yolo_frames(tmp_path / "data", 15), "svm", tmp_path / "model")
    test = yolo_frames(tmp_path / "test", 6, seed=1)
    rates = evaluate(tmp_path / "model", test)
    assert [rates[name] for name in ("precision", "recall", "pearson_r", "count")] == pytest.approx([1, 1, 1, 6])

    (test / "labels/f0.txt").write_text("0 0.33 0.5 0.05 0.05")
    (test / "labels/f2.txt").write_text("")
    rates = evaluate(tmp_path / "model", test)
    assert [rates[name] for name in ("true_positives", "false_positives", "false_negatives")] == [4, 2, 1]


@pytest.mark.parametrize("shipped", ["cascade", "ensemble"])
def test_shipped_models_are_measured_on_crops_and_frames(tmp_path, crops, shipped):
    rates = evaluate(shipped, crops)
    assert (rates["true_positives"] + rates["false_negatives"], rates["false_positives"] + rates["true_negatives"]) == (
        20,
        40,
    )
    assert evaluate(shipped, yolo_frames(tmp_path, 3))["true_count"] == 3


def test_a_table_trains_the_papers_ensemble_but_no_network(tmp_path):
    table, model = feature_table(tmp_path / "table.csv", 120), tmp_path / "model"
    run("train", table, "--method", "gp", "--pool", "paper", "--generations", 1, "--jobs", 1, "--out", model)
    assert len(load_model(model).model.scorer.members) == 3
    assert evaluate(model, feature_table(tmp_path / "test.csv", 300, seed=1))["balanced_accuracy"] > 0.7
    assert "needs images" in refusal("train", table, "--method", "network", "--out", model)


def test_compare_gives_both_tables_and_the_plot(tmp_path):
    table, plot = feature_table(tmp_path / "table.csv", 120), tmp_path / "plot.png"
    options = "--folds", 2, "--subsamples", 1, "--generations", 5, "--jobs", 1, "--plot", plot
    found = json.loads(run("compare", table, "--json", *options))
    for method in "elastic-net", "svm", "gp":
        assert found["rates"][method]["accuracy"][0] > 0.75
        assert found["occurrence"][method]["solidity"] == 1
    assert "{:.3f} ({:.3f})".format(*found["rates"]["gp"]["accuracy"]) in run("compare", table, *options)
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_reviewed_labels_mend_the_default_model(tmp_path, capsys):
    """The reviewer counts rods, under a new name, and rejects rings."""
    truth = frames(tmp_path / "frames", 15)
    run("process", tmp_path / "frames", "--out", tmp_path / "log", "--jobs", 1)
    assert "Run guard1 review" in refusal("train", tmp_path / "log", "--out", tmp_path / "model")
    with read_log(tmp_path / "log") as log:
        (generation,) = log.execute("SELECT generation FROM log").fetchone()
        files = dict(map(tuple, log.execute("SELECT id, file FROM frames")))
        counted = log.execute("SELECT * FROM rois WHERE verdict = 'counted'").fetchall()
    missed = {frame: [Box(*box) for kind, box in truth[file] if kind == "other"] for frame, file in files.items()}
    entries = []
    for roi in counted:
        frame, box = roi["frame_id"], [roi[f"{side}_px"] for side in Box._fields]
        rods = [rod for rod in missed[frame] if overlaps(np.array([rod]), np.array([box])).item() > 0.2]
        missed[frame] = [rod for rod in missed[frame] if rod not in rods]
        where = {"generation": generation, "frame_id": frame, "number": roi["number"]}
        entries.append(RoiLabel(**where, sample="uncertain", label="rod" if rods else "other", time_s=0))
    for frame, rods in missed.items():
        marks = tuple(Missed(rod, "rod") for rod in rods)
        entries.append(FrameCheck(generation=generation, frame_id=frame, missed=marks, time_s=0))
    append_labels(tmp_path / "labels.jsonl", entries)

    output = run("train", tmp_path / "log", "--labels", tmp_path / "labels.jsonl", "--out", tmp_path / "model")
    assert "before" in output
    card = load_model(tmp_path / "model").model.card
    assert (card.method, card.targets) == ("cascade", ("jelly", "rod"))
    frames(tmp_path / "new", 6, seed=1)
    run("process", tmp_path / "new", "--out", tmp_path / "again", "--model", tmp_path / "model", "--jobs", 1)
    assert list(counts(tmp_path / "again").values()) == [2] * 6
    evaluation.evaluate(tmp_path / "model", tmp_path / "log", Options(jobs=1, labels=tmp_path / "labels.jsonl"))
    assert "100% of the model's training labels" in capsys.readouterr().err
    assert len(card.trained_on) == len(entries) + sum(map(len, missed.values()))


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ({"jelly": 9}, "0 examples of things that are not to be counted"),
        ({"jelly": 3, "other": 9}, "3 examples of jelly"),
        ({"other": 9}, "no examples of an animal"),
        ({}, "holds no JPEG"),
    ],
)
def test_too_little_data_names_the_cause(tmp_path, classes, message):
    assert message in refusal("train", class_folders(tmp_path, classes), "--method", "svm", "--out", tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_damaged_image_is_left_out_and_a_damaged_model_is_refused(tmp_path):
    data, model = class_folders(tmp_path / "data", {"jelly": 8, "other": 8}), tmp_path / "model"
    (data / "jelly/jelly0.png").write_bytes(b"")
    train(data, "elastic-net", model)
    assert evaluate(model, data)["true_positives"] == 7
    model.write_text(model.read_text().replace('"threshold": 0.5', '"threshold": 0.6'))
    assert "damaged" in refusal("evaluate", model, data)


@pytest.mark.parametrize(("module", "method", "extra"), [("sklearn", "svm", "train"), ("torch", "network", "deep")])
def test_a_missing_extra_says_what_to_install(tmp_path, crops, module, method, extra):
    result = run_without([module], "train", crops, "--method", method, "--out", tmp_path / "model")
    assert (result.returncode, f"guard1[{extra}]" in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_a_model_of_crops_refuses_frames_and_knows_its_own_labels(tmp_path, crops, capsys):
    train(crops, "svm", tmp_path / "model", "--positive", "jelly")
    write(tmp_path / "frames/a.jpg", jelly_jpeg(1))
    assert "crops alone" in refusal(
        "process", tmp_path / "frames", "--out", tmp_path / "out", "--model", tmp_path / "model"
    )
    for number in range(3):
        write(tmp_path / f"small/{number}.jpg", encoded(grey(water(number, shape=(240, 320)))))
    assert "crops alone" in refusal(
        "process", tmp_path / "small", "--out", tmp_path / "o", "--model", tmp_path / "model"
    )
    evaluation.evaluate(tmp_path / "model", shutil.copytree(crops, tmp_path / "renamed"), Options(jobs=1))
    assert "100% of the model's training labels" in capsys.readouterr().err
    namesake = class_folders(tmp_path / crops.name, {"jelly": 5, "other": 5}, seed=1)
    evaluation.evaluate(tmp_path / "model", namesake, Options(jobs=1))
    assert "training labels" not in capsys.readouterr().err


@pytest.mark.parametrize("method", ["network", "cascade"])
def test_a_network_of_ones_own_is_trained_further(tmp_path, crops, method):
    train(crops, method, tmp_path / "first", "--positive", "jelly")
    more = class_folders(tmp_path / "more", {"jelly": 20, "other": 20}, seed=2)
    output = train(more, method, tmp_path / "second", "--positive", "jelly", "--start", tmp_path / "first")
    assert "before" in output
    assert evaluate(tmp_path / "second", crops)["balanced_accuracy"] == 1
