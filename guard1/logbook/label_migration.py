"""Formats 1 and 2 of the labels named an object by its number in one log. That log says which picture and box it is."""

from collections.abc import Iterator, Sequence

from guard1.logbook import queries
from guard1.logbook.labels import UNSURE, Entry, FrameCheck, Label, OldEntry, RoiLabel, Sampled, Search
from guard1.logbook.schema import Log
from guard1.records import Verdict


def migrated(old: Sequence[OldEntry], logs: Sequence[Log]) -> list[Entry]:
    """Today's entries for those that are in force, and belong to one of the logs."""
    in_force: dict[object, OldEntry] = {}
    for entry in old:
        key = entry.generation, entry.frame_id, (entry.sample, entry.number) if isinstance(entry, RoiLabel) else None
        in_force.pop(key, None)
        in_force[key] = entry
    by_generation = {queries.generation(log): log for log in logs}
    entries: list[Entry] = []
    # One object could be in both samples, and a doubt in one did not undo a name in the other.
    for entry in sorted(in_force.values(), key=lambda entry: getattr(entry, "label", None) != UNSURE):
        log = by_generation.get(entry.generation)
        if log and (frame := queries.frame(log, entry.frame_id)) and frame.sha256:
            sha256 = frame.sha256
            entries += _object(entry, log, sha256) if isinstance(entry, RoiLabel) else _frame(entry, log, sha256)
    return entries


def _object(old: RoiLabel, log: Log, sha256: str) -> Iterator[Entry]:
    for roi in queries.rois(log, old.frame_id):
        if roi["number"] == old.number and old.label:
            box = queries.box_of(roi)
            yield Label(sha256=sha256, box=box, label=old.label, how="alone", time_s=old.time_s)
            if old.sample == "random":
                yield Sampled(sha256=sha256, box=box, model_sha256=queries.model_of(log, old.frame_id))


def _frame(old: FrameCheck, log: Log, sha256: str) -> Iterator[Entry]:
    if old.missed is None:
        return
    for mark in old.missed:
        yield Label(sha256=sha256, box=mark.box, label=mark.label, how="drawn", time_s=old.time_s)
    counted = (queries.box_of(roi) for roi in queries.rois(log, old.frame_id) if roi["verdict"] == Verdict.COUNTED)
    yield Search(sha256=sha256, outcome="searched", unjudged=tuple(counted), time_s=old.time_s)
