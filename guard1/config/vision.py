"""The settings of the vision path. A model carries those that it was trained with."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from guard1.config.values import NotNegative, Settings, Share

Polarity = Literal["bright", "dark"]
# An image that is longer than this is a photograph or a frame, and not a crop of one object.
LONGEST_CROP_PX = 400
# What sets a region apart from the water around it. Water absorbs red, so most coloured animals are redder than it.
Channel = Literal["bright", "dark", "red"]


class Scale(Settings, frozen=True, kw_only=True):
    """One pass of section 2.3 of the GUARD1 paper. Lengths are pixels of the shrunken frame."""

    shrink: Literal[1, 2, 4, 8, 16]
    channel: Channel = "bright"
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
    # Above 0, the frame is read in colour, and resampled to this many pixels without its black borders. Then a count
    # hardly depends on the size of the file. A working frame that was halved is not reduced further.
    standard_area_px: Annotated[int, Meta(ge=0, le=4096**2)] = 0
    scales: Annotated[tuple[Scale, ...], Meta(min_length=1, max_length=16)]
    # Bounds the work on one frame. The largest regions are kept, and the frame is flagged as crowded.
    max_regions: Annotated[int, Meta(ge=1, le=2000)] = 400

    @property
    def in_colour(self) -> bool:
        """Inverted colours are like nothing in the sea, so the dark polarity is grey."""
        return self.standard_area_px > 0 and self.polarity == "bright"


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

_SMALL, _FAINT, _BODIES, _LARGE = OPEN_WATER.scales
# The same passes, and more for silhouettes and for coloured animals.
ANY_LIGHT = VisionSettings(
    standard_area_px=640 * 480,
    scales=(
        replace(_SMALL, peak_share=0.12, edge_magnitude=12),
        replace(_FAINT, noise_sigmas=1.3),
        replace(_BODIES, peak_share=0.35),
        _LARGE,
        replace(_SMALL, channel="dark", min_area_px=16, min_length_px=7, edge_magnitude=20),
        replace(
            _FAINT, channel="dark", clahe_clip=0, noise_sigmas=1.8, closing_px=3, min_area_px=25, edge_magnitude=14
        ),
        replace(_BODIES, channel="dark", brighter_by_grey=4, closing_px=3, min_area_px=9, min_length_px=5),
        replace(_LARGE, channel="dark"),
        replace(_FAINT, channel="red", clahe_clip=0, noise_sigmas=2, peak_share=0.3, closing_px=3, edge_magnitude=5),
        replace(_LARGE, channel="red", brighter_by_grey=2, peak_share=0.15, edge_magnitude=4),
    ),
)
