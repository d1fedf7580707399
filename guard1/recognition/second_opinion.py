"""ImageNet's own network, unchanged. It has seen real jellyfish and real reefs, and the examiner mostly composites."""

import cv2
import numpy as np

from guard1.recognition.runtime import channels_first, run_onnx
from guard1.vision.arrays import Boxes, Colour, Floats
from guard1.vision.boxes import lengths, middles
from guard1.vision.pyramid import Pyramid

WINDOW_PX = 160
# The logits of its classes, with the jellyfish first.
OUTPUT = "classes"

_CONTEXT, _CONTEXT_PX = 1.6, 16
# Fainter windows are stretched to this standard deviation, or as near as the largest gain allows.
_CONTRAST_GREY = 24
_LARGEST_GAIN = 5


def imagenet_beliefs(onnx: bytes, pyramid: Pyramid, boxes: Boxes) -> Floats:
    """For each box, the log odds of the class jellyfish against the others."""
    beliefs = np.empty(len(boxes))
    # One at a time is as fast as a batch at this size, and takes less memory.
    for index, box in enumerate(boxes):
        ((logits,),) = run_onnx(onnx, channels_first(window_around(pyramid, box)[None]), (OUTPUT,))
        beliefs[index] = logits[0] - np.logaddexp.reduce(logits[1:])
    return beliefs


def window_around(pyramid: Pyramid, box: Boxes) -> Colour:
    """A square picture from inside the frame, with the contrast of a photograph, which is what ImageNet taught."""
    size = np.minimum(lengths(box) * _CONTEXT + _CONTEXT_PX, pyramid.size_px)
    start, step = np.clip(middles(box) - size / 2, 0, pyramid.size_px - size), size / WINDOW_PX
    shrink = int(pyramid.shrinks_for(step.min()))
    to_frame = np.column_stack([np.diag(step), start + step / 2]) / shrink - (0, 0, 0.5)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    window = cv2.warpAffine(pyramid.pixels(shrink), to_frame, (WINDOW_PX, WINDOW_PX), None, flags, cv2.BORDER_REPLICATE)
    means, spreads = (values.ravel() for values in cv2.meanStdDev(window))
    gain = max(1, _CONTRAST_GREY / max(float(np.mean(spreads)), _CONTRAST_GREY / _LARGEST_GAIN))
    return cv2.transform(window, np.column_stack([gain * np.eye(3), (1 - gain) * means]))
