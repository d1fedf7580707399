"""What an image file says of itself. It needs no arrays, so storing a frame does not pay for importing them."""

import io
import math
import warnings
from datetime import datetime
from typing import Any

from msgspec import Struct
from PIL import ImageFile, JpegImagePlugin
from PIL.ExifTags import IFD, Base

from guard1.errors import InputError
from guard1.records import Flag

MAX_PIXELS = 100_000_000
MAX_FILE_BYTES = 1_000_000_000
JPEG_START = b"\xff\xd8\xff"
PNG_START = b"\x89PNG"


class BadImageError(InputError):
    """An image that cannot be judged. `flag` says why."""

    def __init__(self, flag: Flag, cause: str) -> None:
        super().__init__(cause)
        self.flag = flag


class Header(Struct, frozen=True):
    width_px: int
    height_px: int
    # By the camera's clock, which has no zone.
    taken: datetime | None = None
    exposure_s: float | None = None
    iso: float | None = None
    flash_fired: bool = False


def read_header(content: bytes) -> Header:
    """Raises BadImageError for anything but the start of a JPEG, PNG or TIFF file."""
    with warnings.catch_warnings(action="ignore"):
        try:
            image = _reader(content)(io.BytesIO(content))
        # Pillow's parsers raise many kinds of error on damaged bytes.
        except Exception as error:
            if content.startswith((JPEG_START, PNG_START)):
                raise BadImageError(Flag.TRUNCATED, "the image is cut short") from error
            raise BadImageError(Flag.UNREADABLE, "not a JPEG, PNG or TIFF image") from error
        tags = _exif_tags(image)
    flash = tags.get(Base.Flash)
    return Header(
        *image.size,
        taken=_moment(tags.get(Base.DateTimeOriginal)) or _moment(tags.get(Base.DateTime)),
        exposure_s=_number(tags.get(Base.ExposureTime)),
        iso=_number(tags.get(Base.ISOSpeedRatings)),
        flash_fired=isinstance(flash, int) and bool(flash & 1),
    )


def _reader(content: bytes) -> type[ImageFile.ImageFile]:
    # `Image.open` would import every format's plugin, and apply a size limit below ours.
    if content.startswith(JPEG_START):
        return JpegImagePlugin.JpegImageFile
    from PIL import PngImagePlugin, TiffImagePlugin

    return PngImagePlugin.PngImageFile if content.startswith(PNG_START) else TiffImagePlugin.TiffImageFile


def _exif_tags(image: ImageFile.ImageFile) -> dict[int, Any]:
    if "exif" not in image.info and image.format != "TIFF":
        return {}
    try:
        exif = image.getexif()
        return {Base.DateTime: exif.get(Base.DateTime), **exif.get_ifd(IFD.Exif)}
    # Damaged EXIF data costs the metadata, not the picture.
    except Exception:
        return {}


def _moment(tag: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(tag).strip("\0 ")[:19].replace(":", "-", 2))
    except ValueError:
        return None
    return moment if 1970 < moment.year < 3000 else None


def _number(tag: Any) -> float | None:
    try:
        number = float(tag)
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return number if math.isfinite(number) else None
