"""Modems at the level of their serial bytes. Each hands what it sends to a station."""

import re
from collections.abc import Callable

from guard1.config.telemetry import ModemSettings
from guard1.sim.emulators.clock import VirtualClock
from guard1.sim.emulators.serial_port import EmulatedPort
from guard1.sim.emulators.station import Station

_OK, _ERROR = b"\r\nOK\r\n", b"\r\nERROR\r\n"


class EmulatedModem(EmulatedPort):
    def __init__(self, clock: VirtualClock, station: Station, settings: ModemSettings) -> None:
        super().__init__(clock)
        self.dead = False
        self.powered = False
        # It hears nothing for this long after it is switched on.
        self.starting_s = self._powered_s = 0.0
        self._station = station
        self._settings = settings
        self._switchings = 0
        self._forget()

    def _forget(self) -> None:
        self._heard = b""
        # What the modem is waiting for, and what it will do with it.
        self._awaited: tuple[bytes, Callable[[bytes], None]] = self._usual()

    def _usual(self) -> tuple[bytes, Callable[[bytes], None]]:
        return rb"[^\r]*\r", self._on_command

    def _on_command(self, command: bytes) -> None:
        self._emit(_ERROR)

    @property
    def load_w(self) -> float:
        return self._settings.link.active_w if self._is_open else self._settings.idle_w

    def set_power(self, on: bool) -> None:
        if on != self.powered:
            self.powered, self._powered_s = on, self._clock.true_s
            self._switchings += 1
            self._forget()

    def write(self, data: bytes) -> int:
        if self.powered and not self.dead and self._clock.true_s >= self._powered_s + self.starting_s:
            self._heard += data
        while match := re.match(self._awaited[0], self._heard, re.DOTALL):
            handle, self._awaited, self._heard = self._awaited[1], self._usual(), self._heard[match.end() :]
            handle(match[0])
        return len(data)

    def _transmit(
        self, content: bytes, duration_s: float, answer: Callable[[bool], bytes], suffix: str = ".sbd"
    ) -> None:
        """It arrives halfway through, so a power cut may come before or after."""
        self._station.on_attempt()

        def arrive() -> None:
            confirmed = self._station.receive(content, suffix)
            self._later(duration_s / 2, lambda: self._emit(answer(confirmed)))

        self._later(duration_s / 2, arrive)

    def _later(self, delay_s: float, action: Callable[[], None]) -> None:
        switchings = self._switchings
        self._clock.after(delay_s, lambda: action() if switchings == self._switchings else None)


class EmulatedIridium(EmulatedModem):
    def _forget(self) -> None:
        super()._forget()
        self._outgoing = self._incoming = b""

    def _on_command(self, command: bytes) -> None:
        self._emit(command)
        command = command.strip()
        if match := re.fullmatch(rb"AT\+SBDWB=(\d+)", command):
            fits = 1 <= int(match[1]) <= 340
            self._emit(b"\r\nREADY\r\n" if fits else b"\r\n3\r\n" + _OK)
            if fits:
                self._awaited = rb".{%d}" % (int(match[1]) + 2), self._store
        elif command == b"AT+SBDIX":
            self._transmit(self._outgoing, self._settings.link.usual_attempt_s, self._session_result)
        elif command == b"AT+SBDRB":
            self._emit(len(self._incoming).to_bytes(2) + self._incoming + sum(self._incoming).to_bytes(2) + _OK)
        elif command == b"AT+SBDD0":
            self._outgoing = b""
            self._emit(b"\r\n0\r\n" + _OK)
        elif command == b"AT+CSQ":
            self._emit(b"\r\n+CSQ:%d\r\n%s" % (4 * self._station.is_in_reach(), _OK))
        else:
            self._emit(_OK if command in (b"AT", b"AT&K0", b"AT&D0") else _ERROR)

    def _store(self, content: bytes) -> None:
        sound = sum(content[:-2]) % 65536 == int.from_bytes(content[-2:])
        self._outgoing = content[:-2] if sound else self._outgoing
        self._emit(b"\r\n%d\r\n%s" % (0 if sound else 2, _OK))

    def _session_result(self, confirmed: bool) -> bytes:
        station = self._station
        self._incoming = station.messages.popleft() if confirmed and station.messages else b""
        status = 0 if confirmed else 18 if station.is_in_reach() else 32
        numbers = (status, station.files, bool(self._incoming) if confirmed else 2, 0, len(self._incoming))
        return b"\r\n+SBDIX: %d, %d, %d, %d, %d, %d\r\n%s" % (*numbers, len(station.messages), _OK)


