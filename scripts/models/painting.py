"""The three ways in which an animal shows in water: it glows, it is solid, or it is a shadow against the light."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from guard1.sim.sea.sketch import log_uniform
from guard1.vision.compositing import Posed, Sprite
from scripts.models.camera import recoloured
from scripts.models.water import field, tint, tinted

# Blue, green and red: white, cream, orange, red, pink, violet, brown and ice blue.
_ANIMAL_TINTS = np.array(
    [(1, 1, 1), (0.8, 1, 1.1), (0.3, 0.9, 1.7), (0.4, 0.45, 1.8),
     (1.1, 0.8, 1.3), (1.5, 0.6, 1.1), (0.5, 0.9, 1.3), (1.5, 1.1, 0.6)]
)  # fmt: skip


class Look(NamedTuple):
    """The animals of a swarm share one."""

    kind: Literal["glowing", "solid", "shadow"]
    # The colours of its faint parts and of its dense parts.
    tints: tuple[np.ndarray, np.ndarray]
    # From 0, barely visible, to 1.
    strength: float
    opacity: float


def choose_look(rng, water_bgr: np.ndarray, solid_share: float, shadow_share: float) -> Look:
    """`water_bgr` is the mean colour of the scene."""
    if water_bgr.mean() < 35:
        shadow_share = 0
    kind = rng.choice(["glowing", "solid", "shadow"], p=[1 - solid_share - shadow_share, solid_share, shadow_share])
    dense = tint(rng, _ANIMAL_TINTS[rng.integers(len(_ANIMAL_TINTS))], 0.15)
    if rng.random() < (0.6 if kind == "glowing" else 0.25):
        # A colourless animal takes the colour of the light, which is between white and the water's.
        dense = tint(rng, 1 + rng.uniform(0, 2) * water_bgr / (water_bgr.mean() + 1), 0.08)
    faint = tint(
        rng, dense * rng.uniform(0.3, 3) + _ANIMAL_TINTS[rng.integers(len(_ANIMAL_TINTS))] * (rng.random() < 0.4), 0.05
    )
    return Look(kind, (faint, dense), rng.uniform(0, 1) ** 0.65, rng.uniform(0, 1))


def pale_look(rng, water_bgr: np.ndarray) -> Look:
    """A little brighter and a little whiter than the water."""
    colour = tint(rng, 1 + rng.uniform(-0.4, 0.8) * water_bgr / water_bgr.mean(), 0.08)
    return Look("glowing", (colour, colour), rng.uniform(0, 0.5), rng.uniform(0.3, 1))


def varied(rng, sprite: Sprite, look: Look) -> Sprite:
    """Bent, unevenly lit, with another tone curve, and in colour."""
    layers = cv2.copyMakeBorder(np.dstack(sprite), 8, 8, 8, 8, cv2.BORDER_CONSTANT, value=0)
    shape = layers.shape[:2]
    bend_px = rng.uniform(0, 0.05) * min(cv2.boundingRect(sprite.body)[2:])
    y, x = (axis + field(rng, shape, 4) * np.float32(bend_px) for axis in np.indices(shape, np.float32))
    *glows, body = cv2.split(cv2.remap(layers, x, y, cv2.INTER_LINEAR))
    levels = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
    tones = 255 * levels ** log_uniform(rng, 0.6, 1.5)
    light = np.exp(field(rng, shape, 3) * rng.uniform(0, 0.3))
    if len(glows) == 3 and rng.random() < 0.6:
        glow = recoloured(rng, cv2.LUT(cv2.merge(glows), tones), wildness=0.6)
    else:
        faint, dense = look.tints
        glow = cv2.LUT(cv2.merge([np.maximum.reduce(glows)] * 3), (tones * (faint + (dense - faint) * levels))[None])
        if rng.random() < 0.12:
            # Comb plates and stinging cells sparkle.
            light *= 0.6 + np.maximum(field(rng, shape, rng.uniform(12, 40)) - 0.4, 0) * rng.uniform(0.8, 3)
    glow *= tinted(light, np.ones(3))
    brightest = np.percentile(glow[::2, ::2][body[::2, ::2] > 0], 98) if body[::2, ::2].any() else 255
    return Sprite(cv2.convertScaleAbs(glow, alpha=220 / max(brightest, 20)), body)


def paint(rng, water: np.ndarray, laid: Posed, look: Look, faintest_grey: float) -> float:
    """Add the animal to `water`, in place. Returns how much it changes the water where its body is, in grey levels."""
    patch = water[laid.window]
    before = patch.copy()
    behind = np.float32(cv2.mean(patch, laid.solid)[:3])
    density = sum(cv2.split(laid.glow)) / np.float32(600)
    mean_density = cv2.mean(density, laid.solid)[0] + 0.02
    strength = float(np.clip(look.strength + rng.normal(0, 0.08), 0, 1))
    if look.kind == "glowing":
        # The body as a whole must show, not just its brightest spot.
        least_grey = faintest_grey * np.clip(0.45 / mean_density, 0.8, 3)
        gain_grey = least_grey * (max(270, 2 * least_grey) / least_grey) ** strength
        hidden = tinted(laid.body, np.full(3, look.opacity * strength**0.5 / 255))
        patch += hidden * (behind * np.float32(1 - 0.5 * look.opacity * strength) - patch)
        patch += laid.glow * np.float32(gain_grey / 255)
    elif look.kind == "solid":
        cover = np.minimum(laid.body * np.float32(look.opacity / 255) + density * np.float32(1.5 + 2 * look.opacity), 1)
        clear = 0.35 + 0.65 * strength
        patch *= 1 - tinted(cover, np.full(3, clear))
        patch += laid.glow * np.float32(clear * log_uniform(rng, 0.3, 1.6))
    else:
        # What a coloured animal does not reflect, it takes from the light behind it.
        depth = density / mean_density + laid.body * np.float32(max(0, look.opacity - 0.75) * 2.5 / 255)
        patch *= np.exp(-tinted(depth, (0.13 * 7**strength) * look.tints[1] ** -rng.uniform(0, 0.8)))
    change = cv2.absdiff(np.minimum(patch, 255), np.minimum(before, 255))
    return float(np.mean(cv2.mean(change * change, laid.solid)[:3]) ** 0.5)
