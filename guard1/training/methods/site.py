"""Adapts the default model to one site. Its networks stay frozen, so this is quick and needs no torch."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from guard1.logbook.labels import OTHER
from guard1.recognition.colour_cascade import ColourCascade
from guard1.recognition.lookout import Lookout
from guard1.recognition.model import Model
from guard1.recognition.runtime import softmax
from guard1.recognition.sightings import TERMINALS, sight
from guard1.recognition.site import SCENERY_SHRINK, SiteHead, head_inputs
from guard1.training.data.dataset import LabelledFrame, labels_of
from guard1.training.data.splits import fold_numbers
from guard1.training.examples import pictured
from guard1.training.matching import UNKNOWN, mark_labels, owners_of
from guard1.training.nudging import nudged
from guard1.training.pictures import Pictured, map_pictures
from guard1.training.task import Task, best_threshold
from guard1.vision.arrays import Floats, Grey
from guard1.vision.candidates import find_candidates
from guard1.vision.decode import Picture
from guard1.vision.view import view_of

_FEWEST_EXAMPLES = 2
# The early stages open by one of these, in log odds: the least that finds nearly as many of the animals as any does.
_OPENINGS = (0.0, 0.75, 1.5, 3.0)
_NEARLY_ALL = 0.95
_OPENING_PICTURES = 40
# With fewer frames than the first, an animal could pass for scenery.
_SCENERY_FRAMES = 5, 31
# The verdict, the likeness and the terminals each say more than one trait does, so they are held less firmly.
_FREER_INPUTS, _FREEDOM = slice(1, 3 + len(TERMINALS)), 4.0
_FOLDS = 5
_THRESHOLDS = 0.15, 0.85


class _Examples(NamedTuple):
    inputs: Floats
    labels: Floats
    groups: Floats


def adapt(task: Task, start: Model, cascade: ColourCascade) -> Model:
    items = pictured(task.dataset)
    scenery = _scenery(task, [item for item in items if isinstance(item, LabelledFrame)])
    with_animals = [item for item in items if any(label in task.targets for label in labels_of(item))]
    cascade = replace(cascade, lookout=_opened(task, cascade.lookout, _spread(with_animals, _OPENING_PICTURES)))
    parts = [part for part in _each_picture(task, partial(_examples, task, cascade, scenery), items) if part]
    task.check_enough(Counter(label for part in parts for label in part.labels.tolist()), _FEWEST_EXAMPLES)
    inputs, names, groups = map(np.concatenate, zip(*parts, strict=True))

    card = start.card
    new = tuple(label for label in task.labels if label not in card.labels)
    includes = tuple(label for label, target in task.targets.items() if label != target)
    card = replace(card, labels=card.labels + new, targets=card.targets + new, includes=includes)
    classes = np.array([*map(card.labels.index, names)])
    freedom = np.ones(inputs.shape[1])
    freedom[_FREER_INPUTS] = _FREEDOM
    fit = partial(nudged, first_weights=_first_weights(start, cascade, inputs, len(new)), freedom=freedom)

    # Each example is scored by a head that never saw its clip or its day.
    is_target, scores = np.isin(card.labels, card.targets), np.empty(len(classes))
    folds = fold_numbers(is_target[classes].tolist(), groups.tolist(), _FOLDS, task.options.seed)
    for held in (folds == fold for fold in np.unique(folds)):
        scores[held] = softmax(inputs[held] @ fit(inputs[~held], classes[~held])) @ is_target
    threshold = float(np.clip(best_threshold(scores, is_target[classes], np.ones(len(scores))), *_THRESHOLDS))

    weights = tuple(map(tuple, fit(inputs, classes).T.tolist()))
    site = SiteHead(weights=weights, scenery_png=cv2.imencode(".png", scenery)[1].tobytes())
    return Model(card=replace(card, threshold=round(threshold, 4)), scorer=replace(cascade, site=site))


def _each_picture(task: Task, work: Callable[[Pictured, Picture], Any], items: Sequence[Pictured]) -> Iterator[Any]:
    return map_pictures(work, items, task.vision.working_px, task.options.jobs, colour=task.vision.in_colour)


def _spread(items: Sequence[Pictured], most: int) -> Sequence[Pictured]:
    return items[:: len(items) // most + 1]


def _scenery(task: Task, frames: Sequence[LabelledFrame]) -> Grey:
    """The median of some frames."""
    fewest, most = _SCENERY_FRAMES
    if len(frames) < fewest:
        return np.zeros((1, 1), np.uint8)
    pictures = list(_each_picture(task, partial(_small_view, task), _spread(frames, most)))
    size = Counter(picture.shape[::-1] for picture in pictures).most_common(1)[0][0]
    scenery: Grey = np.median([cv2.resize(picture, size) for picture in pictures], axis=0).astype(np.uint8)
    return scenery


def _small_view(task: Task, _: Pictured, picture: Picture) -> Grey:
    return view_of(picture, task.vision).pyramid[SCENERY_SHRINK]


def _opened(task: Task, lookout: Lookout, items: Sequence[Pictured]) -> Lookout:
    """The shipped stages may dismiss this site's animals before any head could see them."""
    choices = [
        replace(lookout, glance_floor=lookout.glance_floor - opening, body_floor=lookout.body_floor - opening)
        for opening in _OPENINGS
    ]
    found = np.sum(
        [np.zeros(len(choices)), *_each_picture(task, partial(_animals_found, task, choices), items)], axis=0
    )
    return choices[int(np.argmax(found >= _NEARLY_ALL * found.max()))]


def _animals_found(task: Task, choices: list[Lookout], item: Pictured, picture: Picture) -> list[int]:
    """With each of the choices, which are ever more open."""
    view, is_animal = view_of(picture, task.vision), mark_labels(item, task.targets) != OTHER
    regions = find_candidates(view.pyramid, task.vision).boxes
    found: list[int] = []
    for lookout in choices:
        if is_animal.sum() in found:
            found.append(found[-1])
        else:
            sightings = sight(lookout, view.pyramid, regions)
            owners = owners_of(view.to_original(sightings.bodies), item) if sightings else np.empty(0, int)
            found.append(int(is_animal[np.unique(owners[owners >= 0])].sum()))
    return found


def _examples(task: Task, cascade: ColourCascade, scenery: Grey, item: Pictured, picture: Picture) -> _Examples | None:
    view = view_of(picture, task.vision)
    if not (sightings := sight(cascade.lookout, view.pyramid, find_candidates(view.pyramid, task.vision).boxes)):
        return None
    owners = owners_of(view.to_original(sightings.bodies), item)
    known = owners != UNKNOWN
    return _Examples(
        head_inputs(view.pyramid, sightings, cascade.beliefs(cascade.votes(sightings)), scenery)[known],
        mark_labels(item, task.targets)[owners[known]],
        np.full(known.sum(), item.group, object),
    )


def _first_weights(start: Model, cascade: ColourCascade, inputs: Floats, new_labels: int) -> Floats:
    """A column for each label. They give the verdict of the model that is adapted, and make a new taxon unlikely."""
    if cascade.site:
        weights = np.array(cascade.site.weights).T
    else:
        weights = np.zeros((inputs.shape[1], 2))
        weights[1, 1] = 1
    unlikely = weights[:, [start.card.labels.index(start.card.targets[0])] * new_labels]
    unlikely[0] -= 1
    return np.hstack([weights, unlikely])
