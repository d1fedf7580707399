"""A scripted reviewer, who works through a review's pages as a person would. Tests and benchmarks use it."""

import numpy as np

from guard1.files import without_syncs
from guard1.logbook.labels import OTHER
from guard1.records import Box
from guard1.shore.review.session import LabelChange, SearchChange
from guard1.vision.boxes import overlaps


class Reviewer:
    """Knows where the animals are, draws boxes roughly, and has their own idea of a fragment."""

    def __init__(self, session, animals, rng):
        """`animals` is by the name of each frame. Each is a box, or several that are all right, as with tentacles."""
        self.session, self._animals, self._rng = session, animals, rng
        self._name = next(iter(session.names()))
        self._whole = rng.uniform(0.35, 0.6)
        # Each picture and box that the reviewer was asked about. A whole frame has None for its box.
        self.asked = []

    def label(self, crops, tab="random"):
        how = "group" if tab == "groups" else "alone"
        while crops > 0 and (items := self.session.page(tab).items[:crops]):
            crops -= len(items)
            self._save([self._answer(item, item.boxes[0].box, self._fits(item).any(), how) for item in items])

    def search(self, frames):
        for _ in range(frames):
            for item in self.session.page("frames").items:
                self.asked.append((item.picture, None))
                self._save([*self._boxes(item), SearchChange(item.picture, item.outcome, "searched")])

    def _boxes(self, item):
        """Each animal keeps the one box that fits it, by choice one that has its name already."""
        fits, unboxed = self._fits(item), list(range(len(self._truth(item))))
        for place, shown in sorted(enumerate(item.boxes), key=lambda pair: pair[1].label is None):
            if shown.label == OTHER:
                continue
            animal = next((animal for animal in unboxed if fits[animal, place]), None)
            if animal is not None:
                unboxed.remove(animal)
            if shown.label is None:
                yield self._answer(item, shown.box, animal is not None, "alone")
            elif animal is None:
                yield LabelChange(item.picture, shown.box, shown.label, None if shown.is_drawn else OTHER)
        for animal in unboxed:
            yield self._drawn(item, self._truth(item)[animal][0])

    def _drawn(self, item, box):
        corners = np.concatenate([box[:2], box[:2] + box[2:]]) + self._rng.normal(0, 0.05, 4) * np.tile(box[2:], 2)
        left, top = corners[:2].clip(0, np.subtract(item.size_px, 1)).round().astype(int).tolist()
        right, bottom = corners[2:].clip((left + 1, top + 1), item.size_px).round().astype(int).tolist()
        drawn = Box(left, top, right - left, bottom - top)
        was = next((shown.label for shown in item.boxes if shown.box == drawn), None)
        return LabelChange(item.picture, drawn, was, self._name, "drawn")

    def _answer(self, item, box, is_animal, how):
        self.asked.append((item.picture, box))
        return LabelChange(item.picture, box, None, self._name if is_animal else OTHER, how)

    def _truth(self, item):
        animals = self._animals[self.session.picture(item.picture).photo.file]
        return [np.array(boxes, float).reshape(-1, 4) for boxes in animals]

    def _fits(self, item):
        """Animals by boxes."""
        boxes = np.array([shown.box for shown in item.boxes], float).reshape(-1, 4)
        return np.array([overlaps(right, boxes).max(axis=0) >= self._whole for right in self._truth(item)])

    def _save(self, changes):
        with without_syncs():
            self.session.save(changes)
