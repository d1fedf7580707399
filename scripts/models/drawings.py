"""Drawn animals that the simulated sea does not have: the large jellyfish, and things that are mistaken for them."""

import cv2
import numpy as np

from guard1.sim.sea.sketch import Sketch, egg, log_uniform, revolved
from guard1.vision.compositing import Sprite
from scripts.models.water import field

_DOWN = np.array([0.0, 1.0, 0.0])


def nettle(rng) -> Sprite:
    """A compass jellyfish, a mauve stinger or a lion's mane: long frilled arms among the tentacles."""
    trail = log_uniform(rng, 1.2, 6.5)
    sketch, rim = _bell(rng, rng.uniform(0.5, 1.3), trail)
    count = int(rng.choice([4, 4, 4, 8, 14]))
    roots = rng.normal(0, 0.12 if count == 4 else 0.3, (count, 3)) * (1, 0, 1) + rim.mean(axis=0)
    headings = _DOWN + rng.normal(0, rng.uniform(0, 0.3), (count, 3))
    arms = sketch.wander(roots, headings, trail * rng.uniform(0.6, 1), log_uniform(rng, 0.2, 1.6), steps=70)
    taper = np.linspace(1, rng.uniform(0.15, 0.9), 70)[:, None] * rng.uniform(0.05, 0.22)
    brightness = log_uniform(rng, 0.12, 0.7)
    sketch.threads(arms, brightness, rng.uniform(0.04, 0.25))
    for _ in range(rng.integers(2, 5)):
        sketch.threads(
            arms + rng.normal(size=arms.shape) * taper, brightness * rng.uniform(0.3, 1), rng.uniform(0, 0.1)
        )
    if rng.random() < 0.6:
        _frills(rng, sketch, arms[:4], rng.uniform(0.1, 0.42))
    if rng.random() < 0.85:
        roots = rim[:: rng.choice([1, 2, 4, 5, 8, 16])]
        headings = roots * (1, 0, 1) * rng.uniform(-0.3, 0.7) + _DOWN
        tentacles = sketch.wander(roots, headings, trail, log_uniform(rng, 0.2, 2))
        sketch.threads(tentacles, log_uniform(rng, 0.08, 0.7), rng.uniform(0, 0.04))
    return sketch.sprite(rng.uniform(0.05, 0.3))


def barrel(rng) -> Sprite:
    """A barrel or spotted jellyfish: a solid dome over a cauliflower of arms, which may end in clubs."""
    trail = rng.uniform(0.8, 2.8)
    sketch, rim = _bell(rng, rng.uniform(0.8, 1.5), trail)
    spokes = revolved(np.array(1.0), np.array(0.0), 8)[0]
    roots = rim.mean(axis=0) + spokes * rng.uniform(0.15, 0.45)
    arms = sketch.wander(roots, _DOWN + spokes * rng.uniform(0, 0.7), trail, rng.uniform(0.1, 0.6))
    brightness, frilled = log_uniform(rng, 0.15, 0.6), rng.integers(11, 25)
    sketch.threads(arms, brightness, rng.uniform(0.08, 0.25))
    for width in (0.28, 0.16, 0.09, 0.06):
        lumps = arms[:, rng.integers(0, 6) : frilled] + rng.normal(0, rng.uniform(0.06, 0.18), (8, 1, 3))
        sketch.spots(lumps + rng.normal(0, 0.09, lumps.shape), brightness * rng.uniform(0.3, 1), width)
    if rng.random() < 0.6:
        _frills(rng, sketch, arms[:, rng.integers(0, 9) : frilled], rng.uniform(0.12, 0.3))
    return sketch.sprite(rng.uniform(0.05, 0.3))


