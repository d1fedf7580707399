"""The model card's table: counts on every check set, through `guard1 process` with default settings.

    python -m scripts.benchmarks.counts DATA PHOTOGRAPHS [--model MODEL ...] [--guard1 COMMAND] [--keep FOLDER]

PHOTOGRAPHS holds portraits/, groups/ and lookalikes/, whose files' names end in their true counts. Brackets are 95%
intervals. `--guard1` names the command of another installation, such as a wheel's.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import stats

from guard1.analysis.archive.clip_names import split_name
from scripts.benchmarks.check_sets import CHANGES, FRAMES_A_SECOND, brackish_truths, true_counts, write_sets
from scripts.benchmarks.composites import CRUSTACEAN_DAYS, DAYS, STORM_DAYS


def counted_by_file(command: list[str], model: str, images: Path, *options: str) -> dict[str, int]:
    """An unjudged frame counts as none."""
    with tempfile.TemporaryDirectory() as out:
        arguments = ["process", images, "--out", out, "--model", model, *options]
        subprocess.run([*command, *arguments], check=True, capture_output=True)
        with (Path(out) / "counts.csv").open() as file:
            return {row["file"]: int(row["count"] or 0) for row in csv.DictReader(file)}


def counted(command: list[str], model: str, images: Path) -> np.ndarray:
    return np.array([count for _, count in sorted(counted_by_file(command, model, images).items())])


def counted_in_clips(command: list[str], model: str, brackish: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """The true counts and the model's, for each clip."""
    truths, clips = brackish_truths(brackish), defaultdict(list)
    for file, count in counted_by_file(command, model, brackish / "videos", "--every", "200ms").items():
        clip, at_s = split_name(file)
        if (truth := truths[Path(clip).stem].get(round(at_s * FRAMES_A_SECOND) + 1)) is not None:
            clips[clip].append((truth, count))
    return [tuple(np.array(pairs).T) for pairs in clips.values()]


def share(hits: np.ndarray) -> str:
    low, high = stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return f"{hits.mean():.0%} ({100 * low:.0f}–{100 * high:.0f})"


def rate(counts: np.ndarray) -> str:
    low, high = stats.gamma.ppf([0.025, 0.975], [max(counts.sum(), 1e-9), counts.sum() + 1]) / len(counts)
    return f"{counts.mean():.3f} ({low:.3f}–{high:.3f})"


def correlation(truth: np.ndarray, counts: np.ndarray) -> str:
    result = stats.pearsonr(truth, counts)
    return "{:.3f} ({:.3f}–{:.3f})".format(result.statistic, *result.confidence_interval())


def ratio(top: np.ndarray, bottom: np.ndarray) -> str:
    """The interval resamples whole frames, or whole clips."""
    draws = np.random.default_rng(0).integers(len(top), size=(2000, len(top)))
    low, high = np.percentile(top[draws].sum(axis=1) / np.maximum(bottom[draws].sum(axis=1), 1), [2.5, 97.5])
    return f"{top.sum() / bottom.sum():.3f} ({low:.3f}–{high:.3f})"


def clip_figures(name: str, clips: list[tuple[np.ndarray, np.ndarray]]) -> Iterator[tuple[str, str]]:
    jelly, empty = np.array([((truth > 0).sum(), (truth == 0).sum()) for truth, _ in clips]).T
    found, false = np.array([((counts[truth > 0] > 0).sum(), counts[truth == 0].sum()) for truth, counts in clips]).T
    yield f"{name} ({jelly.sum()}): jelly frames counted", ratio(found[jelly > 0], jelly[jelly > 0])
    yield f"{name} ({empty.sum()}): false counts in the others", ratio(false, empty)


def figures(sets: Path, count: Callable[[Path], np.ndarray]) -> Iterator[tuple[str, str]]:
    """A title and a figure for each row of the table."""

    def both(name: str | Path) -> tuple[np.ndarray, np.ndarray]:
        return true_counts(sets / name), count(sets / name)

    for name in ("portraits", "one-jelly", "two-jellies"):
        truth, counts = both(name)
        yield f"{name} ({len(truth)}): counted exactly", share(counts == truth)
    for name in ("lookalikes", "no-jelly", "reef", "smartbay"):
        truth, counts = both(name)
        yield f"{name} ({len(truth)}): false counts a frame", rate(counts)
    for name in ("groups", "tanks", "series"):
        truth, counts = both(name)
        yield f"{name} ({len(truth)}): total against {truth.sum()}", ratio(counts, truth)

    yield from clip_figures("brackish, as stills", [both(clip) for clip in sorted((sets / "brackish").iterdir())])

    for name in ("lit", "silhouettes", "series"):
        yield f"{name}: r a frame", correlation(*both(name))
    daily_truth, daily = (values.reshape(DAYS, -1).mean(axis=1) for values in both("series"))
    yield "series: r a day", correlation(daily_truth, daily)
    for name, days in (("snow storm", [*STORM_DAYS]), ("crustacean bloom", [*CRUSTACEAN_DAYS])):
        yield f"series: a frame in the {name}, truly {daily_truth[days].mean():.2f}", f"{daily[days].mean():.2f}"
    yield "daylight against lamp light", ratio(count(sets / "day"), count(sets / "lamp"))
    for name in CHANGES:
        yield f"one-jelly {name}: counts that change", share(count(sets / name) != count(sets / "one-jelly"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("photographs", type=Path)
    parser.add_argument("--model", nargs="+", default=["cascade"])
    parser.add_argument("--guard1")
    parser.add_argument("--keep", type=Path, help="where to keep the sets for another run")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    command = [options.guard1] if options.guard1 else [sys.executable, "-m", "guard1"]
    with tempfile.TemporaryDirectory() as scratch:
        sets = options.keep or Path(scratch) / "sets"
        if not sets.exists():
            write_sets(options.data, options.photographs, sets, options.seed)
        columns = [
            dict(figures(sets, cache(partial(counted, command, model))))
            | dict(
                clip_figures("brackish, as clips", counted_in_clips(command, model, options.data / "check/brackish"))
            )
            for model in options.model
        ]
    print("| Measure |", " | ".join(options.model), "|\n" + "|---" * (len(columns) + 1) + "|")
    for title in columns[0]:
        print(f"| {title} |", " | ".join(column[title] for column in columns), "|")


if __name__ == "__main__":
    main()
