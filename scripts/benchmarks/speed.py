"""CPU time of the whole `guard1 process --jobs 1` command, beside the paper's plain pipeline and YOLO.

    python -m scripts.benchmarks.speed DATA PLAIN_PIPELINE.py [--frames N] [--model MODEL] [--yolo YOLO.onnx]

Each is a whole process on one thread, start-up included, and they run in turn. The least of three runs is given.
`--yolo` adds a detector on onnxruntime, which only decodes each frame and runs its network. Its weights do not change
its time: `yolo export model=yolo26n.yaml format=onnx imgsz=480,640` writes one.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from guard1.sim.sea.scenes import Sea
from scripts.benchmarks.composites import Composer

RUN_YOLO = """
import pathlib, sys, cv2, onnxruntime
cv2.setNumThreads(1)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
for path in pathlib.Path(sys.argv[2]).iterdir():
    session.run(None, {"images": cv2.dnn.blobFromImage(cv2.imread(str(path)), 1 / 255, (640, 480), swapRB=True)})
"""


def cpu_s(*command) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL, env=environment)
    return spent() - before


def frame_makers(data: Path) -> dict:
    """For each kind of frame, a function from a number to a picture, and the share of `--frames` to make."""
    composer, sea = Composer(data / "train"), Sea(seed=7)

    def photographs(folder: str):
        pictures = [cv2.imread(str(path)) for path in sorted((data / folder).glob("*.jpg"))]
        return lambda number: cv2.resize(pictures[number % len(pictures)], (640, 480), interpolation=cv2.INTER_AREA)

    def composite(number: int):
        return composer.frame([7, number], jellies=number % 3)[0]

    def enlarged(number: int):
        picture = cv2.cvtColor(cv2.resize(composite(number), (3648, 2736)), cv2.COLOR_GRAY2BGR)
        return cv2.add(picture, cv2.randu(np.empty_like(picture), (0, 0, 0), (8, 8, 8)))

    return {
        "Simulated sea, 640 × 480": (lambda n: sea.photograph(n * 300, lamp_on=not n % 2, depth_m=5).grey, 1),
        "Reef, 640 × 480": (photographs("check/reef"), 1),
        "SmartBay, 640 × 480": (photographs("train/water/smartbay"), 1),
        "SmartBay with animals, 640 × 480": (composite, 1),
        "SmartBay with animals, 10 megapixels": (enlarged, 0.1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("plain", type=Path)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--model", default="cascade")
    parser.add_argument("--yolo", type=Path)
    options = parser.parse_args()
    peers = {"Plain": [options.plain]} | ({"YOLO": ["-c", RUN_YOLO, options.yolo]} if options.yolo else {})
    print("| Frames | guard1, ms a frame |", *(f"{peer}, ms | Ratio |" for peer in peers))
    print("|---" * (2 + 2 * len(peers)) + "|")
    for name, (make, share) in frame_makers(options.data).items():
        with tempfile.TemporaryDirectory() as scratch:
            images, out, frames = Path(scratch) / "images", Path(scratch) / "out", round(options.frames * share)
            images.mkdir()
            for number in range(frames):
                cv2.imwrite(str(images / f"{number}.jpg"), make(number), [cv2.IMWRITE_JPEG_QUALITY, 90])
            runs = []
            for _ in range(3):
                ours = cpu_s("-m", "guard1", "process", images, "--out", out, "--jobs", "1", "--model", options.model)
                runs.append((ours, *(cpu_s(*command, images) for command in peers.values())))
                shutil.rmtree(out)
        ours_ms, *peers_ms = np.min(runs, axis=0) * 1000 / frames
        print(f"| {name} | {ours_ms:.1f} |", *(f"{ms:.1f} | {ours_ms / ms:.2f} |" for ms in peers_ms), flush=True)


if __name__ == "__main__":
    main()
