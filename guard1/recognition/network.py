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
    # A crop is unsure when the labels after the first have a total chance above one limit, and none of them reaches
    # the other. It is then judged by the average over this many of its flips and turns.
    unsure: tuple[float, float] = (0, 0)
    views: Annotated[int, Meta(ge=2, le=8)] = 4

    def probabilities(self, crops: Crops) -> Floats:
        logits = _logits(self.onnx, crops)
        shares = _softmax(logits)
        low, high = self.unsure
        if len(unsure := np.flatnonzero((shares[:, 0] < 1 - low) & (shares[:, 1:] < high).all(axis=1))):
            others = _logits(self.onnx, np.concatenate(_other_views(crops[unsure])[: self.views - 1]))
            total = logits[unsure] + others.reshape(self.views - 1, len(unsure), -1).sum(axis=0)
            shares[unsure] = _softmax(total / self.views)
        return shares


class Cascade(Struct, frozen=True, kw_only=True, tag="cascade"):
    """The network sees only the regions to which the ensemble gives at least `gate`, and which survive a glance."""

    ensemble: Ensemble
    gate: Annotated[float, Meta(ge=0, le=1)]
    network: Network
    glance: Glance | None = None


def _other_views(crops: Crops) -> list[Crops]:
    turns = [crops[:, ::-1, ::-1], crops.mT[:, ::-1], crops.mT[:, :, ::-1]]
    return [*turns, crops.mT, *(turn.mT for turn in turns)]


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
        output = net.forward()
    except cv2.error as error:
        raise ModelError(f"OpenCV cannot run the model's network ({error.err}). Train it again.") from error
    # Scores that are not numbers would pass for empty water.
    if not np.isfinite(output).all():
        raise ModelError("The model's network gives no numbers. Train it again.")
    return output


@lru_cache(maxsize=4)
def _loaded(onnx: bytes) -> cv2.dnn.Net:
    return cv2.dnn.readNetFromONNX(np.frombuffer(onnx, np.uint8))
