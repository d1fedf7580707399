"""What a model says of itself."""

from typing import Annotated

from msgspec import Meta, Struct

from guard1.config.vision import VisionSettings


class Card(Struct, frozen=True, kw_only=True):
    """All of a model but its weights. The log keeps a copy."""

    name: str
    method: str
    # A binary model has (the rest, the target).
    labels: Annotated[tuple[str, ...], Meta(min_length=1)]
    # The labels that are counted. A region's score is their total probability.
    targets: Annotated[tuple[str, ...], Meta(min_length=1)]
    # The labels in the training data that a binary model's one target stands for.
    includes: tuple[str, ...] = ()
    # A region is counted when its score is above this.
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.5
    vision: VisionSettings
    # Error rates on examples that were kept out of training.
    rates: dict[str, float] = {}
    sources: tuple[str, ...] = ()
    # The ids of the review's labels that it learnt from, which can therefore not validate it.
    trained_on: tuple[str, ...] = ()
    # Hashes of a sample of its images or rows, by which `evaluate` knows them again.
    fingerprints: tuple[str, ...] = ()
    notes: str = ""

    def __post_init__(self) -> None:
        if not set(self.targets) <= set(self.labels):
            raise ValueError("every target must be one of the labels")
