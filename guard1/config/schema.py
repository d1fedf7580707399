"""The whole configuration file."""

from pathlib import Path

from guard1.config.reader import read_settings
from guard1.config.recognition import RecognitionSettings
from guard1.config.site import Calibration, Metadata
from guard1.config.values import Settings, Zone


class Config(Settings, frozen=True, kw_only=True):
    # The zone of the times in EXIF data and in file names.
    camera_time_zone: Zone = "UTC"
    recognition: RecognitionSettings = RecognitionSettings()
    calibration: Calibration = Calibration()
    metadata: Metadata = Metadata()


def load_config(path: Path | str) -> Config:
    return read_settings(Path(path), Config)
