"""A deployment rehearsed: the real daemon and drivers, on emulated devices and a virtual clock."""

import csv
import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from guard1.config.mission import DAY_S
from guard1.config.schema import Config, instrument_parts
from guard1.config.values import suggest
from guard1.errors import InputError, LogError
from guard1.files import without_syncs
from guard1.logbook.schema import TRUTH_NAME
from guard1.mission.count.counting import Analyse
from guard1.mission.daemon import Outcome, run_until_halt
from guard1.mission.status import Status, read_status
from guard1.mission.wake import Mission
from guard1.records import iso_time
from guard1.sim.emulators.board import EmulatedBoard, Photograph
from guard1.sim.emulators.card import CameraCard
from guard1.sim.emulators.clock import PowerCut
from guard1.sim.faults import FAULTS
from guard1.sim.sea.scenes import Sea
from guard1.telemetry.received import read_packets
from guard1.telemetry.wording import so_many

# The instrument is switched on this long before a mission with a set start.
_ON_DECK_S = 300


class Simulation:
    """Boots, runs and halts a mission on an emulated board.

    `card` is the emulated camera's. The configuration's data folder is written for real.
    """

    def __init__(
        self, config: Config, card: CameraCard, start_s: float, sea: Sea, analyse: Analyse | None = None
    ) -> None:
        camera = instrument_parts(config)[1]
        # A rehearsal must not take, or be swayed by, anything outside its own folders.
        camera = replace(camera, folder=str(card.root)) if camera.folder else camera
        self.config = replace(config, camera=camera, timer=replace(config.timer, maintenance_file=None))
        self.board = EmulatedBoard(self.config, sea, card, start_s)
        self._analyse = analyse
        # When the board starts next, or None while it is up.
        self._boots_s: float | None = start_s

    def mission(self) -> Mission:
        spend = partial(self.board.spend, self.config.power.analysis_per_frame_s, "analysis")
        return Mission(self.config, self.board, analyse=self._analyse, on_analysed=spend)

    def run_until(self, end_s: float, on_wake: Callable[[], None] = lambda: None) -> None:
        """Returns at the first pause at or after that time, or when the battery is flat."""
        board, clock = self.board, self.board.clock

        def stop() -> bool:
            on_wake()
            return clock.true_s >= end_s or board.is_flat

        while not stop():
            try:
                if self._boots_s is not None:
                    clock.sleep(min(self._boots_s, end_s) - clock.true_s)
                    if self._boots_s + self.config.power.boot_s + 3 >= end_s:
                        clock.sleep(end_s - clock.true_s)
                        return
                    self._boots_s = None
                    board.boot()
                with self.mission() as mission:
                    outcome = run_until_halt(mission, stop)
                if outcome is Outcome.HALT:
                    board.spend(self.config.shutdown_s, "shutting down")
                    self._boots_s = clock.true_s + (board.power_off() or math.inf)
                elif outcome is Outcome.MISSION_OVER:
                    clock.sleep(end_s - clock.true_s)
            except PowerCut as cut:
                self.cut_power(cut.outage_s)

    def cut_power(self, outage_s: float) -> None:
        """To the board and the camera, once the daemon has been stopped."""
        self._boots_s = self.board.clock.true_s + (self.board.lose_power(outage_s) or math.inf)

    def recover(self) -> None:
        """As on deck: whatever is still on the camera is collected, counted and sent."""
        self.board.stop_camera()
        self.board.profile.on_deck = bool(self.config.telemetry)
        if self._boots_s is not None:
            self._boots_s = None
            self.board.clock.reboot()
        with suppress(PowerCut), self.mission() as mission:
            if not mission.scheduler.has_ended:
                mission.collect_now()
            mission.report_now()
            if self.board.host:
                self.board.host.empty_on_deck(mission.idle)


@contextmanager
def emulated_mission(config: Config) -> Iterator[Mission]:
    """On a board that has just booted, at this time of day, with folders that are thrown away."""
    with tempfile.TemporaryDirectory() as scratch, without_syncs():
        config, now_s = replace(config, data_folder=f"{scratch}/data"), time.time()
        # The sea is at the height of a bloom, so that there is something to see.
        simulation = Simulation(config, CameraCard(Path(scratch, "card")), now_s, Sea(0, start_s=now_s - 0.7 * DAY_S))
        simulation.board.boot()
        with simulation.mission() as mission:
            yield mission


