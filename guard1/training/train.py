"""From labelled data to a model whose card says how well it does."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from guard1.errors import InputError, needs_extra
from guard1.logbook.labels import OTHER
from guard1.recognition.colour_cascade import ColourCascade
from guard1.recognition.files import load_model
from guard1.recognition.model import Model
from guard1.training.data.dataset import Dataset, Item, is_generated, labels_of, note, some
from guard1.training.data.fingerprints import fingerprints, sample_of
from guard1.training.data.reader import REVIEWED, open_dataset
from guard1.training.data.reviewed import logged_polarity
from guard1.training.data.splits import fold_numbers, grouped
from guard1.training.data.targets import tidied, training_targets
from guard1.training.detector.holdout import split
from guard1.training.detector.precision import usable
from guard1.training.evaluation import measure
from guard1.training.methods.site import adapt
from guard1.training.metrics import Metrics
from guard1.training.options import DEFAULTS, METHODS, Options
from guard1.training.segmentation import choose_vision
from guard1.training.task import Task, TooFewError

# Up to this many items, a fifth is held out and the model is then trained again on all. Above it, a tenth or less is
# held out for good, which costs little accuracy and halves the time.
_SMALL_SET = 3000
_MOST_HELD_OUT = 1500
# Rates from fewer animals than this would say nothing.
_FEWEST_HELD_OUT = 3


class Trained(NamedTuple):
    model: Model
    # On held-out data, if there was enough: of the new model, and of the one that it started from.
    metrics: Metrics | None
    start_metrics: Metrics | None

    @property
    def is_no_better(self) -> bool:
        """Than the model that it started from. One that learnt new names is better even if it counts only as well."""
        if not self.metrics or not self.start_metrics:
            return False
        mistakes, earlier = (
            (each["false_positives"] or 0) + (each["false_negatives"] or 0)
            for each in (self.metrics, self.start_metrics)
        )
        return mistakes > earlier or (mistakes == earlier and self.metrics.keys() == self.start_metrics.keys())


def train(data: Path | str, method: str = "cascade", options: Options = DEFAULTS) -> Trained:
    if method not in METHODS:
        raise InputError(f"{method} is not a method. Choose among {', '.join(METHODS)}.")
    detector = METHODS[method].detector
    if not detector and (options.width or options.size):
        raise InputError(f"--width and --size are for detectors, and --method {method} is none. Leave them out.")
    if options.start and not METHODS[method].network:
        raise InputError(f"--method {method} cannot train a model further. Leave out --start.")

    with open_dataset(data, options.labels) as dataset:
        if detector:
            task = pose(dataset._replace(items=usable(dataset)), options, True)
        else:
            task = pose(dataset, options, METHODS[method].network, further=METHODS[method].network)
        fit = _trainer(method, task)
        # A detector takes too long to train twice, and generated images come with their own test set.
        once = detector or any(map(is_generated, task.dataset.items))
        kept, held = _hold_out(task, once)
        prints = fingerprints(task.dataset).union(task.start.card.fingerprints if task.start else ())
        refit = not once and len(task.dataset.items) <= _SMALL_SET
        metrics = start_metrics = model = None
        if held.items:
            try:
                model = fit(task._replace(dataset=kept))
            except TooFewError:
                held = held._replace(items=[])
        if model:
            metrics = measure(model, held, task.targets, options.jobs)
            start_metrics = measure(task.start, held, task.targets, options.jobs) if task.start else None
        if not model or refit:
            model = fit(task)
    card = replace(
        model.card,
        name=f"{method} on {Path(data).resolve().name}",
        rates={name: value for name, value in (metrics or {}).items() if value is not None},
        sources=(*(task.start.card.sources if task.start else ()), _source(task)),
        trained_on=tuple(sorted({*(task.start.card.trained_on if task.start else ()), *dataset.label_ids})),
        fingerprints=sample_of(prints),
        notes=_notes(task, len(held.items), refit),
    )
    trained = Trained(model, metrics, start_metrics)
    if trained.is_no_better:
        card = replace(card, notes=f"{card.notes} It was no better there than the model that it started from.")
    return trained._replace(model=replace(model, card=card))


def _trainer(method: str, task: Task) -> Callable[[Task], Model]:
    if task.start and isinstance(task.start.scorer, ColourCascade):
        return partial(adapt, start=task.start, cascade=task.start.scorer)
    with needs_extra(METHODS[method].extra):
        fit: Callable[..., Model] = import_module(METHODS[method].module).fit
    return partial(fit, method=method) if METHODS[method].detector else fit


def pose(dataset: Dataset, options: Options, network: bool, further: bool = False) -> Task:
    """Settles all that the options leave to the data. With `further`, a deployment adapts the default model."""
    dataset = grouped(tidied(dataset, options.ignore), options.group_by)
    targets = training_targets(dataset, options.positive, network)
    if dataset.form == REVIEWED:
        options = options._replace(
            start=options.start or ("cascade" if further else None),
            polarity=options.polarity or logged_polarity(dataset.source),
        )
    if not options.start:
        return Task(dataset, targets, choose_vision(dataset, options, network), options)

    start = load_model(options.start).model
    vision = choose_vision(dataset, options, network) if options.segmentation else start.card.vision
    polarity = options.polarity or vision.polarity
    vision = replace(vision, polarity=polarity, standard_area_px=start.card.vision.standard_area_px)
    if options.positive and len(start.card.targets) == 1:
        targets = dict.fromkeys(targets, start.card.targets[0])
    return Task(dataset, targets, vision, options, replace(start, card=replace(start.card, vision=vision)))


def _hold_out(task: Task, once: bool) -> tuple[Dataset, Dataset]:
    kept, held = split(task.dataset, task.options.seed) if once else _last_fold(task)
    if sum(label in task.targets for item in held for label in labels_of(item)) < _FEWEST_HELD_OUT:
        held = []
    note(f"{_source(task)}.")
    return task.dataset._replace(items=kept), task.dataset._replace(items=held)


def _last_fold(task: Task) -> tuple[list[Item], list[Item]]:
    def kind(item: Item) -> str:
        return min((task.targets[label] for label in labels_of(item) if label in task.targets), default=OTHER)

    items = task.dataset.items
    folds = 5 if len(items) <= _SMALL_SET else max(10, len(items) // _MOST_HELD_OUT)
    numbers = fold_numbers([*map(kind, items)], [item.group for item in items], folds, task.options.seed)
    # The largest groups are dealt first, so the last fold is the one least likely to be swollen.
    held = [item for item, number in zip(items, numbers, strict=True) if number == folds - 1]
    kept = [item for item, number in zip(items, numbers, strict=True) if number != folds - 1]
    return kept, held


def _source(task: Task) -> str:
    totals: Counter[str] = Counter()
    for label, count in task.dataset.label_counts().items():
        totals[task.targets.get(label, OTHER)] += count
    counts = some([f"{totals[label]} {label}" for label in task.labels if totals[label]], 12)
    if generated := sum(map(is_generated, task.dataset.items)):
        counts += f"; {generated} of the images are generated"
    return f"{task.dataset.source.resolve().name} ({task.dataset.form}): {counts}"


def _notes(task: Task, held: int, refit: bool) -> str:
    total = len(task.dataset.items)
    origin = f"Trained further from the model {task.start.card.name}" if task.start else "Trained from scratch"
    if not held:
        test = "There was too little to hold any out, so its error rates are not known."
    elif refit:
        test = f"The rates are on {held} of the {total} images or rows, before it learnt from those too."
    else:
        test = f"The rates are on {held} of the {total} images or rows, which it never saw."
    return f"{origin}, with seed {task.options.seed}. {test}"
