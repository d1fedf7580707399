"""Logistic regression that is drawn towards earlier weights, so that a few labels adjust them and no more."""

import numpy as np
from scipy.optimize import minimize

from guard1.recognition.runtime import softmax
from guard1.vision.arrays import Floats

# How firmly the weights are held, in examples.
_FIRMNESS = 20.0


def nudged(inputs: Floats, classes: Floats, first_weights: Floats, freedom: Floats) -> Floats:
    """A column of weights for each class. The first input is a constant 1. An input with more freedom moves further."""
    if not len(inputs):
        return first_weights
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
    # The constant is left free. An input that hardly varies here must not gain a large weight.
    centre[0], spread = 0, np.append(1 / _FIRMNESS, spread[1:] + 0.1 * spread[1:].mean() + 1e-3) / freedom
    scaled, first_logits = (inputs - centre) / spread, inputs @ first_weights
    truth = np.eye(first_weights.shape[1])[classes]

    def loss(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(first_weights.shape)
        shares = softmax(first_logits + scaled @ change)
        surprise = -np.log(np.maximum(np.vecdot(shares, truth), 1e-300)).sum()
        return surprise + _FIRMNESS * flat @ flat / 2, (scaled.T @ (shares - truth) + _FIRMNESS * change).ravel()

    change = minimize(loss, np.zeros(first_weights.size), jac=True, method="L-BFGS-B").x.reshape(first_weights.shape)
    change /= spread[:, None]
    change[0] -= centre @ change
    weights: Floats = first_weights + change
    return weights
