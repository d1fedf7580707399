"""What the log stores of an object, whichever model found it."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from guard1.records import FEATURE_NAMES
from guard1.vision.arrays import Colour, Contour, Grey
from guard1.vision.decode import Picture
from guard1.vision.features import Region, measure
from guard1.vision.rim import rim

# The water is sampled this far around the box, as a share of its longer side.
_MARGIN = 0.15
# A transparent animal shows as several pieces. Those with this share of the largest one's area belong to it.
_PIECE_SHARE = 0.15
# What is thinner than this share of an animal's thickest part is a tentacle or an arm.
_TENTACLE_SHARE = 0.3


def measures_of(picture: Picture, box: Sequence[int], known: Mapping[str, float] = {}) -> dict[str, float]:
    """By the names of `records.MEASURE_NAMES`. The box is in pixels of the working frame.

    `known` are those that the model has measured itself, which are kept.
    """
    outline = outline_in(picture.pixels, box)
    length_px, width_px = body_axes_px(outline)
    measures = {"body_length_px": length_px * picture.shrink, "body_width_px": width_px * picture.shrink}
    if not known.keys() >= set(FEATURE_NAMES):
        (features,) = measure([Region(outline, picture.grey, 1)]).tolist()
        measures.update(zip(FEATURE_NAMES, features, strict=True))
    return measures | dict(known)


def body_axes_px(outline: Contour) -> tuple[float, float]:
    """The body's extent along its long axis and across it, however it is turned."""
    left, top, width, height = cv2.boundingRect(outline)
    filled = np.zeros((height + 2, width + 2), np.uint8)
    cv2.fillPoly(filled, [outline], 1, offset=(1 - left, 1 - top))
    # The body is what a disc can reach while it stays inside the outline.
    depth_px = cv2.distanceTransform(filled, cv2.DIST_L2, cv2.DIST_MASK_5)
    radius_px = _TENTACLE_SHARE * float(depth_px.max())
    from_core_px = cv2.distanceTransform((depth_px <= radius_px).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    hull = cv2.convexHull(cv2.findNonZero(filled & (from_core_px <= radius_px + 1)))
    moments = cv2.moments(hull)
    angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    # From centre to centre of the outer pixels, since the blur in `outline_in` has added about one.
    width_px, length_px = sorted(np.ptp(hull.reshape(-1, 2) @ axes, axis=0).clip(min=1).tolist())
    return round(length_px, 1), round(width_px, 1)


def outline_in(pixels: Grey | Colour, box: Sequence[int]) -> Contour:
    """Around what differs from the surrounding water, in brightness or in colour."""
    left, top, width, height = box
    margin = int(max(width, height) * _MARGIN) + 2
    x, y = max(left - margin, 0), max(top - margin, 0)
    patch = cv2.blur(pixels[y : top + height + margin, x : left + width + margin], (3, 3))
    patch = patch.reshape(*patch.shape[:2], -1)
    water = np.median(rim(patch), axis=0).astype(np.int16)
    inside = patch[top - y :, left - x :][: max(height, 1), : max(width, 1)]
    difference = np.abs(inside - water).max(axis=2).astype(np.uint8)
    # Otsu's level parts the dense organs from the faint bell, so half of it is taken.
    level, _ = cv2.threshold(difference, 0, 1, cv2.THRESH_OTSU)
    mask = (difference >= level / 2).view(np.uint8)
    pieces, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(left, top))
    sizes = np.array([cv2.contourArea(piece) for piece in pieces])
    parts = [piece for piece, size in zip(pieces, sizes, strict=True) if size >= _PIECE_SHARE * sizes.max()]
    if len(parts) == 1:
        return np.asarray(parts[0])
    cv2.fillPoly(mask := np.zeros_like(mask), [cv2.convexHull(np.vstack(parts))], 1, offset=(-left, -top))
    return np.asarray(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(left, top))[0][0])
