"""Scores for the regions of one frame, from any kind of model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from guard1.errors import ModelError
from guard1.recognition.classifiers import Ensemble
from guard1.recognition.detector import Detector
from guard1.recognition.model import Model
from guard1.recognition.network import Cascade, Network
from guard1.vision.arrays import Crops, Floats

# Given the positions of some regions and a side in pixels, returns their crops.
CropSource = Callable[[Floats, int], Crops]


class Scores(NamedTuple):
    """One entry for each region."""

    # The total probability of the model's targets.
    target: Floats
    # A position in the model's labels: the likeliest target where `target` is above the threshold, else the likeliest
    # of the rest.
    label: Floats
    ensemble: Floats | None


def score_regions(model: Model, features: Floats, crops: CropSource) -> Scores:
    scorer, card = model.scorer, model.card
    is_target = np.array([label in card.targets for label in card.labels])
    probabilities = np.zeros((len(features), len(card.labels)))
    if isinstance(scorer, Detector):
        raise ModelError("A detector looks at whole frames, and cannot score regions. Give another kind of model.")
    if isinstance(scorer, Cascade | Network):
        seen, votes = np.arange(len(features)), None
        if isinstance(scorer, Cascade):
            votes = scorer.ensemble.score(features)
            seen = seen[votes >= scorer.gate]
        seen, found = _look(scorer, seen, crops)
        if len(seen):
            if found.shape[1] != len(card.labels):
                raise ModelError("The model's network does not match its labels. Train it again.")
            probabilities[seen] = found
    else:
        probabilities[:, 1] = scorer.score(features)
        probabilities[:, 0] = 1 - probabilities[:, 1]
        votes = probabilities[:, 1] if isinstance(scorer, Ensemble) else None
    target = np.minimum(probabilities @ is_target, 1)
    on_its_side = (target > card.threshold)[:, None] == is_target
    return Scores(target, np.where(on_its_side, probabilities, -1).argmax(axis=1), votes)


def _look(scorer: Cascade | Network, seen: Floats, crops: CropSource) -> tuple[Floats, Floats]:
    """Those of the regions `seen` that reach the network, and its probabilities for them."""
    network, glance = (scorer, None) if isinstance(scorer, Network) else (scorer.network, scorer.glance)
    cut = crops(seen, network.crop_px)
    if glance and len(seen):
        worth_a_look = glance.interest(cut) >= glance.dismiss_below
        seen, cut = seen[worth_a_look], cut[worth_a_look]
    return seen, network.probabilities(cut) if len(seen) else np.empty(0)
