"""Commands that make recognisers and measure them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from guard1.config.vision import Polarity
from guard1.errors import InputError, needs_extra
from guard1.training.options import METHODS, Options, Pool, Segmentation

_Command = TypeVar("_Command", bound=Callable[..., None])
_FILE = click.Path(dir_okay=False, path_type=Path)
_DATA = click.argument("data", type=click.Path(path_type=Path))
_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_GENERATIONS = click.IntRange(1, 100_000)


def _together(*options: Callable[[_Command], _Command]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


# Each of these is a field of Options.
_IGNORE = click.option("--ignore", multiple=True, metavar="LABELS", help="Labels to leave out altogether.")
_LABELS = click.option("--labels", type=_FILE, help="A deployment's labels, if guard1 review saved them elsewhere.")
_JOBS = click.option("--jobs", type=click.IntRange(1, 1024), help="Cores to use.  [default: all]")
_GROUP_BY = click.option(
    "--group-by", metavar="HOW", help="Never split an image, clip, day, folder or a pattern's match."
)
_SEED = click.option("--seed", type=click.IntRange(0, 2**31), default=0)
_reading = _together(
    click.option("--positive", multiple=True, metavar="LABELS", help="The labels to count: a,b or 'hydro*'."),
    _IGNORE,
    _LABELS,
    click.option("--polarity", type=click.Choice(get_args(Polarity)), help="Animals against their background."),
    _JOBS,
)
_learning = _together(
    click.option("--segmentation", type=click.Choice(get_args(Segmentation)), help="[default: to suit the data]"),
    _GROUP_BY,
    _SEED,
)


@click.command()
@_DATA
@click.option("--method", type=click.Choice(list(METHODS)), default="cascade")
@click.option("--out", type=_FILE, help="The model file to write.  [default: model.json, if there is none]")
@_reading
@_learning
@click.option(
    "--epochs", type=click.IntRange(1, 100_000), help="Networks: passes over the data.  [default: by its size]"
)
@click.option(
    "--start",
    metavar="MODEL",
    help="Adapt this model, or train its network further.  [default for a deployment: cascade]",
)
@click.option(
    "--width", type=click.FloatRange(0.01, 2), help="Detectors: 1 gives the paper's channels.  [default: 0.1875]"
)
@click.option(
    "--size", type=click.IntRange(64, 2048), help="Detectors: input in pixels.  [default: 320; for specimens 192]"
)
@click.option("--pool", type=click.Choice(get_args(Pool)), default="boosted", help="gp: how the runs are made.")
@click.option("--members", type=click.IntRange(1, 1000), help="gp: the most formulas.  [default: by DATA; paper: 3]")
@click.option("--generations", type=_GENERATIONS, help="gp: for each run.  [default: 25; paper: 500]")
def train(data: Path, method: str, out: Path | None, **options: Any) -> None:
    """Train a recogniser on labelled data.

    DATA is class folders of crops, frames with VOC, COCO or YOLO boxes, an EcoTaxa export, a CSV table of features, or
    a deployment labelled with guard1 review. If a detector's training is stopped, the same command resumes it.
    """
    with needs_extra("train"):
        from guard1.recognition.files import save_model
        from guard1.training.describe import before_and_after, metrics_table
        from guard1.training.train import train

    if out is None:
        out = Path("model.json")
        if out.exists():
            raise InputError(f"{out} exists already. Name the new model with --out.")
    _check_writable(out, data, options["labels"])
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    trained = train(data, method, Options(**options, checkpoint=checkpoint))
    model, metrics, start_metrics = trained
    save_model(model, out)
    if METHODS[method].detector:
        checkpoint.unlink(missing_ok=True)
    if metrics:
        click.echo(before_and_after(start_metrics, metrics) if start_metrics else metrics_table({"": metrics}))
    click.echo(model.card.notes)
    click.echo(f"Model: {out}")
    if trained.is_no_better:
        click.echo("It is not recommended. Keep the earlier model, or label more and train again.")


@click.command()
@click.argument("model")
@_DATA
@_JSON
@_reading
def evaluate(model: str, data: Path, as_json: bool, **options: Any) -> None:
    """Measure a model on labelled data.

    MODEL is a file from guard1 train, or a shipped model: cascade or ensemble. DATA is as for guard1 train.
    """
    with needs_extra("train"):
        from guard1.training.describe import metrics_table
        from guard1.training.evaluation import evaluate

    metrics = evaluate(model, data, Options(**options))
    click.echo(_json(metrics) if as_json else metrics_table({"": metrics}))


@click.command()
@_DATA
@_JSON
@click.option("--plot", type=_FILE, default="feature-occurrence.png", help="A .png, .svg or .pdf file.")
@_reading
@_learning
@click.option("--per-class", type=click.IntRange(10), default=211, help="The most examples of each class.")
@click.option("--folds", type=click.IntRange(2, 100), default=10)
@click.option("--subsamples", type=click.IntRange(1, 100), default=10, help="Runs on each fold.")
@click.option("--generations", type=_GENERATIONS, default=500, help="For each run of gp.")
def compare(data: Path, as_json: bool, plot: Path, per_class: int, folds: int, subsamples: int, **options: Any) -> None:
    """Compare elastic net, SVM and GP as the GUARD1 paper does.

    DATA is as for guard1 train.
    """
    with needs_extra("train"):
        from guard1.training.comparison import compare
        from guard1.training.comparison_report import comparison_text, plot_occurrence

    if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot {plot} is no kind of picture. End it in .png, .svg or .pdf.")
    _check_writable(plot, data)
    comparison = compare(data, Options(**options), per_class=per_class, folds=folds, subsamples=subsamples)
    click.echo(_json(comparison._asdict()) if as_json else comparison_text(comparison))
    plot_occurrence(comparison, plot)
    click.echo(f"Plot: {plot}", err=True)


@click.command()
@_DATA
@click.option("--out", type=click.Path(path_type=Path), help="A new folder.  [default: DATA's name + -augmented]")
@click.option("--taxa", "positive", multiple=True, metavar="LABELS", help="Top up only these.  [default: all rare]")
@_IGNORE
@_LABELS
@_JOBS
@_GROUP_BY
@_SEED
@click.option("--epochs", type=click.IntRange(1, 100_000), help="Passes over the rare animals.  [default: about 40]")
def augment(data: Path, out: Path | None, **options: Any) -> None:
    """Top up rare taxa with images from a CycleGAN.

    DATA is images, as for guard1 train. It is left as it is: the new folder holds a copy, with the generated images.
    """
    with needs_extra("deep"):
        from guard1.training.cyclegan.augment import augment
        from guard1.training.data.dataset import CONTACT_SHEET
        from guard1.training.describe import table

    if out is None:
        here = data.resolve().parent if Path.cwd().is_relative_to(data.resolve()) else Path()
        out = here / f"{data.resolve().stem}-augmented"
    _check_writable(out, data)
    taxa = augment(data, out, Options(**options))
    click.echo(table([["taxon", "real", "generated"], *([label, *map(str, counts)] for label, counts in taxa.items())]))
    click.echo(f"Data: {out}\nContact sheet: {out / CONTACT_SHEET}")


@click.command()
@click.argument("model")
def describe(model: str) -> None:
    """Print a model's card, and its formulas or weights.

    MODEL is a file from guard1 train, or a shipped model: cascade or ensemble.
    """
    from guard1.recognition.files import load_model
    from guard1.training.describe import describe

    click.echo(describe(load_model(model).model))


def _check_writable(out: Path, *inputs: Path | None) -> None:
    """Finds out before the long work, not after it."""
    import os

    if any(path and path.resolve() == out.resolve() for path in inputs):
        raise InputError(f"{out} is also the input. Give another file to write.")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{out} cannot be written, since {folder} is no writable folder. Give another path.")


def _json(value: object) -> str:
    import json

    return json.dumps(value, indent=1)


COMMANDS = (train, evaluate, compare, augment, describe)
