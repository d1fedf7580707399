"""The sections that describe the devices. Pins are BCM GPIO numbers."""

from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta

from guard1.config.values import Count, Duration, FilePath, NotNegative, Positive, PositiveDuration, Settings

Pin = Annotated[int, Meta(ge=2, le=27)]
Address = Annotated[int, Meta(ge=0x08, le=0x77)]

# The MS5837-30BA measures up to 30 bar absolute.
DEPTH_RATING_M = 287


class BoardSettings(Settings, frozen=True, kw_only=True):
    pin_library: Literal["lgpio", "rpi-gpio"] = "lgpio"
    i2c_bus: Annotated[int, Meta(ge=0)] = 1


class Exposure(Settings, frozen=True, kw_only=True):
    """The limits of each tier of metering: exposure time, then ISO, then aperture, and the flash last."""

    shortest_s: PositiveDuration = 1 / 1000
    longest_s: PositiveDuration = 1 / 60
    base_iso: Annotated[int, Meta(ge=25, le=25600)] = 100
    max_iso: Annotated[int, Meta(ge=25, le=25600)] = 800
    f_number: Annotated[float, Meta(ge=1, le=32)] = 5.6
    widest_f_number: Annotated[float, Meta(ge=1, le=32)] = 2.8
    flash: bool = True

    def __post_init__(self) -> None:
        if not self.shortest_s <= self.longest_s <= 4:
            raise ValueError("longest must be no shorter than shortest, and at most 4 s.")
        if self.base_iso > self.max_iso:
            raise ValueError("base_iso must not be above max_iso.")
        if self.widest_f_number > self.f_number:
            raise ValueError("widest_f_number must not be above f_number: a wider aperture has a smaller number.")


class CameraSettings(Settings, frozen=True, kw_only=True):
    driver: Literal["chdk", "folder", "serial"]
    keep_originals: bool = False
    # chdk
    mode: Literal["triggered", "autonomous"] | None = None
    zoom_step: Annotated[int, Meta(ge=0, le=300)] = 0
    focus_mm: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    exposure: Exposure = Exposure()
    power_pin: Pin | None = None
    # Whether the switch passes power while its pin is low or undriven, and cuts it while the pin is high.
    power_normally_on: bool = False
    restart_every_s: PositiveDuration = 7 * 86400.0
    # folder
    folder: FilePath | None = None
    settle_s: Duration = 60.0
    # serial
    port: str | None = None
    baud: Count = 115200

    @property
    def triggered(self) -> bool:
        """Whether the board fires each shot."""
        return self.driver == "chdk" and self.mode != "autonomous"

    @property
    def off_between_wakes(self) -> bool:
        return self.power_pin is not None and not self.power_normally_on

    def __post_init__(self) -> None:
        owners = {"mode": "chdk", "focus_mm": "chdk", "power_pin": "chdk", "folder": "folder", "port": "serial"}
        for key, owner in owners.items():
            if getattr(self, key) is not None and owner != self.driver:
                raise ValueError(f"{key} belongs to the {owner} driver. Remove it, or change the driver.")
            if getattr(self, key) is None and owner == self.driver != "chdk":
                raise ValueError(f"the {owner} driver needs a {key}.")
        if self.driver == "serial" and self.keep_originals:
            raise ValueError("keep_originals has no effect on a serial bridge, which decides for itself. Remove it.")
        if self.off_between_wakes and not self.triggered:
            raise ValueError(
                "an autonomous camera must keep its power while the board is off. "
                "Fit a switch that is normally on and set power_normally_on, or remove power_pin."
            )


class LampSettings(Settings, frozen=True, kw_only=True):
    pin: Pin
    warm_up_s: Duration = 0.2
    max_on_s: PositiveDuration = 15.0
    on_below_lux: NotNegative = 50.0
    off_above_lux: NotNegative = 100.0

    def __post_init__(self) -> None:
        if self.on_below_lux > self.off_above_lux:
            raise ValueError("on_below_lux must not be above off_above_lux.")
        if not self.warm_up_s + 2 <= self.max_on_s <= 120:
            raise ValueError("max_on must be at least 2 s longer than warm_up, and at most 2 min.")


class LightSensorSettings(Settings, frozen=True, kw_only=True):
    driver: Literal["bh1750", "tsl2591", "comparator"]
    address: Address | None = None
    pin: Pin | None = None
    dark_when: Literal["high", "low"] = "high"

    def __post_init__(self) -> None:
        if (self.driver == "comparator") != (self.pin is not None):
            raise ValueError("a comparator needs a pin, and the other drivers take none.")


class DepthSensorSettings(Settings, frozen=True, kw_only=True):
    driver: Literal["ms5837"]
    surface_mbar: Annotated[float, Meta(ge=500, le=1200)] = 1013.25
    water_density: Annotated[float, Meta(ge=990, le=1300)] = 1029.0


class BatteryMonitorSettings(Settings, frozen=True, kw_only=True):
    driver: Literal["ina219"]
    address: Address = 0x40
    shunt_ohm: Positive = 0.1
    # The voltage when full, when empty, and optionally at even steps of charge between them.
    discharge_v: tuple[Positive, ...]
    max_stretch: Count = 6

    @property
    def shutdown_v(self) -> float:
        return self.discharge_v[-1]

    def __post_init__(self) -> None:
        if len(self.discharge_v) < 2 or any(higher <= lower for higher, lower in pairwise(self.discharge_v)):
            raise ValueError("discharge_v must list falling voltages from full to empty, such as [13.4, 13.0, 11.5].")
        if self.discharge_v[0] > 26:
            raise ValueError("discharge_v goes past the 26 V that an INA219 can measure.")


class BatterySettings(Settings, frozen=True, kw_only=True):
    capacity_wh: Positive
    monitor: BatteryMonitorSettings | None = None


class LeakProbeSettings(Settings, frozen=True, kw_only=True):
    pin: Pin
    wet_when: Literal["high", "low"] = "high"


class TimerSettings(Settings, frozen=True, kw_only=True):
    driver: Literal["resident", "rtc", "witty-pi-4", "external"] = "resident"
    rtc: FilePath = "/sys/class/rtc/rtc0"
    done_pin: Pin | None = None
    # The board halts only if the alarm is at least this far off, so that it cannot pass during shutdown.
    margin_s: PositiveDuration = 60.0
    maintenance_pin: Pin | None = None
    maintenance_file: FilePath | None = None

    def __post_init__(self) -> None:
        if (self.driver == "external") != (self.done_pin is not None):
            raise ValueError("an external timer needs a done_pin, and the other drivers take none.")
        if self.margin_s < 20:
            raise ValueError("margin must be at least 20 s: the board needs that long to shut down.")
