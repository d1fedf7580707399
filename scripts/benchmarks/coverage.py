"""How often the 95% intervals hold the truth, and how much correction helps, in simulated logs.

    python -m scripts.benchmarks.coverage [--logs 500] [--first-seed 1000]

Each log has its own sea, error rates and size of review, and goes through the product's own sampling and estimates.
Every other log has the error rates of the GUARD1 paper. A fifth as many more logs have a classifier that never errs,
and test the raw intervals. In another fifth as many, 10% to 60% of the animals are never outlined. The priors were
chosen on seeds below 1000.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from guard1.files import without_syncs
from guard1.shore.abundance import Abundance
from guard1.shore.bins import BIN_S
from guard1.shore.deployment import open_deployment
from tests.shore.simulated_log import Sea, review, write_log


def random_sea(rng, at_paper_rates):
    per_m3 = np.exp(rng.uniform(np.log(0.1), np.log(1.5)))
    rates = {"true_positive_rate": rng.uniform(0.6, 0.97), "false_positive_rate": 10 ** rng.uniform(-2.3, -0.8)}
    return Sea(
        days=int(np.exp(rng.uniform(np.log(5), np.log(90)))),
        interval_s=int(rng.choice([300, 600, 900])),
        per_m3=per_m3,
        bloom_sd=rng.uniform(0.3, 1.2),
        patch_sd=rng.uniform(0.2, 0.9),
        diel_swing=rng.uniform(0, 0.6),
        linger_frames=rng.uniform(1, 3),
        # Animals are 2% to 20% of the objects.
        clutter_per_frame=0.75 * per_m3 * np.exp(rng.uniform(np.log(4), np.log(49))),
        fouling=rng.uniform(0, 1.2),
        lamp_shift=rng.uniform(-0.8, 0.8),
        wander_sd=rng.uniform(0.05, 0.3),
        turbid_share=rng.uniform(0, 0.2),
        **({} if at_paper_rates else rates),
    )


def trial(seed, rates):
    rng = np.random.default_rng([seed, 1])
    sea, reviewed, kind = random_sea(rng, rates == "paper"), int(rng.choice([100, 300, 1000])), "corrected"
    if rates == "perfect":
        sea, reviewed, kind = replace(sea, true_positive_rate=1, false_positive_rate=0, clutter_per_frame=0), 0, "raw"
    if rates == "misses":
        missed = rng.uniform(0.1, 0.6)
        sea = replace(sea, unoutlined=missed / (1 - missed))
    with tempfile.TemporaryDirectory() as scratch, without_syncs():
        truth = write_log(Path(scratch), sea, seed)
        review(Path(scratch), truth, reviewed)
        with open_deployment(scratch) as deployment:
            abundance = Abundance(deployment)
            for by in ("hour", "day", "deployment"):
                table = abundance.table(by)
                bins = (truth.time_s - truth.time_s[0]) // BIN_S.get(by, np.inf)
                table["true"] = pd.Series(truth.per_m3).groupby(bins).mean().to_numpy()
                table = table[table["usable_frames"] > 0]
                true, low, high = table["true"], table[f"{kind}_per_m3_low"], table[f"{kind}_per_m3_high"]
                yield {
                    "by": by,
                    "rates": rates,
                    "reviewed": reviewed,
                    "covered": true.between(low, high).mean(),
                    "too_low": (high < true).mean(),
                    "too_high": (low > true).mean(),
                    "width": (high - low).mean() / true.mean(),
                    "corrected": table["corrected_per_m3"].mean() / true.mean(),
                    "raw_error": (table["raw_per_m3"] - true).abs().mean() / true.mean(),
                    "corrected_error": (table["corrected_per_m3"] - true).abs().mean() / true.mean(),
                }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--logs", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.logs)
    trials = pd.DataFrame([row for seed in seeds for row in trial(seed, "varied" if seed % 2 else "paper")])
    print(f"{options.logs} simulated logs. Widths and mean absolute errors are shares of the true mean abundance.")
    for keys in (["by"], ["by", "rates"], ["by", "reviewed"]):
        means = trials.groupby(keys)[list(trials.columns[3:])].mean()
        print(f"\n{means.round(3).to_string()}")
    misses = pd.DataFrame([row for seed in seeds[1::5] for row in trial(seed, "misses")])
    means = misses.groupby("by")[list(trials.columns[3:])].mean()
    print(f"\nWith animals that are never outlined:\n{means.round(3).to_string()}")
    perfect = pd.DataFrame([row for seed in seeds[::5] for row in trial(seed, "perfect")])
    means = perfect.groupby("by")[["covered", "too_low", "too_high", "width"]].mean()
    print(f"\nRaw intervals, with a classifier that never errs:\n{means.round(3).to_string()}")


if __name__ == "__main__":
    main()
