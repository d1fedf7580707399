"""How often the 95% intervals hold the truth from end to end: drawn frames, the shipped model and a scripted reviewer.

    python -m scripts.benchmarks.coverage_rendered [--deployments 100] [--first-seed 1000] [--contrast 0.25 1]

Each deployment is a day of 144 frames, with its own abundance, contrast and size of review. The reviewer knows where
the animals are, answers through the review's own session, draws boxes roughly, and has their own idea of a fragment.
"""

import argparse
import math
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from guard1.analysis.process import process
from guard1.records import iso_time
from guard1.shore.abundance import Abundance
from guard1.shore.deployment import open_deployment
from guard1.shore.review.session import open_session
from guard1.sim.sea.scenes import Sea
from tests.shore.reviewer import Reviewer

START_S = 1_798_761_600
TIMES_S = START_S + 600 * np.arange(144)
DEPTH_M = 10


class TidalSea(Sea):
    def __init__(self, seed, rng):
        super().__init__(seed)
        self.level = math.exp(rng.uniform(math.log(0.3), math.log(2.5)))
        self.swing, self.phase = rng.uniform(0, 0.6), rng.uniform(0, 2 * math.pi)

    def mean_count(self, time_s):
        return self.level * (1 + self.swing * math.sin(2 * math.pi * time_s / 86400 + self.phase))


def photograph(sea, folder, contrast):
    """Returns the animals' boxes by file. At a low contrast the model misses many, or outlines them in pieces."""
    animals = {}
    for time_s in TIMES_S.tolist():
        scene = sea.photograph(time_s, lamp_on=sea.ambient_lux(time_s, DEPTH_M) < 15, depth_m=DEPTH_M)
        faded = cv2.convertScaleAbs(scene.grey, alpha=contrast, beta=(1 - contrast) * scene.grey.mean())
        name = f"{iso_time(time_s).replace(':', '')}.jpg"
        cv2.imwrite(str(folder / name), faded)
        animals[name] = scene.animals
    return animals


def trial(contrasts, seed):
    rng = np.random.default_rng([seed, 2])
    sea = TidalSea(seed, rng)
    objects, frames = [(100, 15), (300, 40), (1000, 144)][seed % 3]
    with tempfile.TemporaryDirectory() as scratch:
        images, out = Path(scratch, "images"), Path(scratch, "out")
        images.mkdir()
        animals = photograph(sea, images, rng.uniform(*contrasts))
        process(images, out, jobs=1)
        reviewer = Reviewer(open_session(out), animals, rng)
        reviewer.search(frames)
        reviewer.label(objects)
        with open_deployment(out) as deployment:
            whole = Abundance(deployment).table("deployment").iloc[0]
    true = np.mean([sea.mean_count(time_s) for time_s in TIMES_S])
    low, high = whole["corrected_per_frame_low"], whole["corrected_per_frame_high"]
    return {
        "reviewed": f"{objects:4} objects, {frames:3} frames",
        "covered": low <= true <= high,
        "too_low": high < true,
        "too_high": low > true,
        "width": (high - low) / true,
        "drawn": np.mean([len(boxes) for boxes in animals.values()]) / true,
        "raw": whole["raw_per_frame"] / true,
        "corrected": whole["corrected_per_frame"] / true,
        "corrected_error": abs(whole["corrected_per_frame"] / true - 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--deployments", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--contrast", type=float, nargs=2, default=(0.25, 1))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    seeds, rows = range(options.first_seed, options.first_seed + options.deployments), []
    with ProcessPoolExecutor(options.jobs) as pool:
        for seed, row in zip(seeds, pool.map(partial(trial, options.contrast), seeds), strict=True):
            rows.append(row)
            print(f"Seed {seed}: corrected {row['corrected']:.2f}, covered {row['covered']}", flush=True)
    trials = pd.DataFrame(rows)
    means = pd.concat([trials, trials.assign(reviewed="all")]).groupby("reviewed").mean()
    print(f"\nMeans of {len(rows)} deployments, as shares of the true abundance:\n{means.round(3).to_string()}")


if __name__ == "__main__":
    main()
