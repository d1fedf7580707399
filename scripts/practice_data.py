"""Draws crops, boxed frames, a clip and chessboards, for the method developer's guide and the benchmark of commands.

python -m scripts.practice_data FOLDER [--size 1]
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np

from guard1.sim.sea.bystanders import fish, shrimp
from guard1.sim.sea.jellies import medusa
from guard1.sim.sea.scenes import Sea
from guard1.vision.compositing import Look, Pose, lay_in
from tests.shore.boards import write_boards

SEED = 911
CROPS, FRAMES, BOARDS = 200, 72, 10
FRAMES_A_SECOND = 10


def draw_crops(folder, count):
    rng = np.random.default_rng(SEED)
    for number in range(count):
        kind = shrimp if number % 10 == 9 else (medusa, fish)[number % 2]
        water = rng.normal(30, 2, (80, 80)).astype(np.float32)
        lay_in(water, kind(rng), Pose(40, 40, rng.uniform(25, 50), rng.uniform(0, 360)), Look(rng.uniform(80, 180)))
        (folder / kind.__name__).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / kind.__name__ / f"{number}.png"), cv2.convertScaleAbs(water))


def draw_frames(folder, clip, count):
    """Each frame is a still with COCO boxes, and a second of the clip."""
    folder.mkdir(exist_ok=True)
    sea, images, boxes = Sea(SEED), [], []
    film = cv2.VideoWriter(str(clip), cv2.VideoWriter.fourcc(*"mp4v"), FRAMES_A_SECOND, (640, 480))
    for number in range(count):
        scene = sea.photograph(number * 300, lamp_on=True, depth_m=20)
        cv2.imwrite(str(folder / f"{number}.jpg"), scene.grey)
        images.append({"id": number, "file_name": f"{number}.jpg"})
        boxes += [{"image_id": number, "category_id": 1, "bbox": list(map(int, box))} for box in scene.animals]
        for _ in range(FRAMES_A_SECOND):
            film.write(cv2.cvtColor(scene.grey, cv2.COLOR_GRAY2BGR))
    film.release()
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "jelly"}]}
    (folder / "boxes.json").write_text(json.dumps(coco))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=1, help="how many times the usual amount")
    options = parser.parse_args()
    place, size = options.folder, options.size
    draw_crops(place / "crops", CROPS * size)
    draw_frames(place / "boxed", place / "clip.mp4", FRAMES * size)
    write_boards(place / "boards", 54, flat_port=True, seed=SEED, count=BOARDS * size)
    print(place)
