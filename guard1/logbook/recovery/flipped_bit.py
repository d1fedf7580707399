"""Putting one flipped bit right. Of the rows that differ from a damaged one by a bit, only one fits its checksum."""

import struct
from collections.abc import Iterator

from guard1.logbook.rows import Row, is_intact

# Longer values are settings and state, which have spare copies. The work grows with the square of the length.
_LONGEST_TEXT = 300


def mended(row: Row) -> Row | None:
    """The row as it was written, or None if more than a bit has changed."""
    if is_intact(row):
        return row
    guesses = (row | {name: guess} for name, value in row.items() for guess in _one_bit_from(value))
    return next(filter(is_intact, guesses), None)


def _one_bit_from(value: object) -> Iterator[object]:
    if isinstance(value, int | float):
        # SQLite stores a whole number as an integer, also in a column of floats.
        yield from (value + sign * 2**bit for bit in range(64) for sign in (1, -1))
    if isinstance(value, float):
        bits = int.from_bytes(struct.pack(">d", value))
        yield from (struct.unpack(">d", (bits ^ 1 << bit).to_bytes(8))[0] for bit in range(64))
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT:
        for at, letter in enumerate(value):
            # A letter whose top bit has flipped is not UTF-8 any more, and could have been any.
            codes = [ord(letter) ^ 1 << bit for bit in range(7)] if letter.isascii() else range(128)
            yield from (value[:at] + chr(code) + value[at + 1 :] for code in codes)
