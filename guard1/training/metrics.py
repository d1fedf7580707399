"""Error rates. A rate that the data cannot give is None, never 0."""

from collections import Counter
from collections.abc import Sequence
from statistics import StatisticsError, correlation, fmean

from guard1.logbook.labels import OTHER

Metrics = dict[str, float | None]
# How often each true label got each answer. OTHER stands for all that is not counted.
Confusion = Counter[tuple[str, str]]


def rates(confusion: Confusion) -> Metrics:
    """Equation 7 of the GUARD1 paper, for what is counted against what is not."""
    cells: Counter[tuple[bool, bool]] = Counter()
    for (truth, answer), count in confusion.items():
        cells[truth != OTHER, answer != OTHER] += count
    hits, misses, false_alarms, rejections = (
        cells[True, True],
        cells[True, False],
        cells[False, True],
        cells[False, False],
    )
    tpr, fpr = _share(hits, misses), _share(false_alarms, rejections)
    return {
        "balanced_accuracy": None if tpr is None or fpr is None else (tpr + 1 - fpr) / 2,
        "accuracy": _share(hits + rejections, misses + false_alarms),
        "tpr": tpr,
        "fpr": fpr,
        "fnr": _share(misses, hits),
        "precision": _share(hits, false_alarms),
        "recall": tpr,
        "true_positives": hits,
        "false_positives": false_alarms,
        "true_negatives": rejections,
        "false_negatives": misses,
    }


def naming_rates(confusion: Confusion) -> Metrics:
    """For a model of several taxa, which is right only if it gives the right name."""
    totals: Counter[str] = Counter()
    for (truth, _), count in confusion.items():
        totals[truth] += count
    recalls = {label: confusion[label, label] / total for label, total in sorted(totals.items()) if total}
    return {
        "balanced_accuracy": fmean(recalls.values()),
        "accuracy": sum(confusion[label, label] for label in totals) / totals.total(),
        **{f"recall of {label}": recall for label, recall in recalls.items()},
    }


def count_rates(true_counts: Sequence[int], counts: Sequence[int]) -> Metrics:
    try:
        pearson_r = correlation(true_counts, counts)
    except StatisticsError:
        pearson_r = None
    return {"frames": len(counts), "true_count": sum(true_counts), "count": sum(counts), "pearson_r": pearson_r}


def _share(part: int, rest: int) -> float | None:
    return part / (part + rest) if part + rest else None
