"""Cut-outs of regions, for networks and for people."""

from collections.abc import Sequence

import cv2
import numpy as np

from guard1.vision.arrays import Boxes, Colour, Crops, Floats, Grey
from guard1.vision.decode import shrunk
from guard1.vision.pyramid import Pyramid

# A network sees some water around a region, which tells a whole animal from a piece of something larger.
_CONTEXT = 1.25
_CONTEXT_PX = 8
# Keeps the noise of flat water from being stretched to full contrast.
CONTRAST_FLOOR_GREY = 2.0
_KEPT_CROP_PX = 256


def cut_crops(pyramid: Pyramid, boxes: Boxes, side_px: int) -> Crops:
    """A square around each box, resampled to `side_px`."""
    crops = np.empty((len(boxes), side_px, side_px), np.uint8)
    to_frame, flags = np.zeros((2, 3)), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for crop, (left, top, width, height) in zip(crops, boxes.tolist(), strict=True):
        step = (max(width, height) * _CONTEXT + _CONTEXT_PX) / side_px
        # Sampling a level about as fine as the crop keeps thin tentacles from falling between samples.
        shrink = 1 << max(0, int(step * 1.3).bit_length() - 1)
        reach = step * (side_px - 1) / 2
        to_frame[0, 0] = to_frame[1, 1] = step / shrink
        to_frame[0, 2] = (left + width / 2 - reach) / shrink - 0.5
        to_frame[1, 2] = (top + height / 2 - reach) / shrink - 0.5
        cv2.warpAffine(pyramid[shrink], to_frame, (side_px, side_px), crop, flags, cv2.BORDER_REPLICATE)
    return crops


def halved(crops: Crops) -> Crops:
    side_px = crops.shape[1]
    return shrunk(crops.reshape(-1, side_px), 2).reshape(-1, side_px // 2, side_px // 2)


def normalised(crops: Floats) -> Floats:
    """n × channels × side × side floats, without the water's colour and the contrast. Torch tensors work too."""
    centred = crops - crops.mean(axis=(-2, -1), keepdims=True)
    spread = (centred * centred).mean(axis=(-3, -2, -1), keepdims=True) ** 0.5
    scaled: Floats = centred / (spread + CONTRAST_FLOOR_GREY)
    return scaled


def crop_jpeg(pixels: Grey | Colour, box: Sequence[int]) -> bytes:
    """The box, with a margin, at most 256 px long."""
    left, top, width, height = box
    margin = max(width, height) // 6 + 6
    crop = pixels[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
    if (excess := max(crop.shape[:2]) / _KEPT_CROP_PX) > 1:
        size = [max(1, round(side / excess)) for side in crop.shape[1::-1]]
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
