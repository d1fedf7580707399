"""Pictures of a chessboard, made by tracing each pixel's ray. They share nothing with OpenCV's model of a lens."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

SQUARE_M, SQUARES = 0.03, (9, 7)
WATER_INDEX = 1.34


def rays(air_deg, flat_port, x, y):
    """x and y are from the middle of the frame, in half widths. Returns where each ray is at a range of 1."""
    in_air = np.hypot(x, y) * np.tan(np.radians(air_deg / 2))
    in_water = np.tan(np.arcsin(np.sin(np.arctan(in_air)) / WATER_INDEX)) if flat_port else in_air
    return np.stack([x, y]) * in_water / np.maximum(np.hypot(x, y), 1e-9)


def write_boards(folder, air_deg, flat_port, seed, count=8, tilt_deg=30, size_px=(640, 480)):
    """Returns the field of view in water, and the range of each board in metres."""
    rng = np.random.default_rng(seed)
    folder.mkdir(exist_ok=True)
    width, height = size_px
    y, x = (np.indices((height, width), np.float32) + 0.5 - np.float32([[[height / 2]], [[width / 2]]])) / (width / 2)
    directions = np.dstack([*rays(air_deg, flat_port, x, y), np.ones_like(x)]).astype(np.float32)
    half_width = rays(air_deg, flat_port, np.ones(1), np.zeros(1))[0, 0]
    # The board, with a white margin of one square, at 16 pixels a square.
    pattern = np.pad(np.indices(SQUARES[::-1]).sum(axis=0) % 2, 1, constant_values=1)
    texture = np.kron(60 + 110 * pattern, np.ones((16, 16))).astype(np.float32)
    ranges_m = []
    for index in range(count):
        range_m = SQUARES[0] * SQUARE_M / half_width / rng.uniform(0.62, 0.72)
        around = 2 * np.pi * index / count
        middle = range_m * np.array([0.52 * half_width * np.cos(around), 0.33 * half_width * np.sin(around), 1])
        lean = rng.uniform(0, 2 * np.pi)
        turn = Rotation.from_rotvec([tilt_deg * np.cos(lean), tilt_deg * np.sin(lean), rng.normal(0, 8)], degrees=True)
        axes = turn.as_matrix().astype(np.float32)
        hits = directions * (middle @ axes[:, 2] / (directions @ axes[:, 2]))[..., None] - middle
        on_board = (hits @ axes[:, :2] / SQUARE_M * 16 + np.array(texture.shape[::-1]) / 2 - 0.5).astype(np.float32)
        grey = cv2.remap(texture, on_board, None, cv2.INTER_LINEAR, borderValue=40)
        grey = cv2.GaussianBlur(grey, (0, 0), 0.9) * (1 - 0.2 * (x**2 + y**2)) + rng.normal(0, 3, grey.shape)
        cv2.imwrite(str(folder / f"{index}.jpg"), cv2.convertScaleAbs(grey))
        ranges_m.append(range_m)
    return 2 * np.degrees(np.arctan(half_width)), ranges_m
