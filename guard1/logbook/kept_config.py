"""The copy of the last configuration that worked, which outlives both a broken file and a lost log."""

from contextlib import suppress
from pathlib import Path

import msgspec

from guard1.config.schema import Config

KEPT_NAME = "last-good-config.json"


class Kept(msgspec.Struct):
    # The path of the file that it came from.
    source: str
    config: Config


def read_kept(folder: Path) -> Kept | None:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode((folder / KEPT_NAME).read_bytes(), type=Kept)
    return None
