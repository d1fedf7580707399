"""Ensembles of evolved formulas, which vote as in equation 6 of the GUARD1 paper."""

import numpy as np
from tqdm import trange

from guard1.recognition.classifiers import Ensemble
from guard1.recognition.formula import Program
from guard1.training.gp.evolution import Evolution, evolve
from guard1.training.gp.pool import simplest_first
from guard1.training.scaling import USUAL_POWERS, class_weights, fit_scaling
from guard1.vision.arrays import Floats

# Many short runs, each set on what the others get wrong, beat a few long ones by far.
SHORT_RUN = Evolution(generations=25, pressure=4.0, sharing=False)
MEMBERS = 151
_MEMBERS_PER_ROOT_EXAMPLE = 2.5
_ROWS_PER_RUN = 1000
# What a vote adds to the log odds, times the root of the number of members.
_VOTE_STEP = 1.8

GATE_RECALL = 0.99
_GATE_RUN = SHORT_RUN._replace(generations=40, max_depth=3)
# Enough that a run sees a loss of 1% of the positives.
_GATE_ROWS_PER_RUN = 3000
_GATE_MISS_COSTS = (2.0, 5.0, 12.0, 30.0)


def members_for(examples: int) -> int:
    """A few hundred examples are all fitted by a few dozen formulas, and more would only cost time."""
    return min(MEMBERS, round(_MEMBERS_PER_ROOT_EXAMPLE * examples**0.5))


def fit_ensemble(
    features: Floats,
    labels: Floats,
    *,
    members: int = MEMBERS,
    miss_cost: float = 1.0,
    seed: int = 0,
    evolution: Evolution = SHORT_RUN,
    rows_per_run: int = _ROWS_PER_RUN,
    powers: Floats = USUAL_POWERS,
) -> Ensemble:
    """At most `members` formulas for boolean `labels`. They aim at the least of miss_cost × FNR + FPR.

    Each run sees a fresh sample, drawn towards the examples on which the vote so far is wrong or close.
    """
    random = np.random.default_rng(seed)
    scaling = fit_scaling(features, powers)
    scaled = scaling.apply(features)
    weights = class_weights(labels, miss_cost)
    step = _VOTE_STEP / np.sqrt(members)
    classes = np.flatnonzero(labels), np.flatnonzero(~labels)

    pool, agreements = [], []
    margins = np.zeros(len(labels))
    for _ in trange(members, desc="Evolving formulas", unit="run", disable=None):
        need = weights / (1 + np.exp(step * margins))
        totals = [need[rows].sum() for rows in classes]
        drawn = [
            random.choice(rows, rows_per_run // 2, p=need[rows] / total)
            for rows, total in zip(classes, totals, strict=True)
        ]
        rows, repeats = np.unique(np.concatenate(drawn), return_counts=True)
        costs = repeats * np.where(labels[rows], *totals)
        pool.append(evolve(scaled[rows], labels[rows], costs, evolution, random).formula)
        agreements.append(
            np.where((Program(pool[-1:], evolution.inputs)(scaled)[0] > 0) == labels, 1, -1).astype(np.int8)
        )
        margins += agreements[-1]

    # Unreliable and intricate formulas are the first to go, and stay only where the vote would be worse without them.
    def loss(margins: Floats) -> float:
        return float(weights @ np.logaddexp(0, -step * margins))

    kept = simplest_first(pool)
    for position in kept[:0:-1]:
        if loss(margins - agreements[position]) <= loss(margins):
            margins -= agreements[position]
            kept.remove(position)
    return Ensemble(scaling=scaling, members=tuple(pool[position] for position in kept), inputs=evolution.inputs)


def fit_gate(
    features: Floats, labels: Floats, *, members: int = 7, recall: float = GATE_RECALL, seed: int = 0
) -> tuple[Ensemble, float]:
    """A cascade's cheap first stage, and the highest score that `recall` of the positives reach."""
    if labels.all() or labels.sum() + 1 < 1 / (1 - recall):
        # There is nothing to discard, or too little from which to tell what is safe to.
        return Ensemble(scaling=fit_scaling(features), members=((1.0,),)), 0.0
    gates = []
    # A few votes give few possible gates, so it pays to try several costs and keep what discards most.
    for miss_cost in _GATE_MISS_COSTS:
        ensemble = fit_ensemble(
            features,
            labels,
            members=members,
            miss_cost=miss_cost,
            seed=seed,
            evolution=_GATE_RUN,
            rows_per_run=_GATE_ROWS_PER_RUN,
        )
        gates.append((ensemble, gate_for(ensemble, features[labels], recall)))
    return min(gates, key=lambda gate: np.count_nonzero(gate[0].score(features[~labels]) >= gate[1]))


def gate_for(ensemble: Ensemble, positives: Floats, recall: float) -> float:
    scores = np.sort(ensemble.score(positives))
    # A further positive falls below the k-th lowest of n with a chance of k / (n + 1), so too few leave the gate open.
    rank = int((1 - recall) * (len(scores) + 1))
    return float(scores[rank - 1]) if rank else 0.0
