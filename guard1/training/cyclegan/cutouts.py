"""Rare animals cut out of their images for CycleGAN, and generated ones put back in their place."""

from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np

from guard1.recognition.detector import scaled
from guard1.training.cyclegan.model import SIDE_PX
from guard1.training.data.dataset import Mark, Specimen
from guard1.training.detector.specimens import specimen_box
from guard1.training.pictures import Pictured
from guard1.vision.arrays import Floats, Grey
from guard1.vision.decode import Picture
from guard1.vision.rim import water_grey

_UNIT_GREY = 128
# Room for the animal to bend.
_MARGIN = 1.2
# A generated animal fades into its frame over this share of its square.
_FEATHER = 0.08


class Cutout(NamedTuple):
    """A square around one animal. Its place is in pixels of the original image, and may reach beyond it."""

    item: Pictured
    mark: Mark
    left: int
    top: int
    side: int
    water: int
    # In the form that `fit_cyclegan` takes.
    image: Floats

    def grey(self, image: Floats) -> Grey:
        return np.asarray((image * _UNIT_GREY + self.water).round().clip(0, 255), np.uint8)


def cut_out(labels: Collection[str], item: Pictured, picture: Picture) -> list[Cutout]:
    grey, cutouts = picture.grey, []
    alone = isinstance(item, Specimen)
    for box, label in (
        [Mark(tuple(specimen_box(grey).tolist()), item.label)] if isinstance(item, Specimen) else item.marks
    ):
        if label is None or label not in labels:
            continue
        side = round(_MARGIN * max(box[2:])) + 4
        left, top = round(box[0] + (box[2] - side) / 2), round(box[1] + (box[3] - side) / 2)
        border = cv2.BORDER_CONSTANT if alone else cv2.BORDER_REPLICATE
        square = _moved(grey, -left, -top, (side, side), border, water_grey(grey))
        water = water_grey(square)
        image = (scaled(square, SIDE_PX / side).astype(np.float32) - water) / _UNIT_GREY
        cutouts.append(Cutout(item, Mark(box, label), left, top, side, water, image))
    return cutouts


def put_back(frame: Grey, cutout: Cutout, animal: Grey) -> Grey:
    """`frame` with `animal`, a square of the cutout's size, in the cutout's place."""
    ramp = np.linspace(0, 1 / _FEATHER, cutout.side, dtype=np.float32)
    ramp = np.minimum(ramp, ramp[::-1]).clip(0, 1)
    share, layer = (
        _moved(each, cutout.left, cutout.top, frame.shape[::-1], cv2.BORDER_CONSTANT, 0)
        for each in (np.outer(ramp, ramp), animal)
    )
    return cv2.blendLinear(layer, frame, share, 1 - share)


def _moved(image: Floats, across: int, down: int, size: tuple[int, ...], border: int, water: int) -> Floats:
    shift = np.array([[1.0, 0, across], [0, 1, down]])
    return cv2.warpAffine(image, shift, size, flags=cv2.INTER_NEAREST, borderMode=border, borderValue=(water,))
