"""What `guard1 simulate --fault` can do to the instrument."""

from collections.abc import Callable

from guard1.config.schema import instrument_parts
from guard1.logbook.schema import DATABASE_NAME
from guard1.sim.emulators.board import EmulatedBoard
from guard1.sim.emulators.clock import PowerCut
from guard1.sim.emulators.usb_port import Hang

_YEAR_2000_S = 946_684_800
_UNPLUGGED_S = 3 * 3600


def _hang_camera(board: EmulatedBoard) -> None:
    board.usb.hang_in_download, board.programs.hangs_next = Hang.UNTIL_POWER_CYCLE, True


def _unplug_camera(board: EmulatedBoard) -> None:
    def plug(plugged: bool) -> None:
        board.usb.plugged = board.programs.plugged = plugged

    plug(False)
    board.clock.after(_UNPLUGGED_S, lambda: plug(True))


def _reset_counter(board: EmulatedBoard) -> None:
    # A camera starts its numbers again between shots, never in the middle of one.
    if board.usb.camera.body.is_shooting:
        board.clock.after(10, lambda: _reset_counter(board))
    else:
        board.card.folder_number, board.card.file_number = 100, 0


def _kill_sensors(board: EmulatedBoard) -> None:
    board.bus.chips = {address: chip for address, chip in board.bus.chips.items() if chip is board.witty}


def _deafen_alarm(board: EmulatedBoard) -> None:
    board.rtc.deaf = board.witty.deaf = True


def _reset_clock(board: EmulatedBoard) -> None:
    # A clock is found reset at a wake. After the daemon has left, only the timer's fallback could help.
    if board.activity in ("shutting down", "board halted"):
        board.clock.after(5, lambda: _reset_clock(board))
    else:
        board.clock.error_s = _YEAR_2000_S - board.clock.true_s


def _fill_disk(board: EmulatedBoard) -> None:
    free_bytes = board.free_bytes(instrument_parts(board.config)[0])
    board.disk.capacity_bytes -= max(free_bytes - board.config.storage.reserve_mb * 1e6, 0)


def _damage_log(board: EmulatedBoard) -> None:
    if (path := instrument_parts(board.config)[0] / DATABASE_NAME).exists():
        with path.open("r+b") as file:
            file.write(b"\xa5" * 200)


def _cut_power(board: EmulatedBoard) -> None:
    raise PowerCut


def _kill_modem(board: EmulatedBoard) -> None:
    if board.modem:
        board.modem.dead = True


def _cut_power_mid_send(board: EmulatedBoard) -> None:
    def strike() -> None:
        board.station.on_attempt = lambda: None
        board.clock.after(2, lambda: _cut_power(board))

    board.station.on_attempt = strike


FAULTS: dict[str, Callable[[EmulatedBoard], None]] = {
    "camera-hang": _hang_camera,
    "camera-unplugged": _unplug_camera,
    "counter-reset": _reset_counter,
    "bad-image": lambda board: setattr(board, "spoil_next_image", True),
    "lamp-dead": lambda board: setattr(board, "lamp_works", False),
    "sensors-dead": _kill_sensors,
    "alarm-dead": _deafen_alarm,
    "clock-reset": _reset_clock,
    "weak-battery": lambda board: setattr(board, "capacity_wh", board.capacity_wh / 2),
    "leak": lambda board: setattr(board, "wet", True),
    "disk-full": _fill_disk,
    "damaged-log": _damage_log,
    "power-cut": _cut_power,
    "modem-dead": _kill_modem,
    "poor-link": lambda board: setattr(board.station, "failure_share", 0.3),
    "cut-mid-send": _cut_power_mid_send,
}
