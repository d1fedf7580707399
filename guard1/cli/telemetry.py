"""Commands for the shore's end of the link."""

import sys
import time
from pathlib import Path

import click


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(allow_dash=True, path_type=Path))
@click.option("--table", type=click.Choice(["counts", "health", "alerts"]), default="counts", help="What to list.")
def decode(files: tuple[Path, ...], table: str) -> None:
    """Turn received packets into CSV. FILES are .sbd files, hex or SMS text, or folders of them, in any order.

    Alerts, gaps and damaged packets are reported on standard error.
    """
    from guard1.errors import InputError
    from guard1.telemetry.received import read_packets
    from guard1.telemetry.series import remarks, write_table

    reception = read_packets(files)
    if not reception.packets:
        cause = reception.damaged[0] if reception.damaged else "There are no files."
        raise InputError(f"No sound packet was found. {cause} Give .sbd files, hex or SMS text as they were received.")
    write_table(reception.packets, table, sys.stdout)
    sys.stdout.flush()
    for remark in remarks(reception):
        click.echo(remark, err=True)


@click.command()
@click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
@click.argument("name", metavar="COMMAND")
@click.argument("value", nargs=-1)
@click.option("--hex", "as_hex", is_flag=True, help="Print it in hex, as some satellite services ask.")
def sign(config_path: Path, name: str, value: tuple[str, ...], as_hex: bool) -> None:
    """Print a signed command, to be sent to the instrument that runs CONFIG.

    \b
    interval 10 min   shoot at this interval; `default` goes back to CONFIG's
    pause 2 days      take no frames for this long
    resume            end a pause
    bloom 2.5         alert at this many animals a frame; or `default`
    """
    from guard1.config.schema import load_config
    from guard1.telemetry import commands

    command = commands.parse_command(name.lower(), " ".join(value).lower(), int(time.time()))
    text = commands.sign(load_config(config_path), command)
    click.echo(text.encode().hex() if as_hex else text)
    click.echo(f"The instrument will answer with the alert command-accepted, serial number {command.serial}.", err=True)


COMMANDS = (decode, sign)
