"""Accuracy and training time of each method on ISIIS crops, jelly against other, through the commands.

    python scripts/benchmarks/isiis.py DATA [--methods gp svm elastic-net network] [--time-all] [--keep FOLDER]

DATA holds train/isiis.tar.gz and train/isiis-classes.csv. Every fifth crop is held out. `--time-all` also times
training on every crop. Times include start-up and reading the images.
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path


def lay_out(data: Path, folder: Path) -> Path:
    """Makes all/, and its two parts training/ and held-out/, each with jelly/ and other/."""
    if (folder / "all").exists():
        return folder
    with (data / "train/isiis-classes.csv").open() as file:
        labels = {row["class"]: row["label"] for row in csv.DictReader(file)}
    with tarfile.open(data / "train/isiis.tar.gz") as archive:
        crops = {Path(member.name): archive.extractfile(member).read() for member in archive if member.isfile()}
    used = sorted(str(name) for name in crops if labels.get(name.parent.name) in ("jelly", "other"))
    for number, name in enumerate(map(Path, used)):
        for part in "all", "training" if number % 5 else "held-out":
            path = folder / part / labels[name.parent.name] / f"{name.parent.name}-{name.name}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(crops[name])
    return folder


def guard1(*arguments: object) -> tuple[str, str]:
    """The command's output, and the time that it took."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "guard1", *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return output, f"{time.perf_counter() - started:.0f} s ({cpu_s:.0f} s of CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", default=["gp", "svm", "elastic-net", "network"])
    parser.add_argument("--time-all", action="store_true")
    parser.add_argument("--keep", type=Path, help="keep the crops and the models in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = lay_out(arguments.data, arguments.keep or Path(scratch))
        for method in arguments.methods:
            options = "--method", method, "--positive", "jelly", "--polarity", "dark"
            model = folder / f"{method}.json"
            _, took = guard1("train", folder / "training", *options, "--out", model)
            rates = json.loads(guard1("evaluate", model, folder / "held-out", "--json")[0])
            figures = ", ".join(f"{name} {rates[name]:.4f}" for name in ("balanced_accuracy", "tpr", "fpr"))
            print(f"{method}: {figures}; {model.stat().st_size / 1000:.0f} kB; trained in {took}", flush=True)
            if arguments.time_all:
                _, took = guard1("train", folder / "all", *options, "--out", folder / f"{method}-all.json")
                print(f"{method}: trained on all crops in {took}", flush=True)


if __name__ == "__main__":
    main()
