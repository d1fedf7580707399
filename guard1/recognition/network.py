"""Frozen networks, run by OpenCV."""

from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct

from guard1.errors import ModelError
from guard1.recognition.classifiers import Ensemble
from guard1.vision.arrays import Crops, Floats
from guard1.vision.crops import normalised

# Bounds the memory of the layers in a crowded frame.
_BATCH = 32


class Network(Struct, frozen=True, kw_only=True, tag="network"):
    """Takes n × 1 × crop_px × crop_px normalised crops, and gives one logit for each of the model's labels."""

    crop_px: Annotated[int, Meta(ge=8, le=512)]
    onnx: bytes
    # A crop whose likeliest label is less likely than this is also seen turned three ways, and the views are averaged.
    sure_above: Annotated[float, Meta(ge=0, le=1)] = 0

    def probabilities(self, crops: Crops) -> Floats:
        logits = self._logits(crops)
        if self.sure_above and len(unsure := np.flatnonzero(_softmax(logits).max(axis=1) < self.sure_above)):
            again = crops[unsure]
            views = np.concatenate([again[:, ::-1, ::-1], again.mT[:, ::-1], again.mT[:, :, ::-1]])
            logits[unsure] = (logits[unsure] + self._logits(views).reshape(3, len(unsure), -1).sum(axis=0)) / 4
        return _softmax(logits)

    def _logits(self, crops: Crops) -> Floats:
        batches = (crops[start : start + _BATCH, None].astype(np.float32) for start in range(0, len(crops), _BATCH))
        return np.concatenate([run_onnx(self.onnx, normalised(batch)) for batch in batches]).reshape(len(crops), -1)


class Cascade(Struct, frozen=True, kw_only=True, tag="cascade"):
    """The network sees only the regions to which the ensemble gives at least `gate`."""

    ensemble: Ensemble
    gate: Annotated[float, Meta(ge=0, le=1)]
    network: Network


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


@lru_cache(maxsize=2)
def _loaded(onnx: bytes) -> cv2.dnn.Net:
    return cv2.dnn.readNetFromONNX(np.frombuffer(onnx, np.uint8))
