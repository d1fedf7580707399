"""The settings of the vision path. A model carries those that it was trained with."""

from typing import Annotated, Literal

from msgspec import Meta

from guard1.config.values import NotNegative, Settings, Share

Polarity = Literal["bright", "dark"]


class Scale(Settings, frozen=True, kw_only=True):
    """One pass of section 2.3 of the GUARD1 paper. Lengths are pixels of the shrunken frame."""

    shrink: Literal[1, 2, 4, 8, 16]
    # 0 leaves out CLAHE.
    clahe_clip: Annotated[float, Meta(ge=0, le=40)]
    box_px: Annotated[int, Meta(ge=3, le=1001)]
    # Foreground exceeds the background by this much, plus `noise_sigmas` times the noise around it.
    brighter_by_grey: NotNegative
    # 0 gives the paper's plain moving average and global threshold.
    noise_sigmas: NotNegative
    # With `noise_sigmas`: foreground must also reach this share of the nearest peak, which parts animals that touch.
    peak_share: Share = 0
    closing_px: Annotated[int, Meta(ge=0, le=51)]
    min_area_px: NotNegative
    min_length_px: NotNegative
    # Half of a region's contour must have a Sobel magnitude above this.
    edge_magnitude: Annotated[float, Meta(ge=0, le=2000)]


class VisionSettings(Settings, frozen=True, kw_only=True):
    polarity: Polarity = "bright"
    # A frame is halved until another halving would take its long side below this. The result is the working frame.
    working_px: Annotated[int, Meta(ge=32, le=4096)] = 640
    scales: Annotated[tuple[Scale, ...], Meta(min_length=1, max_length=8)]
    # Bounds the work on one frame. The largest regions are kept, and the frame is flagged as crowded.
    max_regions: Annotated[int, Meta(ge=1, le=2000)] = 400


# The paper's single scale. It gives no thresholds; these kept over 90% of real, transparent ctenophores.
PAPER = VisionSettings(
    scales=(
        Scale(
            shrink=1,
            clahe_clip=2,
            box_px=21,
            brighter_by_grey=10,
            noise_sigmas=0,
            closing_px=0,
            min_area_px=30,
            min_length_px=0,
            edge_magnitude=25,
        ),
    )
)


# Chosen for the most animals found with the fewest regions, on training scenes.
OPEN_WATER = VisionSettings(
    scales=(
        # Small animals, and the bodies of neighbours that touch.
        Scale(
            shrink=2,
            clahe_clip=0,
            box_px=25,
            brighter_by_grey=3,
            noise_sigmas=3.3,
            peak_share=0.25,
            closing_px=0,
            min_area_px=12,
            min_length_px=6,
            edge_magnitude=18,
        ),
        # Faint animals, with their tentacles.
        Scale(
            shrink=4,
            clahe_clip=1,
            box_px=21,
            brighter_by_grey=2,
            noise_sigmas=2.1,
            closing_px=0,
            min_area_px=15,
            min_length_px=7,
            edge_magnitude=10,
        ),
        # Bright bodies without their tentacles, which may reach across the frame.
        Scale(
            shrink=8,
            clahe_clip=0,
            box_px=41,
            brighter_by_grey=6,
            noise_sigmas=3,
            peak_share=0.45,
            closing_px=0,
            min_area_px=5,
            min_length_px=4,
            edge_magnitude=0,
        ),
        # Animals that fill most of the frame.
        Scale(
            shrink=8,
            clahe_clip=0,
            box_px=97,
            brighter_by_grey=1,
            noise_sigmas=1.5,
            peak_share=0.08,
            closing_px=3,
            min_area_px=20,
            min_length_px=10,
            edge_magnitude=6,
        ),
    )
)
