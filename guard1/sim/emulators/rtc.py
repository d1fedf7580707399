"""The kernel's RTC attributes, after Linux's drivers/rtc/sysfs.c."""

import errno

from guard1.sim.emulators.clock import VirtualClock


class EmulatedRtc:
    def __init__(self, clock: VirtualClock) -> None:
        # A fault: writes succeed, and arm nothing.
        self.deaf = False
        # Of the system clock, which `date` sets alone.
        self.ahead_s = 0.0
        self._clock = clock
        self._alarm_s = 0

    def _now_s(self) -> float:
        return self._clock.now_s() + self.ahead_s

    def set_system_clock(self) -> None:
        """The kernel does so at each boot."""
        self._clock.error_s, self.ahead_s = self._clock.error_s + self.ahead_s, 0

    def read(self, name: str) -> str:
        """since_epoch_show gives the RTC's own time, and wakealarm_show nothing for an alarm that is not armed."""
        if name == "since_epoch":
            return str(int(self._now_s()))
        return str(self._alarm_s) if self.next_wake_in_s() else ""

    def write(self, text: str) -> None:
        """wakealarm_store: an armed alarm refuses another, and a time that has passed disarms it without an error."""
        alarm_s = int(text) + (int(self._now_s()) if text.startswith("+") else 0)
        if alarm_s > self._now_s() and self.next_wake_in_s():
            raise OSError(errno.EBUSY, "Device or resource busy")
        self._alarm_s = 0 if self.deaf else alarm_s

    def next_wake_in_s(self) -> float | None:
        return max(self._alarm_s - self._now_s(), 0) or None
