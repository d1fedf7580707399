"""From scenes to labelled examples, through the vision path that runs at sea."""

import multiprocessing
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from guard1.config.vision import VisionSettings
from guard1.vision.boxes import areas, intersections
from guard1.vision.candidates import find_candidates
from guard1.vision.crops import cut_crops
from guard1.vision.pyramid import Pyramid
from scripts.models.material import Material
from scripts.models.scenes import Scene, Studio

OTHER, JELLY, UNCLEAR = 0, 1, -1

_SCENES_PER_TASK = 250
# A crop that is less like its jelly alone than this shows mostly something else.
_LEAST_VISIBLE = 0.5

_job: tuple[Material, VisionSettings, int, int, type[Studio]]


class Examples(NamedTuple):
    crops: np.ndarray
    features: np.ndarray
    labels: np.ndarray
    # Whether it comes from a photograph with nothing pasted in.
    real: np.ndarray


def make_examples(
    material: Material, vision: VisionSettings, crop_px: int, scenes: int, seed: int, studio: type[Studio] = Studio
) -> Examples:
    """On all cores. The result does not depend on how many there are."""
    global _job
    _job = material, vision, crop_px, seed, studio
    cv2.setNumThreads(1)
    tasks = range(max(1, scenes // _SCENES_PER_TASK))
    with multiprocessing.get_context("fork").Pool() as pool:
        return _joined(list(tqdm(pool.imap(_task, tasks), "Making scenes", len(tasks), disable=None)))


def _task(number: int) -> Examples:
    material, vision, crop_px, seed, kind = _job
    studio, parts = kind(material, [seed, number]), []
    for _ in range(_SCENES_PER_TASK):
        scene = studio.scene()
        pyramid = Pyramid(scene.grey)
        boxes, features, *_ = find_candidates(pyramid, vision)
        labels, _ = match(boxes, scene)
        crops = cut_crops(pyramid, boxes, crop_px)
        if scene.jelly_light is not None:
            jellies = np.flatnonzero(labels == JELLY)
            alone = cut_crops(Pyramid(scene.jelly_light), boxes[jellies], crop_px)
            labels[jellies[_correlations(crops[jellies], alone) < _LEAST_VISIBLE]] = UNCLEAR
        real = np.full(len(labels), scene.jelly_light is None)
        parts.append(Examples(*(column[labels != UNCLEAR] for column in (crops, features, labels, real))))
    return _joined(parts)


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.array([cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED)[0, 0] for a, b in zip(first, second, strict=True)])


def _joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def match(boxes: np.ndarray, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """A label for each box, and a matrix of which box stands for which jelly.

    A region is a jelly if it holds most of one body and little else. Small pieces, loose tentacles and groups are not,
    or one animal would be counted twice, and two as one.
    """
    if not scene.jellies:
        return np.full(len(boxes), OTHER), np.zeros((len(boxes), 0), bool)
    bodies = np.array([jelly.body for jelly in scene.jellies], float)
    wholes = np.array([jelly.whole for jelly in scene.jellies], float)
    # A coarse scale draws its outline a little outside the animal.
    wholes += (-3, -3, 6, 6)
    of_body = intersections(boxes, bodies) / areas(bodies)
    in_whole = intersections(boxes, wholes) / areas(boxes)[:, None]
    in_body = intersections(boxes, bodies) / areas(boxes)[:, None]
    recognisable = np.array([jelly.visible > 0.45 for jelly in scene.jellies])

    stands_for = (of_body > 0.45) & (in_whole > 0.5) & (in_body > 0.06) & recognisable
    related = (of_body > 0.2) & (in_whole > 0.12)
    holds = of_body > 0.6
    single = stands_for & (holds.sum(axis=1) < 2)[:, None]
    # A group is a mistake only where its members were also found apart.
    group = (holds & single.any(axis=0)).sum(axis=1) >= 2
    # Where no region holds the whole animal, a piece is all that there is to go by.
    orphan = ((in_body > 0.7) & (of_body > 0.06) & ~stands_for.any(axis=0)).any(axis=1)

    labels = np.where(related.any(axis=1) | orphan | (not scene.complete), UNCLEAR, OTHER)
    labels[group & scene.complete] = OTHER
    labels[single.any(axis=1)] = JELLY
    return labels, single
