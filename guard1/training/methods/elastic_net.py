"""`--method elastic-net`: equation 2 of the GUARD1 paper, minimised in the two stages of its section 2.4.1."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram, ridge_regression

from guard1.recognition.classifiers import Linear, Scaling
from guard1.recognition.model import Model
from guard1.records import FEATURE_NAMES
from guard1.training.examples import Examples
from guard1.training.protocol import inner_splits
from guard1.training.scaling import USUAL_POWERS, class_weights, fit_scaling
from guard1.training.task import Task
from guard1.vision.arrays import Floats

_FOLDS = 5
# From the most to the least regularised, so that ties go to the simpler model. τ is a share of the value that leaves
# no feature.
_TAU_SHARES = np.logspace(-0.25, -6, 24)
_MUS = np.logspace(1, -10, 12)
_STAGE_ONE_MU = 1e-8
# A high power of a size would explode on an animal larger than any in training.
_BOUNDED = ("eccentricity", "solidity", "entropy", "contrast")
_POWERS = [(0, 0.5, 1, 2, 4) if name in _BOUNDED else (0, 0.5, 1) for name in FEATURE_NAMES]


def fit(task: Task) -> Model:
    examples = task.examples()
    return task.model("elastic-net", fit_linear(examples, task.options.seed), examples)


def fit_linear(examples: Examples, seed: int) -> Linear:
    labels = examples.positive
    scaling = _straightest_scaling(examples.features, labels)
    scaled = scaling.apply(examples.features)
    folds = inner_splits(labels, examples.groups, _FOLDS, seed)

    def least_error(rows: Floats, candidates: list[tuple[Floats, Floats]]) -> int:
        """Each fold has a column of weights, and an intercept, for each candidate."""
        errors = [
            class_weights(labels[test]) @ ((rows[test] @ weights + intercepts > 0) != labels[test, None])
            for (_, test), (weights, intercepts) in zip(folds, candidates, strict=True)
        ]
        return int(np.sum(errors, axis=0).round(9).argmin())

    tau = least_error(scaled, [_lasso(scaled[rows], labels[rows]) for rows, _ in folds])
    used = _lasso(scaled, labels)[0][:, tau] != 0
    weights = np.zeros(len(FEATURE_NAMES))
    if not used.any():
        return Linear(scaling=scaling, weights=tuple(weights.tolist()), intercept=0.0)

    chosen = scaled[:, used]
    mu = _MUS[least_error(chosen, [_ridge(chosen[rows], labels[rows], _MUS) for rows, _ in folds])]
    coefficients, intercepts = _ridge(chosen, labels, np.array([mu]))
    weights[used] = coefficients[:, 0]
    return Linear(scaling=scaling, weights=tuple(weights.tolist()), intercept=float(intercepts[0]))


def _straightest_scaling(features: Floats, labels: Floats) -> Scaling:
    """Chooses each feature's power in turn for the least squared error. A linear model cannot bend a feature itself."""

    def error(powers: Floats) -> float:
        scaled = fit_scaling(features, powers).apply(features)
        weights, intercept = _ridge(scaled, labels, np.array([1e-6]))
        return float(class_weights(labels) @ (scaled @ weights[:, 0] + intercept - np.where(labels, 1, -1)) ** 2)

    powers = USUAL_POWERS
    for position, choices in [*enumerate(_POWERS)] * 2:
        powers = min((np.where(np.arange(len(powers)) == position, power, powers) for power in choices), key=error)
    return fit_scaling(features, powers)


def _centred(rows: Floats, labels: Floats) -> tuple[Floats, Floats, Floats]:
    """X and Y of equation 2 over √n, with both classes weighing the same, and the mean that X had."""
    weights = class_weights(labels)
    mean = weights @ rows
    return (rows - mean) * np.sqrt(weights)[:, None], np.where(labels, 1, -1) * np.sqrt(weights), mean


def _lasso(rows: Floats, labels: Floats) -> tuple[Floats, Floats]:
    x, y, mean = _centred(rows, labels)
    gram = x.T @ x + _STAGE_ONE_MU * np.eye(x.shape[1])
    # The three axes are close to collinear. Where the path cannot go on it stops, and its last point serves.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        taus, _, path = lars_path_gram(x.T @ y, gram, n_samples=1, method="lasso")
    weights = np.array([np.interp(_TAU_SHARES * taus[0], taus[::-1], steps[::-1]) for steps in path])
    return weights, -mean @ weights


def _ridge(rows: Floats, labels: Floats, mus: Floats) -> tuple[Floats, Floats]:
    x, y, mean = _centred(rows, labels)
    weights = ridge_regression(x, np.tile(y[:, None], len(mus)), mus, check_input=False).reshape(len(mus), -1).T
    return weights, -mean @ weights
