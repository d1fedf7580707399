"""Frozen binary classifiers on a row of numbers: the eleven features, unless the model names others.

Each gives a score from 0 to 1, and says yes above a half.
"""

from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from guard1.recognition.card import Card
from guard1.recognition.formula import Formula, Program, check_formula
from guard1.recognition.scoring import CropSource, RegionScorer
from guard1.records import FEATURE_NAMES
from guard1.vision.arrays import Floats

_LOG_FLOOR = 1e-3
_EACH_FEATURE = Meta(min_length=len(FEATURE_NAMES), max_length=len(FEATURE_NAMES))
PerFeature = Annotated[tuple[float, ...], _EACH_FEATURE]


class Scaling(Struct, frozen=True, kw_only=True):
    """A feature becomes (x − centre) / spread, where x is its value to its power, or its logarithm for a power of 0."""

    powers: tuple[float, ...]
    centre: tuple[float, ...]
    spread: tuple[Annotated[float, Meta(gt=0)], ...]

    def __post_init__(self) -> None:
        if not len(self.powers) == len(self.centre) == len(self.spread):
            raise ValueError("a scaling needs a power, a centre and a spread for each input")

    def apply(self, features: Floats) -> Floats:
        scaled: Floats = (raised(features, np.array(self.powers)) - self.centre) / self.spread
        return scaled


def raised(features: Floats, powers: Floats) -> Floats:
    return np.where(
        powers == 0, np.log(np.maximum(features, _LOG_FLOOR)), np.sign(features) * np.abs(features) ** powers
    )


class Classifier(RegionScorer, frozen=True, kw_only=True):
    scaling: Scaling

    def score(self, features: Floats) -> Floats:
        raise NotImplementedError

    def score_table(self, features: Floats) -> Floats:
        return self.score(features)

    def judge(self, features: Floats, crops: CropSource, labels: int) -> tuple[Floats, Floats | None]:
        scores = self.score(features)
        return np.column_stack([1 - scores, scores]), None

    def check(self, card: Card) -> None:
        if len(card.labels) != 2 or len(self.scaling.powers) != len(FEATURE_NAMES):
            raise ValueError("a classifier on features has two labels and eleven inputs")


class Ensemble(Classifier, frozen=True, kw_only=True, dict=True, tag="ensemble"):
    """Equation 6 of the GUARD1 paper. The score is the share of members that vote yes."""

    members: Annotated[tuple[Formula, ...], Meta(min_length=1, max_length=1000)]
    inputs: tuple[str, ...] = FEATURE_NAMES

    def __post_init__(self) -> None:
        if len(self.inputs) != len(self.scaling.powers):
            raise ValueError("the scaling does not match the inputs")
        for member in self.members:
            check_formula(member, self.inputs)

    @cached_property
    def _program(self) -> Program:
        return Program(self.members, self.inputs)

    def score(self, features: Floats) -> Floats:
        blocks = np.array_split(features, len(features) // 10_000 + 1)
        return np.concatenate([(self._program(self.scaling.apply(block)) > 0).mean(axis=0) for block in blocks])

    def judge(self, features: Floats, crops: CropSource, labels: int) -> tuple[Floats, Floats]:
        probabilities, _ = super().judge(features, crops, labels)
        return probabilities, probabilities[:, 1]


class Linear(Classifier, frozen=True, kw_only=True, tag="linear"):
    weights: PerFeature
    intercept: float

    def score(self, features: Floats) -> Floats:
        return _squashed(self.scaling.apply(features) @ self.weights + self.intercept)


class Kernel(Classifier, frozen=True, kw_only=True, dict=True, tag="kernel"):
    """A support vector machine with the Gaussian kernel of equation 4, on the features at the positions `used`."""

    used: tuple[Annotated[int, Meta(ge=0, lt=len(FEATURE_NAMES))], ...]
    gamma: float
    support: Annotated[tuple[tuple[float, ...], ...], Meta(min_length=1)]
    coefficients: tuple[float, ...]
    intercept: float

    def __post_init__(self) -> None:
        if len(self.coefficients) != len(self.support) or any(len(row) != len(self.used) for row in self.support):
            raise ValueError("the support vectors do not match their coefficients")

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.support), np.array(self.coefficients)

    def score(self, features: Floats) -> Floats:
        support, coefficients = self._arrays
        rows = self.scaling.apply(features)[:, self.used]
        margins = [
            np.exp(-self.gamma * squared_distances(block, support)) @ coefficients
            for block in np.array_split(rows, len(rows) // 256 + 1)
        ]
        return _squashed(np.concatenate(margins) + self.intercept)


def squared_distances(first: Floats, second: Floats) -> Floats:
    distances: Floats = np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * first @ second.T
    return distances


def _squashed(margins: Floats) -> Floats:
    scores: Floats = 0.5 + np.tanh(margins) / 2
    return scores
