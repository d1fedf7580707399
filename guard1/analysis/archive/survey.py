"""A first look at every found file, for what only its neighbours can show: counters, clock resets and bit depth."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from guard1.analysis.archive.clip_metadata import recorded_at
from guard1.analysis.archive.clip_names import is_clip
from guard1.analysis.archive.sources import Source
from guard1.analysis.archive.times import NamedTime, time_in_name, time_taken
from guard1.analysis.frame import read_image
from guard1.records import UNSPACED_TIMES, TimeSource, iso_time
from guard1.vision.complaints import with_complaints
from guard1.vision.decode import depth_bits
from guard1.vision.header import MAX_PIXELS, BadImageError, Header, read_file_header

# Where a clock starts again after it has lost its power.
_RESET_DAYS = ("1970-01-01", "1980-01-01", "2000-01-01")
_NUMBERED = re.compile(r"(.*\D|)(\d{1,18})\.\w+", re.DOTALL)
# What differs between the names of one series: numbers, and a hash or a UUID at the end.
_VARYING = re.compile(r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-)?[0-9a-f]{8,}(?=\.\w+$)|\d+", re.IGNORECASE)
# A camera's counter goes from 9999 to 1. Files whose numbers are further apart than this need not follow each other.
_COUNTER_TURN, _COUNTER_REACH = 9999, 100
_CLOCK_SLACK_S = 60
_FRAMES_FOR_DEPTH = 16


class Surveyed(NamedTuple):
    source: Source
    time_s: float
    time_source: TimeSource
    size_bytes: int
    # Files of one series have one folder and one style of name.
    series: tuple[str, ...]
    # Its sizes are 0 for a clip, and for a file that cannot be read.
    header: Header


def survey(sources: Sequence[Source], zone: tzinfo) -> list[Surveyed]:
    """In the same order. What an earlier deployment logged stays as it is."""
    names = [None if source.logged else time_in_name(source.file.rpartition("/")[2]) for source in sources]
    members = defaultdict(list)
    for index, (source, named) in enumerate(zip(sources, names, strict=True)):
        members[_series(source, named)].append(index)
    files: dict[int, Surveyed] = {}
    for series, indices in members.items():
        has_counter = _are_counters([named for index in indices if (named := names[index])])
        found = [_surveyed(sources[index], series, zone, has_counter) for index in indices]
        files.update(zip(indices, _with_bit_depth(found), strict=True))
    return _with_resets_doubted([files[index] for index in range(len(sources))])


def _series(source: Source, named: NamedTime | None) -> tuple[str, ...]:
    if source.logged:
        return ()
    folder, _, name = source.file.rpartition("/")
    return folder, named.prefix if named else _VARYING.sub("", name), Path(name).suffix.lower()


def _are_counters(names: list[NamedTime]) -> bool:
    """Whether the digits after the dates in these names may be a counter. If so, they cannot be taken for a time."""
    bare = [named for named in names if named.bare_digits]
    numbers = [int(named.bare_digits) for named in bare]
    if not all(named.has_time_of_day for named in bare):
        return True
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    # From 0959 a clock goes on to 1000, which is a step of 41.
    counts_up = 1 in steps and 41 not in steps and all(len(named.bare_digits) == 4 for named in bare)
    stays_small = max(numbers, default=0) < 100 and any(number % 5 for number in numbers)
    return counts_up or stays_small


def _surveyed(source: Source, series: tuple[str, ...], zone: tzinfo, has_counter: bool) -> Surveyed:
    header, modified_s, size_bytes = Header(0, 0), 0.0, 0
    embedded: datetime | None = None
    clip = is_clip(source.file)
    if source.path:
        with suppress(OSError, BadImageError), source.path.open("rb") as file:
            status = source.path.stat()
            modified_s, size_bytes = status.st_mtime, status.st_size
            header = header if clip else read_file_header(file)
            embedded = recorded_at(source.path) if clip else header.taken
    if logged := source.logged:
        return Surveyed(source, logged.time_s, logged.time_source, logged.size_bytes, series, header)
    time_s, time_source = time_taken(
        embedded, source.file.rpartition("/")[2], modified_s, zone, has_counter=has_counter
    )
    return Surveyed(source, time_s, time_source, size_bytes, series, header)


def _with_bit_depth(series: list[Surveyed]) -> list[Surveyed]:
    """All 16-bit frames of a series are scaled alike, so that a dark one is not taken for one of fewer bits."""
    deep = [
        file.source.path
        for file in series
        if file.source.path and file.header.sixteen_bit and file.header.width_px * file.header.height_px <= MAX_PIXELS
    ]
    if len(deep) < 2:
        return series
    bits = max(map(_depth_bits, deep[:: len(deep) // _FRAMES_FOR_DEPTH + 1]))
    return [file._replace(header=replace(file.header, least_bits=bits)) for file in series]


def _depth_bits(path: Path) -> int:
    with suppress(BadImageError, cv2.error):
        encoded = np.frombuffer(read_image(path), np.uint8)
        pixels, _ = with_complaints(lambda: cv2.imdecode(encoded, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR))
        if pixels is not None and pixels.dtype == np.uint16:
            return depth_bits(pixels)
    return 0


def _with_resets_doubted(files: list[Surveyed]) -> list[Surveyed]:
    """A camera numbers its files in order. Its clock is doubted while it is behind a time that it has already shown."""
    timed = [
        (index, file)
        for index, file in enumerate(files)
        if not (file.source.logged or file.time_source in UNSPACED_TIMES)
    ]
    reset_years = {day[:4] for _, file in timed if (day := iso_time(file.time_s)[:10]) in _RESET_DAYS}
    # For each style of name: the last number, and the latest time that was shown.
    latest: dict[str, tuple[int, float]] = {}
    for index, file in timed:
        is_reset = iso_time(file.time_s)[:4] in reset_years
        numbered = _NUMBERED.fullmatch(file.source.file.rpartition("/")[2])
        if numbered and file.time_source is not TimeSource.FILE_NAME:
            style, number = numbered[1], int(numbered[2])
            last_number, shown_s = latest.get(style, (number, 0))
            if not 0 < (number - last_number) % _COUNTER_TURN <= _COUNTER_REACH:
                shown_s = file.time_s
            is_reset |= file.time_s < shown_s - _CLOCK_SLACK_S
            latest[style] = number, max(shown_s, file.time_s)
        if is_reset:
            files[index] = file._replace(time_source=TimeSource.UNTRUSTED_CLOCK)
    return files
