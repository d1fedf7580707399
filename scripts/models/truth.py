"""What the networks should say of a box and of what surrounds it, given the animals that a scene is known to hold."""

from typing import NamedTuple

import numpy as np

from guard1.recognition.examiner import CELLS, MAPS, MIDDLE, MIXED, ONE, OTHER, SAME_ANIMAL, SIZE, STEP
from guard1.vision.boxes import areas, intersections, overlaps
from guard1.vision.fisheye import cell_places, to_crop, to_frame
from guard1.vision.view import View
from scripts.models.scenes import Scene

# Left out of training.
UNCLEAR = -1

# Training takes two maps more than the network gives: the weight of each cell of MIDDLE, and of SAME_ANIMAL.
MIDDLE_WEIGHT, SAME_ANIMAL_WEIGHT = MAPS, MAPS + 1

# In cells: a narrower body cannot be made out, and a longer one does not fit.
_NARROWEST, _LONGEST = 0.8, 13
# A cell is sampled at this many points across.
_SAMPLES = 3
# Cells within the first share of a body's size from its middle must find it. Up to the second, they may.
_CORE, _FRINGE = 0.2, 0.34


class Jellies(NamedTuple):
    """In pixels of the view."""

    bodies: np.ndarray
    wholes: np.ndarray
    plain: np.ndarray
    shapes: list[np.ndarray | None]


def jellies_in(scene: Scene, view: View) -> Jellies:
    jellies = [animal for animal in scene.animals if animal.is_jelly]
    bodies, wholes = (
        view.from_original(np.array([jelly[part] for jelly in jellies], float).reshape(-1, 4)) for part in (0, 1)
    )
    plain = np.array([jelly.plain for jelly in jellies], bool)
    return Jellies(bodies, wholes, plain, [jelly.shape for jelly in jellies])


def region_labels(boxes: np.ndarray, jellies: Jellies) -> np.ndarray:
    """A label for each box. A piece is OTHER, or an animal would count twice."""
    of_body, in_body, in_whole = _shares(boxes, jellies)
    stands_for = (of_body > 0.45) & (in_whole > 0.5) & (in_body > 0.04) & jellies.plain
    holds = (of_body > 0.65) & (in_body > 0.004) & jellies.plain
    related = ((of_body > 0.4) & (in_body > 0.05)) | ((of_body > 0.25) & (in_body > 0.6))
    # A body's box may enclose a neighbour without the region being two animals.
    fits_one = (stands_for & (of_body > 0.7) & (in_body > 0.7)).any(axis=1)

    labels = np.where(related.any(axis=1), UNCLEAR, OTHER)
    labels[(holds * in_whole).sum(axis=1) > 0.12] = MIXED
    labels[stands_for.any(axis=1) & ((holds.sum(axis=1) < 2) | fits_one)] = ONE
    return labels


def body_labels(boxes: np.ndarray, jellies: Jellies) -> np.ndarray:
    """ONE for the first box of each plain jelly, even if it is only a piece. Any other box on that jelly is OTHER."""
    of_body, in_body, in_whole = _shares(boxes, jellies)
    stands_for = (overlaps(boxes, jellies.bodies) > 0.35) | ((of_body > 0.6) & (in_whole > 0.6) & (in_body > 0.15))
    may_count = stands_for | ((in_body > 0.7) & (of_body > 0.1))
    labels, taken = np.full(len(boxes), OTHER), np.zeros(len(jellies.bodies), bool)
    for index, fits in enumerate(may_count * (overlaps(boxes, jellies.bodies) + 1e-3)):
        if (fits := fits * ~taken).any():
            taken[jelly := fits.argmax()] = True
            labels[index] = ONE if jellies.plain[jelly] else UNCLEAR
    return labels


