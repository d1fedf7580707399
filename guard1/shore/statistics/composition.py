"""The share of each taxon among the animals, from the names that the reviewer gave to a random sample.

Taxa are split off one at a time, the commonest first, each by a logistic regression against those that remain. So the
shares of every draw add up to 1. docs/ecology.md gives the terms and their priors.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from guard1.logbook.labels import OTHER
from guard1.shore.deployment import Deployment, Floats, Indices
from guard1.shore.optics import LIGHTS
from guard1.shore.statistics.bands import Band
from guard1.shore.statistics.blocks import hats, layers_of
from guard1.shore.statistics.correction import DRAWS, Review
from guard1.shore.statistics.estimate import Draws, Estimate
from guard1.shore.statistics.logistic import logit_draws
from guard1.shore.statistics.tally import Tally, Unit, animals_by_frame, counted_share

# Animals that the reviewer left under the one label of the model, while naming others more finely.
UNNAMED = "unnamed"

_PERIOD_FRAMES = 24
_MAX_PERIODS = 120
# The knots along the deployment of each level of drift, and its standard deviation in logits. Taxa bloom apart.
_DRIFT_LEVELS = ((3, 0.9), (9, 0.9), (33, 0.7))
# What the sample is too thin to show: a change that lasts a day.
_DAY_SD = 0.3


def sampled_animals(deployment: Deployment, review: Review) -> pd.DataFrame:
    """Each gelatinous animal of the random crops and frames: its `row`, `label`, `side_px`, and if it `is_counted`."""
    marks = review.evidence.marks
    marks = marks[marks["row"].isin(review.searched)].assign(is_counted=False)
    sample = review.sample.assign(is_counted=review.sample["band"] == Band.COUNTED)
    animals = pd.concat([sample[marks.columns], marks], ignore_index=True)
    return animals[(animals["label"] != OTHER) & ~animals["label"].isin(deployment.unexplained_names())]


class Composition:
    def __init__(self, deployment: Deployment, review: Review) -> None:
        self._deployment, self._review = deployment, review
        animals = sampled_animals(deployment, review)
        labels = animals["label"]
        if len(deployment.taxa) == 1:
            labels = labels.where(labels != deployment.taxa[0], UNNAMED)
        self._animals = animals.assign(label=labels)
        # How many of each were labelled, the commonest first.
        self.labelled = self._animals.groupby("label").size().sort_values(ascending=False, kind="stable")
        names = [name for name in self.labelled.index if name not in deployment.taxa]
        # Those that the model does not count apart.
        self.taxa: list[str] = [] if names == [UNNAMED] else names

    def share(self, taxon: str, tally: Tally, unit: Unit) -> Estimate:
        """Of the animals in each bin of a tally of them all."""
        group_of, shares = self._shares
        draws = tally.make_up(unit, group_of, len(shares[taxon])) @ shares[taxon]
        return Estimate(draws.mean(axis=1, dtype=float), draws)

    @cached_property
    def _shares(self) -> tuple[Indices, dict[str, Draws]]:
        """Each frame's group, and each taxon's share by group and draw."""
        rng = np.random.default_rng(2)
        correction = self._review.correction(None)
        group_of, groups = _groups(self._deployment, animals_by_frame(self._deployment.counts(None), correction))
        design = _design(groups)
        found = counted_share(self._deployment, correction)
        days, day_of = np.unique(groups["day"], return_inverse=True)
        # The first half of the cells holds the animals that were counted, and the second those that were missed.
        cells = group_of[self._animals["row"]] + len(groups) * ~self._animals["is_counted"].to_numpy(bool)
        labels, is_left = self._animals["label"].to_numpy(), np.ones(len(cells), bool)
        remaining, shares = np.ones((2, len(groups), DRAWS)), {}
        for place, name in enumerate(self.labelled.index):
            split = np.ones_like(remaining)
            if others := len(self.labelled) - place - 1:
                logits = logit_draws(design, -np.log(others), cells[is_left], labels[is_left] == name, DRAWS, rng)
                split = expit(logits.reshape(split.shape) + _DAY_SD * rng.standard_normal((len(days), DRAWS))[day_of])
            of_counted, of_missed = remaining * split
            shares[name] = (found * of_counted + (1 - found) * of_missed).astype(np.float32)
            remaining *= 1 - split
            is_left &= labels != name
        return group_of, shares


def _groups(deployment: Deployment, animals: Floats) -> tuple[Indices, pd.DataFrame]:
    """Frames of one period, light and layer."""
    frames = deployment.frames
    period_frames = max(_PERIOD_FRAMES, len(frames) // _MAX_PERIODS)
    table = frames[["light", "usable"]].assign(
        period=frames.index // period_frames,
        layer=layers_of(deployment),
        animals=animals,
    )
    grouped = table.groupby(["period", "light", "layer"])
    groups = grouped.sum().reset_index()
    groups["day"] = frames["time_s"].to_numpy()[groups["period"] * period_frames] // 86400
    groups["place"] = (groups["period"] + 0.5) / (groups["period"].max() + 1)
    return grouped.ngroup().to_numpy(), groups


def _design(groups: pd.DataFrame) -> Floats:
    """The terms of each cell, each scaled by its prior's standard deviation."""
    in_light = groups.groupby("light")[["animals", "usable"]].transform("sum")
    usual = groups["usable"] * in_light["animals"] / in_light["usable"].clip(lower=1)
    found, expected = (values.groupby(groups["period"]).transform("sum") for values in (groups["animals"], usual))
    # A bloom is mostly of one taxon.
    bloom = np.log((found + 3) / (expected + 3)).clip(-2, 2)
    terms = np.column_stack(
        [
            np.full(len(groups), 1.5),
            0.7 * bloom,
            0.7 * np.eye(len(LIGHTS))[groups["light"]],
            np.eye(5)[groups["layer"].astype(int)],
            *(sd * hats(groups["place"].to_numpy(), knots) for knots, sd in _DRIFT_LEVELS),
        ]
    )
    return np.block([[terms, np.zeros((len(terms), 1))], [terms, np.ones((len(terms), 1))]])
