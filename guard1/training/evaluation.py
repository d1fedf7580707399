"""Measures a model on labelled data. Images go through `recognise`, so the figures are those of `guard1 process`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from guard1.logbook.labels import OTHER
from guard1.recognition.card import Card
from guard1.recognition.detector import Detector
from guard1.recognition.files import load_model
from guard1.recognition.model import Model
from guard1.recognition.recognise import recognise
from guard1.records import Roi, Verdict
from guard1.training.data.dataset import Dataset, LabelledFrame, Mark, Row, Specimen, note, real_only
from guard1.training.data.fingerprints import fingerprints
from guard1.training.data.reader import open_dataset
from guard1.training.data.targets import evaluation_targets, tidied
from guard1.training.detector.precision import detection_metrics, judge_images, usable
from guard1.training.matching import MATCH_OVERLAP
from guard1.training.metrics import Confusion, Metrics, count_rates, naming_rates, rates
from guard1.training.options import DEFAULTS, Options
from guard1.training.pictures import Pictured, map_pictures
from guard1.vision.boxes import centred_in, overlaps
from guard1.vision.decode import Picture


class _Outcome(NamedTuple):
    # A true label and an answer for each object.
    answers: list[tuple[str, str]]
    # The true count and the model's, for a frame that was searched whole.
    counts: tuple[int, int] | None = None


def evaluate(model: Model | Path | str, data: Path | str, options: Options = DEFAULTS) -> Metrics:
    """`model` may be a file, or the name of a shipped model."""
    model = model if isinstance(model, Model) else load_model(model).model
    if options.polarity:
        model = replace(model, card=replace(model.card, vision=replace(model.card.vision, polarity=options.polarity)))
    with open_dataset(data, options.labels) as found:
        dataset = real_only(tidied(found, options.ignore))
        _warn_of_training_data(model.card, dataset)
        return measure(model, dataset, evaluation_targets(dataset, options.positive, model.card), options.jobs)


def _warn_of_training_data(card: Card, dataset: Dataset) -> None:
    if card.fingerprints:
        if share := len(fingerprints(dataset).intersection(card.fingerprints)) / len(card.fingerprints):
            note(f"About {share:.0%} of the model's training labels are of these data, so the rates flatter it.")
    # A model of format 1 has only the name of its data.
    elif any(source.startswith(f"{dataset.source.resolve().name} ({dataset.form}): ") for source in card.sources):
        note("The model was trained on data of this name. If these are its training labels, the rates flatter it.")


def measure(model: Model, dataset: Dataset, targets: Mapping[str, str], jobs: int | None) -> Metrics:
    """`targets` gives the model's label for each of the data's labels that it should count."""
    if isinstance(model.scorer, Detector):
        return detection_metrics(judge_images(model.scorer, model.card, usable(dataset), targets, jobs), model.card)
    if rows := [item for item in dataset.items if isinstance(item, Row)]:
        said_yes = model.scorer.score_table(np.array([row.features for row in rows])) > model.card.threshold
        answers = np.where(said_yes, model.card.targets[0], OTHER).tolist()
        outcomes = [
            _Outcome([(targets.get(row.label, OTHER), answer) for row, answer in zip(rows, answers, strict=True)])
        ]
    else:
        images = [item for item in dataset.items if not isinstance(item, Row)]
        work, vision = partial(_judge, model, targets), model.card.vision
        outcomes = list(map_pictures(work, images, vision.working_px, jobs, colour=vision.in_colour))

    confusion: Confusion = Counter(answer for outcome in outcomes for answer in outcome.answers)
    metrics = rates(confusion)
    if confusion and len(model.card.targets) > 1 and set(targets.values()) <= set(model.card.targets):
        metrics |= naming_rates(confusion)
    if counts := [outcome.counts for outcome in outcomes if outcome.counts]:
        metrics |= count_rates(*zip(*counts, strict=True))
    return metrics


def _judge(model: Model, targets: Mapping[str, str], item: Pictured, picture: Picture) -> _Outcome:
    rois = recognise(model, picture).rois
    counted = [roi for roi in rois if roi.verdict is Verdict.COUNTED]
    if isinstance(item, Specimen):
        answer = max(counted, key=lambda roi: roi.box.width * roi.box.height).label if counted else OTHER
        return _Outcome([(targets.get(item.label, OTHER), answer)])
    return _judge_frame(item, targets, counted, [roi for roi in rois if roi.verdict is not Verdict.COUNTED])


def _judge_frame(frame: LabelledFrame, targets: Mapping[str, str], counted: list[Roi], rejected: list[Roi]) -> _Outcome:
    """An animal that segmentation lost is a miss, and a second count of one animal is a false one."""
    animals = [mark for mark in frame.marks if mark.label in targets]
    truths = [targets[mark.label or ""] for mark in animals]
    found = _pairs(animals, counted)
    answers = [(truth, counted[found[at]].label if at in found else OTHER) for at, truth in enumerate(truths)]
    spare = [roi for position, roi in enumerate(counted) if position not in found.values()]
    if not frame.searched:
        rest = [mark for mark in frame.marks if mark.label and mark.label not in targets]
        mistaken = _pairs(rest, spare)
        return _Outcome(
            answers + [(OTHER, spare[mistaken[at]].label if at in mistaken else OTHER) for at in range(len(rest))]
        )

    false_alarms = _outside(spare, [mark for mark in frame.marks if mark.label is None])
    rejections = _outside(rejected, [mark for mark in frame.marks if mark.label is None or mark.label in targets])
    answers += [(OTHER, roi.label) for roi in false_alarms] + [(OTHER, OTHER)] * len(rejections)
    return _Outcome(answers, (len(animals), len(found) + len(false_alarms)))


def _pairs(marks: Sequence[Mark], rois: Sequence[Roi]) -> dict[int, int]:
    """The position of each mark's RoI, where it has one. The greatest overlaps are paired first."""
    pairs: dict[int, int] = {}
    if marks and rois:
        overlap = overlaps(np.array([mark.box for mark in marks]), np.array([roi.box for roi in rois]))
        while overlap.max() >= MATCH_OVERLAP:
            mark, roi = divmod(int(overlap.argmax()), len(rois))
            pairs[mark] = roi
            overlap[mark] = overlap[:, roi] = 0
    return pairs


def _outside(rois: list[Roi], marks: Sequence[Mark]) -> list[Roi]:
    if not rois or not marks:
        return rois
    inside = centred_in(np.array([roi.box for roi in rois]), np.array([mark.box for mark in marks]))
    return [roi for roi, hidden in zip(rois, inside.tolist(), strict=True) if not hidden]
