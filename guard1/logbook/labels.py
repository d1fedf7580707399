"""labels.jsonl: what a reviewer saw. It is only appended to, one JSON object a line, and the last word counts.

A picture is known by the hash of its content, and a thing in it by its box, in pixels of the original. So labels hold
for any run and any model.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import msgspec
from msgspec import Meta, Struct

from guard1.errors import InputError
from guard1.files import sync, write_durably
from guard1.records import Box

LABELS_NAME = "labels.jsonl"
LABELS_VERSION = 3

# Every other label names an animal.
OTHER = "other"
UNSURE = "unsure"

# A model's box was judged alone, or named with others that look like it; or the reviewer drew the box.
How = Literal["alone", "group", "drawn"]
Outcome = Literal["searched", "skipped"]

_LARGEST = 2**31
_Number = Annotated[int, Meta(ge=0, lt=_LARGEST)]
_Name = Annotated[str, Meta(min_length=1)]


def _check_boxes(boxes: Iterable[Box]) -> None:
    if any(max(map(abs, box)) >= _LARGEST or min(box[2:]) < 0 for box in boxes):
        raise ValueError("no image has such a box")


class _Header(Struct, frozen=True):
    guard1_labels: int


class Label(Struct, frozen=True, kw_only=True, tag="label"):
    """What a box holds."""

    sha256: _Name
    box: Box
    # None takes the label back.
    label: _Name | None
    how: How
    time_s: float

    def __post_init__(self) -> None:
        _check_boxes([self.box])


class Search(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="search"):
    """A random frame that was offered whole. Once it is searched, each of its animals has a label."""

    sha256: _Name
    # None takes the search back.
    outcome: Outcome | None
    # Only from formats 1 and 2, whose page showed the counted objects boxed but did not ask what they were.
    unjudged: tuple[Box, ...] | None = None
    time_s: float

    def __post_init__(self) -> None:
        _check_boxes(self.unjudged or ())


class Sampled(Struct, frozen=True, kw_only=True, tag="sampled"):
    """An object that was drawn for the random sample of one model. Only such samples can correct its counts."""

    sha256: _Name
    box: Box
    model_sha256: str


class AnimalName(Struct, frozen=True, kw_only=True, tag="name"):
    """A name that the page offers. Only gelatinous animals enter the abundance."""

    label: _Name
    gelatinous: bool


class RoiLabel(Struct, frozen=True, kw_only=True, tag="roi"):
    """In formats 1 and 2: a label for an object of one log."""

    generation: str
    frame_id: _Number
    number: _Number
    sample: Literal["random", "uncertain"]
    label: _Name | None
    time_s: float


class Missed(Struct, frozen=True):
    """An animal that the reviewer saw and the model did not count."""

    box: Box
    label: _Name

    def __post_init__(self) -> None:
        _check_boxes([self.box])


class FrameCheck(Struct, frozen=True, kw_only=True, tag="frame"):
    """In formats 1 and 2: a frame of one log that was searched whole."""

    generation: str
    frame_id: _Number
    missed: tuple[Missed, ...] | None
    time_s: float


Entry = Label | Search | Sampled | AnimalName
OldEntry = RoiLabel | FrameCheck

_ENTRY = msgspec.json.Decoder(Entry | OldEntry)
_HEADER = msgspec.json.encode(_Header(LABELS_VERSION)) + b"\n"
# Ends a line that a power cut tore, so that it can be told from damage.
_TORN = b"<torn>\n"


def label_id(entry: Label | Search) -> str:
    """A short name for the thing that was labelled, by which a model's card lists what it was trained on."""
    thing = [entry.sha256, *(entry.box if isinstance(entry, Label) else ())]
    return hashlib.sha256(msgspec.json.encode(thing)).hexdigest()[:10]


def read_entries(file: BinaryIO, path: Path) -> list[Entry | OldEntry]:
    """`path` is the file's name, for messages."""
    file.seek(0)
    _check_header(file.readline(1024), path)
    entries = []
    for number, line in enumerate(file, 2):
        try:
            entries.append(_ENTRY.decode(line))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            if line.strip() and line.endswith(b"\n") and not line.endswith(_TORN):
                raise InputError(f"{path}, line {number}: not a label ({error}). Mend or remove it.") from None
    return entries


def _check_header(line: bytes, path: Path) -> int:
    """Returns the format."""
    try:
        version = msgspec.json.decode(line.decode("utf-8-sig"), type=_Header).guard1_labels
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InputError(f"{path} is not a file of labels from guard1 review. Give another path.") from None
    if version > LABELS_VERSION:
        raise InputError(f"{path} has format {version}, from a later release. Upgrade guard1.")
    return version


def append_labels(path: Path, entries: Sequence[Entry | OldEntry]) -> None:
    """Starts the file, or raises its format, if need be. With no entries, it makes sure that it can be written."""
    if not path.exists():
        write_durably(path, _HEADER)
    with path.open("rb") as file:
        if _check_header(file.readline(1024), path) < LABELS_VERSION:
            write_durably(path.resolve(), _HEADER + file.read())
    with path.open("r+b") as file:
        write_entries(file, entries)


def write_entries(file: BinaryIO, entries: Sequence[Entry | OldEntry]) -> None:
    """They are on the disk, at the file's end, when this returns."""
    file.write(_line_end(file) + msgspec.json.Encoder().encode_lines(entries))
    file.flush()
    sync(file.fileno())


def _line_end(file: BinaryIO) -> bytes:
    """What the file needs before another line can start."""
    file.seek(-1, os.SEEK_END)
    if file.read() == b"\n":
        return b""
    file.seek(0)
    try:
        msgspec.json.decode(file.read().rpartition(b"\n")[2])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _TORN
    return b"\n"
