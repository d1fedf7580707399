"""The `recognition` section: which model counts, and what it leaves out."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Annotated, Literal

from msgspec import Meta

from guard1.config.values import FilePath, PositiveDuration, Settings, Share
from guard1.config.vision import Polarity


class MaskedRegion(Settings, frozen=True, kw_only=True):
    """A rectangle in which nothing is counted, as shares of the frame's width and height from its top left corner."""

    left: Share
    top: Share
    right: Share
    bottom: Share

    def __post_init__(self) -> None:
        if self.left >= self.right or self.top >= self.bottom:
            raise ValueError("left must be less than right, and top less than bottom.")


def unmasked_share(masks: Sequence[MaskedRegion]) -> float:
    """Of the frame. The masks' edges cut it into cells, each of which is either masked or not."""
    across = sorted({0, 1, *(edge for mask in masks for edge in (mask.left, mask.right))})
    down = sorted({0, 1, *(edge for mask in masks for edge in (mask.top, mask.bottom))})
    return sum(
        (right - left) * (bottom - top)
        for (left, right), (top, bottom) in product(pairwise(across), pairwise(down))
        if not any(mask.left <= left < mask.right and mask.top <= top < mask.bottom for mask in masks)
    )


class RecognitionSettings(Settings, frozen=True, kw_only=True):
    # A shipped model, unless `model_file` names one's own.
    model: Literal["cascade", "ensemble"] = "cascade"
    model_file: FilePath | None = None
    # These two replace what the model was trained with.
    polarity: Polarity | None = None
    segmentation: Literal["model", "paper"] = "model"
    masks: tuple[MaskedRegion, ...] = ()
    ignore_static: bool = True
    # What only sways for this long is static. What keeps stiller is static sooner, but not within so many frames.
    static_after_s: PositiveDuration = 60.0
    static_after_frames: Annotated[int, Meta(ge=2)] = 6

    def __post_init__(self) -> None:
        if not unmasked_share(self.masks):
            raise ValueError("the masks cover the whole frame, so nothing could be counted.")
