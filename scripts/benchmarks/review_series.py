"""What half an hour of review makes of the composite series: how wide its interval is, and how often it is right.

    python -m scripts.benchmarks.review_series DATA [--model MODEL] [--seeds 50] [--keep FOLDER]

The series is composed and counted once. For each seed, a scripted reviewer then searches 60 frames and labels 300 crops
of another random sample. They accept a box that fits a jelly's body, or all of it with its tentacles.
With --keep, the pictures and the counts of each model are kept for the next time.
"""

import argparse
import json
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from guard1.analysis.process import process
from guard1.config.schema import Config
from guard1.recognition.files import load_model
from guard1.records import iso_time
from guard1.shore.review.session import open_session
from scripts.benchmarks.composites import FRAMES_A_DAY, Composer
from tests.shore.reviewer import Reviewer

START_S = 1_798_761_600
# As in the model card's table.
SERIES_SEED, JPEG_QUALITY = 1, 85
FRAMES, CROPS = 60, 300
# The outlook forecasts what so many more would gain.
LAST_CROPS = 100


def composed(data: Path, folder: Path) -> dict[str, list]:
    """The boxes of the animals, by the name of their frame."""
    truth = folder.with_suffix(".json")
    if not truth.exists():
        folder.mkdir(parents=True, exist_ok=True)
        animals = {}
        for number, (picture, boxes) in enumerate(Composer(data / "train").boxed_series(SERIES_SEED)):
            name = f"{iso_time(START_S + number * 86400 / FRAMES_A_DAY).replace(':', '')}.jpg"
            cv2.imwrite(str(folder / name), picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
            animals[name] = np.array(boxes, float).tolist()
        truth.write_text(json.dumps(animals))
    return json.loads(truth.read_text())


def trial(counted: Path, animals: dict[str, list], seed: int) -> dict[str, float]:
    true = np.mean([len(boxes) for boxes in animals.values()])
    with tempfile.TemporaryDirectory() as scratch:
        session = open_session(counted, labels=Path(scratch, "labels.jsonl"), seed=seed)
        reviewer = Reviewer(session, animals, np.random.default_rng(seed))
        reviewer.search(FRAMES)
        reviewer.label(CROPS - LAST_CROPS)
        forecast = session.outlook().estimate.width_after_crops
        reviewer.label(LAST_CROPS)
        estimate = session.outlook().estimate
    return {
        "holds the truth": estimate.low <= true <= estimate.high,
        "is too low": estimate.high < true,
        "is too high": estimate.low > true,
        "corrected, over the truth": estimate.value / true,
        "half its width, over its value": (estimate.high - estimate.low) / 2 / estimate.value,
        "the same, as forecast 100 crops earlier": forecast / 2 / estimate.value,
        "half its width is 15% or less": estimate.high - estimate.low <= 0.3 * estimate.value,
        "its further end, from its value": max(estimate.high / estimate.value - 1, 1 - estimate.low / estimate.value),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=Config().recognition.model)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        animals = composed(options.data, work / "series")
        counted = work / f"counted-{load_model(options.model).sha256[:12]}"
        totals = process(work / "series", counted, model=options.model, jobs=1)
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        trials = pd.DataFrame([trial(counted, animals, seed) for seed in seeds]).astype(float)
    true = sum(map(len, animals.values()))
    print(f"{options.model} counted {totals.animals} in {totals.frames} frames that hold {true}.")
    print(f"The interval of the mean, after {FRAMES} frames and {CROPS} crops, in {options.seeds} seeds:")
    print(trials.agg(["mean", "min", "max"]).T.round(3).to_string())


if __name__ == "__main__":
    main()
