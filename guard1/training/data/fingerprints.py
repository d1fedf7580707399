"""Knowing a model's training data again, whatever they have been named since."""

import hashlib
from contextlib import suppress

from guard1.training.data.dataset import Dataset, Item, Row

# Enough to notice that a twentieth of them has come back.
_KEPT = 64


def fingerprints(dataset: Dataset) -> set[str]:
    return set(filter(None, map(_fingerprint, dataset.items)))


def sample_of(prints: set[str]) -> tuple[str, ...]:
    """Hashes fall at random, so the lowest are a random sample."""
    return tuple(sorted(prints)[:_KEPT])


def _fingerprint(item: Item) -> str | None:
    with suppress(OSError):
        content = repr(item.features).encode() if isinstance(item, Row) else item.path.read_bytes()
        return hashlib.sha256(content).hexdigest()[:10]
    return None
