"""From apparent sizes to true ones, where each animal's range is unknown but all are spread evenly through the water.

Lengths are in steps of their logarithm, where being nearer is a shift whose odds the calibration gives. Without that
allowance the few near animals would make the mean volume several times too large.
"""

import math

import numpy as np

from guard1.config.site import View
from guard1.shore.optics import median_range_m
from guard1.shore.statistics.estimate import Draws

# Seven to a doubling, so that each size class is a whole number of steps.
STEP = math.log(2) / 7

_ROUNDS = 25
# True lengths are taken to follow a mixture of this many log-normal distributions. A freer shape would explain each
# animal that came very near as a giant.
_PARTS = 2
# Each part is fitted as if it also held a few animals whose lengths vary by the usual amount, in natural logs.
_PRIOR_ANIMALS, _PRIOR_SD = 5, 0.3


def far_shift(view: View | None) -> float:
    """What takes the logarithm of a length at the stated scale to that in the farthest step of range."""
    nearest = _nearest_share(view)
    return -math.log(median_range_m(nearest, 1)) - STEP / 2 if nearest is not None else 0


def _nearest_share(view: View | None) -> float | None:
    """The least range over the greatest. Without ranges, every animal is taken to be at the stated scale."""
    return view.near_m / view.far_m if view and view.near_m is not None and view.far_m else None


def blur(view: View | None, steps: int) -> Draws:
    """The chance of each apparent length, in the rows, for each true length, in the columns."""
    if (nearest := _nearest_share(view)) is None:
        return np.eye(steps, dtype=np.float32)
    # The share of the water that is nearer than each step of range.
    nearer = np.maximum(np.exp(-3 * STEP * np.arange(steps + 1)), nearest**3)
    chances = -np.diff(nearer) / (1 - nearer[-1])
    nearness = np.subtract.outer(np.arange(steps), np.arange(steps))
    return np.where(nearness >= 0, chances[nearness.clip(min=0)], 0).astype(np.float32)


def true_lengths(apparent: Draws, blurs: Draws) -> Draws:
    """The distribution that explains what was seen, by expectation-maximisation.

    `apparent` is lights by steps by cases, and `blurs` has a matrix for each light. The result is steps by cases.
    """
    steps, cases = apparent.shape[1:]
    stacked, seen = blurs.reshape(-1, steps), apparent.reshape(-1, cases)
    log_length = np.arange(steps, dtype=np.float32) * STEP
    shorter = apparent.sum(axis=0).cumsum(axis=0)
    # Parts by cases. They start at even shares of the way through what was seen.
    means = np.array(
        [log_length[(shorter < shorter[-1] * (part + 0.5) / _PARTS).sum(axis=0)] for part in range(_PARTS)]
    )
    sds, animals = np.full_like(means, _PRIOR_SD), np.ones_like(means)
    for _ in range(_ROUNDS):
        squares = (log_length[:, None] - means[:, None]) ** 2
        heights = np.exp(np.maximum(squares * (-0.5 / sds**2)[:, None], -30)) * (animals / sds)[:, None]
        true = heights.sum(axis=0)
        explained = heights * (stacked.T @ (seen / np.maximum(stacked @ true, 1e-30)))
        animals = explained.sum(axis=1) + 1e-6
        means = log_length @ explained / animals
        spread = np.maximum(log_length**2 @ explained - animals * means**2, 0)
        sds = np.sqrt((spread + _PRIOR_ANIMALS * _PRIOR_SD**2) / (animals + _PRIOR_ANIMALS))
        animals += 2
    return np.asarray(true / true.sum(axis=0), np.float32)
