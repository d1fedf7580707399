"""Compares the three methods of the GUARD1 paper by its protocol. Scaling and selection stay inside each run."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from guard1.logbook.labels import OTHER
from guard1.recognition.classifiers import Ensemble, Kernel, Linear
from guard1.recognition.formula import Formula
from guard1.records import FEATURE_NAMES
from guard1.training.data.dataset import real_only
from guard1.training.data.reader import open_dataset
from guard1.training.examples import Examples
from guard1.training.gp.pool import features_in
from guard1.training.methods.elastic_net import fit_linear
from guard1.training.methods.gp import paper_run
from guard1.training.methods.svm import fit_kernel
from guard1.training.metrics import rates
from guard1.training.options import DEFAULTS, Options
from guard1.training.protocol import FOLDS, PER_CLASS, SUBSAMPLES, balanced, paper_splits
from guard1.training.scaling import fit_scaling
from guard1.training.train import pose

COMPARED = ("elastic-net", "svm", "gp")
RATES = ("accuracy", "tpr", "fpr", "fnr")


class Comparison(NamedTuple):
    per_class: int
    # Table 7: by method and rate, the mean and the standard deviation over the runs.
    rates: dict[str, dict[str, tuple[float, float]]]
    # Table 6: by method and feature, the share of runs that used it.
    occurrence: dict[str, dict[str, float]]
    # The best formula of each run.
    pool: list[Formula]


class _Run(NamedTuple):
    rates: list[float | None]
    features: frozenset[str]


def compare(
    data: Path | str,
    options: Options = DEFAULTS,
    *,
    per_class: int = PER_CLASS,
    folds: int = FOLDS,
    subsamples: int = SUBSAMPLES,
) -> Comparison:
    with open_dataset(data, options.labels) as dataset:
        examples = balanced(pose(real_only(dataset), options, network=False).examples(), per_class, options.seed)
    trials = [
        delayed(_run)(examples.take(training), examples.take(test), options, number)
        for number, (training, test) in enumerate(paper_splits(examples, folds, subsamples, options.seed))
    ]
    finished = Parallel(options.jobs or -1, return_as="generator")(trials)
    runs, pool = zip(*tqdm(finished, "Cross-validating", len(trials), unit="run", disable=None), strict=True)

    comparison = Comparison(len(examples.labels) // 2, {}, {}, list(pool))
    for method, results in zip(COMPARED, zip(*runs, strict=True), strict=True):
        columns = zip(RATES, np.array([run.rates for run in results]).T, strict=True)
        comparison.rates[method] = {name: (float(values.mean()), float(values.std(ddof=1))) for name, values in columns}
        comparison.occurrence[method] = {
            name: sum(name in run.features for run in results) / len(results) for name in FEATURE_NAMES
        }
    return comparison


def _run(training: Examples, test: Examples, options: Options, number: int) -> tuple[list[_Run], Formula]:
    linear = fit_linear(training, options.seed + number)
    kernel = fit_kernel(training, options.seed + number, jobs=1, quiet=True)
    scaling = fit_scaling(training.features)
    formula = paper_run(training, scaling, options.generations, (options.seed, number))

    def scored(classifier: Linear | Kernel | Ensemble, features: frozenset[str]) -> _Run:
        answers = np.where(classifier.score(test.features) > 0.5, "target", OTHER)
        found = rates(Counter(zip(test.labels, answers, strict=True)))
        return _Run([found[name] for name in RATES], features)

    return [
        scored(linear, frozenset(name for name, weight in zip(FEATURE_NAMES, linear.weights, strict=True) if weight)),
        scored(kernel, frozenset(FEATURE_NAMES[position] for position in kernel.used)),
        scored(Ensemble(scaling=scaling, members=(formula,)), features_in(formula)),
    ], formula
