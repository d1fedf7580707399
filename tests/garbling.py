"""Seeded damage, for testing parsers."""

import re

_ODD_NUMBERS = (b"", b"0", b"-1", b"--1", b"9" * 30, b"9" * 5000, b"1e999", b"nan", "\u00b2".encode())


def garbled(content, rng, chance=1.0):
    """`content` with a number made odd, or a stretch cut, repeated or replaced."""
    if not content or rng.random() >= chance:
        return content
    if (numbers := list(re.finditer(rb"\d+", content))) and rng.random() < 0.4:
        number = rng.choice(numbers)
        return content[: number.start()] + rng.choice(_ODD_NUMBERS) + content[number.end() :]
    start = rng.randrange(len(content))
    stretch = content[start : start + rng.choice((1, 1, 4, len(content)))]
    new = rng.choice((b"", stretch * 2, rng.randbytes(len(stretch)), b"\xff" * len(stretch), bytes(len(stretch))))
    return content[:start] + new + content[start + len(stretch) :]
