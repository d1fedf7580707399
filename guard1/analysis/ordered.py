"""The ordered step: analysed frames become rows in the log. The daemon and `process` both end here."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import TypeVar

import msgspec

from guard1.analysis.archive.clip_names import split_name
from guard1.analysis.earlier_scenes import EarlierScenes
from guard1.analysis.frame import Analysis
from guard1.analysis.static_scene import StaticScene
from guard1.config.schema import Config
from guard1.logbook.state_store import StateName
from guard1.logbook.writer import Logbook
from guard1.recognition.files import LoadedModel, load_configured
from guard1.records import DOUBTED_TIMES, Flag, Frame, TimeSource

_STRETCH_FRAMES = 256
_FASTEST_STEP_S = 1 / 30

Memory = TypeVar("Memory", EarlierScenes, StaticScene)


def stretch_of(frame: Frame) -> object:
    """It is equal for frames that are judged together: those of one stretch of a clip. A still stands alone."""
    clip, at_s = split_name(frame.file)
    if at_s is None or not frame.interval_s:
        return object()
    return clip, at_s // (_STRETCH_FRAMES * max(frame.interval_s, _FASTEST_STEP_S))


class OrderedStep:
    """Takes analysed frames in order, sets static objects aside, and commits the results."""

    def __init__(self, logbook: Logbook, config: Config, now_s: float, loaded: LoadedModel | None = None) -> None:
        """`loaded` is the configured model, where the caller already has it."""
        self._logbook = logbook
        self._now_s = now_s
        self._settings = config.recognition
        self._depth_sensor = config.depth_sensor
        self.masks = config.recognition.masks
        self.model, sha256 = loaded or load_configured(config.recognition)
        self._run_id = logbook.begin_run(now_s, config, sha256, msgspec.json.encode(self.model.card))

    def record(self, batch: Iterable[tuple[int | None, Frame, Analysis]]) -> None:
        """Commit the frames' results, in order. A frame whose id is None is added to the log with its result."""
        logbook = self._logbook
        with (
            logbook.transaction(),
            self._kept(StateName.EARLIER_SCENES, partial(EarlierScenes, self._settings)) as earlier,
            self._kept(StateName.STATIC_SCENE, partial(StaticScene, self._settings, earlier)) as scene,
        ):
            for _, group in groupby(batch, lambda entry: stretch_of(entry[1])):
                stretch = [(self._logged_id(known_id, frame), frame, analysis) for known_id, frame, analysis in group]
                results = scene.judge(stretch) if self._settings.ignore_static else [it.result for *_, it in stretch]
                for (frame_id, frame, _), result in zip(stretch, results, strict=True):
                    result = msgspec.structs.replace(result, flags=(*result.flags, *self._circumstances(frame)))
                    logbook.add_result(frame_id, frame, self._run_id, result)
        logbook.complete_csv()

    def _logged_id(self, known_id: int | None, frame: Frame) -> int:
        if known_id:
            self._logbook.set_lighting(known_id, frame.lighting)
        return known_id or self._logbook.add_frame(frame)

    def _circumstances(self, frame: Frame) -> list[Flag]:
        sensor, depth_m = self._depth_sensor, frame.depth_m
        applies = {
            Flag.TIME_UNTRUSTED: frame.time_source in DOUBTED_TIMES,
            Flag.IN_AIR: sensor and depth_m is not None and depth_m <= sensor.in_air_within_m,
            Flag.EARLIER: frame.time_source is TimeSource.EARLIER,
        }
        return [flag for flag in applies if applies[flag]]

    @contextmanager
    def _kept(self, name: StateName, restore: Callable[[bytes | None], Memory]) -> Iterator[Memory]:
        """Restored from the log, and written back if the block has changed it."""
        saved = self._logbook.state(name)
        try:
            memory = restore(saved)
        except ValueError as error:
            self._logbook.add_event(self._now_s, "state-reset", f"{name}: {error}")
            memory = restore(None)
        yield memory
        if (state := memory.saved()) != saved:
            self._logbook.set_state(name, state)
