"""Training images at a network's scale, with their marks. Scenes are built of them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from guard1.config.vision import VisionSettings
from guard1.recognition.detector import centred, scaled
from guard1.training.data.dataset import Specimen
from guard1.training.detector.specimens import specimen_reaches
from guard1.training.pictures import Pictured, map_pictures
from guard1.vision.arrays import Crops, Floats, Grey
from guard1.vision.decode import Picture
from guard1.vision.pyramid import Pyramid
from guard1.vision.rim import water_grey

# In place of a taxon: a mark that counts neither way, and no mark at all.
DOUBTFUL, ABSENT = -1, -2
# A specimen can be turned to this many angles, and its box is known at each.
_SPECIMEN_DIRECTIONS = 32


class Pieces(NamedTuple):
    """Squares of one size."""

    images: Crops
    water: Floats
    # n × marks × directions: how far each mark reaches from the square's middle, clockwise from the right.
    reaches: Floats
    # n × marks.
    taxa: Floats
    are_specimens: bool


def load_pieces(
    items: Sequence[Pictured],
    taxa: Mapping[str, int],
    vision: VisionSettings,
    size_px: int,
    zoom: float,
    jobs: int | None,
) -> Pieces:
    """Each image is scaled by `zoom`, or by less if it would not fit. Labels that are not in `taxa` are background."""
    work = partial(_piece, taxa, vision, size_px, zoom)
    images, water, reaches, numbers = zip(*map_pictures(work, items, vision.working_px, jobs), strict=True)
    most = max(1, *map(len, numbers))
    return Pieces(
        np.stack(images),
        np.array(water, np.float32),
        np.stack([np.pad(each, ((0, most - len(each)), (0, 0))) for each in reaches]),
        np.array([[*each, *[ABSENT] * (most - len(each))] for each in numbers]),
        isinstance(items[0], Specimen),
    )


def _piece(
    taxa: Mapping[str, int], vision: VisionSettings, size_px: int, zoom: float, item: Pictured, picture: Picture
) -> tuple[Grey, int, Floats, list[int]]:
    grey = Pyramid(picture.grey, vision.polarity)[1]
    zoom = min(zoom * picture.shrink, size_px / max(grey.shape))
    image, corner = centred(scaled(grey, zoom), size_px, size_px, water := water_grey(grey))
    if isinstance(item, Specimen):
        reaches, numbers = specimen_reaches(grey, _SPECIMEN_DIRECTIONS)[None], [taxa.get(item.label, ABSENT)]
    else:
        marks = [mark for mark in item.marks if mark.label is None or mark.label in taxa]
        left, top, width, height = np.array([mark.box for mark in marks]).reshape(-1, 4).T / picture.shrink
        reaches = np.column_stack([left + width, top + height, -left, -top])
        numbers = [taxa.get(mark.label or "", DOUBTFUL) for mark in marks]
    angles = np.linspace(0, 2 * np.pi, reaches.shape[1], endpoint=False)
    return image, water, reaches * zoom + (corner - size_px / 2) @ (np.cos(angles), np.sin(angles)), numbers
