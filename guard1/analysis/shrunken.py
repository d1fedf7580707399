"""Shrinking a stored image to the size that recognition uses, and reading it as if it were the original."""

import math

import cv2
import numpy as np

from guard1.logbook.images import Original, original_of, original_sha256, with_original
from guard1.vision.decode import JPEG_SHRUNK_BY, Picture, decode, shrunk
from guard1.vision.header import JPEG_START, PNG_START, Header, read_header

# No image is shrunk below this width or this area, so that a later model can use it too.
_LEAST_SIZE_PX = (640, 480)
_JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
# Re-encoding costs a little of the picture, so it must at least halve the file.
_WORTHWHILE_SHARE = 0.5


def shrink_image(content: bytes, working_px: int) -> bytes | None:
    """In the same format, with its colour and its EXIF data. None if that would save little. Raises BadImageError."""
    if original_of(content):
        return None
    header = read_header(content)
    # Decoding also refuses a damaged image, whose damage a new encoding would hide.
    shrink = decode(content, max(working_px, _LEAST_SIZE_PX[0]), header).shrink
    while shrink > 1 and (header.width_px // shrink) * (header.height_px // shrink) < math.prod(_LEAST_SIZE_PX):
        shrink //= 2
    if content.startswith(JPEG_START):
        decoder_shrink = min(shrink, 8)
        mode, suffix, options = JPEG_SHRUNK_BY[decoder_shrink] | cv2.IMREAD_COLOR, ".jpg", _JPEG_OPTIONS
    else:
        decoder_shrink = 1
        mode, options = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH, []
        suffix = ".png" if content.startswith(PNG_START) else ".tif"
    encoded = np.frombuffer(content, np.uint8)
    pixels, kinds, metadata = cv2.imdecodeWithMetadata(encoded, mode | cv2.IMREAD_IGNORE_ORIENTATION)
    pixels = shrunk(pixels, shrink // decoder_shrink)
    small = cv2.imencodeWithMetadata(suffix, pixels, kinds, metadata, options)[1].tobytes()
    small = with_original(small, Original(original_sha256(content), header.width_px, header.height_px, shrink))
    return small if len(small) <= len(content) * _WORTHWHILE_SHARE else None


def decode_as_original(
    content: bytes, working_px: int, header: Header | None = None, *, colour: bool = False
) -> Picture:
    """As `decode`. The log's boxes fit the picture whether or not the image has been shrunk."""
    picture = decode(content, working_px, header, colour=colour)
    if original := original_of(content):
        shrink = picture.shrink * original.shrink
        return picture._replace(shrink=shrink, width_px=original.width_px, height_px=original.height_px)
    return picture
