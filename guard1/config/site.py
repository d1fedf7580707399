"""The `calibration` and `metadata` sections: what turns counts into published abundance."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from guard1.config.values import Count, Doubted, NotNegative, Positive, Settings, Spelled

_NUMBER = r"(\d+(?:\.\d*)?(?:E[+-]\d+)?)"
_ANGLE = re.compile(
    rf"([NSEW+-]?)\s*{_NUMBER}(?:[°º\s]+{_NUMBER}(?:['\u2032\u2019\s]+{_NUMBER})?)?[°º'\"\u2032\u2033\u2019\u201d\s]*([NSEW]?)"
)


def _parse_angle_deg(text: str, name: str, hemispheres: str, limit_deg: int) -> float:
    if match := _ANGLE.fullmatch(text.strip().upper().replace("−", "-")):
        side = match[1] + match[5]
        degrees, minutes, seconds = (float(part or 0) for part in match.group(2, 3, 4))
        angle_deg = degrees + minutes / 60 + seconds / 3600
        whole = not any("." in match[part] for part in (2, 3) if match[part + 1])
        if side in ("", "+", "-", *hemispheres) and whole and max(minutes, seconds) < 60 and angle_deg <= limit_deg:
            return -angle_deg if side in ("-", hemispheres[1]) else angle_deg
    raise ValueError(
        f"'{text}' is not a {name}. Write degrees from -{limit_deg} to {limit_deg}, "
        f"such as -43.79 or 43 47.4 {hemispheres[1]}."
    )


def parse_latitude_deg(text: str) -> float:
    return _parse_angle_deg(text, "latitude", "NS", 90)


def parse_longitude_deg(text: str) -> float:
    return _parse_angle_deg(text, "longitude", "EW", 180)


def _parse_licence(text: str) -> str:
    """The SPDX name of one of the three licences that OBIS accepts."""
    known = {"CC0": "CC0-1.0", "CCBY": "CC-BY-4.0", "CCBYNC": "CC-BY-NC-4.0"}
    if licence := known.get(re.sub(r"[\s_-]|[14]\.0$", "", text.upper())):
        return licence
    raise ValueError(f"'{text}' is not a licence that OBIS accepts. Use one of: {', '.join(known.values())}.")


def _parse_email(text: str) -> str:
    if not re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", text):
        raise ValueError(f"'{text}' is not an e-mail address.")
    return text


class View(Settings, frozen=True, kw_only=True):
    """The water in which an animal is seen, in one kind of light."""

    # Distances from the lens. With the field of view, they give the volume and the scale.
    near_m: Annotated[NotNegative, Doubted("near_sd_m")] | None = None
    far_m: Annotated[Positive, Doubted("far_sd_m")] | None = None
    # Measured values, which take the place of the computed ones. Pixels are those of the original image.
    volume_m3: Annotated[Positive, Doubted("volume_sd_m3")] | None = None
    mm_per_px: Annotated[Positive, Doubted("sd_mm_per_px")] | None = None
    # The standard deviation of each one's error.
    near_sd_m: NotNegative | None = None
    far_sd_m: NotNegative | None = None
    volume_sd_m3: NotNegative | None = None
    sd_mm_per_px: NotNegative | None = None

    def __post_init__(self) -> None:
        for name, sd in self.doubts().items():
            if sd >= (getattr(self, name) or 0):
                raise ValueError(f"the doubt of {name} must be less than {name}, and in the same unit.")
        if (self.near_m is None) != (self.far_m is None):
            raise ValueError("give both near_m and far_m, or neither.")
        if self.near_m is not None and self.far_m is not None and self.near_m >= self.far_m:
            raise ValueError("near_m must be less than far_m.")

    def doubts(self) -> dict[str, float]:
        """By the name of the value, for those that have one."""
        given = {
            "near_m": self.near_sd_m,
            "far_m": self.far_sd_m,
            "volume_m3": self.volume_sd_m3,
            "mm_per_px": self.sd_mm_per_px,
        }
        return {name: sd for name, sd in given.items() if sd}


class Calibration(Settings, frozen=True, kw_only=True):
    """Nothing here has a default value: a guess would give wrong concentrations."""

    # Across the frame's width, in air, as the camera's maker gives it. A flat port narrows it under water.
    field_of_view_deg: Annotated[float, Meta(gt=0, lt=170)] | None = None
    port: Literal["flat", "dome"] | None = None
    # As `guard1 calibrate` measures it. It takes the place of the two above.
    field_of_view_in_water_deg: Annotated[float, Meta(gt=0, lt=170)] | None = None
    daylight: View | None = None
    # Lamp or flash.
    lamp: View | None = None
    # Frames whose lighting was not recorded, as is usual in the output of `process`.
    unknown_lighting: View | None = None

    def __post_init__(self) -> None:
        ranged = any(view and view.far_m for view in (self.daylight, self.lamp, self.unknown_lighting))
        if ranged and not (self.field_of_view_in_water_deg or (self.field_of_view_deg and self.port)):
            raise ValueError(
                "near_m and far_m give a volume only with field_of_view_deg and port (flat or dome), "
                "or with field_of_view_in_water_deg from guard1 calibrate."
            )


class CarbonRelation(Settings, frozen=True, kw_only=True):
    """An animal holds `factor` × length ** `exponent` of carbon. Papers differ in units, so both are asked for."""

    factor: Positive
    exponent: Annotated[float, Meta(gt=0, le=5)]
    length_unit: Literal["mm", "cm"]
    carbon_unit: Literal["ug", "µg", "mg", "g"]
    # To be cited in the methods paragraph.
    source: str | None = None


class Taxon(Settings, frozen=True, kw_only=True):
    """What a label of the model or the reviewer is called in the World Register of Marine Species."""

    label: str
    # A well-known label needs none.
    scientific_name: str = ""
    aphia_id: Count | None = None
    # Its display name on the EcoTaxa server, where that differs.
    ecotaxa_name: str | None = None
    carbon: CarbonRelation | None = None


class Metadata(Settings, frozen=True, kw_only=True):
    """Where the instrument was, and whom to credit."""

    # The stem of every identifier in the exports.
    deployment_id: Annotated[str, Meta(max_length=100)] | None = None
    title: str | None = None
    summary: str | None = None
    institution: str | None = None
    project: str | None = None
    contact_name: str | None = None
    contact_email: Annotated[str, Spelled(_parse_email)] | None = None
    license: Annotated[str, Spelled(_parse_licence)] | None = None
    latitude_deg: Annotated[float, Spelled(parse_latitude_deg, "_deg")] | None = None
    longitude_deg: Annotated[float, Spelled(parse_longitude_deg, "_deg")] | None = None
    # For frames without a measured depth.
    depth_m: Annotated[float, Meta(ge=0, le=11000)] | None = None
    taxa: tuple[Taxon, ...] = ()
