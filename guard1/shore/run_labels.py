"""A review's labels, laid over the objects of one run."""

from collections.abc import Mapping

from guard1.logbook.label_set import LabelSet
from guard1.logbook.labels import OTHER, UNSURE, Missed
from guard1.records import Verdict
from guard1.shore.labelled_scene import LabelledScene


class RunLabels:
    """Only the usable frames that have a label or a search are in it."""

    def __init__(self, stored: LabelSet, scenes: Mapping[tuple[str, int], LabelledScene]) -> None:
        self.stored = stored
        # By generation and frame.
        self.scenes = scenes
        self.gelatinous = stored.gelatinous
        self.for_counting = stored.for_counting
        self._decided: dict[tuple[str, int, int], str] = {}
        # By generation and frame: the animals that the reviewer saw, and that are not among the decided objects.
        self.frames: dict[tuple[str, int], tuple[Missed, ...]] = {}
        for key, labelled in scenes.items():
            marks = list(labelled.marks)
            for found, label, answer in zip(labelled.scene.objects, labelled.labels, labelled.answers, strict=True):
                if label and label.how == "drawn" and label.box != found.box and found.verdict == Verdict.REJECTED:
                    # The reviewer's box fits the animal better than that of a reject.
                    marks.append(label)
                elif answer and answer != UNSURE and (label or found.verdict != Verdict.REJECTED):
                    self._decided[*key, found.number] = answer
            missed = tuple(Missed(mark.box, mark.label) for mark in marks if mark.label and mark.label != UNSURE)
            if missed or labelled.is_searched:
                self.frames[key] = missed

    def decided(self) -> dict[tuple[str, int, int], str]:
        """The label of each object that has one, by generation, frame and number. None is UNSURE."""
        return self._decided

    def animals(self) -> set[str]:
        """The names that are in use."""
        marked = (mark.label for missed in self.frames.values() for mark in missed)
        return {*self._decided.values(), *marked} - {OTHER}
