"""`guard1 process`: analyse images and clips that were taken earlier."""

import os
import sys
import time
from collections.abc import Iterable
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from guard1.analysis.archive.clip_names import is_clip, split_name
from guard1.analysis.archive.found import FileAnalyser
from guard1.analysis.archive.loading import Loader
from guard1.analysis.archive.one_camera import refuse_second_camera
from guard1.analysis.archive.sources import Earlier, find_sources
from guard1.analysis.archive.suitability import refuse_frames_for_crop_model
from guard1.analysis.archive.survey import Surveyed, survey
from guard1.analysis.archive.workers import analyse_all
from guard1.analysis.frame import Analysis
from guard1.analysis.ordered import OrderedStep, stretch_of
from guard1.config.reader import with_absolute_paths
from guard1.config.schema import Config
from guard1.config.values import parse_zone
from guard1.errors import InputError, LogError
from guard1.files import write_durably
from guard1.logbook import queries
from guard1.logbook.counts_csv import mend_csv
from guard1.logbook.label_set import carry_labels
from guard1.logbook.reader import deployment_config
from guard1.logbook.schema import RECOVERY_NAME
from guard1.logbook.state_store import StateName
from guard1.logbook.writer import Logbook, writing_counts
from guard1.recognition.files import load_configured
from guard1.records import Frame

# An interruption loses about this much work.
_COMMIT_FRAMES = 256
_COMMIT_S = 2.0
_CLOSEST_FRAMES_S = 0.001


class Totals(NamedTuple):
    """Of the whole log, except `new_frames` and `passed_over`."""

    frames: int
    unjudged: int
    animals: int
    new_frames: int
    # Sightings that were not counted, because the object did not move.
    static: int
    # The names of the files and folders that were not read, by the reason.
    passed_over: dict[str, list[str]]


def process(
    images: Path | str,
    out: Path | str,
    *,
    config: Config | None = None,
    model: Path | str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    every_s: float = 1.0,
) -> Totals:
    """Count the animals in a folder tree, a camera card or an earlier deployment, and log them in `out`.

    Files that `out` already holds, by name and content, are passed over, so an interrupted run resumes. `model` is a
    file or the name of a shipped model. Without `config`, an earlier deployment keeps its own settings. A clip gives
    a frame for each `every_s`.
    """
    images, out = Path(images), Path(out)
    if images.resolve() == out.resolve():
        raise InputError("--out is the input folder, which is never altered. Give a new folder.")
    if not every_s >= _CLOSEST_FRAMES_S:
        raise InputError("--every must be at least 1 ms, which takes every frame of a clip.")
    found = find_sources(images, out)
    earlier = found.deployments[0] if found.deployments else None
    if len(found.deployments) > 1:
        folders = " and ".join(str(deployment.folder) for deployment in found.deployments[:2])
        raise InputError(f"{folders} are two deployments. Give each to guard1 process with an --out of its own.")
    config = _with_model(config or (earlier.config if earlier else Config()), model)
    loaded = load_configured(config.recognition)
    files = survey(found.sources, parse_zone(config.camera_time_zone))
    refuse_frames_for_crop_model(loaded.model, files)
    has_clips = any(is_clip(file.source.file) for file in files)

    with writing_counts(out) as logbook:
        _refuse_to_mix(logbook, config, loaded.sha256)
        done = [frame for _, frame in queries.frames(logbook.log)]
        if has_clips:
            _refuse_another_spacing(done, every_s, out)
        refuse_second_camera(files, done, out)
        mend_csv(logbook.log, out)
        ordered_step = OrderedStep(logbook, config, time.time(), loaded)
        if earlier:
            _copy_recovery(earlier.folder, out)
            carry_labels(earlier.folder, out)
        if earlier and not done:
            _copy_history(earlier, logbook)
        loader = Loader(done, every_s)
        new = chain.from_iterable(map(loader.load, _with_progress(files)))
        jobs = jobs or os.cpu_count() or 1
        analyser = FileAnalyser(loaded.model, config.recognition.masks)
        analysed = analyse_all(analyser, new, jobs if has_clips else min(jobs, len(files)), scheduler)
        _record(chain.from_iterable(analysed), ordered_step)
        totals, static = queries.totals(logbook.log), queries.static_sightings(logbook.log)
    frames, judged, animals = (sum(row[name] for row in totals) for name in ("frames", "judged", "count"))
    passed_over = found.passed_over | ({"counted before": loader.counted_before} if loader.counted_before else {})
    return Totals(frames, frames - judged, animals, frames - len(done), static, dict(passed_over))


def _record(analysed: Iterable[tuple[Frame, Analysis]], ordered_step: OrderedStep) -> None:
    """A stretch of a clip is never split between commits, so the rows do not depend on when those fall."""
    batch: list[tuple[None, Frame, Analysis]] = []
    due_s = time.monotonic() + _COMMIT_S
    for _, stretch in groupby(analysed, lambda pair: stretch_of(pair[0])):
        batch += [(None, *pair) for pair in stretch]
        if len(batch) >= _COMMIT_FRAMES or time.monotonic() > due_s:
            ordered_step.record(batch)
            batch, due_s = [], time.monotonic() + _COMMIT_S
    ordered_step.record(batch)


def _with_model(config: Config, model: Path | str | None) -> Config:
    if model is None:
        return config
    model_file = Path(model).absolute() if Path(model).is_file() else model
    return replace(config, recognition=replace(config.recognition, model_file=str(model_file)))


def _refuse_to_mix(logbook: Logbook, config: Config, model_sha256: str) -> None:
    def method(config: Config) -> object:
        return config.camera_time_zone, replace(config.recognition, model="cascade", model_file=None)

    last_model = queries.last_counting_model(logbook.log)
    if last_model and (last_model, method(deployment_config(logbook.folder, [logbook.log]))) != (
        model_sha256,
        method(config),
    ):
        raise LogError(f"{logbook.folder} holds counts made with another model or other settings. Use a new folder.")


def _refuse_another_spacing(done: list[Frame], every_s: float, out: Path) -> None:
    for frame in done:
        if split_name(frame.file)[1] is not None and frame.interval_s != every_s:
            raise LogError(f"{out} holds a frame every {frame.interval_s:g} s. Give that --every, or a new folder.")


def _copy_history(earlier: Earlier, logbook: Logbook) -> None:
    """Readings and events go with the frames, so that the new folder's report is whole."""
    with logbook.transaction():
        if logbook.state(StateName.HISTORY_COPIED):
            return
        logbook.set_state(StateName.HISTORY_COPIED, b"yes")
        for reading in earlier.readings:
            logbook.add_reading(*reading)
        for event in earlier.events:
            logbook.add_event(*event)


def _copy_recovery(deployment: Path, out: Path) -> None:
    """Otherwise frames from the deck would return, and the clock would be wrong again."""
    source = deployment / RECOVERY_NAME
    if source.is_file() and not (out / RECOVERY_NAME).exists():
        write_durably(out / RECOVERY_NAME, with_absolute_paths(source, ("track", "ctd")).encode())


def _with_progress(files: list[Surveyed]) -> Iterable[Surveyed]:
    if not sys.stderr.isatty():
        return files
    from tqdm import tqdm

    return tqdm(files, unit=" files", leave=False)
