"""Region of interest identification: section 2.3.3 of the GUARD1 paper."""

import cv2
import numpy as np

from guard1.config.vision import Scale
from guard1.vision.arrays import Contour, Floats, Grey


def find_regions(mask: Grey, grey: Grey, scale: Scale) -> tuple[list[Contour], int]:
    """The outlines of the blobs that are large and sharp enough, and the number of all blobs."""
    blobs, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    # An outline runs out and back, which rules out most specks before anything is measured.
    fewest_points = 2 * scale.min_length_px - 2
    large = [
        blob
        for blob in blobs
        if len(blob) >= fewest_points
        and cv2.contourArea(blob) >= scale.min_area_px
        and max(cv2.boundingRect(blob)[2:]) >= scale.min_length_px
    ]
    if not large or not scale.edge_magnitude:
        return large, len(blobs)
    shares = edge_shares(large, grey, scale.edge_magnitude)
    return [blob for blob, share in zip(large, shares.tolist(), strict=True) if share >= 0.5], len(blobs)


def edge_shares(contours: list[Contour], grey: Grey, magnitude: float) -> Floats:
    """The share of each contour on which the Sobel magnitude exceeds `magnitude`."""
    across, down = cv2.spatialGradient(grey)
    points = np.concatenate(contours)
    places = points[:, 0, 1] * grey.shape[1] + points[:, 0, 0]
    sharp = np.square(across.take(places), dtype=np.int32) + np.square(down.take(places), dtype=np.int32) > magnitude**2
    lengths = np.array([len(contour) for contour in contours])
    shares: Floats = np.add.reduceat(sharp, lengths.cumsum() - lengths, dtype=np.intp) / lengths
    return shares
