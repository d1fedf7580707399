"""The work on one frame. It keeps no state, so it can run in any order and in any process."""

import random
from pathlib import Path
from typing import NamedTuple, Self

import cv2
from msgspec.structs import replace

from guard1.analysis.shrunken import decode_as_original
from guard1.config.recognition import MaskedRegion
from guard1.recognition.model import Model
from guard1.recognition.recognise import recognise
from guard1.records import Flag, Frame, Lighting, Result, Roi, Verdict
from guard1.vision.arrays import Grey
from guard1.vision.header import MAX_FILE_BYTES, BadImageError, Header
from guard1.vision.pyramid import Pyramid
from guard1.vision.quality import is_blank, is_blinding, measure_quality, quality_flags

# A frame with more rejects than this keeps the rows of a random sample of them.
MAX_REJECTED_ROWS = 32

# Frames are small and run in parallel as whole processes; OpenCV's own threads would only burn energy.
cv2.setNumThreads(1)


class Analysis(NamedTuple):
    result: Result
    # The frame at half its working size, if it was judged.
    scene: Grey | None = None

    @classmethod
    def unjudged(cls, flag: Flag) -> Self:
        return cls(Result(flags=(flag,)))


def read_image(path: Path) -> bytes:
    """Raises BadImageError."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadImageError(Flag.TOO_LARGE, "the file is over 1 GB")
        return path.read_bytes()
    except OSError as error:
        raise BadImageError(Flag.UNREADABLE, str(error)) from error


def analyse_file(model: Model, masks: tuple[MaskedRegion, ...], frame: Frame, folder: Path) -> Analysis:
    """Analyse a frame of the deployment in `folder`."""
    if frame.image is None:
        return Analysis.unjudged(Flag.UNREADABLE)
    try:
        return analyse_frame(model, masks, frame, read_image(folder / frame.image))
    except BadImageError as error:
        return Analysis.unjudged(error.flag)


def analyse_frame(
    model: Model, masks: tuple[MaskedRegion, ...], frame: Frame, content: bytes, header: Header | None = None
) -> Analysis:
    """Raises BadImageError."""
    if frame.lighting is Lighting.LAMP_FAILED:
        return Analysis.unjudged(Flag.LAMP_FAILED)
    vision = model.card.vision
    picture = decode_as_original(content, vision.working_px, header, colour=vision.in_colour)
    if is_blank(picture.grey):
        return Analysis.unjudged(Flag.BLANK)
    pyramid = Pyramid(picture.grey, vision.polarity)
    rois, crowded, particles = recognise(model, picture, masks)
    quality = measure_quality(picture.grey, pyramid, particles)
    doubts = {Flag.BLIND: is_blinding(pyramid, quality), Flag.CROWDED: crowded}
    result = Result(
        flags=quality_flags(quality, frame.lighting, vision.polarity) + tuple(filter(doubts.get, doubts)),
        rois=_with_sampled_rejects(rois, seed=frame.sha256),
        width_px=picture.width_px,
        height_px=picture.height_px,
        quality=quality,
    )
    return Analysis(result, pyramid[2])


def _with_sampled_rejects(rois: list[Roi], seed: str) -> tuple[Roi, ...]:
    rejects = [roi for roi in rois if roi.verdict is Verdict.REJECTED]
    if len(rejects) <= MAX_REJECTED_ROWS:
        return tuple(rois)
    sample = random.Random(seed).sample(rejects, MAX_REJECTED_ROWS)
    return (
        *(roi for roi in rois if roi.verdict is not Verdict.REJECTED),
        *(replace(roi, weight=len(rejects) / MAX_REJECTED_ROWS) for roi in sample),
    )
