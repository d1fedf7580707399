"""How well the default model adapts to Brackish's camera: from annotated frames, and from a scripted review.

    python -m scripts.benchmarks.site DATA

The clips are dealt into three folds. Each fold is counted, clip by clip, by models that learnt from the other two.
The review has two rounds: 60 frames and 100 crops, and 200 crops more of a recount by the model that those taught.
Brackets are 95% intervals.
"""

import argparse
import csv
import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from guard1.analysis.process import process
from guard1.recognition.files import save_model
from guard1.shore.review.session import open_session
from guard1.training.options import Options
from guard1.training.train import train
from scripts.benchmarks.check_sets import brackish_truths, clip_frames
from scripts.benchmarks.counts import clip_figures
from tests.shore.reviewer import Reviewer

FOLDS = 3
FRAMES, CROPS = 60, 300
# Of the frames of a clip that shows no jelly, an annotator takes one in this many.
_EVERY_NTH_EMPTY = 3


def write_stills(brackish: Path, folder: Path) -> tuple[dict[str, int], dict[str, list]]:
    """A folder for each clip. Returns the true count of each still, and the boxes of those that have all of theirs."""
    published, truths, boxes = defaultdict(list), {}, {}
    with (brackish / "jelly-boxes.csv").open() as file:
        for row in csv.DictReader(file):
            box = [float(row[f"{side}_px"]) for side in ("left", "top", "width", "height")]
            published[row["clip"], int(row["frame"])].append(box)
    for clip, counts in brackish_truths(brackish).items():
        (folder / clip).mkdir(parents=True)
        (video,) = (brackish / "videos").glob(f"{clip}.*")
        for number, picture in clip_frames(video, counts):
            # The name gives the clip, and no time.
            name = f"clip{clip.replace('-', 'x').replace('_', 'x')}x{number:04}.jpg"
            cv2.imwrite(str(folder / clip / name), picture)
            truths[name] = counts[number]
            if len(published[clip, number]) == counts[number]:
                boxes[name] = published[clip, number]
    return truths, boxes


def linked(stills: list[Path], folder: Path) -> Path:
    folder.mkdir(parents=True)
    for still in stills:
        (folder / still.name).hardlink_to(still)
    return folder


def annotated(clips: list[Path], boxes: dict[str, list], folder: Path) -> Path:
    stills = []
    for clip in clips:
        boxed = sorted(still for still in clip.iterdir() if still.name in boxes)
        stills += boxed[:: 1 if any(boxes[still.name] for still in boxed) else _EVERY_NTH_EMPTY]
    marks = [(number, box) for number, still in enumerate(stills) for box in boxes[still.name]]
    coco = {
        "images": [{"id": number, "file_name": still.name} for number, still in enumerate(stills)],
        "annotations": [{"id": n, "image_id": at, "category_id": 1, "bbox": box} for n, (at, box) in enumerate(marks)],
        "categories": [{"id": 1, "name": "jelly"}],
    }
    (linked(stills, folder) / "boxes.json").write_text(json.dumps(coco))
    return folder


def reviewed(clips: list[Path], boxes: dict[str, list], folder: Path) -> Path:
    stills = [still for clip in clips for still in clip.iterdir() if still.name in boxes]
    process(linked(stills, folder / "stills"), folder / "counted")
    rng = np.random.default_rng(0)
    reviewer = Reviewer(open_session(folder / "counted"), boxes, rng)
    reviewer.search(FRAMES)
    reviewer.label(CROPS // 3, "groups")
    save_model(train(folder / "counted").model, folder / "first.json")
    process(folder / "counted", folder / "recounted", model=folder / "first.json")
    reviewer = Reviewer(open_session(folder / "recounted"), boxes, rng)
    reviewer.label(CROPS // 3)
    reviewer.label(CROPS // 3, "groups")
    return folder / "recounted"


def counted(clip: Path, model: Path, truths: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    with tempfile.TemporaryDirectory() as out:
        process(clip, Path(out), model=str(model))
        with Path(out, "counts.csv").open() as file:
            return tuple(np.array([(truths[row["file"]], int(row["count"] or 0)) for row in csv.DictReader(file)]).T)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        truths, boxes = write_stills(parser.parse_args().data / "check/brackish", work / "stills")
        clips = sorted((work / "stills").iterdir())
        clips.sort(key=lambda clip: any(truths[still.name] for still in clip.iterdir()))
        for labelled in (annotated, reviewed):
            results, longest_s = [], 0.0
            for fold in range(FOLDS):
                held = clips[fold::FOLDS]
                data = labelled(
                    [clip for clip in clips if clip not in held], boxes, work / f"{labelled.__name__}{fold}"
                )
                start_s = time.perf_counter()
                save_model(train(data, options=Options(start="cascade")).model, work / "model.json")
                longest_s = max(longest_s, time.perf_counter() - start_s)
                results += [counted(clip, work / "model.json", truths) for clip in held]
            for title, figure in clip_figures(labelled.__name__, results):
                print(f"{title}: {figure}")
            print(f"{labelled.__name__}: the longest training took {longest_s:.0f} s", flush=True)


if __name__ == "__main__":
    main()
