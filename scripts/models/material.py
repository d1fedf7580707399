"""The real animals and the real water from which scenes are made, split into a training and a held-out part."""

import csv
import tarfile
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from guard1.vision.boxes import areas, intersections
from guard1.vision.compositing import Sprite

SOURCES = (
    "PlanktonSet 1.0 (ISIIS): Cowen, Sponaugle, Robinson, Luo and Guigand 2015, NOAA NCEI, doi:10.7289/v5d21vjd. "
    "No licence stated; published as a machine-learning benchmark.",
    "Aquarium Combined: Roboflow. CC BY 4.0.",
    "SmartBay frames: Zhang et al. 2022, doi:10.1016/j.ecss.2022.107815; Marine Institute. "
    "Repository under GPL-3.0; no separate image terms.",
    "OBSEA observatory frames. CC BY 4.0.",
    "Brackish data set: Pedersen et al. 2019. CC BY 4.0 (second-hand).",
    "DeepFish: Saleh et al. 2020. CC BY 4.0.",
    "Marine snow frames: MBARI. Repository under Apache-2.0.",
    "Animals, debris and water drawn by guard1.",
)

# These classes show pieces of animals, which must not be counted as whole ones.
_FRAGMENTS = ("partial", "jellies_tentacles", "other_parts", "salp_chains", "artifacts")
# A camera that looks into open water cannot resolve these, so they are seldom used.
_MICROSCOPIC = ("protist", "radiolarian", "echino", "larvae_other", "tornaria", "trochophore", "unknown_blobs")
_AQUARIUM_JELLY = 1
_AQUARIUM_SWIMMERS = (0, 4)
# Its jellyfish are labelled as stingrays.
_MISLABELLED = "IMG_8590_MOV-3"


class Material(NamedTuple):
    # Shadowgraphs, by class.
    jellies: dict[str, list[np.ndarray]]
    others: dict[str, list[np.ndarray]]
    # Frames without jellies, by source.
    waters: dict[str, list[np.ndarray]]
    # Photographs of jellyfish, with their boxes.
    tanks: list[tuple[np.ndarray, np.ndarray]]
    cut_jellies: list[Sprite]
    cut_fish: list[Sprite]


def is_held_out(name: str) -> bool:
    return zlib.crc32(name.encode()) % 5 == 0


def smartbay_frames(train: Path, held_out: bool) -> list[Path]:
    """Split by day, since the frames of one day share their water."""
    paths = sorted((train / "water/smartbay").glob("*.jpg"))
    days = sorted({path.name.split("_")[1] for path in paths})
    return [path for path in paths if (path.name.split("_")[1] in days[1::3]) == held_out]


def load_material(train: Path, held_out: bool) -> Material:
    """The held-out part has a fifth of the shadowgraphs and a third of SmartBay's days, and nothing else."""
    jellies, others = _shadowgraphs(train, held_out)
    material = Material(jellies, others, {"smartbay": list(map(_read, smartbay_frames(train, held_out)))}, [], [], [])
    if not held_out:
        for source in ("obsea", "brackish", "deepfish", "mbari-snow"):
            material.waters[source] = list(map(_read, sorted((train / "water" / source).glob("*.jpg"))))
        _add_aquarium(train / "aquarium", material)
    return material


def is_microscopic(class_name: str) -> bool:
    return any(word in class_name for word in _MICROSCOPIC)


