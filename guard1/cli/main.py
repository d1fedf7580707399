"""The `guard1` command."""

import atexit
import gc
import os
from typing import Any

import click

from guard1 import __version__
from guard1.cli import instrument, process, review, shore, telemetry, training
from guard1.errors import Guard1Error


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Guard1Error as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from error


def _spare_the_collector() -> None:
    """Searching freshly imported modules for garbage, during the imports and at exit, costs a sixth of a short wake."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="guard1")
@click.pass_context
def main(context: click.Context) -> None:
    """Count gelatinous zooplankton with an autonomous underwater camera. Start with `guard1 demo`."""
    # Idle BLAS threads double the CPU cost of importing numpy, and nothing here gains from them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Training gains nothing from it, and its garbage can hold large tensors.
    if context.invoked_subcommand not in [command.name for command in training.COMMANDS]:
        _spare_the_collector()


for module in (instrument, process, review, shore, telemetry, training):
    for command in module.COMMANDS:
        main.add_command(command)
