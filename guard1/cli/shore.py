"""After recovery: report, export and calibrate."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any

import click

from guard1.errors import needs_extra

_RECOVERY_HELP = (
    "What was learnt after recovery: times in the water, clock, track, CTD, calibration, metadata. "
    "[default: DIR/recovery.yaml, if there]"
)
_LABELS_HELP = "The file of review labels. [default: DIR/labels.jsonl]"

folder_argument = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
recovery_option = click.option("--recovery", type=click.Path(path_type=Path), help=_RECOVERY_HELP)
labels_option = click.option("--labels", type=click.Path(path_type=Path), help=_LABELS_HELP)
_folders = click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
_recoveries = click.option(
    "--recovery", "recoveries", multiple=True, type=click.Path(path_type=Path), help=_RECOVERY_HELP
)
_label_files = click.option("--labels", multiple=True, type=click.Path(path_type=Path), help=_LABELS_HELP)
_depth_bin = click.option("--depth-bin", type=float, default=10, metavar="METRES", help="The height of a depth bin.")

Paths = tuple[Path, ...]


@contextmanager
def _deployments(folders: Paths, recoveries: Paths, labels: Paths) -> Iterator[list[Any]]:
    from guard1.shore.deployment import open_deployment

    for option, given in (("--recovery", recoveries), ("--labels", labels)):
        if given and len(given) != len(folders):
            raise click.UsageError(f"Give {option} once for each folder, in their order, or not at all.")
    with ExitStack() as stack:
        yield [
            stack.enter_context(open_deployment(folder, recovery=recovery, labels=label_file))
            for folder, recovery, label_file in zip_longest(folders, recoveries, labels)
        ]


@click.command()
@_folders
@click.option("--out", type=click.Path(path_type=Path), default="report.html", help="The HTML file to write.")
@_depth_bin
@_recoveries
@_label_files
def report(folders: Paths, out: Path, depth_bin: float, recoveries: Paths, labels: Paths) -> None:
    """Write one HTML file, which opens offline, about a deployment or about several side by side."""
    from guard1.shore.report import write_comparison, write_report

    with _deployments(folders, recoveries, labels) as deployments:
        if len(deployments) == 1:
            write_report(deployments[0], out, depth_bin)
        else:
            write_comparison(deployments, out, depth_bin)
    click.echo(out)


@click.command()
@_folders
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["csv", "netcdf", "ecotaxa", "darwin-core", "coco", "figures"], case_sensitive=False),
    required=True,
    help="Only figures can be of several deployments.",
)
@click.option(
    "--out", type=click.Path(path_type=Path), required=True, help="The file to write, or the figures' folder."
)
@click.option(
    "--by",
    type=click.Choice(
        ["hour", "day", "depth", "hour-of-day", "day-night", "deployment", "object"], case_sensitive=False
    ),
    default="hour",
    help="What a row stands for. csv takes any; netcdf and darwin-core take hour or day.",
)
@_depth_bin
@_recoveries
@_label_files
def export(
    folders: Paths, format_name: str, out: Path, by: Any, depth_bin: float, recoveries: Paths, labels: Paths
) -> None:
    """Write abundance, detections or figures for a spreadsheet, a data centre, a paper or another tool."""
    from guard1.shore import exports

    with needs_extra("shore"), _deployments(folders, recoveries, labels) as deployments:
        notes = exports.export(deployments, format_name, out, by, depth_bin)
    for note in notes:
        click.echo(note, err=True)
    click.echo(out)


@click.command()
@click.argument("images", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--square-mm",
    type=click.FloatRange(0.1, 1000),
    help="The side of one square. With it, each board's range and scale are given too.",
)
def calibrate(images: tuple[Path, ...], square_mm: float | None) -> None:
    """Find the field of view and the scale from pictures of a chessboard taken in water, and print the YAML."""
    from guard1.shore import chessboard

    text, notes = chessboard.calibrate(images, square_mm)
    for note in notes:
        click.echo(note, err=True)
    click.echo(text)


COMMANDS: tuple[click.Command, ...] = (report, export, calibrate)
