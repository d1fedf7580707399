"""Everything in a training scene but the animals: light, snow, bubbles and structure. Debris is drawn in grey."""

import cv2
import numpy as np

from guard1.sim.sea.sketch import log_uniform


def field(rng, shape, cells):
    """Smooth noise of about unit strength, with this many cells across."""
    grid = rng.standard_normal((max(2, round(cells * shape[0] / shape[1])), max(2, round(cells))), np.float32)
    return cv2.resize(grid, shape[::-1], interpolation=cv2.INTER_CUBIC)


# Blue, green and red in the light that water sends back: ocean, lit tank, coast, estuary, and no colour at all.
_WATER_TINTS = np.array(
    [(1.9, 1, 0.25), (3, 0.6, 0.1), (1.2, 1.2, 0.4), (0.75, 1.2, 0.75), (0.6, 1.1, 0.95), (1, 1, 1)]
)


def tint(rng, base, spread):
    """A colour near `base`, whose channels average 1."""
    colour = np.array(base) * np.exp(rng.normal(0, spread, 3))
    return (colour / colour.mean()).astype(np.float32)


def water_tint(rng):
    return tint(rng, _WATER_TINTS[rng.choice(len(_WATER_TINTS), 2)].T @ rng.dirichlet((0.4, 0.4)), 0.15)


def tinted(grey, colour):
    return cv2.merge([grey * np.float32(gain) for gain in colour])


