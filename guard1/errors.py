"""Expected failures. Each message names the cause and the mend, and is shown without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class Guard1Error(Exception):
    """The root of every expected failure."""


class ConfigError(Guard1Error):
    """A configuration that cannot be used."""


class InputError(Guard1Error):
    """Images, labels or packets that cannot be used."""


class ModelError(Guard1Error):
    """A model file that is missing, damaged or from a later release."""


class LogError(Guard1Error):
    """A deployment folder that cannot be read or written."""


class FolderTakenError(LogError):
    """A deployment folder that belongs to another process, or to another kind of work."""


class DamagedLogError(LogError):
    """A log whose contents cannot be trusted, on a disk that may well be sound."""


class DeviceError(Guard1Error):
    """Hardware that is absent, silent or talking nonsense."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional part, so that a missing library says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise Guard1Error(
            f"This needs {error.name}, which is not installed. "
            f"Install guard1[{extra}]: repeat your install command with that extra, as in pip install '.[{extra}]'"
        ) from error
