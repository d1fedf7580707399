"""What is left to review, and what has been answered, by the labels as they stand."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from guard1.logbook.label_set import LabelSet
from guard1.logbook.labels import OTHER, Label, Outcome, Sampled
from guard1.records import Box, Verdict
from guard1.shore.labelled_scene import LabelledScene, Training
from guard1.shore.review.catalogue import Catalogue, Crop, Picture

Tab = Literal["random", "frames", "groups"]


class ShownBox(Struct, rename="camel"):
    box: Box
    label: str | None
    is_drawn: bool = False
    # The frame was searched without this counted object being named, so it is other.
    is_passed_over: bool = False


class Item(Struct, rename="camel"):
    """A crop, which has one box, or a whole frame."""

    picture: str
    size_px: tuple[int, int]
    caption: str
    boxes: list[ShownBox]
    outcome: Outcome | None = None


class Queues:
    def __init__(self, catalogue: Catalogue, labels: LabelSet, training: Training) -> None:
        self.labels = labels
        self._catalogue = catalogue
        self._training = training
        self._scenes: dict[str, LabelledScene] = {}

    def forget(self, pictures: Iterable[str]) -> None:
        """Their labels have changed."""
        for sha256 in pictures:
            self._scenes.pop(sha256, None)

    def waiting_crops(self, tab: Tab) -> list[Crop]:
        if tab == "random":
            return [crop for crop in self._random() if not self._is_judged(crop)]
        return [crop for crop in self._catalogue.uncertain if self._scene(crop.picture).answers[crop.place] is None]

    def waiting_frames(self) -> list[Picture]:
        return [picture for picture in self._catalogue.frames if not self.outcome(picture)]

    def newly_sampled(self) -> list[Sampled]:
        """The random sample reaches to the first crop that waits. Those before it that had labels are not asked."""
        reached = takewhile(self._is_judged, self._random())
        sampled = (crop.picture.scene.sampled(crop.place) for crop in reached if self._is_evidence(crop))
        return [entry for entry in sampled if entry not in self.labels.sampled]

    def answered(self, tab: Tab) -> list[Item]:
        """The latest come last."""
        if tab == "frames":
            searches = {self._scene(it).search: it for it in self._catalogue.frames if self.outcome(it)}
            return [
                self.frame_item(searches[search]) for search in sorted(filter(None, searches), key=self.labels.place)
            ]
        queue, how = (self._catalogue.random, "alone") if tab == "random" else (self._catalogue.uncertain, "group")
        crops = {label: crop for crop in queue if (label := self._label(crop)) and label.how == how}
        return [_item(crops[label].picture, [_shown(label)]) for label in sorted(crops, key=self.labels.place)]

    def crop_item(self, crop: Crop) -> Item:
        """Of a crop that waits."""
        return _item(crop.picture, [ShownBox(crop.sighting.box, None)])

    def frame_item(self, picture: Picture) -> Item:
        """It shows every counted object, and every animal that has a label."""
        scene, boxes = self._scene(picture), []
        for found, label, is_settled in zip(scene.scene.objects, scene.labels, scene.is_settled, strict=True):
            if label and (label.label != OTHER or found.verdict == Verdict.COUNTED):
                boxes.append(_shown(label))
            elif found.verdict == Verdict.COUNTED:
                boxes.append(ShownBox(found.box, None, is_passed_over=is_settled))
        return _item(picture, [*boxes, *map(_shown, scene.marks)], self.outcome(picture))

    def outcome(self, picture: Picture) -> Outcome | None:
        """None also for an old search that does not hold for this run."""
        scene = self._scene(picture)
        if scene.search and scene.search.outcome == "skipped":
            return "skipped"
        return "searched" if scene.is_searched else None

    def _random(self) -> list[Crop]:
        """A name given to a group is never part of the random sample, which then keeps to the crops reserved for it."""
        pictures = self.labels.boxes.keys() & self._catalogue.pictures.keys()
        labels = (label for sha256 in pictures for label in self.labels.boxes[sha256].values())
        if any(label.how == "group" and not self._training.used(label) for label in labels):
            return [crop for crop in self._catalogue.random if crop.pick.is_reserved]
        return self._catalogue.random

    def _is_judged(self, crop: Crop) -> bool:
        label = self._label(crop)
        return not self._is_evidence(crop) or (label is not None and label.how != "group")

    def _is_evidence(self, crop: Crop) -> bool:
        """Otherwise it is accounted for already: by a search, or as one that the model was trained on."""
        scene = self._scene(crop.picture)
        return not (scene.is_settled[crop.place] or scene.trained[crop.place])

    def _label(self, crop: Crop) -> Label | None:
        return self._scene(crop.picture).labels[crop.place]

    def _scene(self, picture: Picture) -> LabelledScene:
        if picture.scene.sha256 not in self._scenes:
            self._scenes[picture.scene.sha256] = LabelledScene(picture.scene, self.labels, self._training)
        return self._scenes[picture.scene.sha256]


def _shown(label: Label) -> ShownBox:
    return ShownBox(label.box, label.label, is_drawn=label.how == "drawn")


def _item(picture: Picture, boxes: list[ShownBox], outcome: Outcome | None = None) -> Item:
    return Item(picture.scene.sha256, picture.size_px, picture.caption, boxes, outcome)
