"""Chooses the vision settings that suit some labelled data."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from guard1.config.vision import LONGEST_CROP_PX, OPEN_WATER, PAPER, Scale, VisionSettings
from guard1.training.data.dataset import Dataset, Specimen, note
from guard1.training.options import Options
from guard1.training.pictures import Pictured, map_pictures, spread_sample
from guard1.vision.decode import Picture
from guard1.vision.rim import noise_grey, water_grey

# One wide pass at full resolution, so that an animal has the same size in its crop as in a frame.
_SPECIMEN_SCALE = Scale(
    shrink=1,
    clahe_clip=0,
    box_px=101,
    brighter_by_grey=8,
    noise_sigmas=0,
    closing_px=5,
    min_area_px=30,
    min_length_px=0,
    edge_magnitude=0,
)
SPECIMEN = VisionSettings(working_px=2048, scales=(_SPECIMEN_SCALE,))
_NOISE_SIGMAS = 3
# Features need the true outline. A network needs a box that holds every faint part.
_NETWORK_CLOSING_PX = 11
_SURVEYED = 60


def choose_vision(dataset: Dataset, options: Options, for_network: bool) -> VisionSettings:
    specimens = [item for item in dataset.items if isinstance(item, Specimen)]
    segmentation, polarity, usual_noise_grey = options.segmentation, options.polarity, 0.0
    if len(specimens) == len(dataset.items):
        length_px, usual_noise_grey, lift_grey = _survey(specimens)
        segmentation = segmentation or ("specimen" if length_px <= LONGEST_CROP_PX else "open-water")
        if not polarity and lift_grey < 0:
            polarity = "dark"
            note("The animals are darker than their background, so the polarity is dark.")
    vision = {"specimen": SPECIMEN, "paper": PAPER}.get(segmentation or "", OPEN_WATER)
    if vision is SPECIMEN:
        threshold = max(_SPECIMEN_SCALE.brighter_by_grey, round(_NOISE_SIGMAS * usual_noise_grey))
        closing_px = _NETWORK_CLOSING_PX if for_network else _SPECIMEN_SCALE.closing_px
        vision = replace(vision, scales=(replace(_SPECIMEN_SCALE, brighter_by_grey=threshold, closing_px=closing_px),))
    return replace(vision, polarity=polarity or "bright")


def _survey(specimens: Sequence[Specimen]) -> list[float]:
    """The medians of some images' length, of the noise along their rims, and of their brightness above the rim's."""

    def measure(_: Pictured, picture: Picture) -> tuple[float, float, float]:
        grey = picture.grey
        return max(picture.width_px, picture.height_px), noise_grey(grey), grey.mean() - water_grey(grey)

    sample = spread_sample(specimens, _SURVEYED)
    return list(np.median([*map_pictures(measure, sample, OPEN_WATER.working_px, jobs=1)], axis=0).tolist())