def moon(rng) -> Sprite:
    """A milky saucer with four rings, short arms and a fringe."""
    sketch = Sketch(rng, 1.7, rng.uniform(-1.57, 1.57), rng.uniform(0, 6.3))
    angles, height = np.linspace(0.02, rng.uniform(1.3, 1.9), 64), rng.uniform(0.25, 0.9)
    radii, heights = np.sin(angles), height * (0.5 - np.cos(angles))
    dome = revolved(radii, heights)
    dome[..., 1] += (
        rng.uniform(0, 0.1) * np.sin(np.arange(128) * rng.choice([2, 3, 8]) * np.pi / 64) * radii[:, None] ** 3
    )
    sketch.surface(dome, log_uniform(rng, 0.08, 0.5), log_uniform(rng, 0.15, 0.8), rng.uniform(0, 0.4))
    sketch.threads(dome[-1:], log_uniform(rng, 0.05, 0.7), rng.uniform(0.01, 0.08))
    sketch.threads(dome[20:, :: rng.choice([4, 8])].swapaxes(0, 1), rng.uniform(0, 0.15))
    ring = revolved(np.array(rng.uniform(0.1, 0.18)), np.array(0.0), 24)[:, 2:]
    sketch.threads(ring + revolved(np.array(0.24), np.array(0.0), 4)[0][:, None], log_uniform(rng, 0.05, 0.8), 0.06)
    spokes = revolved(np.array(1.0), np.array(0.0), 4, 0.8)[0]
    arms = sketch.wander(spokes * 0.05, spokes + _DOWN * log_uniform(rng, 0.3, 4), rng.uniform(0.6, 1.3), 0.8)
    sketch.threads(arms + rng.normal(0, 0.03, arms.shape), log_uniform(rng, 0.08, 0.6), rng.uniform(0.05, 0.2))
    fringe = sketch.wander(dome[-1], dome[-1] * rng.uniform(0, 1) + _DOWN, rng.uniform(0.05, 0.5), 0.6, steps=6)
    sketch.threads(fringe, log_uniform(rng, 0.03, 0.3))
    return sketch.sprite(rng.uniform(0.03, 0.25))


def milky(rng) -> Sprite:
    """What turbid water leaves of a ctenophore or a small medusa: a pale egg, often with a brighter core."""
    sketch = Sketch(rng, 2.2, rng.uniform(-1.57, 1.57), rng.uniform(0, 6.3))
    half_length = rng.uniform(1, 1.9)
    body = egg(1, half_length, rng.uniform(-0.3, 0.3))
    body += np.sin(body[..., ::-1] * rng.uniform(1, 4) + rng.uniform(0, 6.3, 3)) * rng.uniform(0, 0.2)
    sketch.surface(body, rng.uniform(0, 0.15), 0.5)
    sketch.threads(body[6:70, 8::16].swapaxes(0, 1), rng.uniform(0, 0.2), 0.12)
    core = egg(rng.uniform(0.15, 0.55), half_length * rng.uniform(0.3, 0.7), around=48) + rng.normal(0, 0.12, 3)
    sketch.surface(core, 0, rng.uniform(-0.2, 0.6), body=False)
    return sketch.sprite(rng.uniform(0.08, 0.3))


def _frills(rng, sketch: Sketch, arms: np.ndarray, width: float) -> None:
    """Ruffles in clumps along the arms. They can be brighter than the bell, and each clump looks like an animal."""
    swelling = (
        width * np.exp(np.sin(np.linspace(0, rng.uniform(3, 16), arms.shape[1]) + rng.uniform(0, 6)) / 2)[:, None]
    )
    brightness = log_uniform(rng, 0.2, 0.7)
    for size, shade in ((1.3, 1), (0.8, 0.6), (0.5, -0.5), (0.4, 0.8), (0.25, -0.6), (0.2, 1)):
        sketch.spots(arms + rng.normal(0, 0.7, arms.shape) * swelling, brightness * shade, width * size)


