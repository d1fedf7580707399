"""Adapts the default model to one site. Its networks stay frozen, so this is quick and needs no torch."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from guard1.recognition.classifiers import Scaling
from guard1.recognition.colour_cascade import ColourCascade
from guard1.recognition.model import Model
from guard1.recognition.runtime import softmax
from guard1.recognition.scenery import USUAL_SHRINK, Scenery
from guard1.recognition.sightings import sight
from guard1.recognition.site import (
    IS_PATCH,
    SEEN_COLUMNS,
    TERMINAL_COLUMNS,
    VERDICT,
    Evidence,
    SiteHead,
    gather_evidence,
    resemblances,
)
from guard1.training.data.dataset import LabelledFrame, labels_of
from guard1.training.data.splits import fold_numbers
from guard1.training.examples import pictured
from guard1.training.matching import UNKNOWN, UNMARKED, mark_labels, owners_of
from guard1.training.nudging import nudged
from guard1.training.opening import opened
from guard1.training.pictures import Pictured, spread_sample
from guard1.training.scenery import scenery_of
from guard1.training.task import Task, best_threshold
from guard1.vision.arrays import Floats, Grey
from guard1.vision.boxes import nesting, overlaps
from guard1.vision.candidates import find_candidates
from guard1.vision.decode import Picture
from guard1.vision.view import view_of

_FEWEST_EXAMPLES = 2
_SCENERY_FRAMES = 40
_EXEMPLARS = 200
# How far each input may move the log odds before many labels agree. A trait says less than a terminal does.
_CONSTANT_LEEWAY, _TERMINAL_LEEWAY, _TRAIT_LEEWAY, _APPEARANCE_LEEWAY = 4.0, 0.7, 0.15, 4.0
_ON_ANIMAL, _ROUGH_FIT = 0.5, 0.06
_FOLDS = 5
_LOWEST_THRESHOLD = 0.15


class _Examples(NamedTuple):
    evidence: Evidence
    labels: Floats
    groups: Floats


def adapt(task: Task, start: Model, cascade: ColourCascade) -> Model:
    items = pictured(task.dataset)
    frames = [item for item in items if isinstance(item, LabelledFrame)]
    scenery = scenery_of(list(task.each_picture(partial(_small_view, task), spread_sample(frames, _SCENERY_FRAMES))))
    cascade = replace(cascade, lookout=opened(task, cascade.lookout, scenery, items))
    parts = [part for part in task.each_picture(partial(_examples, task, cascade, scenery), items) if part]
    task.check_enough(Counter(label for part in parts for label in part.labels.tolist()), _FEWEST_EXAMPLES)
    evidence = Evidence(*map(np.concatenate, zip(*(part.evidence for part in parts), strict=True)))

    card = start.card
    new = tuple(label for label in task.labels if label not in card.labels)
    includes = tuple(label for label, target in task.targets.items() if label != target)
    card = replace(card, labels=card.labels + new, targets=card.targets + new, includes=includes)
    classes = np.array([card.labels.index(label) for part in parts for label in part.labels])
    first = _first_head(start, cascade, scenery, evidence, len(new))
    fit = partial(_fitted, first, rng=np.random.default_rng(task.options.seed))

    # Each example is scored by a head that never saw its clip or its day.
    is_target, scores = np.isin(card.labels, card.targets), np.empty(len(classes))
    groups = [group for part in parts for group in part.groups]
    folds = fold_numbers(is_target[classes].tolist(), groups, _FOLDS, task.options.seed)
    for held in (folds == fold for fold in np.unique(folds)):
        head = fit(evidence.only(~held), classes[~held]) if not held.all() else fit(evidence, classes)
        scores[held] = softmax(head.logits(evidence.only(held))) @ is_target
    animals = sum(label in task.targets for item in items for label in labels_of(item))
    threshold = _threshold(scores, is_target[classes], animals)
    scorer = replace(cascade, site=fit(evidence, classes))
    return Model(card=replace(card, threshold=round(threshold, 4)), scorer=scorer)


def _threshold(scores: Floats, is_target: Floats, animals: int) -> float:
    """For scores that are true chances, half of the best F1 score is the threshold that gives it.

    Among a few dozen animals, that is far steadier than the threshold at which the best score happened to fall.
    """
    counted = scores > best_threshold(scores, is_target, np.ones(len(scores)))
    return max(float((counted & is_target).sum() / (counted.sum() + animals)), _LOWEST_THRESHOLD)


def _small_view(task: Task, _: Pictured, picture: Picture) -> Grey:
    return view_of(picture, task.vision).pyramid[USUAL_SHRINK]


def _examples(
    task: Task, cascade: ColourCascade, scenery: Scenery, item: Pictured, picture: Picture
) -> _Examples | None:
    view = view_of(picture, task.vision)
    sightings = sight(cascade.lookout, view.pyramid, find_candidates(view.pyramid, task.vision).boxes)
    verdicts = cascade.beliefs(sightings, cascade.votes(sightings))
    if not (evidence := gather_evidence(view.pyramid, scenery, sightings, verdicts)):
        return None
    boxes = view.to_original(evidence.boxes)
    owners = owners_of(boxes, item)
    if isinstance(item, LabelledFrame):
        # A patch's box is rough, so one on an animal is no mistake even if it fits badly.
        animals = np.array([mark.box for mark in item.marks if mark.label in task.targets]).reshape(-1, 4)
        on_animal = ((nesting(boxes, animals) > _ON_ANIMAL) & (overlaps(boxes, animals) > _ROUGH_FIT)).any(axis=1)
        owners[on_animal & (owners == UNMARKED) & (evidence.seen[:, IS_PATCH] == 1)] = UNKNOWN
    known = owners != UNKNOWN
    labels = mark_labels(item, task.targets)[owners[known]]
    return _Examples(evidence.only(known), labels, np.full(len(labels), item.group, object))


def _first_head(
    start: Model, cascade: ColourCascade, scenery: Scenery, evidence: Evidence, new_labels: int
) -> SiteHead:
    """It gives the verdict of the model that is adapted, and makes a new taxon unlikely."""
    if not (head := cascade.site):
        centre, spread = evidence.appearances.mean(axis=0), evidence.appearances.std(axis=0) + 0.05
        scaling = Scaling(powers=(1,) * len(centre), centre=tuple(centre.tolist()), spread=tuple(spread.tolist()))
        weights = np.zeros((2, SEEN_COLUMNS))
        weights[1, VERDICT] = 1
        head = SiteHead(scenery=scenery, scaling=scaling, exemplars=(), weights=_rows(weights))
    constant, *others = head.weights[start.card.labels.index(start.card.targets[0])]
    return replace(head, scenery=scenery, weights=head.weights + ((constant - 1, *others),) * new_labels)


def _fitted(first: SiteHead, evidence: Evidence, classes: Floats, rng: np.random.Generator) -> SiteHead:
    scaled, present = first.scaling.apply(evidence.appearances), np.unique(classes)
    each = _EXEMPLARS // len(present) + 1
    new = np.vstack([rng.permutation(scaled[classes == kind])[:each] for kind in present]).round(4)
    exemplars = np.vstack([np.reshape(first.exemplars, (-1, scaled.shape[1])), new])
    first_weights = np.pad(np.array(first.weights).T, ((0, len(new)), (0, 0)))
    inputs = np.hstack([evidence.seen, resemblances(scaled, exemplars)])
    weights = nudged(inputs, classes, first_weights, _leeway(evidence.seen, exemplars))
    return replace(first, exemplars=_rows(exemplars), weights=_rows(weights.T))


def _leeway(seen: Floats, exemplars: Floats) -> Floats:
    bodies = seen[seen[:, IS_PATCH] == 0]
    spread = bodies.std(axis=0) if len(bodies) > 1 else np.ones(SEEN_COLUMNS)
    # An input that hardly varies here must not gain a large weight.
    spread += 0.1 * spread.mean() + 1e-3
    leeway = np.where(np.arange(SEEN_COLUMNS) < TERMINAL_COLUMNS.stop, _TERMINAL_LEEWAY, _TRAIT_LEEWAY) / spread
    leeway[0], leeway[IS_PATCH] = _CONSTANT_LEEWAY, 2 * _TERMINAL_LEEWAY
    # Exemplars that are alike share their leeway, so that a common appearance has no more than a rare one.
    strengths, directions = np.linalg.eigh(resemblances(exemplars, exemplars))
    matrix = np.diag(np.pad(leeway, (0, len(exemplars))))
    matrix[SEEN_COLUMNS:, SEEN_COLUMNS:] = _APPEARANCE_LEEWAY * directions / np.sqrt(strengths + 0.01)
    return matrix


def _rows(matrix: Floats) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, matrix.tolist()))
