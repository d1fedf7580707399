"""Correcting counts from the random reviewed sample.

A multilevel logistic regression on the sample gives the share of each cell's objects that are animals, and the cells
are summed (regression and post-stratification). What the reviewer saw counts as that, and the rest is estimated.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from guard1.logbook.labels import OTHER, UNSURE
from guard1.shore.deployment import Deployment, Floats, Indices
from guard1.shore.optics import LIGHTS
from guard1.shore.statistics.bands import Band, band_totals
from guard1.shore.statistics.blocks import KINDS, OTHER_TAXON, blocks_of, design_of
from guard1.shore.statistics.evidence import evidence_of
from guard1.shore.statistics.logistic import posterior_draws
from guard1.shore.statistics.unseen import unseen_animals, unseen_rates

DRAWS = 400
MIN_REVIEWED = 30
MIN_REVIEWED_PER_LIGHT = 10
MIN_REVIEWED_REJECTS = 5
MIN_SEARCHED_PER_LIGHT = 10

# What the sample is too thin to show: a change that lasts a day.
_DAY_SD = 0.2
# Each block has a cell for each kind, and one more for the animals that the reviewer saw.
_CELLS = KINDS + 1


class Correction(NamedTuple):
    """`objects @ animals` is DRAWS plausible numbers of animals in each frame."""

    # Frames by cells.
    objects: sparse.csr_array
    # Cells by draws: the animals that one object stands for.
    animals: NDArray[np.float32]
    # The frames in whose light enough was reviewed.
    covers: NDArray[np.bool_]
    # For each frame: its block, and the animals that are added for each one that was outlined.
    blocks: Indices
    added: Floats

    def shares(self, rows: Indices, bands: Indices) -> Floats:
        """Draws of the chance that an object of that band in that frame is an animal."""
        first = self.blocks[rows] * _CELLS
        # The last cell holds 1, times the allowance for missed animals that all of the block's cells have.
        return np.asarray(self.animals[first + bands] / self.animals[first + KINDS], float)

    def widening(self, weights: sparse.csr_array) -> Floats:
        """The factor on each bin's counting noise. `weights` is bins by frames.

        In a short bin, an outlined animal also stands for missed ones, and so weighs more. Over the whole deployment,
        the missed ones rest on the search alone.
        """
        frames = np.diff(weights.indptr)
        return np.asarray(1 + (weights.sign() @ self.added) / frames.clip(min=1) * (1 - frames / max(frames.sum(), 1)))


class Shortfall(NamedTuple):
    """What a reviewer must still do before counts are corrected."""

    objects: int
    frames: int


class Review:
    """What the random sample of one deployment supports."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self.evidence = evidence = evidence_of(deployment.labels)
        is_unsure = evidence.objects["label"] == UNSURE
        self.unsure = int((is_unsure & evidence.objects["validates"]).sum())
        self._known = evidence.objects[~is_unsure]
        # The random crops, and all the objects of the random frames.
        self.sample = self._known[self._known["validates"]]
        self.searched = [row for row, validates in evidence.searched.items() if validates]
        self.unseen = unseen_animals(evidence)
        self._latest: dict[str | None, Correction] = {}
        frames = deployment.frames
        # Of each frame, in each band.
        self.totals = band_totals(deployment) if deployment.labels.scenes else np.zeros((len(frames), len(Band)))

        usable, light_of = frames["usable"].to_numpy(), frames["light"].to_numpy()
        shortfalls = {int(light): self._shortfall(usable & (light_of == light)) for light in set(light_of[usable])}
        lacking = self._lacking_objects(usable, MIN_REVIEWED)
        self.shortfall = Shortfall(
            max(lacking, sum(it.objects for it in shortfalls.values())), sum(it.frames for it in shortfalls.values())
        )
        # What the reviewer must still do for all counts to be corrected.
        self.wanted = {f"say whether {name} is gelatinous" for name in deployment.unexplained_names()}
        # Those in which counts are corrected.
        self.lights = sorted(light for light, it in shortfalls.items() if not (any(it) or lacking or self.wanted))
        if self.shortfall.objects:
            self.wanted.add("label more of the random sample" if len(self.sample) else "label a random sample")
        if self.shortfall.frames:
            self.wanted.add(f"search at least {MIN_SEARCHED_PER_LIGHT} whole frames in each light for missed animals")

    def advice(self) -> str:
        return f"To correct them, run guard1 review and {', and '.join(sorted(self.wanted))}."

    def _shortfall(self, lit: NDArray[np.bool_]) -> Shortfall:
        rejects = (self.sample["band"][lit[self.sample["row"]]] >= Band.NEAR).sum()
        lacking_rejects = min(MIN_REVIEWED_REJECTS - rejects, self._unanswered(lit)[Band.NEAR :].sum())
        unsearched = lit.sum() - lit[list(self.evidence.searched)].sum()
        return Shortfall(
            int(max(self._lacking_objects(lit, MIN_REVIEWED_PER_LIGHT), lacking_rejects)),
            int(np.clip(MIN_SEARCHED_PER_LIGHT - lit[self.searched].sum(), 0, unsearched)),
        )

    def _lacking_objects(self, among: NDArray[np.bool_], least: int) -> int:
        if not self._deployment.labels.scenes:
            return least
        objects = self.evidence.objects
        # A searched frame settles dozens of rejects, which say nothing of the counted objects.
        judged = objects["validates"] & (objects["is_sampled"] | (objects["band"] == Band.COUNTED))
        return int(np.clip(least - among[objects["row"][judged]].sum(), 0, self._unanswered(among).sum()))

    def _unanswered(self, among: NDArray[np.bool_]) -> Floats:
        """The objects of each band that are left to label."""
        objects = self.evidence.objects
        return np.asarray(_without(self.totals, objects, objects["band"].to_numpy())[among].sum(axis=0))

    def correction(self, taxon: str | None) -> Correction | None:
        """For one taxon, or for all animals together. None where the sample is too small."""
        if self.lights and taxon not in self._latest:
            # Only one is kept, since each can take 100 MB.
            self._latest = {taxon: self._fit(taxon)}
        return self._latest.get(taxon)

    def _fit(self, taxon: str | None) -> Correction:
        frames, known = self._deployment.frames, self._known
        rng = np.random.default_rng(0)
        counts = self._deployment.counts(taxon)
        totals = np.column_stack([counts, self.totals[:, 1:], self.totals[:, Band.COUNTED] - counts])
        totals = totals.astype(np.float32)
        rows, kinds, fitted = (known[name].to_numpy() for name in ("row", "band", "validates"))
        if taxon is not None:
            kinds = np.where((kinds == Band.COUNTED) & (known["predicted"] != taxon), OTHER_TAXON, kinds)
        truth = _is_of(known, taxon)

        block_of, blocks = blocks_of(self._deployment, totals)
        animals = np.ones((len(blocks), _CELLS, DRAWS), np.float32)
        expit(_logits(blocks, (block_of[rows] * KINDS + kinds)[fitted], truth[fitted], rng), out=animals[:, :KINDS])
        cells = np.column_stack(
            [_without(totals, known, kinds), np.bincount(rows, truth, len(frames)).astype(np.float32)]
        )

        # A searched frame gets no allowance for missed animals, so it is a cell of its own.
        searched = np.array(list(self.evidence.searched), np.intp)
        marks = np.bincount(self.evidence.marks["row"], _is_of(self.evidence.marks, taxon), len(frames))
        in_searched = np.einsum("fc,fcd->fd", cells[searched], animals[block_of[searched]]) + marks[searched, None]
        is_open = frames["usable"].to_numpy() & ~np.isin(frames.index, searched)

        light_of = frames["light"].to_numpy()
        ratios, besides = self._unseen_rates(taxon, block_of, cells, animals, rng)
        animals *= 1 + ratios[blocks["light"], None]
        columns = [
            _spread(cells * is_open[:, None], block_of, len(blocks)),
            _spread(is_open[:, None], light_of, len(LIGHTS)),
            sparse.eye_array(len(frames), format="csc")[:, searched],
        ]
        return Correction(
            sparse.hstack(columns, "csr", np.float32),
            np.vstack([animals.reshape(-1, DRAWS), besides, in_searched], dtype=np.float32),
            np.isin(light_of, self.lights),
            block_of,
            np.median(ratios, axis=1)[light_of] * is_open,
        )

    def _unseen_rates(
        self, taxon: str | None, block_of: Indices, cells: Floats, shares: NDArray[np.float32], rng: np.random.Generator
    ) -> Floats:
        """The two results of `unseen_rates`, each by light and draw."""
        frames = self._deployment.frames
        animals = self.unseen["animals"] * _is_of(self.unseen, taxon)
        unseen = np.bincount(self.unseen["row"], animals, len(frames)).astype(float)
        usual_cells = pd.DataFrame(cells)[frames["usable"]].groupby(block_of[frames["usable"]]).mean()
        rates = np.zeros((2, len(LIGHTS), DRAWS))
        light_of = frames["light"].to_numpy()
        for light in self.lights:
            if rows := [row for row in self.searched if light_of[row] == light]:
                usual = np.einsum("fc,fcd->fd", usual_cells.loc[block_of[rows]], shares[block_of[rows]])
                rates[:, light] = unseen_rates(unseen[rows], usual, len(self.lights), rng)
        return rates


