"""Analysing the stored frames, so that no image can wedge the instrument and nothing else can condemn an image.

Frames are analysed in this process, which is cheap. If that crashes or hangs, the process dies, and the next batch
analyses its frames in a child process instead. A frame is given up only if it kills the child too, while a picture
that is known to be good does not.
"""

import hashlib
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import cv2
import numpy as np

from guard1.analysis.frame import Analysis, analyse_file, read_image
from guard1.analysis.lighting import lit_by_its_pixels, unlit_if_black
from guard1.analysis.ordered import OrderedStep
from guard1.config.recognition import MaskedRegion
from guard1.errors import ModelError
from guard1.logbook.images import original_sha256
from guard1.logbook.writer import Logbook
from guard1.mission.context import Context
from guard1.mission.count.child import Child, ChildFailedError
from guard1.recognition.files import load_configured
from guard1.recognition.model import Model
from guard1.records import Flag, Frame, TimeSource
from guard1.vision.header import BadImageError

Analyse = Callable[[Model, tuple[MaskedRegion, ...], Frame, Path], Analysis]

_FRAMES_PER_COMMIT = 24


class Counting:
    """Holds the loaded model, and turns the frames that wait in the log into results."""

    def __init__(self, context: Context, analyse: Analyse | None, on_analysed: Callable[[], None]) -> None:
        self._config, self._instrument, self._time, self._recorder, _ = context
        self._on_analysed = on_analysed
        self._loaded = load_configured(self._config.recognition)
        self._method = (analyse or analyse_file, self._loaded.model, self._config.recognition.masks)

    def count(self, logbook: Logbook, until_s: float, *, suspect: bool) -> None:
        """Analyse the waiting frames: all of them, or as many as fit before that time, and at least one."""
        ordered_step = OrderedStep(logbook, self._config, self._time.now_s(), self._loaded)
        with closing(Child(self._config.analysis.time_limit_s)) as child:
            in_time = True
            while in_time and (pending := logbook.pending_frames(_FRAMES_PER_COMMIT)):
                batch = []
                for frame_id, frame in pending:
                    analysed = None if suspect else self._analyse_here(frame)
                    analysed = analysed or self._analyse_in(child, frame)
                    batch.append((frame_id, *(unlit_if_black(*analysed) if self._config.lamp else analysed)))
                    self._instrument.board.clock.keep_alive()
                    self._on_analysed()
                    if not (in_time := self._time.now_s() < until_s):
                        break
                ordered_step.record(batch)

    def _analyse_here(self, frame: Frame) -> tuple[Frame, Analysis] | None:
        # Nothing handles this signal, so it ends the process even from inside a decoder's C loop.
        signal.setitimer(signal.ITIMER_REAL, self._config.analysis.time_limit_s)
        try:
            return _analyse_stored(*self._method, frame, self._instrument.folder)
        except ModelError:
            raise
        # Whatever else went wrong, the child gives a second opinion.
        except Exception:
            return None
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _analyse_in(self, child: Child, frame: Frame) -> tuple[Frame, Analysis]:
        try:
            return child.call(_analyse_stored, *self._method, frame, self._instrument.folder)
        except ChildFailedError as failure:
            try:
                child.call(_analyse_good_picture, *self._method)
            except ChildFailedError as error:
                raise ModelError(f"The analysis {error} on a good picture too. Check the model.") from error
            self._recorder.event("image-quarantined", f"{frame.image}: its analysis {failure}")
            return frame, Analysis.unjudged(Flag.UNREADABLE)


def _analyse_stored(
    analyse: Analyse, model: Model, masks: tuple[MaskedRegion, ...], frame: Frame, folder: Path
) -> tuple[Frame, Analysis]:
    # `analyse` flags an image that cannot be read.
    with suppress(BadImageError):
        content = read_image(folder / (frame.image or ""))
        if original_sha256(content) != frame.sha256:
            # A damaged JPEG often still decodes, into stripes and blocks that could be counted.
            return frame, Analysis.unjudged(Flag.UNREADABLE)
        frame = lit_by_its_pixels(frame, content)
    return frame, analyse(model, masks, frame, folder)


def _analyse_good_picture(analyse: Analyse, model: Model, masks: tuple[MaskedRegion, ...]) -> None:
    """It has bright and dark shapes in it, so that every stage of the model has work."""
    import tempfile

    picture = np.full((480, 640), 100, np.uint8)
    for x, grey in ((200, 220), (440, 20)):
        cv2.ellipse(picture, (x, 240), (40, 25), 30, 0, 360, (grey,), -1)
    content = cv2.imencode(".jpg", picture)[1].tobytes()
    name, sha256 = "good.jpg", hashlib.sha256(content).hexdigest()
    frame = Frame(time_s=0, time_source=TimeSource.CLOCK, file=name, sha256=sha256, size_bytes=len(content), image=name)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        analyse(model, (), frame, Path(folder))
