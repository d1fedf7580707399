"""From the bytes of an image file to the grey working frame."""

from typing import NamedTuple

import cv2
import numpy as np

from guard1.records import Flag
from guard1.vision.arrays import Grey
from guard1.vision.header import JPEG_START, MAX_PIXELS, BadImageError, Header, read_header

_JPEG_SHRUNK_BY = {
    1: cv2.IMREAD_GRAYSCALE,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}


class Picture(NamedTuple):
    grey: Grey
    # Pixels of the original image to one of `grey`.
    shrink: int
    width_px: int
    height_px: int


def decode(content: bytes, working_px: int, header: Header | None = None) -> Picture:
    """Halve the image until another halving would take its long side below `working_px`. Raises BadImageError.

    The camera's orientation tag is ignored: it flips as a mooring sways, while masks and fouling stay on the sensor.
    """
    header = header or read_header(content)
    if header.width_px * header.height_px > MAX_PIXELS:
        size = f"{header.width_px} × {header.height_px}"
        raise BadImageError(Flag.TOO_LARGE, f"{size} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    shrink = 1 << max(0, (max(header.width_px, header.height_px) // working_px).bit_length() - 1)
    if content.startswith(JPEG_START):
        decoder_shrink = min(shrink, 8)
        mode = _JPEG_SHRUNK_BY[decoder_shrink]
    else:
        decoder_shrink, mode = 1, cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH
    try:
        # Unlike imread, imdecode refuses a JPEG that is cut short.
        grey = cv2.imdecode(np.frombuffer(content, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error as error:
        raise BadImageError(Flag.UNREADABLE, "the image cannot be decoded") from error
    if grey is None or (content.startswith(JPEG_START) and _ends_in_filler(grey)):
        raise BadImageError(Flag.TRUNCATED, "the image is cut short or damaged")
    if grey.dtype not in (np.uint8, np.uint16):
        raise BadImageError(Flag.UNREADABLE, "only 8-bit and 16-bit images are read")
    return Picture(_to_8_bits(shrunk(grey, shrink // decoder_shrink)), shrink, header.width_px, header.height_px)


def shrunk(grey: Grey, factor: int) -> Grey:
    """The means of whole blocks of pixels, which keeps positions exact and takes OpenCV's fast path."""
    if factor == 1:
        return grey
    rows, columns = grey.shape[0] // factor or 1, grey.shape[1] // factor or 1
    return cv2.resize(grey[: rows * factor, : columns * factor], (columns, rows), interpolation=cv2.INTER_AREA)


def _ends_in_filler(grey: Grey) -> bool:
    """Where a JPEG's data stops at a false end marker, the decoder fills the rest with mid grey."""
    return bool(grey[-1, -1] == 128 and (grey[-1] == 128).all() and (grey[0] != 128).any())


def _to_8_bits(grey: Grey) -> Grey:
    if grey.dtype == np.uint8:
        return grey
    # Many cameras store 8 or 12 bits in the low end of 16.
    brightest = int(grey.max())
    white = next(limit for limit in (255, 4095, 65535) if brightest <= limit)
    return cv2.convertScaleAbs(grey, alpha=255 / white)
