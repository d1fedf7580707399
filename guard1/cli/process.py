"""Commands that analyse images taken earlier."""

from pathlib import Path

import click


@click.command()
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder for the log.")
@click.option("--config", "config_path", type=click.Path(path_type=Path), help="YAML settings: masks, time zone, etc.")
@click.option("--model", help="A file from guard1 train, or a shipped model: cascade (the default) or ensemble.")
@click.option("--jobs", type=click.IntRange(1, 1024), help="Processes to use.  [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
def process(
    images: Path, out: Path, config_path: Path | None, model: str | None, jobs: int | None, scheduler: str | None
) -> None:
    """Count the animals in a folder, a card or an earlier deployment.

    IMAGES is never altered. Run the same command again to resume, or to add new files.
    """
    from guard1.analysis.process import process
    from guard1.config.schema import load_config

    config = load_config(config_path) if config_path else None
    totals = process(images, out, config=config, model=model, jobs=jobs, scheduler=scheduler)
    click.echo(f"Frames: {totals.frames} ({totals.new_frames} new, {totals.unjudged} that could not be judged)")
    click.echo(f"Animals: {totals.animals}")
    click.echo(f"Counts: {out / 'counts.csv'}")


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
