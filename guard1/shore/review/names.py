"""The names that a review offers. Each is saved when it is first offered, and keeps its key from then on."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping

from guard1.errors import InputError
from guard1.logbook.labels import OTHER, UNSURE, AnimalName
from guard1.shore.deployment import Deployment

# Exports call the total of several taxa "all".
_TAKEN = (OTHER, UNSURE, "all")
_LONGEST = 100


def opening_names(
    deployment: Deployment, names: Mapping[str, bool | None], ask: Callable[[str], bool] | None
) -> list[AnimalName]:
    """What the labels file lacks: the model's own names, and `names`. `ask` settles whether one is gelatinous."""
    known = deployment.labels.gelatinous
    answers = [AnimalName(label=name, gelatinous=True) for name in deployment.taxa if name not in known]
    given = {name.strip(): gelatinous for name, gelatinous in names.items()}
    for name, gelatinous in (dict.fromkeys(deployment.unexplained_names()) | given).items():
        if gelatinous is False and name in deployment.taxa:
            raise InputError(f"The model counts {name}, so it cannot be left out. Train a model that does not.")
        if name in ("", OTHER, UNSURE, *deployment.taxa) or (name in known and gelatinous in (None, known[name])):
            continue
        if gelatinous is None:
            if not ask:
                raise InputError(f"Is '{name}' gelatinous? Say so with --jelly '{name}' or --not-jelly '{name}'.")
            gelatinous = ask(name)
        answers.append(AnimalName(label=name, gelatinous=gelatinous))
    return answers


def typed_name(text: str, known: Iterable[str]) -> str:
    """A new name as it was typed in the page, tidied."""
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if not 0 < len(name) <= _LONGEST or not name.isprintable():
        raise InputError(f"A name needs 1 to {_LONGEST} printable characters.")
    for other in (*known, *_TAKEN):
        if other.casefold() == name.casefold():
            raise InputError(f"The name '{other}' is already in use.")
    return name
