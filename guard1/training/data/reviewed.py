"""A deployment with the labels that `guard1 review` saved."""

from contextlib import suppress
from pathlib import Path

import msgspec

from guard1.analysis.archive.clip_names import is_clip
from guard1.analysis.archive.loading import read_logged
from guard1.config.vision import Polarity
from guard1.errors import InputError
from guard1.logbook import queries
from guard1.logbook.images import shrink_of
from guard1.logbook.label_set import LabelSet, read_labels
from guard1.logbook.labels import UNSURE, Label, Search, label_id
from guard1.logbook.reader import read_generations
from guard1.logbook.schema import Log
from guard1.recognition.card import Card
from guard1.records import Box, Frame, iso_time
from guard1.training.data.dataset import Item, LabelledFrame, Mark, Specimen, note
from guard1.vision.header import BadImageError


def read_reviewed(folder: Path, labels_path: Path | None, scratch: Path) -> tuple[list[Item], list[str]]:
    """All that the review knows of this folder's pictures, and the ids of those labels. Clips' frames go to `scratch`.

    A frame has a mark for each labelled crop, drawn box and rejected box, and says whether it was searched whole.
    """
    items: list[Item] = []
    used: list[Label | Search] = []
    lost = 0
    with read_generations(folder) as logs:
        labels = read_labels(folder, labels_path, logs)
        pictures = [sha256 for sha256 in labels.pictures() if _teaches(labels, sha256)]
        if not pictures and not labels.old:
            raise InputError(f"{folder} has no labels yet. Run guard1 review on it, or give --labels.")
        for sha256 in sorted(pictures):
            places = ((log, frame_id) for log in logs for frame_id in queries.frame_ids(log, sha256))
            found = next(filter(None, (_items(*place, folder, scratch, labels) for place in places)), [])
            items += found
            lost += not found
            if found:
                used += [*labels.boxes.get(sha256, {}).values(), *filter(None, [_search(labels, sha256)])]
    if not items:
        raise InputError(
            f"The labelled images are not in {folder}. Give the folder that was reviewed, with its images."
        )
    if lost:
        note(f"Left out the labels of {lost} frames whose images are not in {folder}.")
    return items, [label_id(entry) for entry in used]


def _search(labels: LabelSet, sha256: str) -> Search | None:
    search = labels.searches.get(sha256)
    return search if search and search.outcome == "searched" else None


def _teaches(labels: LabelSet, sha256: str) -> bool:
    return bool(_search(labels, sha256)) or any(it.label != UNSURE for it in labels.boxes.get(sha256, {}).values())


def _items(log: Log, frame_id: int, folder: Path, scratch: Path, labels: LabelSet) -> list[Item]:
    frame = queries.frame(log, frame_id)
    if frame is None:
        return []
    search, day = _search(labels, frame.sha256), iso_time(frame.time_s)[:10]
    # None stands for a box whose truth is not known.
    names: dict[Box, str | None] = dict.fromkeys(search.unjudged or () if search else ())
    for box, label in labels.boxes.get(frame.sha256, {}).items():
        names[box] = labels.for_counting(label.label) if label.label and label.label != UNSURE else None
    if image := _image_file(frame, folder, scratch):
        marks = [Mark(box, name) for box, name in names.items()]
        if (shrink := shrink_of(image)) > 1:
            marks = [_shrunk(mark, shrink) for mark in marks]
        return [LabelledFrame(image, frame.file, tuple(marks), search is not None, day)]
    return [
        Specimen(folder / roi["crop"], frame.file, name, day)
        for roi in queries.rois(log, frame_id)
        if (name := names.get(queries.box_of(roi))) and roi["crop"] and (folder / roi["crop"]).is_file()
    ]


def _image_file(frame: Frame, folder: Path, scratch: Path) -> Path | None:
    if not frame.image or not (path := folder / frame.image).is_file():
        return None
    if not is_clip(path.name):
        return path
    still = scratch / f"{frame.sha256}.jpg"
    with suppress(BadImageError):
        still.write_bytes(read_logged(path, frame.file, frame.sha256))
        return still
    return None


def _shrunk(mark: Mark, shrink: int) -> Mark:
    """The log's boxes are in pixels of the original, and a filling disk has shrunk this image since."""
    left, top, width, height = (side / shrink for side in mark.box)
    return mark._replace(box=(left, top, width, height))


def logged_polarity(folder: Path) -> Polarity:
    with read_generations(folder) as databases:
        row = queries.last_run(databases[-1])
    return msgspec.json.decode(row["model_card"], type=Card).vision.polarity if row else "bright"
