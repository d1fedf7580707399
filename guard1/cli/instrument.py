"""Commands that set up, rehearse, run and watch the instrument."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import click

_config_argument = click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
_FOLDER = click.Path(file_okay=False, path_type=Path)


def _echo_event(kind: str, detail: str) -> None:
    click.echo(f"{kind}: {detail}" if detail else kind, err=True)


def _unwind_when_stopped() -> None:
    """Unwinding is what puts the lamp out, also when an SSH connection drops."""
    import signal

    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(128 + signal.SIGTERM))


@contextmanager
def _progress_in_days(days: float) -> Iterator[Callable[[float], None]]:
    from tqdm import tqdm

    with tqdm(total=round(days * 24), desc="Simulated hours", unit="h", leave=False, disable=None) as bar:

        def show(days_done: float) -> None:
            bar.update(int(min(max(days_done, 0), days) * 24) - bar.n)

        yield show


class _Days(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # No comparison catches nan, so a plain range lets it through.
        if math.isnan(days := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number of days.", param, ctx)
        return days


def _timed_fault(fault: str, days: float) -> tuple[str, float]:
    name, _, day = fault.partition("@")
    try:
        return name, _Days(0, days)(day) if day else days / 2
    except click.BadParameter:
        mend = f"After the @, give a day from 0 to {days:g}, as in {name}@{days / 2:g}."
        raise click.BadParameter(f"{fault}. {mend}", param_hint="--fault") from None


@click.command()
@click.option("--out", type=_FOLDER, help="A new folder for the log.  [default: guard1-demo]")
def demo(out: Path | None) -> None:
    """Run one day of a mooring on emulated hardware, and compare its counts with the truth."""
    from itertools import count

    from guard1.sim.demo import run_demo

    names = (Path("guard1-demo" if number == 1 else f"guard1-demo-{number}") for number in count(1))
    with _progress_in_days(1) as progress:
        text = run_demo(out or next(name for name in names if not name.exists()), progress)
    click.echo(text)


@click.command()
@click.argument("config_path", metavar="[CONFIG]", default="guard1.yaml", type=click.Path(path_type=Path))
@click.option(
    "--example",
    type=click.Choice(["mooring", "frugal", "float", "bench"]),
    default="mooring",
    help="Where it will work.",
)
def init(config_path: Path, example: str) -> None:
    """Write a commented configuration to edit. CONFIG is guard1.yaml unless given."""
    from guard1.config.examples import write_example

    write_example(example, config_path)
    click.echo(config_path)
    click.echo(f"Edit it, then run: guard1 plan {config_path}", err=True)


@click.command()
@_config_argument
@click.option("--set-clock", is_flag=True, help="Give a Witty Pi the system's time, even if that sets it back.")
def check(config_path: Path, set_clock: bool) -> None:
    """Test the configuration, every device and one real shot. Ends with go, or with no-go and exit status 1."""
    from guard1.config.schema import load_config
    from guard1.devices.board import LinuxBoard
    from guard1.mission.bench.check import is_go
    from guard1.mission.last_good import keep_as_last_good
    from guard1.mission.wake import Mission

    config, findings = load_config(config_path), []
    with Mission(config, LinuxBoard(config.board)) as mission:
        keep_as_last_good(config_path, config)
        for finding in mission.check(set_clock=set_clock):
            click.echo(f"{finding.grade:<5} {finding.part:<13} {finding.detail}")
            findings.append(finding)
    click.echo("go" if is_go(findings) else "no-go")
    raise SystemExit(0 if is_go(findings) else 1)


@click.command()
@_config_argument
@click.option("--bench", metavar="DIR", type=_FOLDER, help="A deployment folder, whose measured figures are used.")
def plan(config_path: Path, bench: Path | None) -> None:
    """Forecast energy, storage and airtime. The exit status is 1 if the battery or the disk falls short of the end."""
    from guard1.config.schema import load_config
    from guard1.logbook.schema import TRUTH_NAME
    from guard1.mission.bench.measured import read_bench_log
    from guard1.mission.plan import make_plan

    forecast = make_plan(load_config(config_path), time.time(), read_bench_log(bench) if bench else None)
    click.echo(forecast.text())
    if bench and (bench / TRUTH_NAME).exists():
        click.echo(f"{bench} is a simulation, so none of its figures was measured. Do not plan by them.", err=True)
    raise SystemExit(1 if forecast.falls_short else 0)


@click.command()
@_config_argument
@click.option("--port", type=click.IntRange(0, 65535), default=8001, help="On 127.0.0.1. With 0, any free one.")
@click.option("--simulate", "emulated", is_flag=True, help="Use emulated devices and a drawn sea.")
def preview(config_path: Path, port: int, emulated: bool) -> None:
    """Serve a live page for aiming and focusing, with the detections and the sensors. Nothing is logged."""
    from guard1.config.schema import load_config
    from guard1.devices.board import LinuxBoard
    from guard1.mission.bench.preview_server import PreviewServer
    from guard1.mission.wake import Mission

    config = load_config(config_path)
    _unwind_when_stopped()
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        server = stack.enter_context(PreviewServer(port))
        if emulated:
            from guard1.sim.simulation import emulated_mission

            mission = stack.enter_context(emulated_mission(config))
        else:
            mission = stack.enter_context(Mission(config, LinuxBoard(config.board)))
        looks = mission.preview()
        click.echo(f"http://127.0.0.1:{server.server_port}/")
        server.run(looks)


@click.command("new-deployment")
@_config_argument
def new_deployment(config_path: Path) -> None:
    """Move the data folder aside, whole, so that the next start begins a new deployment."""
    from guard1.config.schema import instrument_parts, load_config
    from guard1.mission.bench.new_deployment import move_aside

    place = move_aside(instrument_parts(load_config(config_path))[0], config_path)
    click.echo(f"The earlier deployment is now in {place}." if place else "The data folder is empty already.")


@click.command()
@_config_argument
@click.option("--days", required=True, type=_Days(0, 3660, min_open=True), help="How long to rehearse.")
@click.option("--out", required=True, type=_FOLDER, help="A new folder for the log.")
@click.option(
    "--fault",
    "faults",
    metavar="NAME[@DAY]",
    multiple=True,
    help="Strike halfway, or after DAY days. Repeatable. NAME is camera-hang, camera-unplugged, counter-reset, "
    "bad-image, lamp-dead, sensors-dead, alarm-dead, clock-reset, weak-battery, leak, disk-full, damaged-log, "
    "power-cut, modem-dead, poor-link or cut-mid-send.",
)
@click.option(
    "--width",
    type=click.IntRange(64, 4096),
    default=640,
    help="Of the drawn frames. Smaller is quicker, but hides animals.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Another seed gives another sea.")
@click.option("--cycle-days", type=_Days(0.25, 365), default=1.0, help="How often a float surfaces.")
def simulate(
    config_path: Path, days: float, out: Path, faults: tuple[str, ...], width: int, seed: int, cycle_days: float
) -> None:
    """Rehearse a configuration on emulated devices and a virtual clock."""
    from guard1.config.schema import load_config
    from guard1.sim import simulation

    config = load_config(config_path)
    timed = [_timed_fault(fault, days) for fault in faults]
    with _progress_in_days(days) as progress:
        size_px = (width, width * 3 // 4)
        rehearsal = simulation.simulate(
            config, days, out, faults=timed, seed=seed, cycle_days=cycle_days, size_px=size_px, progress=progress
        )
    click.echo(rehearsal.text())
    click.echo(f"Log:     {out}")


@click.command()
@_config_argument
@click.option("--once", is_flag=True, help="Do what is due, arm the next wake and exit.")
def run(config_path: Path, once: bool) -> None:
    """Run the instrument. If CONFIG has become unusable, the last good one carries on."""
    from guard1.devices.board import LinuxBoard
    from guard1.mission import daemon
    from guard1.mission.last_good import load_or_last_good, note_configuration
    from guard1.mission.wake import Mission

    config, error = load_or_last_good(config_path)
    _unwind_when_stopped()
    with Mission(config, LinuxBoard(config.board), echo=_echo_event) as mission:
        note_configuration(config_path, mission, error)
        if once:
            click.echo(daemon.run_once(mission))
        elif daemon.run_until_halt(mission) is daemon.Outcome.HALT:
            raise SystemExit(daemon.HALT_STATUS)
        else:
            click.echo("The mission is over.")


@click.command("lamp-off")
@_config_argument
def lamp_off(config_path: Path) -> None:
    """Put the lamp out. The service runs this after a crash."""
    from guard1.devices.board import LinuxBoard
    from guard1.devices.power.lamp import Lamp
    from guard1.mission.last_good import load_or_last_good

    config, _ = load_or_last_good(config_path)
    if config.lamp:
        Lamp(LinuxBoard(config.board), config.lamp).off()


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def status(folder: Path) -> None:
    """Show the health and the totals of a deployment folder."""
    from guard1.mission.status import read_status

    click.echo(read_status(folder, time.time()).text())


COMMANDS = (demo, init, check, plan, preview, new_deployment, simulate, run, lamp_off, status)
