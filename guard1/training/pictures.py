"""Work on each of many labelled images, on all cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from guard1.analysis.frame import read_image
from guard1.errors import InputError
from guard1.training.data.dataset import MOST_LOST_SHARE, LabelledFrame, Specimen, note
from guard1.training.scale_bar import without_scale_bar
from guard1.vision.decode import Picture, decode
from guard1.vision.header import BadImageError

Pictured = LabelledFrame | Specimen
_Result = TypeVar("_Result")

# About a fifth of a second's work, of which a process must get several to be worth starting.
_CHUNK = {LabelledFrame: 16, Specimen: 400}
_CHUNKS_PER_JOB = 4


def spread_sample(items: Sequence[Pictured], most: int) -> Sequence[Pictured]:
    """At even steps through them all."""
    return items[:: len(items) // most + 1]


def map_pictures(
    work: Callable[[Pictured, Picture], _Result],
    items: Sequence[Pictured],
    working_px: int,
    jobs: int | None,
    *,
    colour: bool = False,
) -> Iterator[_Result]:
    """In the order of `items`. A few images that cannot be read are left out with a message; many are an error."""
    if not items:
        return
    size = _CHUNK[type(items[0])]
    chunks = [items[start : start + size] for start in range(0, len(items), size)]
    parallel = Parallel(min(jobs or cpu_count(), len(chunks) // _CHUNKS_PER_JOB + 1), return_as="generator")
    faults: list[str] = []
    with tqdm(total=len(items), desc="Reading images", unit="image", disable=None, leave=False) as progress:
        for results, failed in parallel(delayed(_do_chunk)(work, chunk, working_px, colour) for chunk in chunks):
            yield from results
            faults += failed
            progress.update(len(results) + len(failed))
    if len(faults) > MOST_LOST_SHARE * len(items):
        raise InputError(f"{len(faults)} of {len(items)} images cannot be read, such as {faults[0]}. Replace them.")
    if faults:
        note(f"Left out {len(faults)} images that cannot be read, such as {faults[0]}.")


def _do_chunk(
    work: Callable[[Pictured, Picture], _Result], items: Sequence[Pictured], working_px: int, colour: bool
) -> tuple[list[_Result], list[str]]:
    results, faults = [], []
    for item in items:
        try:
            picture = decode(read_image(item.path), working_px, colour=colour)
            results.append(work(item, without_scale_bar(picture) if isinstance(item, Specimen) else picture))
        except BadImageError as error:
            faults.append(f"{item.path} ({error})")
    return results, faults