class Rehearsal(NamedTuple):
    days: float
    photographs: int
    true_animals: int
    used_wh: dict[str, float]
    battery_flat: bool
    status: Status
    # What the station received. Empty without telemetry.
    ashore: str

    def text(self) -> str:
        status = self.status
        energy = ", ".join(f"{part} {wh:.1f}" for part, wh in sorted(self.used_wh.items(), key=lambda item: -item[1]))
        lines = [
            f"Days:    {self.days:.4g} simulated" + (", until the battery was flat" if self.battery_flat else ""),
            f"Frames:  {status.frames} logged of {self.photographs} taken, {status.frames - status.judged} not judged",
            f"Animals: {status.animals} counted, {self.true_animals} true",
            *([f"Ashore:  {self.ashore}"] if self.ashore else []),
            f"Energy:  {sum(self.used_wh.values()):.1f} Wh ({energy})",
            f"Health:  {status.health}",
            *(f"Fault:   {part}: {cause}" for part, cause in status.faults.items()),
        ]
        return "\n".join(lines)


@without_syncs()
def simulate(
    config: Config,
    days: float,
    out: Path,
    *,
    faults: Sequence[tuple[str, float]] = (),
    seed: int = 0,
    cycle_days: float = 1,
    size_px: tuple[int, int] = (640, 480),
    progress: Callable[[float], None] = lambda days_done: None,
) -> Rehearsal:
    """Write a deployment folder, with the true counts in truth.csv. Each fault is a name and the day it strikes.

    A float surfaces every `cycle_days`. What a modem or a host sends lands in the folder `received`.
    """
    config = replace(config, data_folder=str(out.absolute()))
    instrument_parts(config)
    for name, _ in faults:
        if name not in FAULTS:
            raise InputError(f"'{name}' is not a fault. {suggest(name, list(FAULTS))}")
    if out.exists() and any(out.iterdir()):
        raise LogError(f"{out} is not empty. Simulated frames must not mix with others: give a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    start_s = (
        config.mission.start_s or min(time.time(), (config.mission.end_s or math.inf) - days * DAY_S) // DAY_S * DAY_S
    )
    taken = animals = 0
    with tempfile.TemporaryDirectory() as card, (out / TRUTH_NAME).open("w", encoding="utf-8", newline="") as file:
        truth = csv.writer(file, lineterminator="\n")
        truth.writerow(("time", "animals", "depth_m", "sha256"))
        switched_on_s = start_s - (_ON_DECK_S if config.mission.start_s else 0)
        simulation = Simulation(config, CameraCard(Path(card)), switched_on_s, Sea(seed, *size_px, start_s=start_s))
        board = simulation.board
        board.profile.cycle_s = cycle_days * DAY_S
        # An instrument with a lamp tests itself at its first start, with a shot that is no part of the series.
        self_tests = iter([bool(config.lamp)])

        def note(photograph: Photograph) -> None:
            nonlocal taken, animals
            if not next(self_tests, False):
                taken, animals = taken + 1, animals + photograph.animals
                truth.writerow(
                    (iso_time(photograph.time_s), photograph.animals, round(photograph.depth_m, 2), photograph.sha256)
                )

        board.on_photograph = note
        for name, day in faults:
            board.clock.after(start_s + day * DAY_S - switched_on_s, partial(FAULTS[name], board))
        # A mission that ends with the rehearsal is given the moment that it needs to say so.
        end_s = start_s + days * DAY_S
        simulation.run_until(
            end_s + (_ON_DECK_S if end_s == config.mission.end_s else 0),
            lambda: progress((board.clock.true_s - start_s) / DAY_S),
        )
        used_wh, days_done, flat = dict(board.used_wh), min((board.clock.true_s - start_s) / DAY_S, days), board.is_flat
        if not flat:
            simulation.recover()
    ashore = _ashore(board.station.folder) if config.telemetry else ""
    return Rehearsal(days_done, taken, animals, used_wh, flat, read_status(out, board.clock.now_s()), ashore)


def _ashore(received: Path) -> str:
    packets = read_packets([received]).packets if received.exists() else []
    bins = [each for packet in packets if packet.counts for each in packet.counts.bins]
    frames, animals = sum(each.usable + each.unusable for each in bins), sum(each.count for each in bins)
    alerts = sum(packet.alert is not None for packet in packets)
    return (
        f"{animals} animals in {frames} frames, and {so_many(alerts, 'alert')}, from {so_many(len(packets), 'packet')}"
    )
