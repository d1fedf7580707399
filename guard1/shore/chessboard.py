"""`guard1 calibrate`: the field of view and the scale, from pictures of a chessboard that were taken in water."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from guard1.analysis.frame import read_image
from guard1.devices.cameras.camera import IMAGE_SUFFIXES
from guard1.errors import InputError
from guard1.vision.arrays import Floats
from guard1.vision.decode import decode
from guard1.vision.header import BadImageError

MIN_BOARDS = 4
MAX_PICTURES = 200

_WORKING_PX = 1000
# The least that is looked for. OpenCV follows the pattern outwards from there.
_LEAST_CORNERS = (4, 4)
# Only perspective tells a near board seen through a wide lens from a far one seen through a narrow lens.
_LEAST_TILT_DEG = 12
# How far out the boards must reach, as a share of the way from the middle to the frame's side.
_LEAST_REACH = 0.6
_LARGEST_DOUBT = 0.01
# A board's corners fit worse than this share of the frame's width only if it is bent, blurred or misread.
_LARGEST_MISFIT = 0.002


class Board(NamedTuple):
    name: str
    # Its inner corners: on the board, in squares, and in the original image, in pixels.
    squares: Floats
    pixels: Floats
    size_px: tuple[int, int]


class Lens(NamedTuple):
    # From side to side through the middle of the frame.
    field_of_view_deg: float
    # That of a lens without distortion which takes in as much water. It is the one that gives the right volume.
    even_field_of_view_deg: float
    doubt_deg: float
    # In the middle of the frame.
    focal_px: float
    misfit_px: float
    # Each board's distance along the line of sight, in its own squares.
    distances: dict[str, float]


def calibrate(images: Sequence[Path], square_mm: float | None = None) -> tuple[str, list[str]]:
    """The YAML, and what its user should know."""
    boards, notes = [], []
    for path in _pictures(images):
        try:
            if board := find_board(path):
                boards.append(board)
            else:
                notes.append(f"{path} is left out: it shows no chessboard.")
        except BadImageError as error:
            notes.append(f"{path} is left out: {error}.")
    if len(boards) < MIN_BOARDS:
        mend = f"Give at least {MIN_BOARDS} sharp pictures of a board with 5 by 5 squares or more, and a white margin."
        raise InputError("\n".join([*notes[:5], f"A chessboard was found in {len(boards)} of the pictures. {mend}"]))
    lens = fit_lens(boards)
    notes += [
        f"{board.name} is left out: its corners do not fit the others."
        for board in boards
        if board.name not in lens.distances
    ]
    return _yaml(lens, boards[0].size_px, square_mm), notes


def _pictures(images: Sequence[Path]) -> list[Path]:
    paths = []
    for given in images:
        if not given.exists():
            raise InputError(f"{given} does not exist. Give pictures of a chessboard, or their folder.")
        inside = (path for path in given.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != ".")
        paths += sorted(inside) if given.is_dir() else [given]
    if len(paths) > MAX_PICTURES:
        raise InputError(f"These are {len(paths)} pictures, and the limit is {MAX_PICTURES}. A dozen are enough.")
    return list(dict.fromkeys(paths))


def find_board(path: Path) -> Board | None:
    """Raises BadImageError."""
    picture = decode(read_image(path), _WORKING_PX)
    # Water takes contrast away. OpenCV's own remedy, an even histogram, drowns a board in the noise of dark water.
    grey = cv2.normalize(picture.grey, np.empty(0), 0, 255, cv2.NORM_MINMAX)
    flags = cv2.CALIB_CB_LARGER | cv2.CALIB_CB_EXHAUSTIVE
    found, corners, layout = cv2.findChessboardCornersSBWithMeta(grey, _LEAST_CORNERS, flags)
    if not found:
        return None
    # The search places corners with a bias that would narrow the view by 2%. The window holds one corner alone.
    grid = corners.reshape(*layout.shape, 2)
    square_px = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
    window = (int(np.clip(square_px * 0.4, 2, 11)),) * 2
    corners = cv2.cornerSubPix(grey, corners, window, (-1, -1), (cv2.TERM_CRITERIA_COUNT, 40, 0))
    rows, columns = np.indices(layout.shape).reshape(2, -1)
    squares = np.column_stack([columns, rows, np.zeros_like(rows)]).astype(np.float32)
    pixels = (corners.reshape(-1, 2) + 0.5) * picture.shrink - 0.5
    return Board(str(path), squares, pixels.astype(np.float32), (picture.width_px, picture.height_px))


def fit_lens(boards: list[Board]) -> Lens:
    """A pinhole with radial distortion, which also describes a flat port at ranges well beyond the lens."""
    width_px, height_px = size_px = boards[0].size_px
    if other := next((board for board in boards if board.size_px != size_px), None):
        raise InputError(f"{boards[0].name} and {other.name} differ in size. Give pictures taken with one setting.")
    if np.abs(np.concatenate([board.pixels[:, 0] for board in boards]) * 2 / width_px - 1).max() < _LEAST_REACH:
        raise InputError("The boards all lie near the middle of the frame. Add pictures with one at each side.")
    flags = cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
    squares, pixels = [board.squares for board in boards], [board.pixels for board in boards]
    untilted = InputError("These pictures do not settle the field of view. Add some with the board tilted by 30°.")
    try:
        misfit_px, camera, distortion, turns, shifts, doubts, _, misfits_px = cv2.calibrateCameraExtended(
            squares, pixels, size_px, np.eye(3), np.zeros(5), flags=flags
        )
    except cv2.error:
        raise untilted from None
    if misfits_px.max() > _LARGEST_MISFIT * width_px:
        if len(boards) == MIN_BOARDS:
            raise InputError("The boards fit no one lens. Use a stiff, flat board, and one zoom and focus.")
        return fit_lens([board for index, board in enumerate(boards) if index != misfits_px.argmax()])
    rotations = [cv2.Rodrigues(turn)[0] for turn in turns]
    tilts_deg = np.degrees(np.arccos([min(abs(rotation[2, 2]), 1) for rotation in rotations]))
    focal_px = float(camera[0, 0])
    doubt = float(doubts.ravel()[:2].max()) / focal_px
    if (tilts_deg > _LEAST_TILT_DEG).sum() < 2 or not doubt < _LARGEST_DOUBT:
        raise untilted

    def at_unit_range(shares: Floats) -> Floats:
        """Where points of the frame, given as shares of its sides, lie on a plane at a distance of 1."""
        points = (shares * size_px - 0.5).reshape(-1, 1, 2)
        criteria = (cv2.TERM_CRITERIA_COUNT, 50, 0)
        return np.asarray(cv2.undistortPoints(points, camera, distortion, criteria=criteria)).reshape(-1, 2)

    left, right = at_unit_range(np.array([[0, 0.5], [1, 0.5]]))[:, 0]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    border = np.linspace(corners[:-1], corners[1:], 32, endpoint=False, axis=1).reshape(-1, 2)
    area = cv2.contourArea(at_unit_range(border).astype(np.float32))
    even_rad = 2 * math.atan(math.sqrt(area * width_px / height_px) / 2)
    distances = {
        board.name: float(rotation[2] @ board.squares.mean(axis=0) + shift.ravel()[2])
        for board, rotation, shift in zip(boards, rotations, shifts, strict=True)
    }
    side_to_side_deg = math.degrees(math.atan(right) - math.atan(left))
    doubt_deg = math.degrees(math.sin(even_rad) * doubt)
    return Lens(side_to_side_deg, math.degrees(even_rad), doubt_deg, focal_px, misfit_px, distances)


def _yaml(lens: Lens, size_px: tuple[int, int], square_mm: float | None) -> str:
    lines = [
        f"# From {len(lens.distances)} boards in frames of {size_px[0]} x {size_px[1]} px, whose corners fit within "
        f"{lens.misfit_px:.2f} px.",
        f"# The view is {lens.field_of_view_deg:.1f} degrees from side to side. The angle below allows for distortion, "
        f"and is good to {max(lens.doubt_deg, 0.1):.1f}.",
        f"# In the middle of the frame, a pixel is {1000 / lens.focal_px:.3g} mm at a range of 1 m.",
    ]
    if square_mm:
        lines += [
            f"#   {Path(name).name!r}: range {squares * square_mm / 1000:.3f} m, "
            f"{squares * square_mm / lens.focal_px:.3g} mm per px"
            for name, squares in lens.distances.items()
        ]
    lines += [
        "calibration:",
        f"  field_of_view_in_water_deg: {lens.even_field_of_view_deg:.1f}",
        "  # Add the ranges between which an animal is counted, in each light:",
        "  # daylight: {near_m: NEAR, far_m: FAR +- DOUBT}",
        "  # lamp: {near_m: NEAR, far_m: FAR +- DOUBT}",
    ]
    return "\n".join(lines)
