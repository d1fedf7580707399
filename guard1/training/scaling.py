"""How the eleven features are brought to one scale. A model keeps the scaling that it was trained with."""

import numpy as np

from guard1.recognition.classifiers import Scaling, raised
from guard1.records import FEATURE_NAMES
from guard1.vision.arrays import Floats

# Sizes take logarithms, so that their ratios are differences. Eccentricity crowds towards 1, and a power spreads it.
_POWERS = {"semi_minor_px": 0.5, "eccentricity": 4, "solidity": 1, "grey_std": 0.5, "entropy": 1, "contrast": 0.5}
USUAL_POWERS = np.array([_POWERS.get(name, 0) for name in FEATURE_NAMES], float)


def fit_scaling(features: Floats, powers: Floats = USUAL_POWERS) -> Scaling:
    values = raised(features, powers)
    spread = values.std(axis=0)
    return Scaling(
        powers=tuple(powers.tolist()),
        centre=tuple(values.mean(axis=0).tolist()),
        spread=tuple(np.where(spread > 1e-9, spread, 1).tolist()),
    )


def class_weights(labels: Floats, miss_cost: float = 1.0) -> Floats:
    """Weights that add up to 1, of which the positives together hold `miss_cost` times as much as the negatives."""
    weights: Floats = np.where(labels, miss_cost / labels.sum(), 1 / (~labels).sum()) / (miss_cost + 1)
    return weights
