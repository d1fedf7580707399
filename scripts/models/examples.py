"""From scenes to labelled crops, through the vision path that runs at sea. Shards of them let a run resume."""

import multiprocessing
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from guard1.config.vision import ANY_LIGHT
from guard1.recognition.examiner import CELLS, CROP_PX, MAPS, OTHER, look_at
from guard1.recognition.lookout import GLANCE_PX
from guard1.recognition.network import classify
from guard1.recognition.runtime import softmax
from guard1.vision.boxes import lengths, overlaps
from guard1.vision.candidates import find_candidates
from guard1.vision.decode import Picture
from guard1.vision.fisheye import fisheye_crops
from guard1.vision.view import View, view_of
from scripts.models.material import Material
from scripts.models.scenes import Scene, Studio
from scripts.models.truth import UNCLEAR, Jellies, jellies_in, map_targets, region_labels

SCENES_PER_SHARD = 125

# From one scene.
_MOST_GLANCES, _MOST_REGIONS, _MOST_BODIES = 30, 8, 14
_LARGE_PX = 90

_work: Callable


class Miners(NamedTuple):
    """The last round's networks. What they would mistake is kept more often."""

    glance: bytes | None = None
    examiner: bytes | None = None


class Examples(NamedTuple):
    glances: np.ndarray
    glance_labels: np.ndarray
    crops: np.ndarray
    labels: np.ndarray
    maps: np.ndarray


def on_all_cores(work: Callable, numbers: list[int], title: str) -> Iterator:
    """Forked workers share the material, which is too large to send to them."""
    global _work
    _work = work
    cv2.setNumThreads(1)
    with multiprocessing.get_context("fork").Pool() as pool:
        yield from tqdm(pool.imap(_do, numbers), title, len(numbers), disable=None)


def _do(number: int):
    return _work(number)


def make_shards(material: Material, folder: Path, scenes: int, seed: int, miners: Miners) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    missing = sorted(set(range(scenes // SCENES_PER_SHARD)) - set(shard_numbers(folder)))
    list(on_all_cores(partial(_write_shard, material, folder, seed, miners), missing, "Making scenes"))


def shard_numbers(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob("*.done"))


def read_shards(folder: Path, numbers: list[int], *columns: str) -> list[np.ndarray]:
    return [np.concatenate([np.load(folder / f"{n}-{column}.npy", "r") for n in numbers]) for column in columns]


def view_of_scene(scene: Scene) -> View:
    grey = cv2.cvtColor(scene.colour, cv2.COLOR_BGR2GRAY)
    return view_of(Picture(grey, 1, *grey.shape[::-1], scene.colour), ANY_LIGHT)


def _write_shard(material: Material, folder: Path, seed: int, miners: Miners, number: int) -> None:
    studio = Studio(material, [seed, number])
    parts = [_examples(studio.rng, studio.scene(), miners) for _ in range(SCENES_PER_SHARD)]
    for column, arrays in zip(Examples._fields, zip(*parts, strict=True), strict=True):
        np.save(folder / f"{number}-{column}.npy", np.concatenate(arrays))
    (folder / f"{number}.done").touch()


def _examples(rng, scene: Scene, miners: Miners) -> Examples:
    view = view_of_scene(scene)
    pyramid, jellies = view.pyramid, jellies_in(scene, view)
    regions = find_candidates(pyramid, ANY_LIGHT).boxes.astype(float)
    labels, glances = region_labels(regions, jellies), fisheye_crops(pyramid, regions, GLANCE_PX)
    interest = np.full(len(regions), 0.05)
    if miners.glance and len(regions):
        interest = 1 - softmax(classify(miners.glance, glances)[0])[:, OTHER]
    # Several scales often show the same thing, and a second crop of it teaches little.
    novelty = 1 / np.sqrt((overlaps(regions, regions) > 0.4).sum(axis=1).clip(1))
    chances = np.where(labels == OTHER, 0.15 + 3 * interest, 1) * (labels != UNCLEAR) * novelty
    glanced = _drawn(rng, chances, _MOST_GLANCES)

    boxes = np.empty((0, 4))
    if miners.glance:
        mistakable = 0.004 + 0.04 * (lengths(regions) > _LARGE_PX) + interest * (5 if scene.real else 2)
        chosen = regions[_drawn(rng, np.where(labels == OTHER, mistakable, 0.7) * novelty, _MOST_REGIONS)]
        bodies = _like_found_bodies(rng, scene, view)
        if miners.examiner and len(chosen):
            chosen, found = _mined(rng, miners.examiner, view, chosen, jellies)
            bodies = np.vstack([found, bodies[overlaps(bodies, found).max(axis=1, initial=0) < 0.6]])
        boxes = np.vstack([chosen, rng.permutation(bodies)[:_MOST_BODIES]])
    return Examples(
        glances[glanced],
        labels[glanced],
        fisheye_crops(pyramid, boxes, CROP_PX),
        region_labels(boxes, jellies),
        np.array([map_targets(box, jellies) for box in boxes], np.float16).reshape(-1, MAPS + 2, CELLS, CELLS),
    )


def _mined(rng, examiner: bytes, view: View, regions: np.ndarray, jellies: Jellies) -> tuple[np.ndarray, np.ndarray]:
    """The regions that it gets wrong, and the bodies that it believes it sees around them."""
    looks, labels = look_at(examiner, view.pyramid, regions), region_labels(regions, jellies)
    errors = np.where(labels == UNCLEAR, 0.2, 1 - softmax(looks.logits)[np.arange(len(labels)), labels])
    found = looks.bodies(least_peak=-1).boxes
    repeats = np.tril(overlaps(found, found) > 0.5, -1).any(axis=1)
    return regions[_drawn(rng, 0.1 + 3 * errors, len(regions))], found[~repeats]


def _drawn(rng, chances: np.ndarray, most: int) -> np.ndarray:
    return rng.permutation(np.flatnonzero(rng.random(len(chances)) < chances))[:most]


def _like_found_bodies(rng, scene: Scene, view: View) -> np.ndarray:
    """Boxes such as the examiner gives: on a body of any animal, or by mistake on an arm or between neighbours."""
    boxes = []
    for animal in scene.animals:
        body, whole = view.from_original(np.array(animal[:2], float))
        has_arms = animal.is_jelly and whole[2:].max() > 1.4 * body[2:].max() > 40
        kinds = (
            (0.9 if animal.is_jelly else 0.3, body, 0.06),
            (0.7 if has_arms else 0.08 * animal.is_jelly, whole, 0.4),
        )
        for chance, within, reach in kinds:
            if rng.random() < chance:
                size = body[2:] * np.exp(rng.normal(0, 0.1, 2)) * rng.uniform(1 - 1.5 * reach, 1)
                middle = within[:2] + within[2:] * (0.5 + rng.uniform(-reach, reach, 2))
                boxes.append([*(middle - size / 2), *size])
    return np.array(boxes).reshape(-1, 4)
