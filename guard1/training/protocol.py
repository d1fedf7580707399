"""The cross-validation of section 3 of the GUARD1 paper."""

from collections.abc import Iterator

import numpy as np

from guard1.errors import InputError
from guard1.training.data.splits import fold_numbers
from guard1.training.examples import Examples
from guard1.vision.arrays import Floats

FOLDS = 10
SUBSAMPLES = 10
# The size of the paper's set.
PER_CLASS = 211
_SUBSAMPLE_SHARE = 0.75

# The rows to train on, and the rows to test on.
Split = tuple[Floats, Floats]


def at_most(positive: Floats, per_class: int, random: np.random.Generator) -> Floats:
    """The rows of a random sample."""
    return np.sort(
        np.concatenate([random.permutation(np.flatnonzero(side))[:per_class] for side in (positive, ~positive)])
    )


def balanced(examples: Examples, per_class: int, seed: int) -> Examples:
    examples = examples.take(~examples.debris)
    per_class = min(per_class, examples.positive.sum(), (~examples.positive).sum())
    return examples.take(at_most(examples.positive, per_class, np.random.default_rng(seed)))


def splits(positive: Floats, groups: Floats, folds: int, seed: int) -> list[Split]:
    """Stratified folds that keep groups whole. A fold that lacks a class on either side is left out."""
    numbers = fold_numbers(positive.tolist(), groups.tolist(), folds, seed)
    candidates = ((np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)) for fold in range(folds))
    return [split for split in candidates if all(0 < positive[rows].sum() < len(rows) for rows in split)]


def inner_splits(positive: Floats, groups: Floats, folds: int, seed: int) -> list[Split]:
    """For a method's choice of its own parameters, which is better made across groups than not at all."""
    return splits(positive, groups, folds, seed) or splits(positive, np.arange(len(groups)), folds, seed)


def paper_splits(examples: Examples, folds: int, subsamples: int, seed: int) -> Iterator[Split]:
    """Both sides of each fold, subsampled again and again."""
    random = np.random.default_rng(seed)
    positive = examples.positive

    def subsample(rows: Floats) -> Floats:
        sides = rows[positive[rows]], rows[~positive[rows]]
        return np.concatenate(
            [random.choice(side, round(_SUBSAMPLE_SHARE * len(side)), replace=False) for side in sides]
        )

    whole = splits(positive, examples.groups, folds, seed)
    if len(whole) < folds or min(min(positive[rows].sum(), (~positive[rows]).sum()) for rows, _ in whole) < 4:
        raise InputError(
            f"{positive.sum()} examples of each class in {len(set(examples.groups))} groups are too few for {folds} "
            "folds with both classes. Label more, or give fewer --folds or another --group-by."
        )
    for training, test in whole:
        for _ in range(subsamples):
            yield subsample(training), subsample(test)
