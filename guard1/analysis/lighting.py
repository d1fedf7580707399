"""Whether a frame lacked the light that it needed. Its pixels decide, since the light sensor may be dead too."""

from contextlib import suppress

import cv2
from msgspec.structs import replace

from guard1.analysis.frame import Analysis
from guard1.records import Flag, Frame, Lighting, TimeSource
from guard1.vision.decode import decode
from guard1.vision.header import BadImageError

# A camera with light enough meters a scene to a mid grey of about 118. This is two stops less.
_DAYLIT_GREY = 60
_GLANCE_PX = 64


def lit_by_its_pixels(frame: Frame, content: bytes) -> Frame:
    """A frame whose lamp failed, and that is well exposed all the same, was taken by daylight."""
    if frame.lighting is Lighting.LAMP_FAILED:
        with suppress(BadImageError):
            if cv2.mean(decode(content, _GLANCE_PX).grey)[0] >= _DAYLIT_GREY:
                return replace(frame, lighting=Lighting.DAYLIGHT)
    return frame


def unlit_if_black(frame: Frame, analysis: Analysis) -> tuple[Frame, Analysis]:
    """For an instrument with a lamp. A power cut during a shot puts it out, and also loses the note that says so."""
    lacks_notes = frame.lighting is Lighting.UNKNOWN and frame.time_source is not TimeSource.EARLIER
    if lacks_notes and Flag.DARK in analysis.result.flags:
        return replace(frame, lighting=Lighting.LAMP_FAILED), Analysis.unjudged(Flag.LAMP_FAILED)
    return frame, analysis
