"""Pictures of objects and of their frames, from whichever of the two the folder still holds."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from guard1.analysis.archive.clip_names import is_clip
from guard1.analysis.archive.loading import read_logged
from guard1.analysis.frame import read_image
from guard1.analysis.shrunken import decode_as_original
from guard1.logbook import shore_queries
from guard1.logbook.images import original_sha256
from guard1.logbook.queries import box_of
from guard1.records import Box
from guard1.shore.deployment import Deployment
from guard1.vision.arrays import Colour
from guard1.vision.crops import crop_jpeg
from guard1.vision.decode import Picture, decode, shrunk
from guard1.vision.header import BadImageError

_SHOWN_PX = 1200
# No image is shrunk to reach this size.
_ORIGINAL_PX = 1_000_000
# Detail is what differs from the mean of a square of this side.
_WATER_PX = 120
_FAINT_GAIN, _MOST_ADDED_GREY = 3, 30
_DARKEST_WATER_GREY = 45


class Photo(NamedTuple):
    path: Path | None
    file: str
    sha256: str
    # A still outside the folder, where another can since have taken its name.
    is_outside: bool


class Sighting(NamedTuple):
    photo: Photo
    box: Box
    crop: Path | None


def photo_of(deployment: Deployment, row: int) -> Photo:
    (frame,) = deployment.lookup(row, shore_queries.frame)
    image = frame["image"] or ""
    is_outside = Path(image).is_absolute() and not is_clip(image)
    return Photo(deployment.folder / image if image else None, frame["file"], frame["sha256"], is_outside)


def sighting_of(deployment: Deployment, row: int, number: int) -> Sighting:
    (roi,) = deployment.lookup(row, shore_queries.roi, number)
    return Sighting(photo_of(deployment, row), box_of(roi), deployment.folder / roi["crop"] if roi["crop"] else None)


# Finding a frame in its clip takes far longer than decoding it, and its JPEG is small.
_read_from_clip = lru_cache(maxsize=256)(read_logged)


@lru_cache(maxsize=4)
def _picture(photo: Photo, working_px: int = _SHOWN_PX) -> Picture | None:
    if photo.path is None:
        return None
    try:
        content = (_read_from_clip if is_clip(photo.path.name) else read_logged)(photo.path, photo.file, photo.sha256)
        if photo.is_outside and original_sha256(content) != photo.sha256:
            return None
        return decode_as_original(content, working_px, colour=True)
    except BadImageError:
        return None


def view_jpeg(photo: Photo, region: Box, *, enhance: bool = True) -> bytes | None:
    """A part of the frame, from the original wherever that shows more."""
    picture = _picture(photo)
    if picture and picture.shrink > 1 and max(region.width, region.height) < _SHOWN_PX * picture.shrink / 2:
        picture = _picture(photo, _ORIGINAL_PX)
    if picture is None:
        return None
    left, top, width, height = (side // picture.shrink for side in region)
    pixels = picture.pixels[max(top, 0) : top + max(height, 1), max(left, 0) : left + max(width, 1)]
    if not pixels.size:
        return None
    pixels = shrunk(pixels, max(max(pixels.shape) // _SHOWN_PX, 1))
    return _jpeg(_enhanced(pixels) if enhance else pixels)


def cut_jpeg(sighting: Sighting, *, colour: bool = False) -> bytes | None:
    """The object, cut from its frame."""
    picture = _picture(sighting.photo)
    if picture is None or sighting.box.left >= picture.width_px or sighting.box.top >= picture.height_px:
        return None
    return crop_jpeg(picture.pixels if colour else picture.grey, [side // picture.shrink for side in sighting.box])


def stored_jpeg(sighting: Sighting) -> bytes | None:
    """The object's own crop file, unless it is gone or damaged."""
    try:
        if sighting.crop:
            decode(content := read_image(sighting.crop), _SHOWN_PX)
            return content
    except BadImageError:
        pass
    return None


def shown_pixels(sighting: Sighting) -> Colour | None:
    """Counted and rejected objects are cut alike, so that neither gives its verdict away."""
    jpeg = cut_jpeg(sighting, colour=True) or stored_jpeg(sighting)
    return decode(jpeg, _SHOWN_PX, colour=True).pixels if jpeg else None


def shown_jpeg(sighting: Sighting) -> bytes | None:
    """For people to look at."""
    pixels = shown_pixels(sighting)
    return None if pixels is None else _jpeg(_enhanced(pixels))


def _enhanced(pixels: Colour) -> Colour:
    """Strengthens what stands out from the water around it. The water keeps its colour."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).astype(np.float32)
    reach_px = min(max(grey.shape) // 2 + 1, _WATER_PX)
    detail = grey - cv2.blur(grey, (reach_px, reach_px))
    # What is plain already gains no more than this, so that a bright thing does not drown a faint one.
    added = _MOST_ADDED_GREY * np.tanh(detail * _FAINT_GAIN / _MOST_ADDED_GREY)
    lift = max(_DARKEST_WATER_GREY - float(np.median(grey)), 0)
    enhanced: Colour = (pixels + (lift + added)[..., None]).clip(0, 255).astype(np.uint8)
    return enhanced


def _jpeg(pixels: Colour) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
