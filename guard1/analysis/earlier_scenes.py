"""Two earlier frames for each kind of light. A stone that the model mistakes only now and then is already in both."""

from functools import cached_property
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from guard1.analysis.stillness import find_look, look_of
from guard1.config.recognition import RecognitionSettings
from guard1.records import Lighting
from guard1.vision.arrays import Boxes
from guard1.vision.pyramid import Pyramid

# Each renewal is a write to the card.
_RENEWED_AFTER_FRAMES = 24
_JPEG_QUALITY = 90


class Moment(NamedTuple):
    """One frame, as far as it tells what stands still."""

    frame_id: int
    time_s: float
    lighting: Lighting
    scene: Pyramid


class _Kept(msgspec.Struct, dict=True):
    frame_id: int
    time_s: float
    jpeg: bytes

    @cached_property
    def scene(self) -> Pyramid | None:
        grey = cv2.imdecode(np.frombuffer(self.jpeg or b"\0", np.uint8), cv2.IMREAD_GRAYSCALE)
        return None if grey is None else Pyramid(grey)


class EarlierScenes:
    def __init__(self, settings: RecognitionSettings, saved: bytes | None) -> None:
        """Raises ValueError if `saved` is garbled."""
        self._settings = settings
        self._kept = msgspec.msgpack.decode(saved, type=dict[Lighting, list[_Kept]]) if saved else {}

    def saved(self) -> bytes:
        return msgspec.msgpack.encode(self._kept)

    def note(self, now: Moment) -> None:
        kept = self._kept.get(now.lighting, [])
        # The second is taken early, so that both are there when the first is old enough.
        gap_frames = self._settings.static_after_frames // 2
        if len(kept) > 1:
            gap_frames = max(_RENEWED_AFTER_FRAMES, self._settings.static_after_frames)
        if not kept or abs(now.frame_id - kept[-1].frame_id) >= gap_frames:
            jpeg = cv2.imencode(".jpg", now.scene[1], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
            self._kept[now.lighting] = [*kept[-1:], _Kept(now.frame_id, now.time_s, jpeg)]

    def show(self, now: Moment, box: Boxes) -> bool:
        """Whether what is now in that box stands still in both. In a swarm, one might show its like by chance."""
        kept = sorted(self._kept.get(now.lighting, []), key=lambda it: -abs(now.frame_id - it.frame_id))
        if len(kept) < 2 or abs(now.frame_id - kept[0].frame_id) < self._settings.static_after_frames:
            return False
        look = look_of(now.scene, box)
        matches = (
            find_look(look, it.scene, box) if it.scene and it.scene.size_px == now.scene.size_px else None
            for it in kept
        )
        farthest = next(matches)
        elapsed_s = now.time_s - kept[0].time_s
        return bool(farthest and farthest.has_kept_still(elapsed_s, self._settings.static_after_s) and next(matches))