def _is_of(table: pd.DataFrame, taxon: str | None) -> Floats:
    """1 for each row whose label is that taxon, or any animal."""
    return np.asarray(table["label"] != OTHER if taxon is None else table["label"] == taxon, float)


def _without(totals: Floats, objects: pd.DataFrame, kinds: Indices) -> Floats:
    """`totals` is frames by kinds. A search also settles the rejects that the log did not keep."""
    left = totals.copy()
    np.subtract.at(left, (objects["row"], kinds), objects["weight"].where(objects["is_settled"], 1))
    return left.round().clip(min=0)


def _logits(blocks: pd.DataFrame, cells: Indices, truth: Floats, rng: np.random.Generator) -> NDArray[np.float32]:
    """Blocks by kinds by draws. `cells` and `truth` have an entry for each object of the sample."""
    # A fixed guess at this would draw every estimate towards itself, as would the guess at the misses that follows it.
    counted = truth[cells % KINDS == Band.COUNTED]
    design, offset = design_of(blocks, (counted.sum() + 1) / (len(counted) + 2))
    reviewed, which = np.unique(cells, return_inverse=True)
    hits, trials = (np.bincount(which, weights).astype(float) for weights in (truth, None))
    coefficients = posterior_draws(design[reviewed].astype(float), offset[reviewed], hits, trials, DRAWS, rng)
    logits: NDArray[np.float32] = (design @ coefficients.astype(np.float32)).reshape(len(blocks), KINDS, DRAWS)
    logits += offset.reshape(-1, KINDS, 1)
    days, day_of = np.unique(blocks["day"], return_inverse=True)
    noise = _DAY_SD * rng.standard_normal((len(days), 1, DRAWS), np.float32)
    # A few blocks at a time, since all of them together can take 100 MB.
    for part, own_days in zip(np.array_split(logits, 64), np.array_split(day_of, 64), strict=True):
        # Noise in a logit draws the mean share towards one half, which the first term makes up for.
        part += _DAY_SD**2 / 2 * np.tanh(part / 2) + noise[own_days]
    return logits


def _spread(values: Floats, group_of: Indices, groups: int) -> sparse.csr_array:
    """Moves each frame's values into columns that belong to its group alone."""
    frame, column = np.nonzero(values)
    width = values.shape[1]
    places = frame, group_of[frame] * width + column
    return sparse.csr_array((values[frame, column].astype(np.float32), places), (len(values), groups * width))
