"""From labelled data to labelled RoIs, by the same vision path as at sea."""

import zlib
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from guard1.config.vision import VisionSettings
from guard1.errors import InputError
from guard1.logbook.labels import OTHER
from guard1.records import FEATURE_NAMES
from guard1.training.data.dataset import Dataset, Row, Specimen, note
from guard1.training.matching import UNKNOWN, UNMARKED, mark_labels, owners_of
from guard1.training.pictures import Pictured, map_pictures
from guard1.vision.arrays import Crops, Floats
from guard1.vision.candidates import find_candidates
from guard1.vision.crops import cut_crops
from guard1.vision.decode import Picture
from guard1.vision.pyramid import Pyramid

# Bounds memory. Beyond it, each frame gives a random sample of what nobody marked.
_MOST_UNMARKED = 200_000


class Examples(NamedTuple):
    """One entry for each RoI."""

    features: Floats
    # 0 × 0 pixels each, where no crops were asked for.
    crops: Crops
    # The model's labels, with OTHER for all that is not counted.
    labels: Floats
    groups: Floats
    # How many RoIs each stands for.
    weights: Floats
    # A speck or a loose piece beside a specimen. A model must learn not to count it, but it is no test of a method.
    debris: Floats

    @property
    def positive(self) -> Floats:
        return np.asarray(self.labels != OTHER)

    def take(self, rows: Floats) -> "Examples":
        return Examples(*(column[rows] for column in self))


def extract(
    dataset: Dataset, targets: Mapping[str, str], vision: VisionSettings, crop_px: int = 0, jobs: int | None = None
) -> Examples:
    """`targets` gives the model's label for each of the data's labels that is counted."""
    if not crop_px and (rows := [item for item in dataset.items if isinstance(item, Row)]):
        return Examples(
            np.array([row.features for row in rows]).reshape(-1, len(FEATURE_NAMES)),
            np.empty((len(rows), 0, 0), np.uint8),
            np.array([targets.get(row.label, OTHER) for row in rows], object),
            np.array([row.group for row in rows], object),
            np.ones(len(rows)),
            np.zeros(len(rows), bool),
        )
    images = pictured(dataset)
    work = partial(_from_picture, targets, vision, crop_px, max(8, _MOST_UNMARKED // len(images)))
    parts, marked, found = zip(*map_pictures(work, images, vision.working_px, jobs), strict=True)
    if sum(found) < 0.9 * sum(marked):
        note(
            f"Segmentation found only {sum(found)} of {sum(marked)} labelled animals. "
            "Another --polarity or --segmentation may find more."
        )
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def pictured(dataset: Dataset) -> list[Pictured]:
    if not (images := [item for item in dataset.items if not isinstance(item, Row)]):
        raise InputError(f"A network needs images, and {dataset.source} has only features. Try --method svm.")
    return images


def _from_picture(
    targets: Mapping[str, str],
    vision: VisionSettings,
    crop_px: int,
    most_unmarked: int,
    item: Pictured,
    picture: Picture,
) -> tuple[Examples, int, int]:
    """Also the number of target animals that are marked, and of those for which there is an RoI."""
    pyramid = Pyramid(picture.grey, vision.polarity)
    candidates = find_candidates(pyramid, vision)
    boxes = candidates.boxes
    owners, labels = owners_of(boxes * picture.shrink, item), mark_labels(item, targets)

    weights = np.ones(len(boxes))
    if len(unmarked := np.flatnonzero(owners == UNMARKED)) > most_unmarked:
        weights[unmarked] = len(unmarked) / most_unmarked
        owners[np.random.default_rng(zlib.crc32(item.name.encode())).permutation(unmarked)[most_unmarked:]] = UNKNOWN
    kept = np.flatnonzero(owners != UNKNOWN)
    examples = Examples(
        candidates.features()[kept],
        cut_crops(pyramid, boxes[kept], crop_px) if crop_px else np.empty((len(kept), 0, 0), np.uint8),
        labels[owners[kept]],
        np.full(len(kept), item.group, object),
        weights[kept],
        (owners[kept] == UNMARKED) & isinstance(item, Specimen),
    )
    animals = set(np.flatnonzero(labels != OTHER).tolist())
    return examples, len(animals), len(animals.intersection(owners.tolist()))
