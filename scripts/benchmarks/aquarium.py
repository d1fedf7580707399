"""Trains YOLOv3-dense on the Aquarium Combined photographs, and measures it on a jellyfish tank that it never saw.

    python scripts/benchmarks/aquarium.py AQUARIUM WORK [--epochs N] [--width W] [--size PX]

AQUARIUM holds images/, labels/ and data.yaml. WORK gets the split and aquarium.json, the model.
"""

import argparse
import re
import shutil
from pathlib import Path

from guard1.recognition.files import save_model
from guard1.training.describe import metrics_table
from guard1.training.options import Options
from guard1.training.train import train

# Neighbouring numbers show the same animals, so whole runs are held out. The last two include one tank of jellyfish.
HELD_OUT = (range(2600, 2660), range(8480, 8520), range(8594, 8596))
# Its jellyfish are labelled as stingrays.
MISLABELLED = "IMG_8590_MOV-3"
# The copy that was used has almost none of these.
ABSENT = ("puffin",)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--width", type=float)
    parser.add_argument("--size", type=int)
    parser.add_argument("--jobs", type=int)
    given = vars(parser.parse_args())
    source, work = given.pop("source"), given.pop("work")

    data = work / "aquarium"
    for file in (*source.glob("images/*"), *source.glob("labels/*")):
        if file.stem != MISLABELLED:
            number = int(re.search(r"\d+", file.stem)[0])
            folder = data / ("test" if any(number in run for run in HELD_OUT) else "train") / file.parent.name
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / file.name)
    shutil.copyfile(source / "data.yaml", data / "data.yaml")
    checkpoint = work / "aquarium.checkpoint"
    model, metrics, _ = train(data, "yolov3-dense", Options(ignore=ABSENT, checkpoint=checkpoint, **given))
    save_model(model, work / "aquarium.json")
    checkpoint.unlink(missing_ok=True)
    print(metrics_table({"": metrics}))


if __name__ == "__main__":
    main()
