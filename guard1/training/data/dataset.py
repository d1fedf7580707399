"""What every form of labelled data is read into."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from guard1.errors import InputError

# With more of its images missing or unreadable, a set is more likely broken than blemished.
MOST_LOST_SHARE = 0.25
# How the name of each image from `guard1 augment` starts, and the picture that shows some of them.
GENERATED = "cyclegan-"
CONTACT_SHEET = "contact-sheet.png"


class Mark(NamedTuple):
    # Left, top, width and height, in pixels of the image as it is stored.
    box: tuple[float, float, float, float]
    # None where the truth is not known: a crowd, a doubtful object, or a label that was left out.
    label: str | None


class LabelledFrame(NamedTuple):
    path: Path
    name: str
    marks: tuple[Mark, ...]
    # Whatever has no mark is known to be no animal of interest.
    searched: bool = True
    group: str = ""


class Specimen(NamedTuple):
    """An image of one object."""

    path: Path
    name: str
    label: str
    group: str = ""


class Row(NamedTuple):
    """An object known only by its features."""

    features: tuple[float, ...]
    name: str
    label: str
    group: str = ""


Item = LabelledFrame | Specimen | Row


class Dataset(NamedTuple):
    source: Path
    # In words, such as "class folders".
    form: str
    items: Sequence[Item]
    # The higher taxa of a label, where the data give them.
    lineage: Mapping[str, Sequence[str]] = {}
    # Those of a review's labels that the items hold.
    label_ids: Sequence[str] = ()

    def label_counts(self) -> Counter[str]:
        return Counter(label for item in self.items for label in labels_of(item))


def is_generated(item: Item) -> bool:
    """Such an image may be learnt from, but never tested on."""
    return item.name.rpartition("/")[2].startswith(GENERATED)


def real_only(dataset: Dataset) -> Dataset:
    real = [item for item in dataset.items if not is_generated(item)]
    if not real:
        raise InputError(f"{dataset.source} has only generated images, which test nothing. Give real ones.")
    if left_out := len(dataset.items) - len(real):
        note(f"Left out {left_out} generated images, which test nothing.")
    return dataset._replace(items=real)


def labels_of(item: Item) -> list[str]:
    return [mark.label for mark in item.marks if mark.label] if isinstance(item, LabelledFrame) else [item.label]


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def some(names: Sequence[object], limit: int = 6) -> str:
    """The start of a list, for a message."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(str, names[:limit])) + rest