class EmulatedSim800(EmulatedModem):
    _SETTINGS = rb'AT|AT\+(CMEE=2|CMGF=1|CSCS="GSM")'
    # The user and the password that the network asks for.
    login: tuple[bytes | None, bytes | None] = (None, None)

    def _forget(self) -> None:
        super()._forget()
        self._echoes = True
        self._has_bearer = self._in_http = False
        self._body = self._reply = b""
        self._bearer: dict[bytes, bytes] = {}
        self._inbox: dict[int, bytes] = {}

    def _on_command(self, command: bytes) -> None:
        if self._echoes:
            self._emit(command)
        command, in_reach = command.strip(), self._station.is_in_reach()
        facts = {
            b"AT+CPIN?": b"+CPIN: READY",
            b"AT+CREG?": b"+CREG: 0,%d" % (1 if in_reach else 2),
            b"AT+CSQ": b"+CSQ: %d,0" % (17 * in_reach),
            b"AT+SAPBR=2,1": b'+SAPBR: 1,1,"192.0.2.7"' if self._has_bearer else b'+SAPBR: 1,3,"0.0.0.0"',
        }
        if command in facts:
            self._emit(b"\r\n%s\r\n%s" % (facts[command], _OK))
        elif command == b"ATE0" or re.fullmatch(self._SETTINGS, command):
            self._echoes &= command != b"ATE0"
            self._emit(_OK)
        # TinyGSM, gprsConnectImpl.
        elif match := re.fullmatch(rb'AT\+SAPBR=3,1,"(Contype|APN|USER|PWD)","([^"]+)"', command):
            self._bearer[match[1]] = match[2]
            self._emit(_OK)
        elif command == b"AT+SAPBR=1,1":
            in_reach &= self.login in ((None, None), (self._bearer.get(b"USER"), self._bearer.get(b"PWD")))
            self._emit(_OK if in_reach and not self._has_bearer else _ERROR)
            self._has_bearer = in_reach
        elif command == b"AT+SAPBR=0,1":
            self._emit(_OK if self._has_bearer else _ERROR)
            self._has_bearer = False
        else:
            self._emit(self._on_http(command) if command.startswith(b"AT+HTTP") else self._on_sms(command))

    def _on_http(self, command: bytes) -> bytes:
        if self._in_http == (command == b"AT+HTTPINIT"):
            return _ERROR
        self._in_http = command != b"AT+HTTPTERM"
        if match := re.fullmatch(rb"AT\+HTTPDATA=(\d+),\d+", command):
            self._awaited = rb".{%d}" % int(match[1]), self._store_body
            return b"\r\nDOWNLOAD\r\n"
        if command == b"AT+HTTPACTION=1" and self._has_bearer:
            self._transmit(self._body, self._settings.link.usual_attempt_s, self._post_result)
        if command == b"AT+HTTPREAD":
            return b"\r\n+HTTPREAD: %d\r\n%s%s" % (len(self._reply), self._reply, _OK)
        return _OK

    def _store_body(self, body: bytes) -> None:
        self._body = body
        self._emit(_OK)

    def _post_result(self, confirmed: bool) -> bytes:
        if not confirmed:
            return b"\r\n+HTTPACTION: 1,601,0\r\n"
        self._reply = b"\r\n".join([b"OK", *self._station.messages])
        self._station.messages.clear()
        return b"\r\n+HTTPACTION: 1,200,%d\r\n" % len(self._reply)

    def _on_sms(self, command: bytes) -> bytes:
        if re.fullmatch(rb'AT\+CMGS="\+\d+"', command):
            self._awaited = rb"[^\x1a]*\x1a", self._send_sms
            return b"\r\n> "
        if command == b"AT+CPMS?":
            while self._station.messages:
                self._inbox[max(self._inbox, default=0) + 1] = self._station.messages.popleft()
            return b'\r\n+CPMS: "SM",%d,30,"SM",0,30,"SM",0,30\r\n%s' % (len(self._inbox), _OK)
        if not (match := re.fullmatch(rb"AT\+CMG([RD])=(\d+)", command)):
            return _ERROR
        if match[1] == b"D":
            self._inbox.pop(int(match[2]), None)
        elif text := self._inbox.get(int(match[2])):
            return b'\r\n+CMGR: "REC UNREAD","+15555550100","","27/01/01,00:00:00+00"\r\n%s\r\n%s' % (text, _OK)
        return _OK

    def _send_sms(self, text: bytes) -> None:
        def result(confirmed: bool) -> bytes:
            return b"\r\n+CMGS: 1\r\n" + _OK if confirmed else b"\r\n+CMS ERROR: network timeout\r\n"

        if len(text) - 1 > 160:
            self._emit(b"\r\n+CMS ERROR: text too long\r\n")
        else:
            self._transmit(text[:-1] + b"\n", self._settings.link.usual_attempt_s, result, ".txt")


class EmulatedNm3(EmulatedModem):
    """Only the last of the configured peers is in range, at 750 m."""

    def _usual(self) -> tuple[bytes, Callable[[bytes], None]]:
        return rb"\$(\?|P\d{3}|M\d{5})", self._on_command

    def _on_command(self, command: bytes) -> None:
        if command == b"$?":
            self._emit(b"#A007V21845\r\n")
            return
        answers = int(command[2:5]) == self._settings.peers[-1] and self._station.is_in_reach()

        def result(confirmed: bool) -> bytes:
            return b"#R%sT16000\r\n" % command[2:5] if confirmed else b"#TO\r\n"

        def result_and_message(confirmed: bool) -> bytes:
            message = self._station.messages.popleft() if confirmed and self._station.messages else b""
            return result(confirmed) + (b"#U%02d%s\r\n" % (len(message), message) if message else b"")

        def send(content: bytes) -> None:
            self._emit(command + b"\r\n")
            if content and answers:
                self._transmit(content, 3, result_and_message)
            else:
                self._later(1 if answers else 4, lambda: self._emit(result(answers)))

        if command.startswith(b"$P"):
            send(b"")
        elif 2 <= int(command[5:]) <= 64:
            self._awaited = rb".{%d}" % int(command[5:]), send
        else:
            self._emit(b"E\r\n")


def emulated_modem(clock: VirtualClock, station: Station, settings: ModemSettings) -> EmulatedModem:
    kind = {"iridium": EmulatedIridium, "nm3": EmulatedNm3}.get(settings.driver, EmulatedSim800)
    return kind(clock, station, settings)
