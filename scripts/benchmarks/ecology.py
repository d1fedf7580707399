"""How often the 95% intervals of taxa, sizes and ratios hold the truth, in simulated logs.

    python -m scripts.benchmarks.ecology [--logs 200] [--first-seed 5000]

Each log has its own sea, error rates and review, as in coverage.py, and two to five taxa of known sizes at random
ranges. In half of them the calibration is wrong, by about the doubt that it states. Logs are compared in pairs.
The priors were chosen on seeds below 5000.
"""

import argparse
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from guard1.files import without_syncs
from guard1.shore.abundance import BIOVOLUME, Abundance
from guard1.shore.bins import BIN_S, bin_frames
from guard1.shore.comparison import ratios
from guard1.shore.deployment import open_deployment
from guard1.shore.statistics.estimate import interval_columns
from guard1.shore.statistics.sizes import SIZE_CLASSES
from scripts.benchmarks.coverage import random_sea
from tests.shore.simulated_log import review, write_log
from tests.shore.simulated_taxa import Community, Kind

NAMES = ("hydromedusa", "salp", "ctenophore", "siphonophore", "scyphomedusa")


def random_community(rng):
    names = NAMES[: rng.integers(2, 6)]
    kinds = [
        Kind(
            name,
            share,
            median_mm=np.exp(rng.uniform(np.log(15), np.log(90))),
            length_sd=rng.uniform(0.15, 0.45),
            growth=rng.normal(0, 0.25),
            roundness=rng.uniform(0.3, 0.95),
            by_night=rng.normal(0, 0.6),
            conspicuous=rng.normal(0, 0.5),
        )
        for name, share in zip(names, rng.dirichlet(np.full(len(names), 3)), strict=True)
    ]
    return Community(
        tuple(kinds),
        turnover_sd=rng.uniform(0.2, 1),
        turnover_days=int(rng.integers(3, 15)),
        near_m=rng.uniform(0.1, 0.5),
        size_slope=rng.uniform(0, 1.2),
        range_doubt=float(rng.choice([0, 0, 0.05, 0.1])),
    )


def scored(quantity, by, estimates, true):
    best, low, high = np.asarray(estimates, float).T
    known = np.isfinite(best)
    best, low, high, true = best[known], low[known], high[known], np.asarray(true)[known]
    return {
        "quantity": quantity,
        "by": by,
        "covered": np.mean((low <= true) & (true <= high)),
        "too_low": np.mean(high < true),
        "too_high": np.mean(low > true),
        "estimate": best.mean() / true.mean(),
        "width": (high - low).mean() / true.mean(),
    }


def one_log(abundance, truth):
    population = truth.population
    animals = truth.per_m3 * population.shares
    sd = np.array([[kind.length_sd] for kind in population.community.kinds])
    for by in ("day", "deployment"):
        bins = bin_frames(abundance.deployment, by)

        def mean(values, by=by):
            return pd.Series(values).groupby((truth.time_s - truth.time_s[0]) // BIN_S.get(by, np.inf)).mean()

        sizes = abundance.biomass(bins)
        yield scored(
            "biovolume", by, sizes[interval_columns(BIOVOLUME)], mean((animals * population.mean_ml).sum(axis=0))
        )
        for name, edges_mm in SIZE_CLASSES.items():
            below_low, below_high = (ndtr(np.log(max(mm, 1e-9) / population.median_mm) / sd) for mm in edges_mm)
            true = mean((animals * (below_high - below_low)).sum(axis=0))
            # An interval cannot tell a class that is all but empty from one that is.
            if true.mean() > 0.01 * truth.per_m3.mean():
                yield scored("size class", by, sizes[interval_columns(f"{name}_per_m3")], true)
        for kind, true, mean_ml in zip(population.community.kinds, animals, population.mean_ml, strict=True):
            # A taxon that the reviewer never met has no interval.
            if kind.name in abundance.taxa:
                table = abundance.table(by, kind.name).join(abundance.biomass(bins, kind.name, classes=False))
                yield scored("taxon", by, table[interval_columns("corrected_per_m3")], mean(true))
                if BIOVOLUME in table:
                    yield scored("taxon's biovolume", by, table[interval_columns(BIOVOLUME)], mean(true * mean_ml))


def one_pair(seed):
    with without_syncs(), ExitStack() as stack:
        abundances, truths = [], []
        for own_seed in (seed, seed + 1):
            rng = np.random.default_rng([own_seed, 2])
            sea = replace(random_sea(rng, own_seed % 4 < 2), community=random_community(rng), unoutlined=0)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            truths.append(write_log(folder, replace(sea, days=min(sea.days, 45)), own_seed))
            review(folder, truths[-1], int(rng.choice([100, 300, 1000])))
            abundances.append(Abundance(stack.enter_context(open_deployment(folder))))
            yield from one_log(abundances[-1], truths[-1])
        end_s = min(truth.time_s[-1] for truth in truths)
        for row in ratios(*abundances).itertuples():
            means = []
            for truth in truths:
                names = [kind.name for kind in truth.population.community.kinds]
                share = 1 if row.taxon == "all" else truth.population.shares[names.index(row.taxon)]
                means.append((truth.per_m3 * share)[truth.time_s <= end_s].mean())
            quantity = "ratio" if row.taxon == "all" else "taxon's ratio"
            yield scored(quantity, "deployment", [[row.ratio, row.ratio_low, row.ratio_high]], [means[1] / means[0]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--logs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=5000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.logs, 2)
    trials = pd.DataFrame([row for seed in seeds for row in one_pair(seed)]).groupby(["quantity", "by"])
    table = trials[["covered", "too_low", "too_high"]].mean().join(trials[["estimate", "width"]].median())
    print(f"{options.logs} simulated logs. Estimates and widths are medians, as shares of the truth.")
    print(table.assign(series=trials.size()).round(3).to_string())


if __name__ == "__main__":
    main()
