"""The eleven features of Table 2 of the GUARD1 paper, in the order of `records.FEATURE_NAMES`."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from guard1.records import FEATURE_NAMES
from guard1.vision.arrays import Contour, Floats, Grey

_LEVELS = np.arange(256.0)


class Region(NamedTuple):
    """An outline in `grey`, which is the working frame reduced by `shrink`."""

    contour: Contour
    grey: Grey
    shrink: int


def measure(regions: Sequence[Region]) -> Floats:
    """One row for each region. Holes count as inside, since a transparent animal is mostly holes."""
    if not regions:
        return np.empty((0, len(FEATURE_NAMES)))
    histograms = np.empty((len(regions), 256))
    shrink, minor, major, perimeter, hull_area, box_area, box_mean = np.array(
        [_survey(region, histogram) for region, histogram in zip(regions, histograms, strict=True)]
    ).T
    area = histograms.sum(axis=1)
    shares = histograms / area[:, None]
    inner = shares @ _LEVELS
    outer = np.where(box_area > area, (box_mean * box_area - inner * area) / np.maximum(box_area - area, 1), inner)
    return np.array(
        [
            minor * shrink / 2,
            minor * shrink,
            major * shrink,
            np.sqrt(1 - (minor / major) ** 2),
            area / hull_area,
            area * shrink**2,
            perimeter * shrink,
            np.sqrt(np.maximum(np.vecdot(shares, shares) / 256 - 1 / 256**2, 0)),
            np.sqrt(np.maximum(shares @ _LEVELS**2 - inner**2, 0)),
            -np.vecdot(shares, np.log(np.maximum(shares, 1e-12))),
            np.abs(inner - outer) / np.maximum(inner + outer, 1),
        ]
    ).T


def _survey(region: Region, histogram: Floats) -> tuple[float, ...]:
    """Fill in the grey-level histogram, and return what else needs the region's pixels."""
    hull = cv2.convexHull(region.contour)
    rectangle = cv2.minAreaRect(hull)
    corners = np.rint(cv2.boxPoints(rectangle)).astype(np.int32)
    x, y, width, height = cv2.boundingRect(corners)
    left, top = max(x, 0), max(y, 0)
    patch = region.grey[top : y + height, left : x + width]

    # One mask grows from the region to its hull to its oriented box.
    mask = np.zeros(patch.shape, np.uint8)
    cv2.fillPoly(mask, [region.contour], 1, offset=(-left, -top))
    histogram[:] = cv2.calcHist([patch], [0], mask, [256], [0, 256]).ravel()
    cv2.fillPoly(mask, [hull], 1, offset=(-left, -top))
    hull_area = cv2.countNonZero(mask)
    cv2.fillPoly(mask, [corners], 1, offset=(-left, -top))

    # The rectangle runs through pixel centres, half a pixel inside the region on each side.
    minor, major = sorted(side + 1 for side in rectangle[1])
    return region.shrink, minor, major, len(region.contour), hull_area, cv2.countNonZero(mask), cv2.mean(patch, mask)[0]
