"""Whole numbers of any size in few bits. Bits are held as text, which Python slices and joins quickly."""

from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

# A quotient from this on is no longer written in unary.
_ESCAPE = 6
_RUN_WIDTH = 2


def fixed(value: int, width: int) -> str:
    return f"{value:0{width}b}" if width else ""


def number(value: int, width: int = 0) -> str:
    """Rice's code with `width` low bits. A large quotient goes in Elias's gamma code, so nothing is ever clipped."""
    quotient, low = value >> width, fixed(value & ((1 << width) - 1), width)
    if quotient < _ESCAPE:
        return f"{'1' * quotient}0{low}"
    rest = f"{quotient - _ESCAPE + 1:b}"
    return f"{'1' * _ESCAPE}{'0' * (len(rest) - 1)}{rest}{low}"


def signed(value: int, width: int = 0) -> str:
    return number(_fold(value), width)


def column(values: Sequence[int]) -> str:
    """The shortest of four spellings: the values or their steps, as runs or one by one. None may be negative."""
    steps = [_fold(after - before) for before, after in pairwise([0, *values])]
    spellings = (_as_runs(values), _one_by_one(values), _as_runs(steps), _one_by_one(steps))
    return min((fixed(mode, 2) + bits for mode, bits in enumerate(spellings)), key=len)


def to_bytes(bits: str) -> bytes:
    size = -(-len(bits) // 8)
    return int(bits.ljust(size * 8, "0"), 2).to_bytes(size)


def _fold(value: int) -> int:
    return 2 * value if value >= 0 else -2 * value - 1


def _unfold(value: int) -> int:
    return -(value + 1) // 2 if value % 2 else value // 2


def _as_runs(values: Sequence[int]) -> str:
    """The last run has length 0, which means all the rest."""
    *runs, (last, _) = [(value, len(list(run))) for value, run in groupby(values)]
    return "".join(number(value, 1) + number(length, _RUN_WIDTH) for value, length in [*runs, (last, 0)])


def _one_by_one(values: Sequence[int]) -> str:
    least = min(values)
    likely = (sorted(values)[len(values) // 2] - least).bit_length()
    spellings = (
        number(width) + "".join([number(value - least, width) for value in values])
        for width in range(max(likely - 2, 0), likely + 1)
    )
    return number(least, 1) + min(spellings, key=len)


class BitReader:
    """Each method undoes the function of its name, and raises ValueError where the bits make no sense."""

    def __init__(self, content: bytes) -> None:
        self._bits = fixed(int.from_bytes(content), len(content) * 8)
        self._at = 0

    def fixed(self, width: int) -> int:
        start, self._at = self._at, self._at + width
        if self._at > len(self._bits):
            raise ValueError("it ends too soon")
        return int(self._bits[start : self._at] or "0", 2)

    def number(self, width: int = 0) -> int:
        if (stop := self._bits.find("0", self._at, self._at + _ESCAPE)) >= 0:
            quotient, self._at = stop - self._at, stop + 1
        else:
            start = self._at + _ESCAPE
            self._at = self._bits.index("1", start)
            quotient = self.fixed(self._at - start + 1) + _ESCAPE - 1
        return self.fixed(width) | quotient << width

    def signed(self, width: int = 0) -> int:
        return _unfold(self.number(width))

    def column(self, size: int) -> list[int]:
        are_steps, one_by_one = self.fixed(1), self.fixed(1)
        values: list[int] = []
        if one_by_one:
            least, width = self.number(1), self.number()
            values = [least + self.number(width) for _ in range(size)]
        while (left := size - len(values)) > 0:
            value, length = self.number(1), self.number(_RUN_WIDTH)
            if length >= left:
                raise ValueError("a run is too long")
            values += [value] * (length or left)
        values = list(accumulate(map(_unfold, values))) if are_steps else values
        if min(values) < 0:
            raise ValueError("a tally is negative")
        return values

    def finish(self) -> None:
        if len(rest := self._bits[self._at :]) >= 8 or "1" in rest:
            raise ValueError("something follows its end")
