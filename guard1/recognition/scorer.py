"""What every kind of model does: it finds the objects in one frame, and scores them."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from guard1.errors import ModelError
from guard1.recognition.card import Card
from guard1.records import FEATURE_NAMES, Box, Roi, Verdict
from guard1.vision.arrays import Boxes, Floats
from guard1.vision.view import View

# A rejected object is kept as an unknown if it is this long, and its score is this share of the threshold.
_UNKNOWN_LENGTH_PX = 32
_UNKNOWN_SCORE_SHARE = 0.25


class Findings(NamedTuple):
    rois: list[Roi]
    # There was too much in the frame to count it all.
    crowded: bool
    particles: int


class Scores(NamedTuple):
    """One entry for each object."""

    # The total probability of the model's targets.
    target: Floats
    # A position in the model's labels: the likeliest target where `target` is above the threshold, else the likeliest
    # of the rest.
    label: Floats
    # The share of the evolved formulas that voted yes, if the model has any. The last objects may have had no vote.
    ensemble: Floats | None


class Scorer(Struct, frozen=True, kw_only=True):
    """The frozen part of a model. Each kind has a tag of its own in the model's file."""

    def find(self, view: View, card: Card, masks: Boxes | None) -> Findings:
        """Nothing centred in one of `masks`, which are in pixels of the view, is found."""
        raise NotImplementedError

    def score_table(self, features: Floats) -> Floats:
        """A score for each row of the paper's features, where those are all that the model needs."""
        raise ModelError("This model needs images, and was given only features. Give images.")

    def check(self, card: Card) -> None:
        """Raises ValueError if the card does not fit."""


def scores_of(probabilities: Floats, card: Card, votes: Floats | None) -> Scores:
    """`probabilities` has a row for each object, and a column for each of the card's labels."""
    if probabilities.shape[1] != len(card.labels):
        raise ModelError("The model's network does not match its labels. Train it again.")
    is_target = np.array([label in card.targets for label in card.labels])
    target = np.minimum(probabilities @ is_target, 1)
    on_its_side = (target > card.threshold)[:, None] == is_target
    return Scores(target, np.where(on_its_side, probabilities, -1).argmax(axis=1), votes)


def verdict_of(score: float, threshold: float, length_px: float) -> Verdict:
    if score > threshold:
        return Verdict.COUNTED
    unsure = score >= _UNKNOWN_SCORE_SHARE * threshold and length_px >= _UNKNOWN_LENGTH_PX
    return Verdict.UNKNOWN if unsure else Verdict.REJECTED


def rois_of(view: View, card: Card, boxes: Boxes, scores: Scores, features: Floats | None = None) -> list[Roi]:
    """`boxes` are in pixels of the view."""
    votes = [] if scores.ensemble is None else scores.ensemble.tolist()
    votes += [None] * (len(boxes) - len(votes))
    measures = [()] * len(boxes) if features is None else features.tolist()
    columns = view.to_original(boxes).tolist(), boxes[:, 2:].max(axis=1, initial=0).tolist(), scores.label.tolist()
    return [
        Roi(
            box=Box(*box),
            label=card.labels[label],
            verdict=verdict_of(score, card.threshold, length_px),
            score=round(score, 4),
            ensemble_score=vote,
            measures=dict(zip(FEATURE_NAMES, row, strict=False)),
        )
        for box, length_px, label, score, vote, row in zip(
            *columns, scores.target.tolist(), votes, measures, strict=True
        )
    ]
