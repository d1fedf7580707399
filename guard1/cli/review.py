"""After recovery: the review page."""

import sys
from pathlib import Path

import click

from guard1.cli.shore import folder_argument, labels_option, recovery_option
from guard1.errors import needs_extra


@click.command()
@folder_argument
@labels_option
@click.option("--label", "names", multiple=True, metavar="NAME", help="Offer this animal too, and ask if it counts.")
@click.option("--jelly", multiple=True, metavar="NAME", help="Offer this gelatinous animal too.")
@click.option("--not-jelly", multiple=True, metavar="NAME", help="Offer this animal too, but never count it.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1. 0 takes any free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page, when run from a terminal.")
@recovery_option
def review(
    folder: Path,
    labels: Path | None,
    names: tuple[str, ...],
    jelly: tuple[str, ...],
    not_jelly: tuple[str, ...],
    port: int,
    browser: bool,
    recovery: Path | None,
) -> None:
    """Label crops and frames in a local page, to correct the counts or to train a model."""
    with needs_extra("shore"):
        from guard1.shore.review.server import listen
        from guard1.shore.review.session import open_session

    def ask(name: str) -> bool:
        return click.confirm(f"Is '{name}' gelatinous, and so part of the abundance?", default=None, err=True)

    if both := set(jelly) & set(not_jelly):
        raise click.UsageError(f"'{min(both)}' is given with both --jelly and --not-jelly.")
    offered = dict.fromkeys(names) | dict.fromkeys(jelly, True) | dict.fromkeys(not_jelly, False)
    at_terminal = sys.stdin.isatty()
    session = open_session(folder, recovery=recovery, labels=labels, names=offered, ask=ask if at_terminal else None)
    server = listen(session, port)
    address = f"http://127.0.0.1:{server.port}/"
    click.echo(address)
    if missing := session.catalogue.missing:
        click.echo(
            f"Images that cannot be shown, because they are gone: {len(missing)}, such as {min(missing)}", err=True
        )
    click.echo(f"Open that address. Each label is saved at once to {session.path}. Stop with Ctrl-C.", err=True)
    if browser and sys.stdout.isatty():
        click.launch(address)
    server.serve_forever()


COMMANDS: tuple[click.Command, ...] = (review,)
