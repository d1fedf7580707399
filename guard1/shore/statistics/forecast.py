"""How much narrower the interval of a deployment's mean would be after more review.

Each draw of the correction also says how many animals the next labels would hold. The more closely that follows the
draw's mean, against the chance in those labels, the more they will tell (a linear Bayes estimate).
"""

from collections.abc import Sequence

import numpy as np

from guard1.shore.deployment import Deployment, Floats, Indices
from guard1.shore.statistics.bands import Band
from guard1.shore.statistics.correction import Correction, Review


class Forecast:
    def __init__(
        self, deployment: Deployment, review: Review, correction: Correction, per_m3: bool, width: float
    ) -> None:
        """`width` is that of the interval today, which also holds the counting noise that no review removes."""
        frames = deployment.frames
        weights = frames["weight_s"].where(frames["usable"], 0)
        weights = (weights / weights.sum() / (frames["volume_m3"] if per_m3 else 1)).fillna(0).to_numpy()
        self._means = (weights @ correction.objects) @ correction.animals
        self._review, self._correction, self._width = review, correction, width

    def width_after_objects(self, objects: Sequence[tuple[int, int]]) -> float:
        """Each is a frame's row and a band."""
        rows, bands = np.array(objects, np.intp).reshape(-1, 2).T
        return self._width_after(*self._by_band(rows, bands, np.ones(len(rows))))

    def width_after_frames(self, rows: Sequence[int]) -> float:
        totals = self._review.totals[list(rows)]
        places, bands = np.nonzero(totals)
        animals, noise = self._by_band(np.array(rows, np.intp)[places], bands, totals[places, bands])
        in_frames = (self._correction.objects[list(rows)] @ self._correction.animals).sum(axis=0)
        unseen = (in_frames - animals.sum(axis=0)).clip(min=0)
        return self._width_after(np.vstack([animals, unseen]), np.append(noise, unseen.mean()))

    def _by_band(self, rows: Indices, bands: Indices, objects: Floats) -> tuple[Floats, Floats]:
        """Draws of the animals to be expected among so many objects, and the variance of their number by chance."""
        shares = self._correction.shares(rows, bands)
        in_band = (bands == np.arange(len(Band))[:, None]) * objects
        return in_band @ shares, (in_band @ (shares * (1 - shares))).mean(axis=1)

    def _width_after(self, animals: Floats, noise: Floats) -> float:
        covariance = np.cov(self._means, animals)
        with_mean = covariance[0, 1:]
        learnt = with_mean @ np.linalg.pinv(covariance[1:, 1:] + np.diag(noise)) @ with_mean
        own_width = min(float(np.ptp(np.quantile(self._means, [0.025, 0.975]))), self._width)
        return float(np.sqrt(self._width**2 - own_width**2 * learnt / max(covariance[0, 0], 1e-30)))
