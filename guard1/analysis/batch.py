"""The ordered step: examined frames become rows in the log. The daemon and `process` both end here."""

from collections.abc import Iterable

import msgspec

from guard1.analysis.examine import Examination, examine_file
from guard1.analysis.static_scene import StaticScene
from guard1.config.schema import Config
from guard1.logbook.writer import Logbook
from guard1.recognition.files import LoadedModel, load_configured
from guard1.records import Flag, Frame, TimeSource

_STATIC_SCENE = "static-scene"


class Analyser:
    def __init__(self, logbook: Logbook, config: Config, now_s: float, loaded: LoadedModel | None = None) -> None:
        """`loaded` is the configured model, where the caller already has it."""
        self._logbook = logbook
        self._settings = config.recognition
        self.masks = config.recognition.masks
        self.model, sha256 = loaded or load_configured(config.recognition)
        self._run_id = logbook.begin_run(now_s, config, sha256, msgspec.json.encode(self.model.card))

    def examine(self, frame: Frame) -> Examination:
        return examine_file(self.model, self.masks, frame, self._logbook.folder)

    def record(self, batch: Iterable[tuple[int | None, Frame, Examination]]) -> None:
        """Commit the frames' results, in order. A frame whose id is None is added to the log with its result."""
        logbook = self._logbook
        with logbook.transaction():
            saved = logbook.state(_STATIC_SCENE)
            scene = StaticScene(self._settings.static_after_frames, saved)
            for known_id, frame, examination in batch:
                frame_id = known_id or logbook.add_frame(frame)
                result = scene.judge(frame_id, examination) if self._settings.ignore_static else examination.result
                if frame.time_source is TimeSource.UNTRUSTED_CLOCK:
                    result = msgspec.structs.replace(result, flags=(*result.flags, Flag.TIME_UNTRUSTED))
                logbook.add_result(frame_id, frame, self._run_id, result)
            if (state := scene.saved()) != saved:
                logbook.set_state(_STATIC_SCENE, state)
        logbook.complete_csv()
