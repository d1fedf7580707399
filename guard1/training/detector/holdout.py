"""Which images a detector and CycleGAN may learn from, and which are kept to test on."""

import re
from pathlib import PurePosixPath

from guard1.training.data.dataset import Dataset, Item, is_generated, labels_of
from guard1.training.data.splits import fold_numbers

_TEST_FOLDER = re.compile(r"test(ing)?|val|valid(ation)?", re.IGNORECASE)
_FOLDS = 10


def split(dataset: Dataset, seed: int) -> tuple[list[Item], list[Item]]:
    """The test images are those in a folder such as `test`, or else a tenth. None is generated."""
    real = [item for item in dataset.items if not is_generated(item)]
    held = [item for item in real if any(map(_TEST_FOLDER.fullmatch, PurePosixPath(item.name).parent.parts))]
    if len(held) == len(real):
        held = []
    # Without a test folder, generated images may have been made from any of the real ones.
    if not held and len(real) == len(dataset.items):
        counts = dataset.label_counts()
        rarest = [min(labels_of(item), key=counts.__getitem__, default="") for item in real]
        numbers = fold_numbers(rarest, [item.group for item in real], _FOLDS, seed)
        held = [item for item, number in zip(real, numbers, strict=True) if number == _FOLDS - 1]
    left_out = set(held)
    return [item for item in dataset.items if item not in left_out], held
