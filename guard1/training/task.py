"""What a method is asked to learn."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from guard1.config.vision import VisionSettings
from guard1.errors import InputError
from guard1.logbook.labels import OTHER
from guard1.recognition.card import Card
from guard1.recognition.classifiers import Ensemble, Kernel, Linear
from guard1.recognition.model import Model
from guard1.recognition.network import Network
from guard1.training.data.dataset import Dataset, LabelledFrame, note, some
from guard1.training.examples import Examples, extract
from guard1.training.options import Options
from guard1.training.pictures import Pictured, map_pictures
from guard1.vision.arrays import Floats
from guard1.vision.decode import Picture

T = TypeVar("T")

FEWEST_EXAMPLES = 5
# Among several, where the others can carry the training.
_FEWEST_OF_A_TAXON = 2


class TooFewError(InputError):
    """A label has too few examples to learn from."""


class Task(NamedTuple):
    dataset: Dataset
    # The model's label for each of the data's labels that is counted.
    targets: Mapping[str, str]
    vision: VisionSettings
    options: Options
    # A model to train further.
    start: Model | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return (OTHER, *sorted(set(self.targets.values())))

    @property
    def has_frames(self) -> bool:
        return any(isinstance(item, LabelledFrame) for item in self.dataset.items)

    def examples(self, crop_px: int = 0, fewest: int = FEWEST_EXAMPLES) -> Examples:
        examples = extract(self.dataset, self.targets, self.vision, crop_px, self.options.jobs)
        self.check_enough(Counter(examples.labels[~examples.debris].tolist()), fewest)
        return examples

    def each_picture(self, work: Callable[[Pictured, Picture], T], items: Sequence[Pictured]) -> Iterator[T]:
        """Each is decoded as this task's model would see it."""
        return map_pictures(work, items, self.vision.working_px, self.options.jobs, colour=self.vision.in_colour)

    def check_enough(self, counts: Counter[str], fewest: int) -> None:
        many = len(self.labels) > 2
        if many:
            if rare := [label for label in self.labels[1:] if counts[label] < fewest]:
                note(f"Expect little of {some(rare)}: each has fewer than {fewest} examples.")
            fewest = min(fewest, _FEWEST_OF_A_TAXON)
        # A network that names the taxa of specimens needs nothing else to set against them.
        for label in self.labels[1:] if many and not self.start else self.labels:
            if counts[label] < fewest:
                what = "things that are not to be counted" if label == OTHER else label
                raise TooFewError(
                    f"{self.dataset.source} gives {counts[label]} examples of {what}, and this needs at least {fewest} "
                    f"of each class. Label more{', or --ignore it' if many and label != OTHER else ''}."
                )

    def card(self, method: str, threshold: float = 0.5) -> Card:
        return Card(
            name=method,
            method=method,
            labels=self.labels,
            targets=self.labels[1:],
            includes=tuple(label for label, target in self.targets.items() if label != target),
            threshold=threshold,
            vision=self.vision,
        )

    def model(self, method: str, scorer: Ensemble | Linear | Kernel | Network, examples: Examples) -> Model:
        card = self.card(method)
        if self.has_frames:
            # A frame holds far more specks than animals, so a threshold that balances the two rates would overcount.
            scores = scorer.score_regions(card, examples.features, lambda rows, _: examples.crops[rows]).target
            card = self.card(method, best_threshold(scores, examples.positive, examples.weights))
        return Model(card=card, scorer=scorer)


def best_threshold(scores: Floats, positive: Floats, weights: Floats) -> float:
    """The threshold with the best F1 score, midway between two scores."""
    levels, places = np.unique(np.append(scores, 0), return_inverse=True)
    if len(levels) < 2:
        return 0.5
    hits, counted = (np.bincount(places[:-1], each)[:0:-1].cumsum()[::-1] for each in (weights * positive, weights))
    best = (hits / (counted + weights @ positive)).argmax()
    return float(levels[best : best + 2].mean())
