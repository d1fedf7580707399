"""The `calibration` and `metadata` sections: what turns counts into published abundance."""

from guard1.config.values import Settings


class Calibration(Settings, frozen=True, kw_only=True):
    """Nothing here has a default value: a guess would give wrong concentrations."""


class Metadata(Settings, frozen=True, kw_only=True):
    """Where the instrument was, and whom to credit."""