def _bell(rng, height: float, trail: float) -> tuple[Sketch, np.ndarray]:
    """A sketch with a bell at its top and room for what trails, and the points of the bell's rim."""
    tilt_rad = rng.uniform(-1.5, 1.5) if rng.random() < 0.35 else rng.normal(0, 0.35)
    sketch = Sketch(rng, max(1.6, (height + trail) / 2 + 0.7), tilt_rad, rng.uniform(0, 6.3))
    angles = np.linspace(0.02, rng.uniform(1.3, 2.1), 64)
    heights = height * (1 - np.cos(angles)) / (1 - np.cos(angles[-1])) - (height + trail) / 2
    dome = revolved(np.sin(angles) ** rng.uniform(0.75, 1.1), heights)
    lappets = np.abs(np.sin(np.arange(128) * rng.choice([4, 8, 16]) * np.pi / 64)) * rng.uniform(0, 0.16)
    dome[..., 1] += lappets * (angles[:, None] / angles[-1]) ** 10
    if rng.random() < 0.3:
        # A lion's mane spreads its bell into eight lobes, each of which could pass for a small bell.
        lobes = np.abs(np.sin(np.arange(128) * np.pi / 16)) ** 0.6 * rng.uniform(0.1, 0.45)
        dome[..., ::2] *= (1 + (lobes - lobes.max() / 2) * (angles[:, None] / angles[-1]) ** 3)[..., None]
    fill = log_uniform(rng, 0.2, 0.9)
    sketch.surface(dome, log_uniform(rng, 0.05, 0.4), fill, log_uniform(rng, 0.05, 0.9))
    marking = rng.choice([-0.6 * fill, 0.6]) * rng.uniform(0.3, 1)
    if rng.random() < 0.45:
        sketch.threads(
            dome[rng.integers(4, 25) :, :: rng.choice([4, 8])].swapaxes(0, 1), marking, rng.uniform(0.02, 0.1)
        )
    if rng.random() < 0.3:
        spots = dome[rng.integers(10, 64, 90), rng.integers(0, 128, 90)]
        sketch.spots(spots, marking * 1.5, rng.uniform(0.03, 0.1))
    if rng.random() < 0.5:
        sketch.threads(dome[-2:-1], marking, rng.uniform(0.03, 0.14))
    if rng.random() < 0.5:
        gut = egg(rng.uniform(0.3, 0.7), height * 0.3, around=64, rows=40) + _DOWN * heights[38]
        sketch.surface(gut, 0.1, fill * rng.uniform(-0.4, 1), body=False)
    return sketch, dome[-1]


def ray(rng) -> Sprite:
    span, sweep, tail = rng.uniform(30, 75), rng.uniform(-10, 30), rng.uniform(30, 90)
    wing = np.array(
        [(0, -32), (12, -rng.uniform(24, 36)), (span / 2, sweep / 3 - 18), (span, sweep), (span / 2, 16), (6, 34)]
    )
    outline = np.vstack([wing, wing[::-1] * (-rng.uniform(0.5, 1), 1)]) + np.array([80, 44])
    body = cv2.fillPoly(np.zeros((176, 160), np.uint8), [outline.astype(np.int32)], 255)
    body = cv2.compare(cv2.GaussianBlur(body, (0, 0), rng.uniform(1, 5)), 110, cv2.CMP_GT)
    whole = cv2.line(body.copy(), (80, 70), (80 + int(rng.normal(0, 12)), int(78 + tail)), 255, int(rng.integers(1, 4)))
    return _mottled(rng, whole, body)


def star(rng) -> Sprite:
    """A starfish or a crab: a few stout limbs from one middle."""
    body, count = np.zeros((128, 128), np.uint8), int(rng.choice([5, 5, 5, 6, 8, 10]))
    width = rng.uniform(14, 30) * 5 / count
    for angle in np.linspace(0, 2 * np.pi, count, endpoint=False) + rng.normal(0, 0.12, count):
        bend = rng.normal(0, 0.35)
        for along in np.linspace(0, 1, 24):
            place = 64 + 58 * along * np.array([np.cos(angle + bend * along), np.sin(angle + bend * along)])
            cv2.circle(body, place.astype(int), max(1, round(width / 2 * (1.1 - along))), 255, -1)
    return _mottled(rng, body, body)


def squid(rng) -> Sprite:
    sketch = Sketch(rng, 2.3, rng.normal(0, 0.4), rng.uniform(0, 6.3))
    girth = rng.uniform(0.18, 0.42)
    sketch.surface(egg(girth, 1, rng.uniform(0.1, 0.5)) - _DOWN * 0.8, 0.05, 0.4, 0.8)
    sketch.surface(egg(girth * rng.uniform(1.3, 2.5), rng.uniform(0.3, 0.9)) * (1, 1, 0.05) - _DOWN * 1.1, 0, 0.15)
    sketch.surface(egg(girth * 0.8, 0.25, around=48, rows=31) + _DOWN * 0.35, 0.05, 0.4, 0.8)
    sketch.spots(np.array([[girth * 0.7, 0.35, 0], [-girth * 0.7, 0.35, 0]]), rng.choice([-1, 1]), girth * 0.6)
    arms = sketch.wander(np.tile(_DOWN * 0.5, (8, 1)), _DOWN + rng.normal(0, 0.2, (8, 3)), rng.uniform(0.5, 1.5), 0.6)
    sketch.threads(arms, 0.8, 0.06)
    return sketch.sprite(rng.uniform(0.1, 0.4))


