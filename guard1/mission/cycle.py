"""The wake cycle: sense, shoot, collect and count. Each wake does what is due, and works out when the next one is."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Self

import msgspec

from guard1.config.mission import DAY_S
from guard1.config.schema import Config, instrument_parts
from guard1.devices.board import Board, Report
from guard1.errors import DeviceError
from guard1.logbook.files import sync_folder
from guard1.mission.forecast import WAKE_EARLY_S, external_period_s
from guard1.mission.instrument import Instrument
from guard1.mission.journal import Journal
from guard1.mission.pace import interval_in_force_s
from guard1.mission.schedule import NEVER_S, Schedule, windows_s
from guard1.mission.sensing import LEAK, Senses, depth_allows, sense
from guard1.mission.timekeeping import reckon
from guard1.records import iso_time

if TYPE_CHECKING:
    from guard1.mission.batch import Batches
    from guard1.mission.counting import Examine

# A batch that is cut short is taken up again at once this many times, and then waits for its next slot.
_BATCH_TRIES = 3
_LEAST_READINGS_GAP_S = 540


class Mission:
    """An instrument at work. It holds the data folder until it is closed."""

    def __init__(
        self,
        config: Config,
        board: Board,
        *,
        echo: Report | None = None,
        examine: "Examine | None" = None,
        on_examined: Callable[[], None] | None = None,
    ) -> None:
        """`echo` hears each event, `examine` replaces the analysis of a frame, and `on_examined` follows each one."""
        self.config = config
        self.board = board
        self.journal = Journal(instrument_parts(config)[0], board.clock, echo)
        self.instrument = Instrument(config, board, self.journal.event)
        self.state = self.journal.state
        self._examine = examine
        self._on_examined = on_examined
        self._settings_mark = f"{zlib.crc32(msgspec.json.encode(config)):08x}"
        # An external timer keeps its own time, so each of its wakes takes the nearest slot.
        self._slack_s = external_period_s(config) / 2 if config.timer.driver == "external" else 0
        self._booted = self._keep_time()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.instrument.close()
        self.journal.close()
        # It holds the model, in a reference cycle.
        vars(self).pop("_batches", None)

    def wait_s(self) -> float:
        """Until something is due."""
        return self.state.next_wake_s - self.journal.now_s() - self._slack_s

    def wake(self) -> bool:
        """Do what is due, and return whether anything was. With nothing due, no device and no file is touched."""
        state, journal = self.state, self.journal
        self._keep_time()
        self._replan()
        if self.wait_s() > 0 and not state.awake:
            return False
        self._note_start()
        senses = sense(self.instrument, journal)
        self._heed(senses.danger)
        depth_m = senses.water.depth_m if senses.water else None
        shot_due = self._claim_shot() and depth_allows(self.config.shooting.depth, depth_m, journal)
        batch_due, blink_due = self._claim_batch(), self._verdict_is_due()
        if not (shot_due or batch_due or blink_due or journal.has_news or self.instrument.timer):
            # A parked float passes over slot after slot. While the board stays up, that is not worth the card's wear.
            self._plan_next_wake()
            return True
        state.verdict_to_blink &= not blink_due
        # The slots are spent before the work begins, so that work which resets the board is not repeated for ever.
        state.awake = True
        self._plan_next_wake()
        recorded = journal.commit()
        try:
            if blink_due and recorded:
                self._blink_verdict()
            if shot_due:
                self._shoot(depth_m)
            if batch_due:
                self._run_batch(senses)
            # Whatever leaves the instrument goes here: the counts are in, and the board is still up.
        finally:
            self._rest()
        state.awake = False
        self._plan_next_wake()
        journal.commit()
        return True

    def collect_now(self) -> None:
        """Collect and count everything out of turn, as after recovery. An intervalometer is stopped."""
        self.state.batch_tries += 1
        while self._batches.run(NEVER_S, last=True):
            pass
        self.state.batch_tries = 0
        self._log_readings(sense(self.instrument, self.journal))
        self._rest()
        self.journal.commit()

    def shooting_schedule(self) -> Schedule:
        return self._schedule(interval_in_force_s(self.config, self.state), self.config.shooting.windows)

    def _schedule(self, interval_s: float, windows: tuple[str, ...]) -> Schedule:
        """An untrusted clock must neither delay nor end the mission, so then only the interval holds."""
        if not self.state.clock.trusted:
            return Schedule(interval_s)
        return Schedule(interval_s, self.config.mission.start_s, self.config.mission.end_s, windows_s(windows))

    def _keep_time(self) -> bool:
        """Reckon the time. Returns whether the board has booted since it was last reckoned."""
        state, last = self.state, self.state.clock
        state.clock, note = reckon(
            last, self.board.clock, state.next_wake_s - WAKE_EARLY_S, self.config.mission.end_s, self.instrument.timer
        )
        if note:
            self.journal.event("clock-trusted" if state.clock.trusted else "clock-untrusted", note)
            state.next_batch_s = state.next_wake_s = 0
            if state.clock.trusted:
                # The slots that the time has just skipped never existed.
                state.next_shot_s = None
        return state.clock.boot_id != last.boot_id

    def _is_over(self) -> bool:
        return self.journal.now_s() >= (self.shooting_schedule().end_s or NEVER_S)

    def _replan(self) -> None:
        state = self.state
        if state.settings_mark != self._settings_mark:
            state.settings_mark, state.next_batch_s = self._settings_mark, 0
        state.ended &= self._is_over()
        self._plan_next_wake()

    def _plan_next_wake(self) -> None:
        state = self.state
        shoots = self.instrument.camera_settings.triggered and not state.paused
        state.next_wake_s = min(state.next_batch_s, (state.next_shot_s or 0) if shoots else NEVER_S)
        if state.ended:
            state.next_wake_s = NEVER_S
        elif self._verdict_is_due():
            state.next_wake_s = 0

    def _verdict_is_due(self) -> bool:
        waiting = self.state.verdict_to_blink and self.instrument.lamp and not self.state.paused
        return bool(waiting and not self._is_over() and not self.instrument.in_maintenance())

    def _note_start(self) -> None:
        state, journal, timer = self.state, self.journal, self.instrument.timer
        if state.awake:
            journal.event("wake-cut-short", "the last wake did not finish")
            if lamp := self.instrument.lamp:
                with journal.minding("lamp-pin"):
                    lamp.off()
            # A killed process may have made a folder and not yet synced its parent.
            for name in (".", "images", "crops"):
                with suppress(OSError):
                    sync_folder(journal.folder / name)
        on_time = abs(journal.now_s() - state.next_wake_s) < self.config.timer.margin_s + self._slack_s
        if self._booted and not (timer and on_time):
            reason = ""
            with suppress(DeviceError):
                reason = timer.wake_reason() if timer else ""
            journal.event("started", reason)
        self._booted = False

    def _heed(self, danger: str) -> None:
        """Danger stops the shooting. What the camera holds is brought to safety first, by one last batch."""
        state = self.state
        if danger != state.paused:
            self.journal.event(danger or "resumed", "shooting stops" if danger else f"after {state.paused}")
            state.paused, state.next_batch_s = danger, 0
            state.rescued = False

    def _claim_shot(self) -> bool:
        state, schedule, now_s = self.state, self.shooting_schedule(), self.journal.now_s() + self._slack_s
        if not self.instrument.camera_settings.triggered or (state.paused and not self._is_over()):
            return False
        due_s, is_open = state.next_shot_s, schedule.is_open(now_s)
        if due_s is None:
            # A first start shoots at once, and not again in the same breath.
            state.next_shot_s = schedule.first_slot_s(now_s + is_open * schedule.interval_s / 2)
            return is_open
        if now_s < due_s:
            # The schedule may have changed.
            state.next_shot_s = min(due_s, schedule.first_slot_s(now_s + schedule.interval_s / 2))
            return False
        state.next_shot_s = schedule.slot_after_s(now_s)
        # A late shot stands for its slot, unless the next one is all but due.
        crowds_next = not self._slack_s and state.next_shot_s - now_s < min(schedule.interval_s / 4, now_s - due_s)
        shoots = is_open and not crowds_next
        if (missed := schedule.count_slots(due_s, now_s + 0.001) - shoots) > 0:
            self.journal.event("missed-slots", f"{missed} from {iso_time(due_s)}: off, paused or busy")
        return shoots

    def _claim_batch(self) -> bool:
        state = self.state
        if self.journal.now_s() + self._slack_s < state.next_batch_s:
            return False
        state.batch_tries += 1
        if state.batch_tries >= _BATCH_TRIES:
            state.next_batch_s = self._next_batch_s()
        return True

    def _next_batch_s(self) -> float:
        analysis, now_s = self.config.analysis, self.journal.now_s() + self._slack_s
        from_s = now_s + 0.001
        if self.state.paused:
            return now_s + (analysis.interval_s if self.state.paused == LEAK else DAY_S / 4)
        if self.instrument.camera_settings.driver == "chdk":
            # There is nothing to collect before the next shot.
            from_s = self.shooting_schedule().slot_after_s(now_s)
        schedule = self._schedule(analysis.interval_s, analysis.windows)
        end_s = schedule.end_s + self._slack_s if schedule.end_s and not self._is_over() else NEVER_S
        # Even with nothing to collect, the instrument looks itself over once a day.
        return min(schedule.first_slot_s(from_s), now_s + max(analysis.interval_s, DAY_S), end_s)

    def _shoot(self, depth_m: float | None) -> None:
        from guard1.mission.shooting import Shooter

        state, journal, camera = self.state, self.journal, self.instrument.chdk
        assert camera
        began_s = journal.now_s()
        try:
            name, notes = Shooter(self.instrument, camera, journal).shoot()
        except DeviceError as error:
            journal.fault("shooting", error)
            journal.event("missed-slots", f"1 from {iso_time(began_s)}: the camera failed")
            return
        journal.mended("shooting")
        state.last_depth_m = depth_m
        notes = msgspec.structs.replace(notes, depth_m=depth_m, interval_s=self.shooting_schedule().interval_s)
        journal.shot(name, msgspec.json.encode(notes))

    @cached_property
    def _batches(self) -> "Batches":
        from guard1.mission.batch import Batches

        def after_each_frame() -> None:
            self.board.clock.keep_alive()
            if self._on_examined:
                self._on_examined()

        return Batches(self.instrument, self.journal, self.shooting_schedule, self._examine, after_each_frame)

    def _run_batch(self, senses: Senses) -> None:
        state, over = self.state, self._is_over()
        last = over or bool(state.paused)
        interval_s = self.shooting_schedule().interval_s
        # Shots come first: a batch that would run into one stops, and goes on after it.
        shoots = self.instrument.camera_settings.triggered and not last
        more = not (state.paused and state.rescued) and self._batches.run(
            (state.next_shot_s or NEVER_S) if shoots else NEVER_S, last=last
        )
        if last or abs(self.journal.now_s() - state.readings_logged_s) >= _LEAST_READINGS_GAP_S:
            self._log_readings(senses)
        state.batch_tries, state.rescued = 0, not more
        state.next_batch_s = 0 if more else self._next_batch_s()
        schedule, now_s = self.shooting_schedule(), self.journal.now_s() + self._slack_s
        if shoots and schedule.interval_s != interval_s and now_s < (state.next_shot_s or 0):
            state.next_shot_s = schedule.slot_after_s(now_s)
        if over and not more:
            state.ended = True
            self.journal.event("mission-ended")

    def _log_readings(self, senses: Senses) -> None:
        journal = self.journal
        self.state.readings_logged_s = journal.now_s()
        readings = {"battery_v": senses.battery_v, **(senses.water._asdict() if senses.water else {})}
        if self.instrument.lamp:
            readings["lamp_on_s"], self.state.lamp_on_s = round(self.state.lamp_on_s, 2), 0
        with suppress(OSError):
            readings["free_bytes"] = self.board.free_bytes(journal.folder)
        for name, value in readings.items():
            if value is not None:
                journal.reading(name, value)

    def _blink_verdict(self) -> None:
        from guard1.mission.selftest import blink_verdict

        blink_verdict(self.instrument, self.journal)

    def _rest(self) -> None:
        if camera := self.instrument.chdk:
            with self.journal.minding("camera-switch"):
                if self.state.paused or self.state.ended:
                    camera.switch_off()
                else:
                    camera.rest()
