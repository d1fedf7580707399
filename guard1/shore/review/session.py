"""One sitting of a review: it offers the next things to look at, and saves each answer."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from guard1.errors import InputError
from guard1.files import write_durably
from guard1.logbook.labels import LABELS_NAME, OTHER, UNSURE, AnimalName, How, Label, Outcome, Search, append_labels
from guard1.records import Box
from guard1.shore.deployment import Deployment, open_deployment
from guard1.shore.review.catalogue import Catalogue, Picture
from guard1.shore.review.label_file import LabelFile
from guard1.shore.review.names import opening_names, typed_name
from guard1.shore.review.outlook import MORE_CROPS, MORE_FRAMES, Outlook, outlook_of
from guard1.shore.review.queues import Item, Queues, Tab
from guard1.shore.review.similar import most_alike

PAGE_SIZES = {"random": 12, "frames": 1, "groups": 20}
# A group is made from this many of the least certain crops.
_POOL = 100


class LabelChange(Struct, tag="label"):
    """`was` is what the page showed before, by which a change in another window is noticed. None is no label."""

    picture: str
    box: Box
    was: str | None
    now: str | None
    how: How = "alone"


class SearchChange(Struct, tag="search"):
    picture: str
    was: Outcome | None
    now: Outcome | None


Change = LabelChange | SearchChange


class Page(Struct, rename="camel"):
    items: list[Item]
    # How many pages before the first that waits.
    back: int
    answered: int
    waiting: int


class Session:
    def __init__(
        self, deployment: Deployment, path: Path, seed: int, reopen: Callable[[], AbstractContextManager[Deployment]]
    ) -> None:
        self.path = path
        self.title = deployment.metadata.title or deployment.folder.resolve().name
        self.catalogue = Catalogue(deployment, seed)
        self._file = LabelFile(path)
        self._new_queues = partial(Queues, self.catalogue, training=deployment.training)
        self._queues = self._new_queues(self._file.labels)
        self._reopen = reopen
        # Labels from an earlier run may already make a random sample for this one.
        self.save([])

    def names(self) -> dict[str, bool]:
        """Whether each is gelatinous, in the order of their keys."""
        with self._current():
            return dict(self._file.labels.gelatinous)

    def add_name(self, text: str, gelatinous: bool) -> str:
        with self._current() as file:
            name = typed_name(text, self._file.labels.gelatinous)
            self._file.append(file, [AnimalName(label=name, gelatinous=gelatinous)])
            return name

    def page(self, tab: Tab, back: int = 0) -> Page:
        """The first things that wait, or those that were answered so many pages ago."""
        size = PAGE_SIZES[tab]
        with self._current():
            queues = self._queues
            answered = queues.answered(tab)
            back = min(max(back, 0), -(-len(answered) // size))
            frames, crops = (queues.waiting_frames(), []) if tab == "frames" else ([], queues.waiting_crops(tab))
            items = [*map(queues.frame_item, frames[:size]), *map(queues.crop_item, crops[:size])]
        if back:
            items = answered[max(len(answered) - back * size, 0) : len(answered) - (back - 1) * size]
        elif tab == "groups":
            # This reads many images, so it does not keep a save waiting.
            alike = most_alike([crop.sighting for crop in crops[:_POOL]], size)
            items = [queues.crop_item(crops[place]) for place in alike] or items
        return Page(items, back, len(answered), len(frames) + len(crops))

    def save(self, changes: Sequence[Change]) -> None:
        """All of them or none. Saving the same changes again does no harm."""
        with self._current() as file:
            self._file.append(file, [self._entry(change) for change in changes])
            self._queues.forget(change.picture for change in changes)
            self._file.append(file, self._queues.newly_sampled())

    def outlook(self) -> Outlook:
        with self._current():
            crops, frames = self._queues.waiting_crops("random"), self._queues.waiting_frames()
        with self._reopen() as deployment:
            return outlook_of(deployment, crops[:MORE_CROPS], frames[:MORE_FRAMES])

    def picture(self, sha256: str) -> Picture:
        if sha256 not in self.catalogue.pictures:
            raise InputError("That picture is not part of this review.")
        return self.catalogue.pictures[sha256]

    @contextmanager
    def _current(self) -> Iterator[BinaryIO]:
        with self._file.opened() as file:
            if self._queues.labels is not self._file.labels:
                self._queues = self._new_queues(self._file.labels)
            yield file

    def _entry(self, change: Change) -> Label | Search:
        picture, labels, now_s = self.picture(change.picture), self._file.labels, round(time.time())
        if isinstance(change, SearchChange):
            if not any(frame is picture for frame in self.catalogue.frames):
                raise InputError("Only a frame of the random sample that can be shown can be searched.")
            _refuse_if_changed(self._queues.outcome(picture), change)
            return Search(sha256=change.picture, outcome=change.now, time_s=now_s)

        label = labels.boxes.get(change.picture, {}).get(change.box)
        left, top, width, height = change.box
        is_inside = 0 <= left < left + width <= picture.size_px[0] and 0 <= top < top + height <= picture.size_px[1]
        if not (is_inside or label or any(found.box == change.box for found in picture.scene.objects)):
            raise InputError("A box must lie inside its frame.")
        if change.now not in (None, OTHER, UNSURE, *labels.gelatinous):
            raise InputError(f"'{change.now}' is not one of the names.")
        _refuse_if_changed(label.label if label else None, change)
        return Label(sha256=change.picture, box=change.box, label=change.now, how=change.how, time_s=now_s)


def _refuse_if_changed(stored: str | None, change: Change) -> None:
    if stored not in (change.was, change.now):
        raise InputError(f"Another window has changed this to '{stored or 'nothing'}', which stands.")


def open_session(
    folder: Path,
    *,
    recovery: Path | None = None,
    labels: Path | None = None,
    names: Mapping[str, bool | None] | None = None,
    ask: Callable[[str], bool] | None = None,
    seed: int = 0,
) -> Session:
    """`names` are further animals to offer, with whether each is gelatinous. `ask` settles those not known."""
    path = labels or folder / LABELS_NAME
    opened = partial(open_deployment, folder, recovery=recovery)
    with opened(labels=labels if labels and labels.exists() else None) as deployment:
        entries = [*deployment.labels.stored.migrated, *opening_names(deployment, names or {}, ask)]
        try:
            if not path.exists() and (folder / LABELS_NAME).is_file():
                # A new file starts from the labels on the card, which it takes the place of.
                write_durably(path, (folder / LABELS_NAME).read_bytes())
            append_labels(path, entries)
        except OSError as error:
            mend = "Give --labels a path elsewhere."
            raise InputError(f"Labels cannot be saved to {path}: {error.strerror}. {mend}") from error
        return Session(deployment, path, seed, partial(opened, labels=labels))