def shadowgraph_sprite(shadowgraph: np.ndarray, rng: np.random.Generator) -> Sprite:
    """A shadowgraph shows only outlines. Under a lamp the body between them glows too, so part of it is filled."""
    lines = cv2.copyMakeBorder(255 - shadowgraph, 8, 8, 8, 8, cv2.BORDER_CONSTANT, value=0)
    lines[lines < 9] = 0
    closed = cv2.morphologyEx((lines > 28).view(np.uint8), cv2.MORPH_CLOSE, _disc(3 + 2 * (max(lines.shape) // 50)))
    filled = _largest_blob(closed)
    depth = cv2.distanceTransform(filled, cv2.DIST_L2, 3)
    body = cv2.morphologyEx(filled, cv2.MORPH_OPEN, _disc(int(depth.max() * 0.7) | 1))
    dome = np.sqrt(cv2.distanceTransform(body, cv2.DIST_L2, 3) / max(depth.max(), 1)) ** rng.uniform(0, 1)
    fill = rng.uniform(0, 0.35) if rng.random() < 0.7 else rng.uniform(0.35, 0.7)
    glow = (1 - fill) * (lines / max(lines.max(), 1)) ** rng.uniform(0.6, 1.2) + fill * dome * (body > 0)
    glow = cv2.GaussianBlur(glow.astype(np.float32), (0, 0), 0.6)
    return Sprite(cv2.convertScaleAbs(glow, alpha=230 / max(float(glow.max()), 1e-3)), body)


def _shadowgraphs(train: Path, held_out: bool) -> tuple[dict, dict]:
    with (train / "isiis-classes.csv").open() as file:
        labels = {row["class"]: row["label"] for row in csv.DictReader(file)}
    found = {"jelly": defaultdict(list), "other": defaultdict(list)}
    with tarfile.open(train / "isiis.tar.gz") as archive:
        for member in archive:
            path = Path(member.name)
            name = path.parent.name
            wanted = member.isfile() and labels.get(name) in found and not any(word in name for word in _FRAGMENTS)
            if wanted and is_held_out(path.name) == held_out:
                image = cv2.imdecode(np.frombuffer(archive.extractfile(member).read(), np.uint8), cv2.IMREAD_GRAYSCALE)
                if image.min() < 180:
                    found[labels[name]][name].append(image)
    return dict(found["jelly"]), dict(found["other"])


def _add_aquarium(folder: Path, material: Material) -> None:
    material.waters["aquarium"] = []
    for path in sorted((folder / "images").glob("*.jpg")):
        if path.stem == _MISLABELLED:
            continue
        grey = _read(path)
        rows = np.array((folder / "labels" / f"{path.stem}.txt").read_text().split(), float).reshape(-1, 5)
        boxes = np.column_stack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 3:]]) * (grey.shape[::-1] * 2)
        is_jelly = rows[:, 0] == _AQUARIUM_JELLY
        if is_jelly.any():
            material.tanks.append((grey, boxes[is_jelly]))
        else:
            material.waters["aquarium"].append(grey)
        alone = intersections(boxes, boxes).sum(axis=1) < 1.08 * areas(boxes)
        for kind, box in zip(rows[alone, 0], boxes[alone], strict=True):
            if kind in (_AQUARIUM_JELLY, *_AQUARIUM_SWIMMERS) and (sprite := _cut_out(grey, box)):
                (material.cut_jellies if kind == _AQUARIUM_JELLY else material.cut_fish).append(sprite)


def _cut_out(grey: np.ndarray, box: np.ndarray) -> Sprite | None:
    """An animal that stands out, bright or dark, from plain water. The tank behind it is left behind."""
    left, top, width, height = box.astype(int)
    margin = max(width, height) // 6 + 2
    patch = grey[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
    if max(width, height) < 18 or patch.shape != (height + 2 * margin, width + 2 * margin):
        return None
    inside = np.zeros(patch.shape, bool)
    inside[margin:-margin, margin:-margin] = True
    water = np.median(patch[~inside])
    clutter = np.median(np.abs(patch[~inside] - water)) + 1
    lift = (patch - water) * np.sign(patch[inside].mean() - water)
    peak = np.percentile(lift[inside], 95)
    if peak < 7 * clutter:
        return None
    body = _largest_blob(((lift > peak / 4) & inside).view(np.uint8))
    window = cv2.GaussianBlur(cv2.dilate(body, _disc(margin | 1)), (0, 0), margin / 4) / 255
    return Sprite(np.clip(lift * window * 200 / peak, 0, 255).astype(np.uint8), body)


def _largest_blob(mask: np.ndarray) -> np.ndarray:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(mask), [max(contours, key=cv2.contourArea)], 0, 255, cv2.FILLED)


def _disc(diameter_px: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter_px, diameter_px))


def _read(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
