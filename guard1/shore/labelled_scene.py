"""What the labels of one picture say of the objects that a model found in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from guard1.logbook.label_set import LabelSet
from guard1.logbook.labels import OTHER, UNSURE, Label, Sampled, Search, label_id
from guard1.records import Box, Verdict
from guard1.vision.boxes import overlaps

# A label holds for an object whose box has this intersection over union with its own. People box an animal roughly.
_ANIMAL_OVERLAP = 0.4
# What was called other may be a piece of an animal, which must not pass for the whole.
_OTHER_OVERLAP = 0.5
# The page of formats 1 and 2 did not show labelled crops in whole frames, so reviewers marked those animals again.
_MARKED_AGAIN_OVERLAP = 0.25


class Found(NamedTuple):
    """One object of the log."""

    number: int
    box: Box
    verdict: str
    score: float
    predicted: str
    # How many objects it stands for: above 1 where a crowded frame's rejects were sampled.
    weight: float
    crop: str | None


class Scene(NamedTuple):
    """A usable frame, and what was found in it."""

    row: int
    sha256: str
    model_sha256: str
    objects: list[Found]

    def sampled(self, place: int) -> Sampled:
        return Sampled(sha256=self.sha256, box=self.objects[place].box, model_sha256=self.model_sha256)


class Training(NamedTuple):
    """The labels that a deployment's models learnt from."""

    label_ids: frozenset[str]
    # A model whose card does not list them may have learnt from any that are older than this.
    before_s: float

    def used(self, entry: Label | Search) -> bool:
        return entry.time_s < self.before_s or (bool(self.label_ids) and label_id(entry) in self.label_ids)


class LabelledScene:
    """Its lists have an entry for each of the scene's objects."""

    def __init__(self, scene: Scene, labels: LabelSet, training: Training) -> None:
        self.scene = scene
        self.search = search = labels.searches.get(scene.sha256)
        given = list(labels.boxes.get(scene.sha256, {}).values())
        boxes = [found.box for found in scene.objects]
        least = [_OTHER_OVERLAP if label.label == OTHER else _ANIMAL_OVERLAP for label in given]
        pairs = _pairs(boxes, [label.box for label in given], least)
        self.labels = [given[pairs[place]] if place in pairs else None for place in range(len(boxes))]
        # The labels of animals that no object stands for.
        self.marks = [it for place, it in enumerate(given) if place not in pairs.values() and it.label != OTHER]

        unjudged = search.unjudged or () if search else ()
        counted = [place for place, found in enumerate(scene.objects) if found.verdict == Verdict.COUNTED]
        still_open = {counted[place] for place in _pairs([boxes[place] for place in counted], unjudged, _OTHER_OVERLAP)}
        # A box that nobody judged may be an animal, and is only allowed for while the model still counts it.
        self.is_searched = bool(search and search.outcome == "searched" and len(still_open) == len(unjudged))
        if search and search.unjudged is not None:
            self._drop_marks_made_again()

        # The search has decided what the object is.
        self.is_settled = [self.is_searched and place not in still_open for place in range(len(boxes))]
        self.answers = [
            label.label if label else OTHER if is_settled else None
            for label, is_settled in zip(self.labels, self.is_settled, strict=True)
        ]
        self.search_trained = bool(self.is_searched and search and training.used(search))
        self.trained = [
            bool(label and training.used(label)) or (is_settled and self.search_trained)
            for label, is_settled in zip(self.labels, self.is_settled, strict=True)
        ]

    def _drop_marks_made_again(self) -> None:
        crops = [it.box for it in self.labels if it and it.how != "drawn" and it.label not in (OTHER, UNSURE)]
        again = _pairs([mark.box for mark in self.marks], crops, _MARKED_AGAIN_OVERLAP)
        self.marks = [mark for place, mark in enumerate(self.marks) if place not in again]


def _pairs(first: Sequence[Box], second: Sequence[Box], least_overlap: float | Sequence[float]) -> dict[int, int]:
    """Places in `first`, each with its partner in `second`. The closest fits are paired first, and each box once."""
    if not first or not second:
        return {}
    fits = overlaps(np.array(first, float), np.array(second, float))
    rows, columns = np.nonzero(fits >= np.array(least_overlap))
    order = np.argsort(-fits[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    return pairs
