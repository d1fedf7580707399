"""A value for each bin, with draws of what else it could be."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from guard1.shore.deployment import Floats

Draws = NDArray[np.float32]
TAILS = (0.025, 0.975)


class Estimate(NamedTuple):
    best: Floats
    # Bins by draws. Estimates of one deployment have the same error of calibration in the same column.
    draws: Draws

    def times(self, factor: "Estimate | None") -> "Estimate":
        return Estimate(self.best * factor.best, self.draws * factor.draws) if factor else self

    def interval(self) -> Floats:
        """Three columns: the best value, and the ends of its 95% interval."""
        last = self.draws.shape[1] - 1
        low, high = np.sort(self.draws, axis=1)[:, [round(tail * last) for tail in TAILS]].T
        return np.column_stack([self.best, np.minimum(low, self.best), np.maximum(high, self.best)])


def interval_columns(name: str) -> list[str]:
    return [name, f"{name}_low", f"{name}_high"]
