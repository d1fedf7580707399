"""Frozen convolutional classifiers of crops, alone or behind cheaper stages."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from guard1.recognition.classifiers import Ensemble
from guard1.recognition.runtime import channels_first, run_onnx, softmax
from guard1.recognition.scoring import CropSource, RegionScorer
from guard1.vision.arrays import Crops, Floats
from guard1.vision.crops import halved, normalised

# Bounds the memory of the layers in a crowded frame.
_PIXELS_AT_ONCE = 32 * 48**2


class Glance(Struct, frozen=True, kw_only=True):
    """A tiny network on crops of half the size, whose two logits are for (hopeless, worth a look)."""

    onnx: bytes
    dismiss_below: Annotated[float, Meta(ge=0, le=1)]

    def interest(self, crops: Crops) -> Floats:
        return softmax(_logits(self.onnx, halved(crops)))[:, -1]


class Network(RegionScorer, frozen=True, kw_only=True, tag="network"):
    """Takes n × channels × crop_px × crop_px normalised crops, and gives one logit for each label."""

    crop_px: Annotated[int, Meta(ge=8, le=512)]
    onnx: bytes
    # A crop is unsure when the labels after the first have a total chance above one limit, and none of them reaches
    # the other. It is then judged by the average over this many of its flips and turns.
    unsure: tuple[float, float] = (0, 0)
    views: Annotated[int, Meta(ge=2, le=8)] = 4

    def probabilities(self, crops: Crops) -> Floats:
        logits = _logits(self.onnx, crops)
        shares = softmax(logits)
        low, high = self.unsure
        if len(unsure := np.flatnonzero((shares[:, 0] < 1 - low) & (shares[:, 1:] < high).all(axis=1))):
            others = _logits(self.onnx, np.concatenate(_other_views(crops[unsure])[: self.views - 1]))
            total = logits[unsure] + others.reshape(self.views - 1, len(unsure), -1).sum(axis=0)
            shares[unsure] = softmax(total / self.views)
        return shares

    def judge(self, features: Floats, crops: CropSource, labels: int) -> tuple[Floats, None]:
        return self.probabilities(crops(np.arange(len(features)), self.crop_px)), None


class Cascade(RegionScorer, frozen=True, kw_only=True, tag="cascade"):
    """The network sees only the regions to which the ensemble gives at least `gate`, and which survive a glance."""

    ensemble: Ensemble
    gate: Annotated[float, Meta(ge=0, le=1)]
    network: Network
    glance: Glance | None = None

    def judge(self, features: Floats, crops: CropSource, labels: int) -> tuple[Floats, Floats]:
        votes = self.ensemble.score(features)
        seen = np.flatnonzero(votes >= self.gate)
        cut = crops(seen, self.network.crop_px)
        if self.glance and len(seen):
            worth_a_look = self.glance.interest(cut) >= self.glance.dismiss_below
            seen, cut = seen[worth_a_look], cut[worth_a_look]
        found = self.network.probabilities(cut) if len(seen) else np.empty((0, labels))
        probabilities = np.zeros((len(features), found.shape[1]))
        probabilities[seen] = found
        return probabilities, votes


def classify(onnx: bytes, crops: Crops, outputs: Sequence[str] = ("logits",)) -> list[Floats]:
    """Each named output, with a row for each crop."""
    step = max(1, _PIXELS_AT_ONCE // crops.shape[1] ** 2)
    batches = (channels_first(crops[start : start + step]) for start in range(0, len(crops), step))
    values = [run_onnx(onnx, normalised(batch), outputs) for batch in batches]
    return [np.concatenate(parts).reshape(len(crops), -1) for parts in zip(*values, strict=True)]


def _logits(onnx: bytes, crops: Crops) -> Floats:
    return classify(onnx, crops)[0]


def _other_views(crops: Crops) -> list[Crops]:
    flipped = crops.swapaxes(1, 2)
    turns = [crops[:, ::-1, ::-1], flipped[:, ::-1], flipped[:, :, ::-1]]
    return [*turns, flipped, *(turn.swapaxes(1, 2) for turn in turns)]
