"""The labels in force: a file's last word on each thing."""

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from guard1.errors import InputError
from guard1.logbook.label_migration import migrated
from guard1.logbook.labels import (
    LABELS_NAME,
    OTHER,
    AnimalName,
    Entry,
    Label,
    OldEntry,
    Sampled,
    Search,
    append_labels,
    read_entries,
)
from guard1.logbook.reader import is_deployment, read_generations
from guard1.logbook.schema import Log
from guard1.records import Box


class LabelSet:
    def __init__(self, entries: Iterable[Entry | OldEntry] = ()) -> None:
        # By picture, and then by box.
        self.boxes: dict[str, dict[Box, Label]] = {}
        self.searches: dict[str, Search] = {}
        self.sampled: set[Sampled] = set()
        # By name, in the order in which the names were first given.
        self.gelatinous: dict[str, bool] = {}
        # Entries of formats 1 and 2, which mean nothing without their log.
        self.old: list[OldEntry] = []
        # What those came to, where the file does not hold that yet.
        self.migrated: list[Entry] = []
        # For each thing, in the order of its first mention: its place in that order, and the last word on it.
        self._words: dict[Hashable, tuple[int, Entry]] = {}
        for entry in entries:
            if isinstance(entry, OldEntry):
                self.old.append(entry)
            else:
                self.apply(entry)

    def apply(self, entry: Entry) -> None:
        self._words[_thing(entry)] = self.place(entry), entry
        match entry:
            case AnimalName():
                self.gelatinous[entry.label] = entry.gelatinous
            case Sampled():
                self.sampled.add(entry)
            case Search(outcome=None):
                self.searches.pop(entry.sha256, None)
            case Search():
                self.searches[entry.sha256] = entry
            case Label(label=None):
                self.boxes.get(entry.sha256, {}).pop(entry.box, None)
            case Label():
                self.boxes.setdefault(entry.sha256, {})[entry.box] = entry

    def place(self, entry: Entry) -> int:
        """Things are numbered in the order in which they were first mentioned."""
        return self._words.get(_thing(entry), (len(self._words),))[0]

    def entries(self) -> list[Entry]:
        return [entry for _, entry in self._words.values()]

    def unmentioned(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if _thing(entry) not in self._words]

    def pictures(self) -> list[str]:
        """The hashes of those with a label or a search."""
        return list(dict.fromkeys([*(sha256 for sha256, boxes in self.boxes.items() if boxes), *self.searches]))

    def for_counting(self, label: str) -> str:
        """To a count of gelatinous animals, a fish is OTHER."""
        return label if self.gelatinous.get(label, True) else OTHER


def _thing(entry: Entry) -> Hashable:
    match entry:
        case Label():
            return Label, entry.sha256, entry.box
        case Search():
            return Search, entry.sha256
        case AnimalName():
            return AnimalName, entry.label
    return entry


def read_labels(folder: Path, path: Path | None = None, logs: Sequence[Log] = ()) -> LabelSet:
    """The labels in `path`, or else those in the deployment folder, which need not have any.

    Old entries are looked up in `logs`, or else in the deployment that the file lies in.
    """
    if path is None and not (folder / LABELS_NAME).exists():
        return LabelSet()
    path = path or folder / LABELS_NAME
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the labels that guard1 review saved.")
    with path.open("rb") as file:
        labels = LabelSet(read_entries(file, path))
    entries = migrated(labels.old, logs)
    if labels.old and not entries and is_deployment(path.parent):
        with read_generations(path.parent) as beside:
            entries = migrated(labels.old, beside)
    labels.migrated = labels.unmentioned(entries)
    for entry in labels.migrated:
        labels.apply(entry)
    return labels


def carry_labels(deployment: Path, recount: Path) -> None:
    """Gives a recount the labels that it lacks."""
    if entries := read_labels(recount).unmentioned(read_labels(deployment).entries()):
        append_labels(recount / LABELS_NAME, entries)
