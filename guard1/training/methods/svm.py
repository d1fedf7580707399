"""`--method svm`: recursive feature elimination and a Gaussian SVM, as in section 2.4.2 of the GUARD1 paper."""

from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn import config_context
from sklearn.feature_selection import RFE
from sklearn.svm import SVC, LinearSVC
from tqdm import tqdm

from guard1.recognition.classifiers import Kernel, Scaling
from guard1.recognition.model import Model
from guard1.training.examples import Examples
from guard1.training.protocol import Split, at_most, inner_splits
from guard1.training.scaling import class_weights, fit_scaling
from guard1.training.task import Task
from guard1.vision.arrays import Floats

_FOLDS = 3
# The paper's range of C. Its range of gamma belongs to a scaling that it does not give; ours is for unit variance.
_COSTS = (0.1, 1.0, 10.0, 100.0)
_GAMMAS = (0.02, 0.1, 0.5)
# An SVM's cost grows faster than the square of its examples. These bound the search, and the final fit.
_SEARCH_PER_CLASS = 900
_FIT_PER_CLASS = 6000


def fit(task: Task) -> Model:
    examples = task.examples()
    return task.model("svm", fit_kernel(examples, task.options.seed, task.options.jobs or -1), examples)


def fit_kernel(examples: Examples, seed: int, jobs: int, quiet: bool = False) -> Kernel:
    random = np.random.default_rng(seed)
    scaling = fit_scaling(examples.features)
    search = examples.take(at_most(examples.positive, _SEARCH_PER_CLASS, random))
    scaled, labels = scaling.apply(search.features), search.positive
    ranks = RFE(LinearSVC(class_weight="balanced", dual=False), n_features_to_select=1).fit(scaled, labels).ranking_
    folds = inner_splits(labels, search.groups, _FOLDS, seed)

    # Ties go to the fewest features and the smoothest boundary, which come first.
    grid = list(product((np.flatnonzero(ranks <= count) for count in np.sort(ranks)), _COSTS, _GAMMAS))
    trials = (delayed(_error)(scaled[:, used], labels, folds, cost, gamma) for used, cost, gamma in grid)
    errors = Parallel(jobs, prefer="threads", return_as="generator")(trials)
    used, cost, gamma = grid[np.argmin(list(tqdm(errors, "Searching the grid", len(grid), disable=quiet or None)))]

    final = examples.take(at_most(examples.positive, _FIT_PER_CLASS, random))
    return frozen(_machine(cost, gamma).fit(scaling.apply(final.features)[:, used], final.positive), scaling, used)


def frozen(machine: SVC, scaling: Scaling, used: Floats) -> Kernel:
    return Kernel(
        scaling=scaling,
        used=tuple(used.tolist()),
        gamma=machine.gamma,
        support=tuple(map(tuple, machine.support_vectors_.tolist())),
        coefficients=tuple(machine.dual_coef_[0].tolist()),
        intercept=float(machine.intercept_[0]),
    )


def _machine(cost: float, gamma: float) -> SVC:
    return SVC(C=cost, gamma=gamma, class_weight="balanced")


def _error(rows: Floats, labels: Floats, folds: list[Split], cost: float, gamma: float) -> float:
    error = 0.0
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for training, test in folds:
            answers = _machine(cost, gamma).fit(rows[training], labels[training]).predict(rows[test])
            error += class_weights(labels[test]) @ (answers != labels[test])
    return round(error, 9)
