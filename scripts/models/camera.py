"""What a camera and an editor do to a training scene."""

import cv2
import numpy as np

from guard1.sim.sea.sketch import log_uniform
from scripts.models.water import field, tint, tinted

_GREY_SHARE = 0.18


def photographed(rng, scene: np.ndarray, noise_grey: float) -> np.ndarray:
    """Through a lens that flares, a noisy sensor, a sharpening filter and JPEG. Some cameras see no colour."""
    shape, size = scene.shape[:2], scene.shape[1::-1]
    if rng.random() < 0.25:
        small = cv2.resize(scene, None, fx=0.25, fy=0.25)
        excess = cv2.GaussianBlur(
            np.maximum(small - np.median(small[::4, ::4], axis=(0, 1)), 0), (0, 0), rng.uniform(1, 5)
        )
        scene = cv2.scaleAdd(cv2.resize(excess, size), rng.uniform(0.05, 0.4), scene)
    scene = scene + tinted(field(rng, shape, shape[1] / rng.choice([1, 1.5, 2, 2, 3])), np.full(3, noise_grey))
    if rng.random() < 0.4:
        coarseness = rng.uniform(2.5, 6)
        blotches = rng.standard_normal((int(shape[0] / coarseness), int(shape[1] / coarseness), 3), np.float32)
        scene = cv2.scaleAdd(cv2.resize(blotches, size), noise_grey * rng.uniform(0.3, 1.3), scene)
    pixels = cv2.convertScaleAbs(np.maximum(scene, 0))
    if rng.random() < 0.25:
        sharpening = rng.uniform(0.3, 1)
        pixels = cv2.addWeighted(
            pixels, 1 + sharpening, cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.8, 2)), -sharpening, 0
        )
    if rng.random() < 0.18:
        _stamp(rng, pixels)
    if rng.random() < _GREY_SHARE:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(40, 96))])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)


def recoloured(rng, pixels: np.ndarray, wildness: float) -> np.ndarray:
    """In float32, with another saturation and white balance. `wildness` is the chance that the hues change places."""
    saturation = rng.uniform(0.3, 1.3)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * tint(rng, (1, 1, 1), 0.15)[:, None]
    if rng.random() < wildness:
        blend = rng.uniform(0.5, 1)
        mixing = blend * rng.permutation(mixing) + (1 - blend) * mixing
    return cv2.transform(pixels.astype(np.float32), mixing)


def _stamp(rng, pixels: np.ndarray) -> None:
    """A date or a name, near the top or the bottom."""
    rows, columns = pixels.shape[:2]
    letters = list("0123456789:-/ " * 3 + "ABCDEGMOPQRSUabcdeghmnopqrstuw@©")
    text = "".join(rng.choice(letters, rng.integers(3, 24)))
    size = log_uniform(rng, 0.3, 1.3) * columns / 640
    corner = int(rng.uniform(0, 0.7) * columns), int(rng.choice([26 * size + 4, rows - 4 - rng.uniform(0, 20)]))
    colour = [(255, 255, 255), (255, 255, 255), (0, 160, 255), (0, 255, 255), (0, 0, 0)][rng.integers(5)]
    font, thickness = int(rng.choice([0, 2, 3, 6, 7, 16])), int(rng.integers(1, 3))
    if rng.random() < 0.25:
        (width, height), _ = cv2.getTextSize(text, font, size, thickness)
        cv2.rectangle(pixels, (corner[0] - 2, corner[1] - height - 2, width + 4, height + 6), (0, 0, 0), cv2.FILLED)
    cv2.putText(pixels, text, corner, font, size, colour, thickness, cv2.LINE_AA)
