"""The shipped stages may dismiss a site's animals before any head could see them. Then they are opened further."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from guard1.logbook.labels import OTHER
from guard1.recognition.lookout import Lookout
from guard1.recognition.patches import find_patches
from guard1.recognition.scenery import Scenery
from guard1.recognition.sightings import sight
from guard1.training.data.dataset import labels_of
from guard1.training.matching import mark_labels, owners_of
from guard1.training.pictures import Pictured, spread_sample
from guard1.training.task import Task
from guard1.vision.candidates import find_candidates
from guard1.vision.decode import Picture
from guard1.vision.view import view_of

# In log odds. The least is taken that finds nearly as many of the animals as any does.
_OPENINGS = (0.0, 0.75, 1.5, 3.0)
_NEARLY_ALL = 0.95
_PICTURES = 40


def opened(task: Task, lookout: Lookout, scenery: Scenery, items: Sequence[Pictured]) -> Lookout:
    choices = [
        replace(lookout, glance_floor=lookout.glance_floor - opening, body_floor=lookout.body_floor - opening)
        for opening in _OPENINGS
    ]
    with_animals = [item for item in items if any(label in task.targets for label in labels_of(item))]
    work = partial(_animals_found, task, choices, scenery)
    by_picture = list(task.each_picture(work, spread_sample(with_animals, _PICTURES)))
    found = np.reshape(by_picture, (-1, len(choices))).sum(axis=0)
    return choices[int(np.argmax(found >= _NEARLY_ALL * found.max()))]


def _animals_found(task: Task, choices: list[Lookout], scenery: Scenery, item: Pictured, picture: Picture) -> list[int]:
    """As bodies or as patches, with each of the choices, which are ever more open."""
    view, is_animal = view_of(picture, task.vision), mark_labels(item, task.targets) != OTHER
    regions, patches = find_candidates(view.pyramid, task.vision).boxes, find_patches(scenery.departures(view.pyramid))
    found: list[int] = []
    for lookout in choices:
        boxes = np.vstack([sight(lookout, view.pyramid, regions).bodies, patches])
        owners = owners_of(view.to_original(boxes), item)
        found.append(int(is_animal[np.unique(owners[owners >= 0])].sum()))
        if found[-1] == is_animal.sum():
            break
    # Once all are found, the choices that are more open need not be tried.
    return found + found[-1:] * (len(choices) - len(found))
