"""Repeats Tables 3 and 5 of the YOLOv3-dense paper on class folders, and adds plain oversampling and composite frames.

    python scripts/benchmarks/table5.py CLASS_FOLDERS WORK [--parallel 5] [--epochs N] [--width W] [--size PX]

CLASS_FOLDERS is PlanktonSet 1.0 (ISIIS) or WHOI-Plankton; the taxa are chosen to suit. WORK gets the splits, the models
and table5.json. A stopped run resumes, and a finished one only measures its models again.
"""

import argparse
import json
import math
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from guard1.recognition.files import load_model, save_model
from guard1.training.cyclegan.augment import augment, shortfalls
from guard1.training.data.dataset import LabelledFrame, Mark
from guard1.training.data.reader import open_dataset
from guard1.training.describe import table
from guard1.training.detector.precision import average_precisions, detection_metrics, judge_images
from guard1.training.detector.specimens import specimen_box
from guard1.training.options import Options
from guard1.training.train import train
from guard1.vision.compositing import Look, Pose, Sprite, lay_in
from guard1.vision.rim import water_grey

# Training images of each taxon. The last two are the rare ones.
ISIIS = {
    "chaetognath_sagitta": 379,
    "copepod_calanoid": 411,
    "acantharia_protist": 450,
    "trichodesmium_bowtie": 348,
    "hydromedusae_solmaris": 300,
    "siphonophore_calycophoran_rocketship_young": 300,
    "tunicate_salp": 60,
    "hydromedusae_haliscera": 60,
}
WHOI = {
    "cerataulina": 300,
    "cylindrotheca": 379,
    "dino30": 411,
    "dinobryon": 348,
    "guinardia_delicatula": 450,
    "guinardia_striata": 300,
    "pennate": 58,
    "prorocentrum": 60,
}
TEST_IMAGES = 100
# A method, and the folder that it learns from.
COLUMNS = {
    "tiny": ("yolov3-tiny", "real"),
    "plain": ("yolov3", "real"),
    "dense": ("yolov3-dense", "real"),
    "dense + CycleGAN": ("yolov3-dense", "cyclegan"),
    "dense + oversampling": ("yolov3-dense", "oversampled"),
}
COMPOSITE_SIZE_PX = (640, 480)
COMPOSITE_ANIMALS = 5
RESAMPLES = 1000


def write_splits(source, work, seed):
    """A taxon with too few images gives a quarter of them for testing."""
    folders = {folder.name.lower(): folder for folder in source.iterdir()}
    taxa = next((taxa for taxa in (ISIIS, WHOI) if taxa.keys() <= folders.keys()), None)
    if taxa is None:
        raise SystemExit(f"{source} needs the folders {', '.join(ISIIS)}; or else {', '.join(WHOI)}.")
    random, training = np.random.default_rng(seed), {}
    for taxon, count in taxa.items():
        files = random.permutation(sorted(folders[taxon].glob("*.[jp][pn]g"))).tolist()
        tested = TEST_IMAGES if len(files) >= count + TEST_IMAGES else math.ceil(len(files) / 4)
        training[taxon] = files[tested : tested + count]
        for folder in ("real", "oversampled"):
            copy(files[:tested], work / folder / "test" / taxon)
            copy(training[taxon], work / folder / "train" / taxon)
    for taxon, lacking in shortfalls({taxon: len(files) for taxon, files in training.items()}).items():
        copy(np.resize(training[taxon], lacking), work / "oversampled" / "train" / taxon, "again-")


def copy(files, folder, prefix=""):
    folder.mkdir(parents=True, exist_ok=True)
    for number, file in enumerate(files):
        shutil.copyfile(file, folder / f"{prefix}{number:04}-{file.name}")


