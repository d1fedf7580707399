"""Counts on real photographs, through `guard1 process` with default settings.

python -m scripts.benchmarks.counts DATA [--model MODEL]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from scipy import stats

from scripts.benchmarks.series import counted
from scripts.models.material import smartbay_frames


def share(hits: int, frames: int) -> str:
    low, high = stats.binomtest(hits, frames).proportion_ci(method="wilson")
    return f"{hits} of {frames} = {hits / frames:.0%} ({low:.0%} to {high:.0%})"


def rate(total: int, frames: int) -> str:
    low, high = stats.gamma.ppf([0.025, 0.975], [max(total, 1e-9), total + 1]) / frames
    return f"{total} in {frames} = {total / frames:.3f} ({low:.3f} to {high:.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", nargs="+", default=["cascade", "ensemble"])
    options = parser.parse_args()
    check = options.data / "check"
    with tempfile.TemporaryDirectory() as scratch:
        smartbay = Path(scratch) / "smartbay"
        smartbay.mkdir()
        for path in smartbay_frames(options.data / "train", held_out=True):
            shutil.copy(path, smartbay)
        for model in options.model:
            print(f"{model} (95% intervals)")
            for name, truth in (("one-jelly", 1), ("two-jellies", 2)):
                counts = counted(check / name, model)
                print(f"  {name}, exactly {truth}: {share(int((counts == truth).sum()), len(counts))}")
            for folder in (check / "no-jelly", check / "reef", smartbay):
                counts = counted(folder, model)
                print(f"  {folder.name}, false counts a frame: {rate(int(counts.sum()), len(counts))}")


if __name__ == "__main__":
    main()
