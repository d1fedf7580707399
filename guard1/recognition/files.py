"""Model files: one JSON document with a format version and a checksum. Nothing in it is ever executed."""

import hashlib
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from guard1.config.recognition import RecognitionSettings
from guard1.config.vision import PAPER
from guard1.errors import ModelError
from guard1.files import write_durably
from guard1.recognition.model import Model

FORMAT_VERSION = 2
MAX_FILE_BYTES = 1_000_000_000
SHIPPED = {name: Path(__file__).with_name("shipped") / f"{name}.json" for name in ("cascade", "ensemble")}


class _Envelope(msgspec.Struct):
    format: Literal["guard1-model"]
    version: int
    sha256: str
    model: msgspec.Raw


class LoadedModel(NamedTuple):
    model: Model
    sha256: str


def save_model(model: Model, path: Path) -> None:
    body = msgspec.json.encode(model)
    envelope = _Envelope("guard1-model", FORMAT_VERSION, hashlib.sha256(body).hexdigest(), msgspec.Raw(body))
    write_durably(path, msgspec.json.format(msgspec.json.encode(envelope), indent=1) + b"\n")


def load_model(source: Path | str) -> LoadedModel:
    """`source` is a model file, or the name of a shipped model."""
    path = Path(source) if Path(source).is_file() else SHIPPED.get(str(source), Path(source))
    if not path.is_file():
        raise ModelError(f"{source} is no file. Give a model written by guard1 train, or one of {', '.join(SHIPPED)}.")
    damaged = f"{path} is damaged or is not a guard1 model ({{}}). Copy it again, or train it again."
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ModelError(damaged.format("it is over 1 GB"))
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
        if envelope.version > FORMAT_VERSION:
            raise ModelError(f"{path} has format {envelope.version}, from a later release. Upgrade guard1.")
        # Without white space, so that changed line ends do no harm.
        body = msgspec.json.format(envelope.model, indent=-1)
        if hashlib.sha256(body).hexdigest() != envelope.sha256:
            raise ModelError(damaged.format("its checksum is wrong"))
        return LoadedModel(msgspec.json.decode(body, type=Model), envelope.sha256)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ModelError(damaged.format(error)) from error


def load_configured(settings: RecognitionSettings) -> LoadedModel:
    """The configured model, with the vision settings that the configuration replaces."""
    model, sha256 = load_model(settings.model_file or SHIPPED[settings.model])
    vision = model.card.vision
    if settings.segmentation == "paper":
        vision = replace(PAPER, standard_area_px=vision.standard_area_px)
    vision = replace(vision, polarity=settings.polarity or model.card.vision.polarity)
    return LoadedModel(replace(model, card=replace(model.card, vision=vision)), sha256)
