"""Writes every set of pictures on which the shipped models are measured. Each file's name ends in its true count."""

import csv
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from scripts.benchmarks.composites import Composer
from scripts.models.material import check_tanks, smartbay_frames

# Of the fixed camera.
FRAMES_A_SECOND, _EVERY_NTH_FRAME = 15, 3
_DARK_FIELD_FRAMES = 300
_DAYLIGHT_FRAMES = 100


def _stamped(picture: np.ndarray) -> np.ndarray:
    size = picture.shape[1] / 900
    corner = round(picture.shape[1] * 0.03), round(picture.shape[0] * 0.96)
    return cv2.putText(
        picture.copy(), "2026-05-17 03:41:09", corner, 0, size, (255, 255, 255), 1 + int(size), cv2.LINE_AA
    )


def _bordered(picture: np.ndarray) -> np.ndarray:
    rows, columns = (side // 8 for side in picture.shape[:2])
    return cv2.copyMakeBorder(picture, rows, rows, columns, columns, cv2.BORDER_CONSTANT, value=0)


CHANGES = {
    "mirrored": lambda picture: cv2.flip(picture, 1),
    "enlarged": lambda picture: cv2.resize(picture, None, fx=2.5, fy=2.5, interpolation=cv2.INTER_CUBIC),
    "bordered": _bordered,
    "stamped": _stamped,
}


def true_counts(folder: Path) -> np.ndarray:
    return np.array([int(path.stem.rpartition("-")[2]) for path in sorted(folder.glob("*.jpg"))])


def write_sets(data: Path, photographs: Path, out: Path, seed: int) -> None:
    """A folder in `out` for each set. The fixed camera's has a folder for each clip."""
    check, train = data / "check", data / "train"
    for name in ("portraits", "groups", "lookalikes"):
        shutil.copytree(photographs / name, out / name)
    for name, truth in (("one-jelly", 1), ("two-jellies", 2), ("no-jelly", 0), ("reef", 0)):
        _copy(out / name, dict.fromkeys(sorted((check / name).glob("*.jpg")), truth))
    _copy(out / "smartbay", dict.fromkeys(smartbay_frames(train, held_out=True), 0))
    _copy(out / "tanks", check_tanks(train))
    portraits = [cv2.imread(str(path)) for path in sorted((out / "one-jelly").iterdir())]
    for name, change in CHANGES.items():
        _write(out / name, ((change(picture), 1) for picture in portraits))
    for clip in sorted((check / "brackish/videos").iterdir()):
        truths = brackish_truths(check / "brackish")[clip.stem]
        _write(
            out / "brackish" / clip.stem, ((picture, truths[number]) for number, picture in clip_frames(clip, truths))
        )

    composer = Composer(train)
    _write(out / "series", composer.series(seed), quality=85)
    for name in ("lit", "silhouettes"):
        _write(out / name, (composer.dark_field([seed, n], name != "lit") for n in range(_DARK_FIELD_FRAMES)), 90)
    for name in ("day", "lamp"):
        _write(out / name, (composer.frame([seed, 99, n], 3, daylight=name == "day") for n in range(_DAYLIGHT_FRAMES)))


def brackish_truths(brackish: Path) -> dict[str, dict[int, int]]:
    """By clip, and by frame from 1."""
    truths = defaultdict(dict)
    with (brackish / "counts.csv").open() as file:
        for row in csv.DictReader(file):
            truths[row["clip"]][int(row["frame"])] = int(row["jellyfish"])
    return truths


def clip_frames(clip: Path, truths: dict[int, int]) -> Iterator[tuple[int, np.ndarray]]:
    """Five a second, with their numbers."""
    video = cv2.VideoCapture(str(clip))
    for number in range(1, max(truths) + 1):
        was_read, picture = video.read()
        if was_read and number in truths and number % _EVERY_NTH_FRAME == 0:
            yield number, picture


def _copy(folder: Path, truths: dict[Path, int]) -> None:
    folder.mkdir(parents=True)
    for number, (path, truth) in enumerate(truths.items()):
        shutil.copy(path, folder / f"{number:04}-of-{truth}.jpg")


def _write(folder: Path, frames: Iterable[tuple[np.ndarray, int]], quality: int = 95) -> None:
    folder.mkdir(parents=True)
    for number, (picture, truth) in enumerate(frames):
        cv2.imwrite(str(folder / f"{number:04}-of-{truth}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, quality])