def octopus(rng) -> Sprite:
    """Stout arms that end in curls, with rows of suckers."""
    glow, body = np.zeros((2, 256, 256), np.uint8)
    fan, sucker_grey = rng.uniform(0.8, 3), int(rng.choice([60, 230]))
    for _ in range(8):
        along = np.linspace(0, 1, 60)
        headings = rng.uniform(-fan, fan) + rng.normal(0, 1) * along + rng.normal(0, 9) * along**5
        path = 128 + np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]) * rng.uniform(1.5, 2.6), axis=0)
        grey, girth = int(rng.uniform(110, 200)), rng.uniform(5, 11)
        for place, radius in zip(path.astype(int), girth * (1.15 - along), strict=True):
            cv2.circle(glow, place, max(1, round(radius)), grey, -1, cv2.LINE_AA)
        for place, radius in zip(path[8:44:3].astype(int), girth * (1 - along[8:44:3]), strict=True):
            cv2.circle(glow, place + int(radius / 2), max(1, round(radius / 2)), sucker_grey, 1, cv2.LINE_AA)
    mantle = ((128 - rng.uniform(10, 40), 128), (rng.uniform(50, 90), rng.uniform(35, 55)), rng.normal(0, 25))
    cv2.ellipse(glow, mantle, 160, -1, cv2.LINE_AA)
    cv2.circle(glow, (124, 116), 3, 20, -1, cv2.LINE_AA)
    return _mottled(rng, glow, cv2.compare(glow, 15, cv2.CMP_GT, body))


def forked_tail(rng) -> Sprite:
    """The lamp often catches a fish's tail and nothing else of it."""
    glow = np.zeros((128, 128), np.uint8)
    root = np.array([64, 30])
    for side in (-1, 1):
        tip = root + np.array([side * rng.uniform(18, 55), rng.uniform(45, 80)])
        notch = root + np.array([0, rng.uniform(12, 38)])
        corners = np.array([root + np.array([side * rng.uniform(3, 12), 0]), tip, notch, root], np.int32)
        cv2.fillPoly(glow, [corners], int(rng.uniform(90, 200)), cv2.LINE_AA)
        cv2.line(glow, corners[0], corners[1], int(rng.uniform(90, 255)), int(rng.integers(2, 8)), cv2.LINE_AA)
    cv2.line(glow, root, root - np.array([0, 26]), int(rng.uniform(0, 170)), int(rng.integers(6, 16)), cv2.LINE_AA)
    fading = np.exp(np.linspace(0, -rng.uniform(0, 1.8), 128))[:, None]
    return Sprite(cv2.convertScaleAbs(glow * fading), cv2.compare(glow, 60, cv2.CMP_GT))


def fouled_plate(rng) -> Sprite:
    body = np.zeros((128, 128), np.uint8)
    corners = cv2.boxPoints(((64, 64), rng.uniform(40, 90, 2), 0)).astype(np.int32)
    cv2.fillPoly(body, [corners], 255)
    post = cv2.line(body.copy(), (64, int(rng.choice([0, 64]))), (64, 127), 200, int(rng.integers(4, 16)))
    return _mottled(rng, post, body)


def lump(rng, photograph: np.ndarray) -> Sprite:
    """A coral head, a sponge or a slug: any rounded shape, with the surface of a patch of a photograph."""
    y, x = np.indices((128, 128), np.float32) / 64 - 1
    reach = np.hypot(x * rng.uniform(1, 2.2), y) + field(rng, (128, 128), rng.uniform(4, 14)) * rng.uniform(0.04, 0.16)
    body = cv2.compare(reach, 0.7, cv2.CMP_LT)
    patches = []
    for side in rng.integers(60, 190, 4):
        top, left = (rng.integers(length - side) for length in photograph.shape[:2])
        patches.append(cv2.resize(photograph[top : top + side, left : left + side], (128, 128)))
    roughest = max(patches, key=lambda patch: cv2.Laplacian(patch, cv2.CV_16S).std())
    return Sprite(cv2.bitwise_and(roughest, roughest, mask=body), body)


def _mottled(rng, whole: np.ndarray, body: np.ndarray) -> Sprite:
    growth = sum(field(rng, body.shape, cells) for cells in (6, 18, 50)) * rng.uniform(0.02, 0.2)
    return Sprite(cv2.convertScaleAbs(whole * 0.7 * np.exp(growth)), body)


LARGE_JELLIES = (nettle, nettle, nettle, barrel, barrel, moon, moon)
LOOKALIKES = (ray, ray, star, squid, squid, octopus, forked_tail, fouled_plate)
