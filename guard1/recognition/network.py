"""Frozen networks, run by OpenCV."""

from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct

from guard1.errors import ModelError
from guard1.recognition.classifiers import Ensemble
from guard1.vision.arrays import Crops, Floats
from guard1.vision.crops import halved, normalised

# Bounds the memory of the layers in a crowded frame.
_BATCH = 32


class Glance(Struct, frozen=True, kw_only=True):
    """A tiny network on crops of half the size, whose two logits are for (hopeless, worth a look)."""

    onnx: bytes
    dismiss_below: Annotated[float, Meta(ge=0, le=1)]

    def interest(self, crops: Crops) -> Floats:
        return _softmax(_logits(self.onnx, halved(crops)))[:, -1]


class Network(Struct, frozen=True, kw_only=True, tag="network"):
    """Takes n × 1 × crop_px × crop_px normalised crops, and gives one logit for each of the model's labels."""

    crop_px: Annotated[int, Meta(ge=8, le=512)]
    onnx: bytes
    # A crop whose chance of not being the first label is in this range is also seen turned three ways, and the views
    # are averaged.
    unsure: tuple[float, float] = (0, 0)

    def probabilities(self, crops: Crops) -> Floats:
        logits = _logits(self.onnx, crops)
        shares = _softmax(logits)
        chances = 1 - shares[:, 0]
        if len(unsure := np.flatnonzero((chances > self.unsure[0]) & (chances < self.unsure[1]))):
            again = crops[unsure]
            views = np.concatenate([again[:, ::-1, ::-1], again.mT[:, ::-1], again.mT[:, :, ::-1]])
            turned = _logits(self.onnx, views).reshape(3, len(unsure), -1)
            shares[unsure] = _softmax((logits[unsure] + turned.sum(axis=0)) / 4)
        return shares


class Cascade(Struct, frozen=True, kw_only=True, tag="cascade"):
    """The network sees only the regions to which the ensemble gives at least `gate`, and which survive a glance."""

    ensemble: Ensemble
    gate: Annotated[float, Meta(ge=0, le=1)]
    network: Network
    glance: Glance | None = None


def _logits(onnx: bytes, crops: Crops) -> Floats:
    batches = (crops[start : start + _BATCH, None].astype(np.float32) for start in range(0, len(crops), _BATCH))
    return np.concatenate([run_onnx(onnx, normalised(batch)) for batch in batches]).reshape(len(crops), -1)


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def run_onnx(onnx: bytes, batch: Floats) -> Floats:
    try:
        net = _loaded(onnx)
        net.setInput(batch)
        return net.forward()
    except cv2.error as error:
        raise ModelError(f"OpenCV cannot run the model's network ({error.err}). Train it again.") from error


@lru_cache(maxsize=4)
def _loaded(onnx: bytes) -> cv2.dnn.Net:
    return cv2.dnn.readNetFromONNX(np.frombuffer(onnx, np.uint8))
