"""After recovery: report and export."""

from pathlib import Path
from typing import Any

import click

from guard1.errors import needs_extra

folder_argument = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
recovery_option = click.option(
    "--recovery",
    type=click.Path(path_type=Path),
    help="What was learnt after recovery: times in the water, clock, track, calibration, metadata. "
    "[default: DIR/recovery.yaml, if there]",
)
labels_option = click.option(
    "--labels", type=click.Path(path_type=Path), help="The file of review labels. [default: DIR/labels.jsonl]"
)
_depth_bin = click.option("--depth-bin", type=float, default=10, metavar="METRES", help="The height of a depth bin.")


@click.command()
@folder_argument
@click.option("--out", type=click.Path(path_type=Path), default="report.html", help="The HTML file to write.")
@_depth_bin
@recovery_option
@labels_option
def report(folder: Path, out: Path, depth_bin: float, recovery: Path | None, labels: Path | None) -> None:
    """Write one HTML file about a deployment, which opens offline."""
    with needs_extra("shore"):
        from guard1.shore.deployment import open_deployment
        from guard1.shore.report import write_report

    with open_deployment(folder, recovery=recovery, labels=labels) as deployment:
        write_report(deployment, out, depth_bin)
    click.echo(out)


@click.command()
@folder_argument
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["csv", "netcdf", "ecotaxa", "darwin-core", "coco"], case_sensitive=False),
    required=True,
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The file to write.")
@click.option(
    "--by",
    type=click.Choice(["hour", "day", "depth", "hour-of-day", "deployment", "object"], case_sensitive=False),
    default="hour",
    help="What a row stands for. csv takes any; netcdf and darwin-core take hour or day.",
)
@_depth_bin
@recovery_option
@labels_option
def export(
    folder: Path, format_name: str, out: Path, by: Any, depth_bin: float, recovery: Path | None, labels: Path | None
) -> None:
    """Write abundance or detections for a spreadsheet, a data centre or another tool."""
    with needs_extra("shore"):
        from guard1.shore import exports
        from guard1.shore.deployment import open_deployment

        with open_deployment(folder, recovery=recovery, labels=labels) as deployment:
            notes = exports.export(deployment, format_name, out, by, depth_bin)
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