def composites(specimens, folder, seed):
    """Every test specimen once, at its own size, at a random place among others that it may overlap."""
    folder.mkdir(exist_ok=True)
    random, frames = np.random.default_rng(seed), []
    order = random.permutation(len(specimens))
    for number, group in enumerate(np.array_split(order, math.ceil(len(order) / COMPOSITE_ANIMALS))):
        greys = [cv2.imread(specimens[index].path, cv2.IMREAD_GRAYSCALE) for index in group]
        size = np.max([COMPOSITE_SIZE_PX, *(grey.shape[::-1] for grey in greys)], axis=0)
        water = np.full(size[::-1], np.median([water_grey(grey) for grey in greys]), np.float32)
        marks = []
        for index, grey in zip(group, greys, strict=True):
            left, top, width, height = box = specimen_box(grey).astype(int)
            body = np.zeros_like(grey)
            body[top : top + height, left : left + width] = 255
            shadow = (water_grey(grey) - grey.astype(int)).clip(0).astype(np.uint8)
            # Whole pixels, so that the specimen is not blurred.
            x, y = random.integers(size - box[2:] + 1) + box[2:] / 2 - 0.5
            placed = lay_in(water, Sprite(shadow, body), Pose(x, y, max(width, height)), Look(-255))
            marks.append(Mark(placed.body, specimens[index].label))
        path = folder / f"{number:04}.png"
        cv2.imwrite(path, water.clip(0, 255).astype(np.uint8))
        frames.append(LabelledFrame(path, path.name, tuple(marks)))
    return frames


def run_column(column, work, tests, options, cyclegan_epochs):
    method, folder = COLUMNS[column]
    if folder == "cyclegan" and not (work / folder).exists():
        augment(work / "real", work / folder, options._replace(epochs=cyclegan_epochs))
    path = work / f"{method}-{folder}.json"
    if not path.exists():
        # Every column takes the same number of steps, however many images it has.
        sizes = [len(list((work / each / "train").glob("*/*"))) for each in ("real", folder)]
        epochs = max(1, round(options.epochs * sizes[0] / sizes[1]))
        checkpoint, start_s = path.with_suffix(".checkpoint"), time.monotonic()
        save_model(train(work / folder, method, options._replace(epochs=epochs, checkpoint=checkpoint)).model, path)
        checkpoint.unlink(missing_ok=True)
        print(f"{column}: {epochs} epochs in {time.monotonic() - start_s:.0f} s", flush=True)
    model = load_model(path).model
    own = {taxon: taxon for taxon in model.card.targets}
    results = {}
    for name, items in tests.items():
        images = judge_images(model.scorer, model.card, items, own, jobs=1)
        # The same draws for every column, so that differences between columns are paired.
        draws = np.random.default_rng(0).integers(len(images), size=(RESAMPLES, len(images)))
        maps = [np.mean([*average_precisions([images[index] for index in draw]).values()]) for draw in draws]
        results[name] = detection_metrics(images, model.card) | {"resampled": maps}
    return results


def report(results, test):
    def row(title, cell):
        return [title, *(cell(column[test]) for column in results.values())]

    def interval(values, style):
        return " to ".join(format(end, style) for end in np.percentile(values, (2.5, 97.5)))

    dense = results["dense"][test]
    shares = [name for name in dense if name.startswith("ap50")] + ["map50"]
    return table(
        [
            [test, *results],
            *(row(name, lambda metrics, name=name: f"{metrics[name]:.3f}") for name in shares),
            row("95% interval", lambda metrics: interval(metrics["resampled"], ".3f")),
            row("less dense", lambda metrics: interval(np.subtract(metrics["resampled"], dense["resampled"]), "+.3f")),
            row("true positives", lambda metrics: str(metrics["true_positives"])),
            row("false positives", lambda metrics: str(metrics["false_positives"])),
            row("ms an image", lambda metrics: f"{metrics['ms_per_image']:.1f}"),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--parallel", type=int, default=1, help="models to train at once, each on one core")
    parser.add_argument("--epochs", type=int, default=64, help="over the real images")
    parser.add_argument("--cyclegan-epochs", type=int)
    parser.add_argument("--width", type=float)
    parser.add_argument("--size", type=int)
    parser.add_argument("--seed", type=int, default=0, help="for training; the split is always the same")
    given = parser.parse_args()

    write_splits(given.source, given.work, seed=0)
    with open_dataset(given.work / "real" / "test") as test:
        tests = {"specimens": test.items, "composites": composites(test.items, given.work / "composites", seed=0)}
    jobs = 1 if given.parallel > 1 else None
    options = Options(epochs=given.epochs, width=given.width, size=given.size, seed=given.seed, jobs=jobs)
    with ProcessPoolExecutor(given.parallel, get_context("spawn")) as pool:
        runs = {
            name: pool.submit(run_column, name, given.work, tests, options, given.cyclegan_epochs) for name in COLUMNS
        }
        results = {name: run.result() for name, run in runs.items()}
    (given.work / "table5.json").write_text(json.dumps(results))
    print("\n\n".join(report(results, test) for test in tests))


if __name__ == "__main__":
    main()
