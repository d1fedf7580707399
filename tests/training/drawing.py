"""Small labelled sets with a known answer: jellies are rings, and everything else is a rod or a dot."""

import cv2
import numpy as np
from click.testing import CliRunner

from guard1.cli.main import main
from guard1.records import FEATURE_NAMES
from guard1.training.examples import Examples

WATER = 30


def draw(image, kind, x, y, random):
    """Returns the box."""
    ink = np.zeros_like(image)
    size, angle = int(random.integers(13, 19)), random.uniform(0, 180)
    axes, thickness = {"jelly": ((size, size - 3), 3), "other": ((size, 3), -1), "dot": ((6, 6), -1)}[kind]
    cv2.ellipse(ink, (x, y), axes, angle, 0, 360, int(random.integers(150, 220)), thickness)
    np.maximum(image, ink, out=image)
    return cv2.boundingRect(ink)


def water(height, width, random):
    return random.normal(WATER, 1, (height, width)).astype(np.uint8)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), image)


def class_folders(root, counts, seed=0, dark=False):
    random = np.random.default_rng(seed)
    for kind, count in counts.items():
        for number in range(count):
            image = water(56, 60, random)
            draw(image, kind, 30, 28, random)
            save(root / kind / f"{kind}{number}.png", 255 - image if dark else image)
    return root


def frames(root, count, seed=0):
    """Frame n has n % 3 jellies and two rods. Returns the labels and boxes of each, by file name."""
    random = np.random.default_rng(seed)
    truth = {}
    for number in range(count):
        image = water(240, 320, random)
        places = random.permutation([(x, y) for x in (55, 160, 265) for y in (60, 180)]).tolist()
        kinds = ["jelly"] * (number % 3) + ["other"] * 2
        truth[f"f{number}.png"] = [(kind, draw(image, kind, *places.pop(), random)) for kind in kinds]
        save(root / f"f{number}.png", image)
    return truth


def yolo_frames(root, count, seed=0):
    (root / "labels").mkdir(parents=True)
    (root / "classes.txt").write_text("jelly\n")
    for name, objects in frames(root / "images", count, seed).items():
        boxes = [box for kind, box in objects if kind == "jelly"]
        lines = [f"0 {(x + w / 2) / 320} {(y + h / 2) / 240} {w / 320} {h / 240}\n" for x, y, w, h in boxes]
        (root / "labels" / name).with_suffix(".txt").write_text("".join(lines))
    return root


def table_examples(count, seed=0):
    """Only solidity and area tell the classes apart."""
    features = np.random.default_rng(seed).uniform(0.1, 1, (count, len(FEATURE_NAMES)))
    positive = features[:, FEATURE_NAMES.index("solidity")] > features[:, FEATURE_NAMES.index("area_px")]
    labels = np.where(positive, "jelly", "other").astype(object)
    crops = np.empty((count, 0, 0), np.uint8)
    return Examples(features, crops, labels, np.arange(count), np.ones(count), np.zeros(count, bool))


def feature_table(path, count, seed=0):
    examples = table_examples(count, seed)
    rows = [[*row, label] for row, label in zip(examples.features.round(4).tolist(), examples.labels, strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [[*FEATURE_NAMES, "label"], *rows]))
    return path


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def refusal(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 1
    return result.stderr
