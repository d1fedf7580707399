"""The population pool, which holds the best formula of each run, and the test of which features matter in it."""

from collections.abc import Sequence
from math import comb

from guard1.recognition.formula import Formula
from guard1.records import FEATURE_NAMES

# For both tails together, as in the paper.
P_VALUE = 0.001
# The size of the ensemble of Table 5.
PAPER_MEMBERS = 3


def features_in(formula: Formula) -> frozenset[str]:
    return frozenset(FEATURE_NAMES).intersection(formula)


def occurrences(pool: Sequence[Formula]) -> dict[str, int]:
    return {name: sum(name in formula for formula in pool) for name in FEATURE_NAMES}


def chance_limit(pool_size: int) -> int:
    """The most formulas that a feature appears in by chance, if each picks among the features with equal odds."""
    others = len(FEATURE_NAMES) - 1
    tail = 0.0
    for count in range(pool_size, 0, -1):
        tail += comb(pool_size, count) * others ** (pool_size - count) / len(FEATURE_NAMES) ** pool_size
        if tail > P_VALUE / 2:
            return count
    return 0


def relevant_features(pool: Sequence[Formula]) -> frozenset[str]:
    limit = chance_limit(len(pool))
    return frozenset(name for name, count in occurrences(pool).items() if count > limit)


def simplest_first(pool: Sequence[Formula]) -> list[int]:
    """Positions in the pool. Reliable formulas, which use relevant features only, lead; then those with fewest."""
    relevant = relevant_features(pool)

    def rank(position: int) -> tuple[bool, int, int, int]:
        used = features_in(pool[position])
        return not used, len(used - relevant), len(used), len(pool[position])

    return sorted(range(len(pool)), key=rank)
