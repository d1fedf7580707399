"""The test before sealing: each configured device, the clock, the model, the free space and one real shot."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from guard1.config.mission import DAY_S
from guard1.config.sensors import QUANTITIES, SensorName
from guard1.errors import Guard1Error
from guard1.files import write_durably
from guard1.mission.acquire.battery import charge_share
from guard1.mission.acquire.shoot import Shooter
from guard1.mission.bench.halt_test import HaltTest
from guard1.mission.bench.measured import measured_figures
from guard1.mission.bench.trial import Trial, take_trial
from guard1.mission.context import Context
from guard1.mission.faults import Fault
from guard1.mission.plan import make_plan
from guard1.mission.state import SelfTestState
from guard1.records import iso_time

CHECK_IMAGE = "check.jpg"
# Times and period.
GO_BLINKS, NO_GO_BLINKS = (3, 2.0), (10, 0.4)


class Grade(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


class Finding(NamedTuple):
    part: str
    grade: Grade
    detail: str


_Graded = tuple[Grade, str]
# A part, its test, and whether it is fitted.
_Test = tuple[str, Callable[[], _Graded], object]


def is_go(findings: list[Finding]) -> bool:
    return all(finding.grade is not Grade.FAIL for finding in findings)


def _run(tests: list[_Test]) -> Iterator[Finding]:
    for part, test, is_fitted in tests:
        if is_fitted:
            try:
                yield Finding(part, *test())
            except (Guard1Error, OSError) as error:
                yield Finding(part, Grade.FAIL, str(error))


class SelfTest:
    """Tries each part in turn, and logs the verdict."""

    def __init__(
        self,
        context: Context,
        state: SelfTestState,
        shooter: Shooter,
        halt_test: HaltTest,
        meanwhile: Callable[[], None] | None,
    ) -> None:
        """A running daemon gives `meanwhile`, which is called while the modem is waited for. The bench gives None."""
        self._config, self._instrument, self._time, self._recorder, self._faults = context
        self._state = state
        self._shooter = shooter
        self._halt_test = halt_test
        self._meanwhile = meanwhile
        self._shot: Trial | None = None
        self._charge_share = 1.0

    def findings(self) -> Iterator[Finding]:
        failures = []
        for finding in _run(self._tests()):
            if finding.grade is Grade.FAIL:
                failures.append(f"{finding.part}: {finding.detail}")
            yield finding
        self._state.failures = " ".join(failures)
        self._recorder.event("self-test", f"no-go. {self._state.failures}" if failures else "go")

    def sensor_findings(self) -> Iterator[Finding]:
        return _run(self._sensor_tests())

    def blink_verdict(self) -> None:
        blinks = GO_BLINKS if is_go(list(self.findings())) else NO_GO_BLINKS
        with self._faults.watching(Fault.LAMP_PIN):
            self._shooter.blink(*blinks)

    def _sensor_tests(self) -> list[_Test]:
        instrument = self._instrument
        others = [name for name in instrument.sensors if name != SensorName.BATTERY]
        return [
            ("light sensor", self._light_sensor, instrument.light_sensor),
            *((name.replace("-", " "), partial(self._sensor, name), True) for name in others),
            ("battery", self._battery, self._config.battery_monitor),
            ("leak probe", self._leak_probe, instrument.leak_probe),
        ]

    def _tests(self) -> list[_Test]:
        instrument = self._instrument
        return [
            ("clock", self._clock, True),
            ("storage", self._storage, True),
            ("model", self._model, True),
            *self._sensor_tests(),
            ("timer", self._timer, instrument.timer),
            ("camera", self._camera, True),
            ("lamp", self._lamp, instrument.lamp),
            ("shot", self._picture, True),
            ("modem", self._modem, self._config.modem),
            ("host port", self._host_port, self._config.host and not self._meanwhile),
            ("command key", self._command_key, self._config.telemetry and self._config.telemetry.commands),
            ("plan", self._plan, True),
        ]

    def _clock(self) -> _Graded:
        now_s, end_s = self._time.now_s(), self._config.mission.end_s
        if not self._time.trusted:
            return Grade.FAIL, f"It says {iso_time(now_s)}, which cannot be trusted. Set it, and check its backup cell."
        if end_s is not None and now_s >= end_s:
            return Grade.FAIL, f"It is {iso_time(now_s)}, and mission.end has passed."
        days = ((self._config.mission.start_s or now_s) - now_s) / DAY_S
        starts = f". Starts in {days:.1f} days" if days > 0 else ""
        text = f"{iso_time(now_s)}; compare it with yours{starts}"
        if self._config.timer.driver == "witty-pi-4" and now_s > self._instrument.board.clock.now_s() + 5:
            text += ". This is the Witty Pi's time. If it is wrong, set the system's, and check with --set-clock"
        return Grade.OK, text

    def _storage(self) -> _Graded:
        if not self._recorder.commit():
            return Grade.FAIL, f"{self._instrument.folder} cannot be written: {self._faults.causes.get(Fault.STORAGE)}"
        free_mb = self._instrument.board.free_bytes(self._instrument.folder) / 1e6
        if free_mb < self._config.storage.reserve_mb:
            return Grade.FAIL, f"Only {free_mb:.0f} MB are free, which is less than storage.reserve_mb."
        folder = self._instrument.folder
        if (kind := self._instrument.board.file_system(folder)) in ("tmpfs", "ramfs", "overlay"):
            return Grade.FAIL, f"{folder} is on {kind}, where a halt can lose everything. Put it on a partition."
        return Grade.OK, f"{free_mb / 1000:.1f} GB free in {self._instrument.folder}"

    def _model(self) -> _Graded:
        from guard1.recognition.files import load_configured

        recognition = self._config.recognition
        return Grade.OK, f"{recognition.model_file or recognition.model}, {load_configured(recognition)[1][:12]}"

    def _light_sensor(self) -> _Graded:
        assert self._instrument.light_sensor
        light = self._instrument.light_sensor.read()
        return Grade.OK, f"{light.lux:.0f} lux" if light.lux is not None else "dark" if light.dark else "bright"

    def _sensor(self, name: SensorName) -> _Graded:
        readings = self._instrument.sensors[name].read()._asdict()
        shown = [f"{value:.2f} {QUANTITIES[key].unit}" for key, value in readings.items() if key in QUANTITIES]
        return Grade.OK, ", ".join(shown)

    def _battery(self) -> _Graded:
        assert self._config.battery_monitor
        battery_v = self._instrument.sensors[SensorName.BATTERY].read()._asdict()["battery_v"]
        share = self._charge_share = charge_share(self._config.battery_monitor.discharge_v, battery_v)
        grade = Grade.OK if share >= 0.8 else Grade.NOTE if share > 0.1 else Grade.FAIL
        return grade, f"{battery_v:.2f} V, about {share:.0%} of a full charge"

    def _leak_probe(self) -> _Graded:
        assert self._instrument.leak_probe
        if self._instrument.leak_probe.is_active():
            return Grade.FAIL, "It reads wet. Dry it, or check leak_probe.wet_when."
        return Grade.OK, "dry"

    def _timer(self) -> _Graded:
        instrument, halt_test = self._instrument, self._halt_test
        assert instrument.timer
        instrument.timer.test()
        instrument.timer.arm(3600)
        instrument.timer.disarm()
        if instrument.maintenance_file.exists():
            return Grade.FAIL, f"{instrument.maintenance_file} would keep the board up. Delete it before sealing."
        prove = "Start the service, which halts the board once, and check again when it is back."
        if halt_test.has_failed:
            return Grade.FAIL, f"It did not wake the board on time after the test halt. Mend that. {prove}"
        if not halt_test.has_passed:
            return Grade.FAIL if halt_test.is_wanted else Grade.NOTE, f"It has not yet woken the board. {prove}"
        magnet = ". Take the magnet off before it goes to sea" if instrument.in_maintenance() else ""
        return Grade.OK, f"it has woken the board from a halt{magnet}"

    def _camera(self) -> _Graded:
        if self._time.trusted:
            self._instrument.camera.set_clock(self._time.now_s)
        self._shot = shot = take_trial(self._instrument, self._shooter, force_lamp=True)
        if not (shot and self._instrument.camera_settings.commanded):
            return Grade.OK, f"images waiting: {shot.waiting}" if shot else "no image is waiting"
        if cause := self._faults.causes.get(Fault.FOCUS):
            return Grade.FAIL, cause
        if shot.waiting:
            return (
                Grade.NOTE,
                f"{shot.waiting} images are on its card. Any from before this deployment will be flagged.",
            )
        return Grade.OK, f"took, gave and deleted {shot.name}"

    def _lamp(self) -> _Graded:
        if self._shot is None:
            self._shooter.blink(1, 1)
            return Grade.NOTE, "It was switched on without a shot. Did you see it light?"
        if cause := self._faults.causes.get(Fault.LAMP):
            return Grade.FAIL, cause
        if sensors := self._shooter.lamp_noticed_by:
            return Grade.OK, f"lit, as the {' and the '.join(sensors)} shows"
        if self._config.battery_monitor and SensorName.BATTERY not in self._faults:
            return Grade.FAIL, "It drew no current that the battery monitor saw. Check its wiring and power.lamp_w."
        return Grade.NOTE, "No sensor noticed it, so a failure at sea may go unnoticed. Did you see it light?"

    def _picture(self) -> _Graded:
        if self._shot is None:
            return Grade.NOTE, "There is no image to try."
        from guard1.analysis.frame import analyse_file
        from guard1.recognition.files import load_configured

        content, frame, folder = self._shot.content, self._shot.as_frame(CHECK_IMAGE), self._instrument.folder
        write_durably(folder / CHECK_IMAGE, content)
        recognition = self._config.recognition
        result = analyse_file(load_configured(recognition)[0], recognition.masks, frame, folder).result
        look = f"Look at {folder / CHECK_IMAGE}"
        if result.count is None:
            return Grade.FAIL, f"It could not be judged ({', '.join(result.flags)}). {look}"
        size = f"{result.width_px}×{result.height_px}, {len(content) / 1000:.0f} kB"
        return Grade.NOTE if result.flags else Grade.OK, f"{', '.join((size, *result.flags))}. {look}"

    def _modem(self) -> _Graded:
        assert self._instrument.modem
        in_reach, detail = self._instrument.modem.test(self._meanwhile or (lambda: None))
        if switch := self._instrument.surface_switch:
            if not switch.is_active():
                return Grade.NOTE, f"{detail}. The surface switch says under water: check modem.surfaced_when."
            detail += "; the surface switch says surfaced"
        if in_reach:
            return Grade.OK, detail
        return Grade.NOTE, f"It answers, with {detail}. Check again where it has reach."

    def _host_port(self) -> _Graded:
        """Only on the bench: a running daemon holds the port, and reports it as a fault if it cannot."""
        host = self._config.host
        assert host
        self._instrument.board.open_serial(host.port, host.baud).close()
        return Grade.OK, f"{host.port} opens. Once guard1 runs, have the host ask for STATUS"

    def _command_key(self) -> _Graded:
        from guard1.telemetry.commands import read_key

        read_key(self._config)
        return Grade.OK, "it can be read. Keep a copy on shore"

    def _plan(self) -> _Graded:
        measured: dict[str, float] = {}
        self._recorder.with_log(lambda logbook: measured.update(measured_figures(logbook.log)))
        if self._shot:
            measured["frame_kb"] = max(len(self._shot.content) / 1000, measured.get("frame_kb", 0))
        free_bytes = self._instrument.board.free_bytes(self._instrument.folder)
        plan = make_plan(self._config, self._time.now_s(), measured, free_bytes, self._charge_share)
        return Grade.FAIL if plan.falls_short else Grade.OK, plan.conclusion()
