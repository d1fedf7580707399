"""Logistic regression that is drawn towards earlier weights, so that a few labels adjust them and no more."""

import numpy as np
from scipy.optimize import minimize

from guard1.recognition.runtime import softmax
from guard1.vision.arrays import Floats


def nudged(inputs: Floats, classes: Floats, first_weights: Floats, leeway: Floats) -> Floats:
    """A column of weights for each class. The first input is a constant 1.

    Before any label, the weights of a class are taken to be its first ones, plus `leeway` times unit noise. That is a
    square matrix, with a row for each input.
    """
    centre = np.append(0, inputs[:, 1:].mean(axis=0))
    scaled, first_logits = (inputs - centre) @ leeway, inputs @ first_weights
    truth = np.eye(first_weights.shape[1])[classes]

    def loss(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(first_weights.shape)
        shares = softmax(first_logits + scaled @ change)
        surprise = -np.log(np.maximum(np.vecdot(shares, truth), 1e-300)).sum()
        return surprise + flat @ flat / 2, (scaled.T @ (shares - truth) + change).ravel()

    best = minimize(loss, np.zeros(first_weights.size), jac=True, method="L-BFGS-B").x
    change = leeway @ best.reshape(first_weights.shape)
    change[0] -= centre @ change
    weights: Floats = first_weights + change
    return weights
