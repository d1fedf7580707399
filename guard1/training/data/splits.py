"""Splits that keep related images together. Frames of one clip on both sides would flatter a model."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from datetime import UTC
from pathlib import PurePosixPath

import numpy as np

from guard1.analysis.archive.clip_names import split_name
from guard1.analysis.archive.times import time_taken
from guard1.analysis.frame import read_image
from guard1.errors import InputError
from guard1.records import TimeSource, iso_time
from guard1.training.data.dataset import Dataset, Item, LabelledFrame, Row
from guard1.vision.arrays import Floats
from guard1.vision.header import read_header

# With fewer, a split by group would leave out too much.
_FEWEST_GROUPS = 5
# A frame number, and what Roboflow adds to the copies of an image.
_FRAME_NUMBER = re.compile(r"\d*(_(jpe?g|png)\.rf\.\w+)?\.\w+$", re.IGNORECASE)


def grouped(dataset: Dataset, by: str | None) -> Dataset:
    """`by` is image, clip, day, folder or a regular expression, whose match in an item's name is its group.

    Without it: the data's own groups if there are enough, or else the frames' clips, or else each image by itself.
    """
    if by:
        groups = [_group(item, by) for item in dataset.items]
    else:
        clips = [_group(item, "clip" if isinstance(item, LabelledFrame) else "image") for item in dataset.items]
        groups = [item.group or clip for item, clip in zip(dataset.items, clips, strict=True)]
        if not isinstance(dataset.items[0], Row):
            groups = next(filter(_can_be_split, (groups, clips)), [item.name for item in dataset.items])
    return dataset._replace(
        items=[item._replace(group=group) for item, group in zip(dataset.items, groups, strict=True)]
    )


def _can_be_split(groups: Sequence[str]) -> bool:
    return len(set(groups)) >= _FEWEST_GROUPS and Counter(groups).most_common(1)[0][1] <= len(groups) / 2


def _group(item: Item, by: str) -> str:
    match by:
        case "image":
            return item.name
        case "clip":
            clip, at_s = split_name(item.name)
            return _FRAME_NUMBER.sub("", item.name) if at_s is None else clip
        case "folder":
            return str(PurePosixPath(item.name).parent)
        case "day":
            return _day(item)
    try:
        found = re.search(by, item.name)
    except re.error as error:
        raise InputError(f"--group-by {by} is not a regular expression ({error}). Mend it.") from error
    if not found:
        raise InputError(f"--group-by {by} does not match {item.name}. Give image, clip, day, folder or a pattern.")
    return found[0]


def _day(item: Item) -> str:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", item.group):
        return item.group
    taken = None if isinstance(item, Row) else read_header(read_image(item.path)).taken
    time_s, source = time_taken(taken, item.name, 0, UTC)
    if source is TimeSource.FILE_TIME:
        raise InputError(f"{item.name} has no time in its name or EXIF data. Group by clip, folder or a pattern.")
    return iso_time(time_s)[:10]


def fold_numbers(labels: Sequence[Hashable], groups: Sequence[Hashable], folds: int, seed: int) -> Floats:
    """A fold for each example, so that groups stay whole and each label is spread as evenly as they allow."""
    members = defaultdict(list)
    for position, group in enumerate(groups):
        members[group].append(position)
    whole = list(members.values())
    shuffled = [whole[index] for index in np.random.default_rng(seed).permutation(len(whole))]

    totals = Counter(labels)
    held = {label: [0] * folds for label in totals}
    numbers = np.empty(len(labels), int)
    for positions in sorted(shuffled, key=len, reverse=True):
        rarest = held[min((labels[position] for position in positions), key=totals.__getitem__)]
        fold = rarest.index(min(rarest))
        for position in positions:
            held[labels[position]][fold] += 1
            numbers[position] = fold
    return numbers