def open_water(rng, shape):
    y, x = np.meshgrid(*(np.linspace(-1, 1, 48, dtype=np.float32),) * 2, indexing="ij")
    light = rng.normal(0, 0.13) * x + rng.normal(0, 0.18) * y - rng.uniform(0, 0.25) * (x**2 + y**2)
    if rng.random() < 0.3:
        lamp = rng.uniform(-1.3, 1.3, 2)
        light += rng.uniform(0, 1) * np.exp(-((x - lamp[0]) ** 2 + (y - lamp[1]) ** 2) / log_uniform(rng, 0.03, 1.5))
    if rng.random() < 0.15:
        light += 0.05 * cv2.resize(field(rng, (2, 48), rng.uniform(5, 24)), (48, 48))
    light += field(rng, (48, 48), rng.uniform(3, 10)) * rng.uniform(0, 0.03)
    level = log_uniform(rng, 4, 60) if rng.random() < 0.4 else rng.uniform(25, 160)
    if rng.random() < 0.25:
        light = light * rng.uniform(1, 2.5)
    colours = water_tint(rng) * np.exp(light[..., None] * rng.normal(1, 0.25, 3))
    return cv2.resize((level * colours).astype(np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def seabed(rng, shape):
    """Lit sand or mud, with ripples and pits."""
    relief = sum(field(rng, shape, cells) * cells ** -rng.uniform(0.5, 1) for cells in (6, 14, 30, 70, 150))
    shading = cv2.Sobel(relief, -1, 0, 1) * 2 + relief * rng.uniform(0, 1)
    sand = rng.uniform(20, 130) + shading / shading.std() * rng.uniform(2, 14)
    return open_water(rng, shape) * 0.5 + tinted(sand, tint(rng, water_tint(rng) + 1, 0.1))


def real_water(rng, frame, shape):
    zoom = max(shape[0] / frame.shape[0], shape[1] / frame.shape[1]) * log_uniform(rng, 1, 1.8)
    rows, columns = (int(side / zoom) for side in shape)
    top, left = rng.integers(frame.shape[0] - rows + 1), rng.integers(frame.shape[1] - columns + 1)
    window = frame[top : top + rows, left : left + columns][:: rng.choice([1, 1, -1]), :: rng.choice([1, -1])]
    water = cv2.resize(window, shape[::-1], interpolation=cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_LINEAR)
    return water.astype(np.float32) * log_uniform(rng, 0.4, 1.2)


def overgrown(rng, water):
    """Colonies of shaded knobs, which hide each other and most of the water."""
    size = np.array(water.shape[1::-1])
    for _ in range(rng.integers(2, 9)):
        middle, reach = rng.random(2) * size, log_uniform(rng, 25, 140)
        colour, knob_px = tint(rng, (1, 1, 1), 0.4) * rng.uniform(40, 190), log_uniform(rng, 5, reach / 2)
        stretch, rim, glint = log_uniform(rng, 1, 2.5), rng.uniform(0.2, 1.2), rng.uniform(0.5, 1.6)
        base = cv2.convexHull((middle + rng.normal(0, reach * 0.8, (9, 2))).astype(np.int32))
        cv2.fillPoly(water, [base], (colour * tint(rng, (1, 1, 1), 0.3) * rng.uniform(0.2, 1.3)).tolist())
        for _ in range(min(int((reach / knob_px) ** 2 * log_uniform(rng, 0.5, 6)), 150)):
            place, axes = middle + rng.uniform(-1, 1, 2) * reach * 0.9, np.array([stretch, 1]) * rng.uniform(0.6, 1.3)
            angle_deg, light = rng.uniform(0, 180), rng.uniform(0.7, 1.2)
            for share, shade in ((1, rim), (0.8, 1), (0.45, glint)):
                knob = (place - (0, knob_px * (1 - share) / 4), axes * knob_px * share, angle_deg)
                cv2.ellipse(water, knob, (colour * light * shade).tolist(), cv2.FILLED)
    grain = sum(field(rng, water.shape[:2], cells) for cells in (6, 30, 110)) * rng.uniform(0.03, 0.2)
    return cv2.GaussianBlur(water, (0, 0), rng.uniform(0.5, 1.5)) * np.exp(grain)[..., None]


def veiled(rng, water):
    """Turbid water hides most of the scene behind its own glow."""
    clear = rng.uniform(0.15, 0.6)
    blurred = cv2.GaussianBlur(water, (0, 0), rng.uniform(0.6, 1.6))
    return cv2.addWeighted(blurred, clear, open_water(rng, water.shape[:2]), 1 - clear, rng.uniform(0, 60))


def turbid(rng, water):
    """Under a lamp, silt glows evenly, and only the nearest part of the scene shows through it."""
    shape = water.shape[:2]
    glow = tinted(np.exp(field(rng, shape, 3) * 0.15), tint(rng, water_tint(rng) + 1.5, 0.05) * rng.uniform(70, 170))
    nearness = np.clip(field(rng, shape, 3) * 0.4 + rng.uniform(0, 0.4), 0.03, 0.9)[..., None]
    scene = cv2.GaussianBlur(water, (0, 0), rng.uniform(0.6, 1.4))
    return glow + nearness * (scene - np.float32(cv2.mean(scene)[:3])) * rng.uniform(0.7, 2)


def add_snow(rng, water, flakes, radius_px, gain_grey, streak_px=0.0, blur_px=0.0):
    layer = np.zeros(water.shape, np.uint8)
    drift = rng.normal(size=2) * streak_px
    for _ in range(flakes):
        centre = rng.random(2) * water.shape[::-1]
        radius = radius_px * np.exp(rng.normal(0, 0.4))
        brightness = int(255 * rng.uniform(0.15, 1))
        if streak_px:
            end = centre + drift * rng.uniform(0.5, 1.5) + rng.normal(0, streak_px / 5, 2)
            cv2.line(layer, centre.astype(int), end.astype(int), brightness, max(1, round(radius)), cv2.LINE_AA)
        elif rng.random() < 0.5:
            corners = centre + rng.normal(0, radius * 0.8, (6, 2))
            cv2.fillPoly(layer, [cv2.convexHull(corners.astype(np.int32))], brightness, cv2.LINE_AA)
        else:
            axes = 2 * radius * np.array([1, min(1, rng.uniform(0.4, 1.4))])
            cv2.ellipse(layer, (centre, axes, rng.uniform(0, 180)), brightness, -1, cv2.LINE_AA)
    water += _blurred(layer, blur_px) * (gain_grey / 255)


def add_bubbles(rng, water, count):
    """Thin rings with a glint, and the flat discs of specks far out of focus."""
    layer = np.zeros(water.shape, np.uint8)
    hollow = rng.random() < 0.35
    for _ in range(count):
        centre = (rng.random(2) * water.shape[::-1]).astype(int)
        radius = int(log_uniform(rng, 3, 12 if hollow else 30))
        brightness = int(rng.uniform(50, 200))
        before = layer.copy()
        cv2.circle(layer, centre, radius, brightness, 1 if hollow else -1, cv2.LINE_AA)
        # Discs shine through each other.
        cv2.addWeighted(layer, 0.7, before, 0.3, 0, layer)
        if hollow:
            cv2.circle(layer, centre - radius // 2, max(1, radius // 4), 255, -1, cv2.LINE_AA)
    water += _blurred(layer, rng.uniform(0.5, 2)) * (log_uniform(rng, 15, 200) / 255)


def add_rope(rng, water):
    layer = np.zeros(water.shape, np.uint8)
    ends = rng.uniform(-0.4, 1.4, (3, 2)) * water.shape[::-1]
    t = np.linspace(0, 1, 80)[:, None]
    curve = ((1 - t) ** 2 * ends[0] + 2 * t * (1 - t) * (ends[1] + ends.mean(axis=0)) / 2 + t**2 * ends[2]).astype(int)
    width = int(log_uniform(rng, 1, 18))
    if rng.random() < 0.35:
        # A slack line lies in a loop, which is as round as a bell.
        angles = t * rng.uniform(2.5, 6) + rng.uniform(0, 6.3)
        reach = log_uniform(rng, 20, 120) * rng.uniform(0.6, 1.4, 2) * (1 + t * rng.normal(0, 0.2))
        curve = (rng.random(2) * water.shape[::-1] + reach * np.hstack([np.cos(angles), np.sin(angles)])).astype(int)
        width = rng.integers(1, 5).item()
    cv2.polylines(layer, [curve], False, 170, width, cv2.LINE_AA)
    for point in curve[rng.random(len(curve)) < rng.choice([0, 0.04, 0.3])]:
        cv2.circle(layer, point + rng.integers(-2, 3, 2), int(width * rng.uniform(0.4, 1)) + 1, 255, -1)
    texture = 1 + field(rng, water.shape, rng.uniform(5, 90)) * rng.uniform(0, 0.3)
    water += _blurred(layer, rng.uniform(0.5, 4)) * texture * (log_uniform(rng, 15, 220) / 255)


def add_hardware(rng, water):
    """Brackets, bolts and lamps, which mostly reach in from the edge of the view."""
    layer = np.zeros(water.shape, np.uint8)
    place = rng.random(2)
    if rng.random() < 0.8:
        place[rng.integers(2)] = rng.choice([0.03, 0.97])
    size, angle = log_uniform(rng, 12, 130), rng.choice([0, 90, rng.uniform(0, 180)])
    for _ in range(rng.integers(1, 9)):
        part = (place * water.shape[::-1] + rng.normal(0, size / 4, 2), size * rng.uniform(0.08, 1, 2), angle)
        brightness = int(rng.uniform(20, 255))
        if rng.random() < 0.25:
            cv2.ellipse(layer, part, brightness, -1, cv2.LINE_AA)
        else:
            corners = cv2.boxPoints(part).astype(np.int32)[: rng.choice([3, 4, 4])]
            cv2.fillPoly(layer, [corners], brightness, cv2.LINE_AA)
            cv2.polylines(layer, [corners], True, int(rng.uniform(20, 255)), int(rng.integers(1, 4)), cv2.LINE_AA)
    texture = 1 + field(rng, water.shape, rng.uniform(5, 60)) * rng.uniform(0, 0.3)
    water += _blurred(layer, rng.uniform(0.5, 2.5)) * texture * (log_uniform(rng, 30, 500) / 255)


def _blurred(layer, sigma_px):
    layer = layer.astype(np.float32)
    return cv2.GaussianBlur(layer, (0, 0), sigma_px) if sigma_px > 0.3 else layer
