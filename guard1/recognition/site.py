"""The layer that one site's labels fit. It corrects the verdict on bodies, judges patches, and names the local taxa."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from guard1.errors import ModelError
from guard1.recognition.classifiers import Scaling, squared_distances
from guard1.recognition.examiner import TRAITS
from guard1.recognition.patches import appearances, find_patches
from guard1.recognition.scenery import Scenery
from guard1.recognition.sightings import TERMINALS, Sightings
from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import overlaps
from guard1.vision.pyramid import Pyramid

# The columns of `Evidence.seen`, after a constant 1. The examiner's traits follow them.
VERDICT, IS_PATCH, TERMINAL_COLUMNS = 1, 2, slice(3, 3 + len(TERMINALS))
SEEN_COLUMNS = TERMINAL_COLUMNS.stop + TRAITS

# The log odds that a patch is a jelly, before any label has said otherwise.
_PATCH_VERDICT = -4.0
_SAME_AS_BODY = 0.3
# A resemblance falls to 1/e at this mean squared difference of scaled appearances.
_RESEMBLANCE_WIDTH = 0.7


class Evidence(NamedTuple):
    """One entry for each body, and then for each patch. Boxes are in pixels of the view."""

    boxes: Boxes
    # What the networks and the formulas made of it.
    seen: Floats
    appearances: Floats

    def only(self, rows: Floats) -> "Evidence":
        return Evidence(*(column[rows] for column in self))


def gather_evidence(pyramid: Pyramid, scenery: Scenery, sightings: Sightings, verdicts: Floats) -> Evidence | None:
    """`verdicts` are the formulas' log odds for the bodies. None if there is nothing to judge."""
    departures, bodies = scenery.departures(pyramid), len(verdicts)
    patches = find_patches(departures)
    boxes = np.vstack([sightings.bodies, patches[~(overlaps(patches, sightings.bodies) > _SAME_AS_BODY).any(axis=1)]])
    if not len(boxes):
        return None
    seen = np.zeros((len(boxes), SEEN_COLUMNS))
    seen[:, 0] = 1
    seen[bodies:, VERDICT], seen[bodies:, IS_PATCH] = _PATCH_VERDICT, 1
    seen[:bodies, VERDICT] = verdicts
    # The logarithm tames the terminals that have no bound.
    seen[:bodies, TERMINAL_COLUMNS] = np.sign(sightings.terminals) * np.log1p(np.abs(sightings.terminals))
    seen[:bodies, TERMINAL_COLUMNS.stop :] = sightings.traits
    return Evidence(boxes, seen, appearances(pyramid, scenery, departures, boxes))


def resemblances(scaled: Floats, exemplars: Floats) -> Floats:
    """From 0 to 1, of each scaled appearance (rows) to each exemplar (columns)."""
    return np.asarray(np.exp(-squared_distances(scaled, exemplars) / (_RESEMBLANCE_WIDTH * scaled.shape[1])))


class SiteHead(Struct, frozen=True, kw_only=True, dict=True):
    scenery: Scenery
    scaling: Scaling
    # The scaled appearances of some of the labelled objects.
    exemplars: tuple[tuple[float, ...], ...]
    # For each of the model's labels: a weight for each column of what was seen, and then for each exemplar.
    weights: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        fits_exemplars = all(len(row) == len(self.scaling.centre) for row in self.exemplars)
        if not fits_exemplars or any(len(row) != SEEN_COLUMNS + len(self.exemplars) for row in self.weights):
            raise ValueError("the weights of the site do not match its exemplars")

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.exemplars), np.array(self.weights).T

    def logits(self, evidence: Evidence) -> Floats:
        if evidence.appearances.shape[1] != len(self.scaling.centre):
            raise ModelError("The model's last layer does not match what is measured. Train it again.")
        exemplars, weights = self._arrays
        inputs = np.hstack([evidence.seen, resemblances(self.scaling.apply(evidence.appearances), exemplars)])
        return np.asarray(inputs @ weights)
