"""The lines that pass over the host port. docs/host-port.md gives the protocol."""

import re
from typing import NamedTuple

from guard1.telemetry.packets import checksum

REQUEST, ANSWER = "G1Q", "G1A"


class Sentence(NamedTuple):
    # Chosen by the host, and repeated in the answer.
    tag: str
    word: str
    values: tuple[str, ...] = ()


def spell(talker: str, sentence: Sentence) -> bytes:
    body = ",".join((talker, sentence.tag, sentence.word, *sentence.values)).encode()
    return b"$%s*%04X\r\n" % (body, checksum(body))


def parse(talker: str, line: bytes) -> Sentence | None:
    """None for a line that is not this talker's, such as a boot message. Raises ValueError for one that is damaged."""
    if (start := line.rfind(f"${talker},".encode())) < 0:
        return None
    match = re.fullmatch(rb"\$([ -)+-~]+)\*([0-9A-Fa-f]{4})\s*", line[start:])
    if not match or checksum(match[1]) != int(match[2], 16):
        raise ValueError("checksum")
    _, tag, word, *values = (field.strip() for field in match[1].decode().split(","))
    return Sentence(tag, word.upper(), tuple(values))
