"""Commands that analyse images taken earlier."""

from pathlib import Path

import click


@click.command()
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder for the log.")
@click.option("--config", "config_path", type=click.Path(path_type=Path), help="YAML settings: masks, time zone, etc.")
@click.option("--model", help="A file from guard1 train, or a shipped model: cascade (the default) or ensemble.")
@click.option("--every", default="1s", metavar="DURATION", help="The spacing of the frames taken from a clip.")
@click.option("--jobs", type=click.IntRange(1, 1024), help="Processes to use.  [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
def process(
    images: Path,
    out: Path,
    config_path: Path | None,
    model: str | None,
    every: str,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Count the animals in a folder of stills or clips, a card or an earlier deployment.

    IMAGES is never altered. Run the same command again to resume, or to add new files.
    """
    from guard1.analysis.archive.sources import describe_passed_over
    from guard1.analysis.process import process
    from guard1.config.schema import load_config
    from guard1.config.values import parse_duration_s

    try:
        every_s = parse_duration_s(every)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--every") from None
    config = load_config(config_path) if config_path else None
    totals = process(images, out, config=config, model=model, jobs=jobs, scheduler=scheduler, every_s=every_s)
    click.echo(f"Frames: {totals.frames} ({totals.new_frames} new, {totals.unjudged} that could not be judged)")
    click.echo(f"Animals: {totals.animals}")
    click.echo(f"Set aside as static: {totals.static}")
    click.echo(f"Counts: {out / 'counts.csv'}")
    click.echo("\n".join(describe_passed_over(totals.passed_over)) or "Nothing was passed over.", err=True)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("frame", type=click.IntRange(1, 2**62))
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .jpg or .png file.")
def annotate(folder: Path, frame: int, out: Path) -> None:
    """Draw what was found in one frame.

    FRAME is the number in the last column of counts.csv. Counted animals are green, unknowns amber, static objects
    blue and rejects grey.
    """
    from guard1.analysis.annotate import annotate_frame

    annotate_frame(folder, frame, out)
    click.echo(out)


COMMANDS = (process, annotate)
