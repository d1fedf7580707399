"""The plain values that pass between the layers. Times are seconds since 1970, UTC."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

# Table 2 of the GUARD1 paper, in its order. Lengths are pixels of the working frame.
FEATURE_NAMES = (
    "semi_minor_px",
    "minor_px",
    "major_px",
    "eccentricity",
    "solidity",
    "area_px",
    "perimeter_px",
    "histogram_index",
    "grey_std",
    "entropy",
    "contrast",
)
# What the log stores of an object. No model depends on this list: each names its own inputs.
# The body is without its tentacles, and in pixels of the original image.
MEASURE_NAMES = (*FEATURE_NAMES, "body_length_px", "body_width_px")


class Flag(StrEnum):
    """Why a frame has no count (see UNJUDGED), or why its count is doubtful."""

    UNREADABLE = "unreadable"
    TRUNCATED = "truncated"
    DAMAGED = "damaged"
    TOO_LARGE = "too-large"
    BLANK = "blank"
    LAMP_FAILED = "lamp-failed"
    DARK = "dark"
    OVEREXPOSED = "overexposed"
    TURBID = "turbid"
    BLURRED = "blurred"
    BLIND = "blind"
    CROWDED = "crowded"
    TIME_UNTRUSTED = "time-untrusted"
    IN_AIR = "in-air"
    EARLIER = "earlier"


UNJUDGED = frozenset({Flag.UNREADABLE, Flag.TRUNCATED, Flag.DAMAGED, Flag.TOO_LARGE, Flag.BLANK, Flag.LAMP_FAILED})
# These frames have counts, which say nothing of the sea at the site.
NOT_AT_SEA = frozenset({Flag.IN_AIR, Flag.EARLIER})


class TimeSource(StrEnum):
    CLOCK = "clock"
    UNTRUSTED_CLOCK = "untrusted-clock"
    EXIF = "exif"
    FILE_NAME = "file-name"
    CLIP_METADATA = "clip-metadata"
    # The name gives the day, and no time of day.
    DATE_ONLY = "date-only"
    FILE_TIME = "file-time"
    # The image was on the card before the deployment, so its time is from a clock that guard1 had not set.
    EARLIER = "earlier"


# Frames with these get Flag.TIME_UNTRUSTED.
DOUBTED_TIMES = (TimeSource.UNTRUSTED_CLOCK, TimeSource.DATE_ONLY)
# These say nothing of how far apart two frames were taken.
UNSPACED_TIMES = (TimeSource.DATE_ONLY, TimeSource.FILE_TIME)


class Lighting(StrEnum):
    DAYLIGHT = "daylight"
    LAMP = "lamp"
    FLASH = "flash"
    # It was too dark to shoot without the lamp, and the lamp did not light.
    LAMP_FAILED = "lamp-failed"
    UNKNOWN = "unknown"


class Verdict(StrEnum):
    COUNTED = "counted"
    UNKNOWN = "unknown"
    REJECTED = "rejected"
    STATIC = "static"


class Box(NamedTuple):
    """Pixels from the top left corner."""

    left: int
    top: int
    width: int
    height: int


class Frame(Struct, frozen=True, kw_only=True):
    """One photograph, and what was known when it was taken."""

    time_s: float
    time_source: TimeSource
    # Its name on the camera, or its path below the folder given to `process`. Names repeat: this is no identity.
    # That of a frame in a clip goes on to its place there, in seconds: dive.mp4#t=12.000.
    file: str
    sha256: str
    size_bytes: int
    # Relative to the deployment folder, or absolute where `process` left it in place. None once given up.
    image: str | None = None
    lighting: Lighting = Lighting.UNKNOWN
    light_lux: float | None = None
    exposure_s: float | None = None
    iso: float | None = None
    depth_m: float | None = None
    # The shooting interval in force, which is the time that this frame stands for.
    interval_s: float | None = None


class Quality(Struct, frozen=True, kw_only=True):
    """Measures of the whole frame. Grey levels run from 0 to 255."""

    brightness_grey: float
    saturated_share: float
    noise_grey: float
    sharpness: float
    particles: int


class Roi(Struct, frozen=True, kw_only=True):
    """One scored object. The box is in pixels of the original image."""

    box: Box
    label: str
    verdict: Verdict
    # From 0 to 1: the model's belief that this is a target animal.
    score: float
    ensemble_score: float | None = None
    # By the names of MEASURE_NAMES. A rejected object has only those that its model needed.
    measures: dict[str, float] = {}
    # How many objects this row stands for: above 1 where a crowded frame's rejects were sampled.
    weight: float = 1.0
    crop_jpeg: bytes | None = None


class Result(Struct, frozen=True, kw_only=True):
    """What analysis made of one frame."""

    flags: tuple[Flag, ...] = ()
    rois: tuple[Roi, ...] = ()
    width_px: int | None = None
    height_px: int | None = None
    quality: Quality | None = None

    @property
    def count(self) -> int | None:
        """None, never 0, for a frame that could not be judged."""
        return None if UNJUDGED.intersection(self.flags) else self.total(Verdict.COUNTED)

    def total(self, verdict: Verdict) -> int:
        return round(sum(roi.weight for roi in self.rois if roi.verdict is verdict))


def iso_time(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