def map_targets(box: np.ndarray, jellies: Jellies) -> np.ndarray:
    """The maps of the crop around one box, and the weights of their cells."""
    targets = np.zeros((MAPS + 2, CELLS, CELLS), np.float16)
    targets[MIDDLE_WEIGHT] = 1
    starts, ends = (to_crop(box, jellies.bodies[:, :2] + side * jellies.bodies[:, 2:]) * CELLS / 2 for side in (0, 1))
    y, x = np.indices((CELLS, CELLS)) + 0.5 - CELLS / 2
    fringes, cores = {}, []
    in_crop = (np.abs(starts + ends) < CELLS + 2).all(axis=1)
    for index in sorted(np.flatnonzero(in_crop), key=lambda index: -jellies.bodies[index, 2:].prod()):
        size, middle = np.maximum(ends[index] - starts[index], 0.1), (starts[index] + ends[index]) / 2
        across, down = middle[0] - x, middle[1] - y
        core, fringes[index] = (
            np.hypot(across / max(share * size[0], least), down / max(share * size[1], least)) < 1
            for share, least in ((_CORE, 0.72), (_FRINGE, 0.9))
        )
        targets[MIDDLE_WEIGHT, fringes[index]] = 0
        if jellies.plain[index] and size.mean() >= _NARROWEST and size.max() <= _LONGEST and core.any():
            cores.append((core, np.array([across, down]) / np.sqrt(size.prod()), np.log(size)))
    for core, steps, log_size in cores:
        targets[MIDDLE, core], targets[MIDDLE_WEIGHT, core] = 1, 2 / np.sqrt(core.sum())
        targets[STEP, core], targets[SIZE, core] = steps[:, core], log_size[:, None]
    if (owner := _owner(box, jellies)) is not None:
        _mark_animal(targets, box, jellies, owner, fringes)
    return targets


def _mark_animal(targets: np.ndarray, box: np.ndarray, jellies: Jellies, owner: int, fringes: dict) -> None:
    if jellies.shapes[owner] is not None:
        points = to_frame(box, cell_places(CELLS * _SAMPLES)[:, None])
        shown = _shows(jellies, owner, points).reshape(CELLS, _SAMPLES, CELLS, _SAMPLES).mean(axis=(1, 3)) > 0.2
        # What matters is to tell its arms from its neighbours. The water between counts for less.
        targets[SAME_ANIMAL], targets[SAME_ANIMAL_WEIGHT] = shown, np.where(shown, 1, 0.25)
    for index, fringe in sorted(fringes.items(), key=lambda pair: pair[0] == owner):
        targets[SAME_ANIMAL, fringe], targets[SAME_ANIMAL_WEIGHT, fringe] = index == owner, 1 if index == owner else 3


def _owner(box: np.ndarray, jellies: Jellies) -> int | None:
    """The jelly whose body this box is, or else the one of which it shows the most."""
    if not len(fits := overlaps(box[None], jellies.bodies)[0]):
        return None
    if fits.max() > 0.4:
        return int(fits.argmax())
    points = box[:2] + box[2:] * np.linspace(0.2, 0.8, 6)[:, None]
    near = np.flatnonzero(intersections(box[None], jellies.wholes)[0] > 0.5 * box[2:].prod())
    shares = {index: _shows(jellies, index, points).mean() for index in near if jellies.shapes[index] is not None}
    showing = [index for index, share in shares.items() if share > 0.25]
    return int(showing[0]) if len(showing) == 1 else None


def _shows(jellies: Jellies, index: int, points: np.ndarray) -> np.ndarray:
    """Whether a jelly shows at each crossing of the points' rows and columns."""
    shape, whole = np.pad(jellies.shapes[index], 1), jellies.wholes[index]
    size = np.array(shape.shape[::-1])
    columns, rows = np.clip((points - whole[:2]) / whole[2:] * (size - 2) + 1, 0, size - 1).astype(int).T
    return shape[rows[:, None], columns] > 0


def _shares(boxes: np.ndarray, jellies: Jellies) -> tuple[np.ndarray, ...]:
    """For each box and each jelly: how much of the body is in the box, and of the box in the body and in the whole."""
    shared, sizes = intersections(boxes, jellies.bodies), areas(boxes)[:, None]
    # A coarse scale draws its outline a little outside the animal.
    wholes = jellies.wholes + np.array([-4, -4, 8, 8])
    return shared / areas(jellies.bodies), shared / sizes, intersections(boxes, wholes) / sizes
