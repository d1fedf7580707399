"""The labels file while a review is open."""

import fcntl
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from guard1.errors import Guard1Error
from guard1.logbook.label_set import LabelSet
from guard1.logbook.labels import Entry, read_entries, write_entries


class NotSavedError(Guard1Error):
    """The disk did not take the labels. The same save may work later."""


class LabelFile:
    """It follows its folder through a rename, and takes in what another review adds to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.labels = LabelSet()
        self._name = path.resolve().name
        self._folder = os.open(path.resolve().parent, os.O_RDONLY)
        weakref.finalize(self, os.close, self._folder)
        self._in_use = threading.Lock()
        self._as_left: tuple[int, int] | None = None

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Within the block `labels` is up to date, and nobody else can write."""
        try:
            with self._in_use, open(self._name, "r+b", opener=partial(os.open, dir_fd=self._folder)) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if _state(file) != self._as_left:
                    self.labels, self._as_left = LabelSet(read_entries(file, self.path)), _state(file)
                yield file
        except OSError as error:
            raise NotSavedError(f"{self.path} cannot be written: {error.strerror}.") from error

    def append(self, file: BinaryIO, entries: Sequence[Entry]) -> None:
        if entries:
            write_entries(file, entries)
            self._as_left = _state(file)
        for entry in entries:
            self.labels.apply(entry)


def _state(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns
