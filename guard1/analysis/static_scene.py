"""What does not move is not an animal: finds objects that look the same, in the same place, as time passes.

An object is static once it has moved less than the slowest animal would have since it was first seen. After a few
seconds that takes perfect stillness. After a minute, it allows for the sway of a mooring.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from guard1.analysis.earlier_scenes import EarlierScenes, Moment
from guard1.analysis.frame import Analysis
from guard1.analysis.stillness import LOOK_PX, find_look, look_of
from guard1.config.recognition import RecognitionSettings
from guard1.records import UNSPACED_TIMES, Frame, Result, Verdict
from guard1.vision.arrays import Boxes, Floats
from guard1.vision.boxes import overlaps
from guard1.vision.pyramid import Pyramid

# Frames without times may be those of a video, in which an animal moves little from one to the next.
_UNKNOWN_STEP_S = 1.0
_SAME_PLACE = 0.25
# An object is forgotten after this many frames without a sighting. Some fouling shows only by day, or by lamp light.
_FORGET_SUSPECT_FRAMES = 60
_FORGET_STATIC_FRAMES = 2000
_MAX_TRACKS = 256


class _Track(msgspec.Struct):
    # In pixels of the scene.
    box: tuple[float, float, float, float]
    look: bytes
    sightings: int
    last_frame: int
    first_s: float = 0.0
    has_kept_still: bool = False
    static: bool = False

    def __post_init__(self) -> None:
        is_box = all(abs(side) < 1e6 for side in self.box) and min(self.box[2:]) > 0
        if not is_box or len(self.look) != LOOK_PX**2:
            raise ValueError("a track is garbled")


class _Sighting(NamedTuple):
    moment: Moment
    box: Boxes
    track: _Track


class StaticScene:
    """The one step that spans frames. It must be given them in order."""

    def __init__(self, settings: RecognitionSettings, earlier: EarlierScenes, saved: bytes | None) -> None:
        """Raises ValueError if `saved` is garbled."""
        self._settings, self._earlier = settings, earlier
        self._tracks = msgspec.msgpack.decode(saved, type=list[_Track]) if saved else []

    def saved(self) -> bytes:
        return msgspec.msgpack.encode(self._tracks)

    def judge(self, frames: Sequence[tuple[int, Frame, Analysis]]) -> list[Result]:
        """Their results, with the objects marked that have proved static by the last of them."""
        sightings = [self._sight_all(*frame) for frame in frames]
        if len(frames) > 1:
            # A clip is short, and the model may pick its clutter out in only some of the frames.
            for moment, box, track in (sighting for in_frame in sightings for sighting in in_frame.values()):
                often_still = track.has_kept_still and track.sightings > self._settings.static_after_frames / 2
                track.static = track.static or often_still or self._earlier.show(moment, box)
        results = []
        for (_, _, (result, _)), in_frame in zip(frames, sightings, strict=True):
            # A static object is in every frame, and its crops would fill the disk.
            rois = [
                replace(roi, verdict=Verdict.STATIC, crop_jpeg=None)
                if index in in_frame and in_frame[index].track.static
                else roi
                for index, roi in enumerate(result.rois)
            ]
            results.append(replace(result, rois=tuple(rois)))
        return results

    def _sight_all(self, frame_id: int, frame: Frame, analysis: Analysis) -> dict[int, _Sighting]:
        """Of each object that was not rejected, by its place in the result."""
        result, scene = analysis
        if scene is None or result.width_px is None:
            return {}
        is_spaced = frame.time_source not in UNSPACED_TIMES
        time_s = frame.time_s if is_spaced else frame_id * (frame.interval_s or _UNKNOWN_STEP_S)
        moment, sightings = Moment(frame_id, time_s, frame.lighting, Pyramid(scene)), {}
        if suspects := [index for index, roi in enumerate(result.rois) if roi.verdict is not Verdict.REJECTED]:
            self._forget(frame_id)
            boxes = np.array([result.rois[index].box for index in suspects]) * (scene.shape[1] / result.width_px)
            known = list(self._tracks)
            nearby = overlaps(boxes, np.array([track.box for track in known]).reshape(-1, 4)) > _SAME_PLACE
            for index, box, near in zip(suspects, boxes, nearby, strict=True):
                track = self._follow(moment, box, [known[i] for i in np.flatnonzero(near)])
                track.static = track.static or self._earlier.show(moment, box)
                sightings[index] = _Sighting(moment, box, track)
        self._earlier.note(moment)
        return sightings

    def _follow(self, moment: Moment, box: Boxes, nearby: list[_Track]) -> _Track:
        """The track that this object continues, or a new one."""
        for track in sorted(nearby, key=lambda track: -track.sightings):
            look = np.frombuffer(track.look, np.int8).reshape(LOOK_PX, LOOK_PX).astype(np.float32)
            # It is sought at the track's box, not the new one, so that a wavering outline does no harm.
            if match := find_look(look, moment.scene, np.array(track.box)):
                track.sightings += track.last_frame != moment.frame_id
                track.last_frame = moment.frame_id
                elapsed_s = moment.time_s - track.first_s
                track.has_kept_still = match.has_kept_still(elapsed_s, self._settings.static_after_s)
                track.static |= track.has_kept_still and self._is_familiar(track)
                if track.static:
                    # Fouling grows.
                    track.look = _packed(0.8 * look + 0.2 * match.look)
                return track
        first_look = _packed(look_of(moment.scene, box))
        self._tracks.append(_Track(tuple(box.tolist()), first_look, 1, moment.frame_id, moment.time_s))
        return self._tracks[-1]

    def _is_familiar(self, track: _Track) -> bool:
        return track.sightings > self._settings.static_after_frames

    def _forget(self, frame_id: int) -> None:
        for track in self._tracks:
            # Frame ids start again in a log that takes over from a damaged one.
            track.last_frame = min(track.last_frame, frame_id - 1)
        remembered = [
            track
            for track in self._tracks
            if frame_id - track.last_frame
            <= (_FORGET_STATIC_FRAMES if self._is_familiar(track) else _FORGET_SUSPECT_FRAMES)
        ]
        remembered.sort(key=lambda track: (track.sightings > 1, track.last_frame), reverse=True)
        self._tracks = remembered[:_MAX_TRACKS]


def _packed(look: Floats) -> bytes:
    return look.astype(np.int8).tobytes()
