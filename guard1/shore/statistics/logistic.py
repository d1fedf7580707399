"""Draws from the posterior of a logistic regression whose coefficients have standard normal priors."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from guard1.shore.deployment import Floats, Indices

_TRAJECTORIES = 6
_LEAPS = 4
_STEP = 0.35


def posterior_draws(
    design: Floats, offset: Floats, hits: Floats, trials: Floats, draws: int, rng: np.random.Generator
) -> Floats:
    """Coefficients, one draw a column. Each row of the design had so many `hits` in so many `trials`.

    Laplace's approximation is too high where few objects of a kind are animals, which is the usual case. So it only
    starts and scales a short run of Hamiltonian Monte Carlo, with one chain for each draw.
    """
    mode, curvature = _mode(design, offset, hits, trials)
    scale = np.linalg.inv(np.linalg.cholesky(curvature)).T

    def energy(position: Floats) -> Floats:
        coefficients = mode[:, None] + scale @ position
        return _energy(design, offset, hits, trials, coefficients)

    # The leaps need not be exact, since the energy decides whether they are kept. Single precision halves their time.
    terms, at_mode = (design @ scale).astype(np.float32), (offset + design @ mode).astype(np.float32)[:, None]
    seen, tried = hits.astype(np.float32)[:, None], trials.astype(np.float32)[:, None]

    def gradient(position: Floats) -> Floats:
        residuals = tried * (0.5 + 0.5 * np.tanh((at_mode + terms @ position.astype(np.float32)) / 2)) - seen
        return np.asarray(terms.T @ residuals + scale.T @ (mode[:, None] + scale @ position))

    position = rng.standard_normal((len(mode), draws))
    current = energy(position)
    for _ in range(_TRAJECTORIES):
        momentum = rng.standard_normal(position.shape)
        before = current + (momentum**2).sum(axis=0) / 2
        step = _STEP * rng.uniform(0.5, 1.2, draws)
        moved = position
        for _ in range(_LEAPS):
            moved = moved + step / 2 * momentum
            momentum = momentum - step * gradient(moved)
            moved = moved + step / 2 * momentum
        reached = energy(moved)
        is_kept = rng.exponential(size=draws) > reached + (momentum**2).sum(axis=0) / 2 - before
        position, current = np.where(is_kept, moved, position), np.where(is_kept, reached, current)
    return np.asarray(mode[:, None] + scale @ position)


def logit_draws(
    design: Floats, offset: float, cells: Indices, is_hit: ArrayLike, draws: int, rng: np.random.Generator
) -> Floats:
    """Each row of the design is a cell, and gets draws of its logit. `cells` and `is_hit` describe each trial."""
    seen, which, trials = np.unique(cells, return_inverse=True, return_counts=True)
    hits = np.bincount(which, np.asarray(is_hit, float), len(seen)).astype(float)
    coefficients = posterior_draws(design[seen], np.full(len(seen), offset), hits, trials.astype(float), draws, rng)
    return design @ coefficients + offset


def _energy(design: Floats, offset: Floats, hits: Floats, trials: Floats, coefficients: Floats) -> Floats:
    """Minus the log posterior of each column."""
    logits = offset[:, None] + design @ coefficients
    return np.asarray(trials @ np.logaddexp(0, logits) - hits @ logits + (coefficients**2).sum(axis=0) / 2)


def _mode(design: Floats, offset: Floats, hits: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """Newton's method, taking the best of several step lengths."""
    mode = np.zeros(design.shape[1])
    for _ in range(50):
        share = expit(offset + design @ mode)
        curvature = design.T @ (design * (trials * share * (1 - share))[:, None]) + np.eye(len(mode))
        step = np.linalg.solve(curvature, design.T @ (hits - trials * share) - mode)
        if np.abs(step).max() < 1e-4:
            break
        tried = mode[:, None] + step[:, None] * 0.5 ** np.arange(12)
        mode = tried[:, _energy(design, offset, hits, trials, tried).argmin()]
    return mode, curvature
