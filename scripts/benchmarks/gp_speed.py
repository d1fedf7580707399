"""One generation of genetic programming, beside pyoperon and gplearn: 1,000 individuals, 422 rows, one core.

    python scripts/benchmarks/gp_speed.py DATA [--runs 10] [--keep FOLDER]

DATA holds train/isiis.tar.gz and train/isiis-classes.csv. Each run draws 211 jellies and 211 others, scales them, and
gives the same rows to all three, with Table 4's primitives and depth and no tuning of coefficients. A time is the CPU
time of a whole run over its generations: 500, or 10 for gplearn, which is too slow for more.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from gplearn.genetic import SymbolicClassifier
from isiis import lay_out
from pyoperon.sklearn import SymbolicRegressor

from guard1.recognition.formula import Program
from guard1.training.data.reader import open_dataset
from guard1.training.gp.evolution import Evolution, evolve
from guard1.training.options import Options
from guard1.training.protocol import PER_CLASS, balanced
from guard1.training.scaling import class_weights, fit_scaling
from guard1.training.train import pose

GPLEARN_GENERATIONS = 10


def run_guard1(rows, labels, seed):
    best = evolve(rows, labels, np.ones(len(rows)), Evolution(), np.random.default_rng(seed))
    return best.generations, lambda test: Program([best.formula])(test)[0] > 0


def run_pyoperon(rows, labels, seed):
    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sqrtabs,logabs,sin,cos,tan,atan,constant,variable",
        population_size=1000,
        generations=500,
        max_evaluations=10**9,
        # Operon counts levels, not steps.
        max_depth=5,
        max_length=31,
        optimizer_iterations=0,
        n_threads=1,
        random_state=seed,
    ).fit(np.asfortranarray(rows), np.where(labels, 1.0, -1.0))
    return model.stats_["generations"], lambda test: model.predict(np.asfortranarray(test)) > 0


def run_gplearn(rows, labels, seed):
    model = SymbolicClassifier(
        function_set=("add", "sub", "mul", "div", "sqrt", "log", "sin", "cos", "tan"),
        population_size=1000,
        generations=GPLEARN_GENERATIONS,
        init_depth=(2, 4),
        const_range=(-10, 10),
        random_state=seed,
    ).fit(rows, labels)
    return GPLEARN_GENERATIONS, model.predict


def read(folder):
    with open_dataset(folder) as dataset:
        examples = pose(dataset, Options(positive=["jelly"], polarity="dark", jobs=1), False).examples()
    return examples.take(~examples.debris)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="keep the crops in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = lay_out(arguments.data, arguments.keep or Path(scratch))
        training, held_out = read(folder / "training"), read(folder / "held-out")

    results = defaultdict(list)
    for seed in range(arguments.runs):
        sample = balanced(training, PER_CLASS, seed)
        scaling = fit_scaling(sample.features)
        for name, run in ("guard1", run_guard1), ("pyoperon", run_pyoperon), ("gplearn", run_gplearn):
            started = time.process_time()
            generations, predict = run(scaling.apply(sample.features), sample.positive, seed)
            took_ms = 1000 * (time.process_time() - started) / generations
            right = predict(scaling.apply(held_out.features)) == held_out.positive
            results[name].append((took_ms, class_weights(held_out.positive) @ right))
    for name, rows in results.items():
        (took_ms, accuracy), (_, spread) = np.mean(rows, axis=0), np.std(rows, axis=0)
        print(f"{name:9}{took_ms:7.2f} ms a generation; held-out balanced accuracy {accuracy:.3f} (sd {spread:.3f})")


if __name__ == "__main__":
    main()
