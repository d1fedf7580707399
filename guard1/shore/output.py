"""Writing a report or an export: whole or not at all, and never over the record."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from guard1.errors import InputError
from guard1.files import replacing
from guard1.logbook.labels import LABELS_NAME
from guard1.logbook.schema import CSV_NAME, DATABASE_NAME, RECOVERY_NAME
from guard1.shore.deployment import Deployment

_RECORD = (DATABASE_NAME, CSV_NAME, LABELS_NAME, RECOVERY_NAME, "images/", "crops/", "damaged-")
# A name that ends in one of these promises that kind of file.
_KINDS = {
    **dict.fromkeys((".html", ".htm"), "html"),
    **{f".{kind}": kind for kind in ("csv", "json", "nc", "zip", "pdf", "svg", "png", "jpg", "docx", "xlsx", "xls")},
}


@contextmanager
def writing_output(out: Path, deployments: Sequence[Deployment], kind: str = "") -> Iterator[Path]:
    """A path to write to, which becomes `out` if all goes well. `kind` is the usual ending of such a file's name."""
    target = out.resolve()
    for deployment in deployments:
        folder = deployment.folder.resolve()
        inside = target.is_relative_to(folder) and target.relative_to(folder).as_posix().lower().startswith(_RECORD)
        if inside or target in [path.resolve() for path in deployment.additions]:
            raise InputError(f"{out} is part of the deployment's record. Give --out another name.")
    if kind and (promised := _KINDS.get(out.suffix.lower(), kind)) != kind:
        hint = (
            " Print it from a browser, or use guard1 export --format figures."
            if (kind, promised) == ("html", "pdf")
            else ""
        )
        raise InputError(f"This is no {promised.upper()} file. Give --out a name that ends in .{kind}.{hint}")
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is not a file. Give --out the name of a file to write.")
    with ExitStack() as stack:
        try:
            partial = stack.enter_context(replacing(target))
            partial.touch()
        except OSError as error:
            raise InputError(f"{out} cannot be written: {error.strerror}. Give --out a path elsewhere.") from error
        yield partial
