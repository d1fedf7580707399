"""The I²C bus that carries smbus2's messages to emulated chips."""

import ctypes
import errno
from typing import Any, Protocol

_READ_FLAG = 1


class Chip(Protocol):
    def write(self, data: bytes) -> None: ...

    def read(self, size: int) -> bytes: ...


class EmulatedBus:
    def __init__(self) -> None:
        self.chips: dict[int, Chip] = {}

    def i2c_rdwr(self, *messages: Any) -> None:
        for message in messages:
            if (chip := self.chips.get(message.addr)) is None:
                raise OSError(errno.EIO, "Remote I/O error")
            if message.flags & _READ_FLAG:
                ctypes.memmove(message.buf, chip.read(message.len).ljust(message.len, b"\xff"), message.len)
            else:
                chip.write(bytes(message))
