"""The imaged volume and the scale, from the field of view and the range in which animals are seen."""

import math
from typing import NamedTuple

from guard1.config.site import Calibration, View
from guard1.records import Lighting

SEA_WATER_INDEX = 1.34

# The section of `calibration` that describes each lighting.
LIGHTS = ("daylight", "lamp", "unknown_lighting")
LIGHT_OF = {
    Lighting.DAYLIGHT: "daylight",
    Lighting.LAMP: "lamp",
    Lighting.FLASH: "lamp",
    # Such a frame has a count only where there was daylight enough to judge it by.
    Lighting.LAMP_FAILED: "daylight",
    Lighting.UNKNOWN: "unknown_lighting",
}


class Optics(NamedTuple):
    """NaN stands for what the calibration does not give."""

    volume_m3: float = math.nan
    mm_per_px: float = math.nan


def optics(calibration: Calibration, light: str, width_px: float, height_px: float) -> Optics:
    view: View | None = getattr(calibration, light)
    if view is None:
        return Optics()
    computed = Optics()
    if view.near_m is not None and view.far_m and calibration.field_of_view_deg:
        half_angle = math.radians(calibration.field_of_view_deg / 2)
        if calibration.port == "flat":
            half_angle = math.asin(math.sin(half_angle) / SEA_WATER_INDEX)
        width_per_m = 2 * math.tan(half_angle)
        # Half of the volume, and so half of the animals, lie beyond this range.
        median_range_m = ((view.near_m**3 + view.far_m**3) / 2) ** (1 / 3)
        computed = Optics(
            volume_m3=width_per_m**2 * height_px / width_px * (view.far_m**3 - view.near_m**3) / 3,
            mm_per_px=1000 * width_per_m * median_range_m / width_px,
        )
    return Optics(view.volume_m3 or computed.volume_m3, view.mm_per_px or computed.mm_per_px)
