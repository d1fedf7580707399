"""The imaged volume and the scale, from the field of view and the range in which animals are seen."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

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
    if view.near_m is not None and view.far_m and (angle_deg := field_of_view_in_water_deg(calibration)):
        width_per_m = 2 * math.tan(math.radians(angle_deg / 2))
        computed = Optics(
            volume_m3=width_per_m**2 * height_px / width_px * (view.far_m**3 - view.near_m**3) / 3,
            mm_per_px=1000 * width_per_m * median_range_m(view.near_m, view.far_m) / width_px,
        )
    return Optics(view.volume_m3 or computed.volume_m3, view.mm_per_px or computed.mm_per_px)


def field_of_view_in_water_deg(calibration: Calibration) -> float | None:
    in_air_deg = calibration.field_of_view_deg
    if calibration.field_of_view_in_water_deg or not in_air_deg:
        return calibration.field_of_view_in_water_deg
    index = SEA_WATER_INDEX if calibration.port == "flat" else 1
    return 2 * math.degrees(math.asin(math.sin(math.radians(in_air_deg / 2)) / index))


def median_range_m(near_m: Any, far_m: Any) -> Any:
    """Half of the volume, and so half of the animals, lie beyond this range."""
    return ((near_m**3 + far_m**3) / 2) ** (1 / 3)


def calibration_errors(calibration: Calibration, draws: int) -> tuple[Any, Any]:
    """Plausible ratios of the true volume to the stated one, and likewise of the scale. Each is lights by draws.

    Every light has the same error, in units of its own doubt, since one method measured them all.
    """
    rng = np.random.default_rng(1)
    near, far, scale = (even_normals(draws, rng) for _ in range(3))
    volumes, scales = np.ones((2, len(LIGHTS), draws))
    for index, view in enumerate(getattr(calibration, light) or View() for light in LIGHTS):
        if view.near_m is not None and view.far_m:
            near_m = view.near_m * _ratios(view.near_m, view.near_sd_m, near)
            depth_m = (view.far_m - view.near_m) * _ratios(view.far_m - view.near_m, view.far_sd_m, far)
            far_m = view.near_m + depth_m
            near_m = np.minimum(near_m, far_m - depth_m / 10)
            volumes[index] = (far_m**3 - near_m**3) / (view.far_m**3 - view.near_m**3)
            scales[index] = median_range_m(near_m, far_m) / median_range_m(view.near_m, view.far_m)
        if view.volume_m3:
            volumes[index] = _ratios(view.volume_m3, view.volume_sd_m3, far)
        if view.mm_per_px:
            scales[index] = _ratios(view.mm_per_px, view.sd_mm_per_px, scale)
    return volumes, scales


def _ratios(value: float, sd: float | None, normal: Any) -> Any:
    """Log-normal, so that what must be positive stays so."""
    return np.exp(math.sqrt(math.log1p((sd / value) ** 2)) * normal if sd else 0 * normal)


def even_normals(draws: int, rng: np.random.Generator) -> Any:
    """Evenly spaced quantiles of the normal distribution, in random order. Few draws then leave no bias."""
    return rng.permutation(ndtri((np.arange(draws) + 0.5) / draws))
