"""A comparison as the GUARD1 paper shows it: Tables 5, 6 and 7, and Figure 5."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binom

from guard1.recognition.formula import readable
from guard1.records import FEATURE_NAMES
from guard1.training.comparison import COMPARED, RATES, Comparison
from guard1.training.describe import table
from guard1.training.gp.pool import P_VALUE, PAPER_MEMBERS, chance_limit, occurrences, relevant_features, simplest_first


def comparison_text(comparison: Comparison) -> str:
    pool = comparison.pool
    relevant = relevant_features(pool)
    performance = [
        [method, *("{:.3f} ({:.3f})".format(*comparison.rates[method][name]) for name in RATES)] for method in COMPARED
    ]
    use = [
        [
            name,
            *(f"{100 * comparison.occurrence[method][name]:.0f}" for method in COMPARED),
            "yes" if name in relevant else "no",
        ]
        for name in FEATURE_NAMES
    ]
    return "\n\n".join(
        [
            f"Mean (standard deviation) of {len(pool)} runs on {comparison.per_class} examples of each class (Table 7)",
            table([["method", "ACC", "TPR", "FPR", "FNR"], *performance]),
            "Percentage of runs that use each feature (Table 6)",
            table([["feature", *COMPARED, "relevant to gp"], *use]),
            "The simplest reliable formulas, on scaled features (Table 5)",
            "\n".join(readable(pool[position]) for position in simplest_first(pool)[:PAPER_MEMBERS]),
        ]
    )


def plot_occurrence(comparison: Comparison, path: Path) -> None:
    runs, limit = len(comparison.pool), chance_limit(len(comparison.pool))
    counts = dict(sorted(occurrences(comparison.pool).items(), key=lambda entry: entry[1]))
    figure = Figure((8, 5), layout="constrained")
    chance, found = figure.subplots(2, sharex=True, height_ratios=(1, 3))
    possible = np.arange(runs + 1)
    chance.bar(possible, binom.pmf(possible, runs, 1 / len(FEATURE_NAMES)), color="#7a8b99")
    chance.set(ylabel="By chance", title="How often genetic programming uses each feature")
    found.scatter(
        [*counts.values()], [*counts], c=["#c2410c" if count > limit else "#7a8b99" for count in counts.values()]
    )
    found.set(xlabel=f"Formulas that use it, of {runs}", xlim=(-1, runs + 1))
    found.grid(axis="y", alpha=0.3)
    for axes in chance, found:
        axes.axvline(limit + 0.5, color="#c2410c", linestyle="--", label=f"Relevant beyond this (p = {P_VALUE})")
    chance.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
