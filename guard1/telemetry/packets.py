"""A packet, and its bytes. docs/packets.md gives the layout."""

from binascii import crc_hqx
from enum import StrEnum

from msgspec import Struct

from guard1.errors import InputError
from guard1.telemetry.bits import BitReader, column, fixed, number, signed, to_bytes

VERSION = 1
MAX_BINS = 1024
MAX_PACKET_BYTES = 340
# The year 2242. Times outside 1970 and this are not times.
LAST_TIME_S = 2**33
TALLIES = ("usable", "unusable", "doubtful", "unknowns")

# Their places are their codes, so new ones go at the end.
CONDITIONS = (
    *("dark", "overexposed", "turbid", "blurred", "crowded", "time-untrusted"),
    *("unreadable", "truncated", "too-large", "blank", "lamp-failed"),
    *("camera-fault", "lamp-fault", "storage-fault", "analysis-fault", "sensor-fault", "timer-fault", "modem-fault"),
    *("configuration-fault", "other-fault", "leak", "low-battery", "paused", "stretched", "clock-untrusted"),
)

_MARK = 0xB0
_EPOCH_MIN = 1_767_225_600 // 60
# A reading's steps in one unit, and its width in bits.
_READINGS = {
    "battery_v": (10, 8),
    "temperature_c": (5, 7),
    "free_gb": (10, 9),
    "latitude_deg": (1000, 17),
    "longitude_deg": (1000, 18),
    "cycle": (1, 7),
}


class AlertKind(StrEnum):
    BLOOM = "bloom"
    LEAK = "leak"
    LOW_BATTERY = "low-battery"
    COMMAND_ACCEPTED = "command-accepted"


class Alert(Struct, frozen=True):
    kind: AlertKind
    # Hundredths of an animal a frame, percent of charge, or the command's serial number.
    value: int = 0


class Health(Struct, frozen=True, kw_only=True):
    conditions: frozenset[str] = frozenset()
    uncounted_frames: int = 0
    battery_v: float | None = None
    temperature_c: float | None = None
    free_gb: float | None = None
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    cycle: float | None = None


class Bin(Struct, kw_only=True):
    """What some frames add to one bin of time and depth. Other packets may add more to the same bin."""

    time_s: int
    top_m: int | None = None
    usable: int = 0
    unusable: int = 0
    doubtful: int = 0
    unknowns: int = 0
    count: int = 0
    # The part of `count` that has a name. A model with one target names none.
    taxa: dict[str, int] = {}

    def add(self, other: "Bin") -> None:
        for name in (*TALLIES, "count"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for label, animals in other.taxa.items():
            self.taxa[label] = self.taxa.get(label, 0) + animals


class Grid(Struct, frozen=True, order=True):
    bin_s: int
    # 0 for no depth bins.
    depth_bin_m: int = 0


class Counts(Struct, frozen=True):
    grid: Grid
    # In the order of time.
    bins: list[Bin]


class Packet(Struct, frozen=True, kw_only=True):
    instrument_id: int
    # The first four hex digits of the log's.
    generation: int
    # From 0 in each generation.
    number: int
    # When it was made, or when its alert began. Whole minutes travel.
    time_s: int
    # Nothing more will be counted in this generation.
    closing: bool = False
    alert: Alert | None = None
    health: Health | None = None
    counts: Counts | None = None


def encode(packet: Packet) -> bytes:
    minute = packet.time_s // 60
    bits = [fixed(_MARK | VERSION, 8), fixed(packet.generation, 16), number(packet.instrument_id, 6)]
    bits += [number(packet.number, 8), signed(minute - _EPOCH_MIN, 22)]
    bits += [fixed(bool(part), 1) for part in (packet.closing, packet.alert, packet.health, packet.counts)]
    if packet.alert:
        bits += [number(list(AlertKind).index(packet.alert.kind)), number(packet.alert.value, 8)]
    if packet.health:
        bits += _health_bits(packet.health)
    if packet.counts:
        bits += _counts_bits(packet.counts, minute * 60)
    body = to_bytes("".join(bits))
    return body + checksum(body).to_bytes(2)


def checksum(content: bytes) -> int:
    """CRC-16/CCITT-FALSE."""
    return crc_hqx(content, 0xFFFF)


def _health_bits(health: Health) -> list[str]:
    bits = [number(len(health.conditions))]
    bits += [fixed(code, 5) for code in sorted(map(CONDITIONS.index, health.conditions))]
    bits.append(number(health.uncounted_frames))
    for name, (steps, width) in _READINGS.items():
        value = getattr(health, name)
        bits.append("0" if value is None else "1" + signed(round(value * steps), width))
    return bits


def _counts_bits(counts: Counts, made_s: int) -> list[str]:
    grid, bins = counts.grid, counts.bins
    first = bins[0].time_s // grid.bin_s
    labels = sorted({label for each in bins for label in each.taxa})
    bits = [number(grid.bin_s // 60 - 1, 6), number(grid.depth_bin_m), number(len(bins) - 1, 5)]
    bits += [signed(made_s // grid.bin_s - first, 6), number(len(labels))]
    for name in (label.encode() for label in labels):
        bits += [number(len(name), 3), fixed(int.from_bytes(name), 8 * len(name))]
    columns = [[each.time_s // grid.bin_s - first for each in bins]]
    if grid.depth_bin_m:
        columns.append([0 if each.top_m is None else each.top_m // grid.depth_bin_m + 1 for each in bins])
    columns += [[getattr(each, name) for each in bins] for name in TALLIES]
    columns.append([each.count - sum(each.taxa.values()) for each in bins])
    columns += [[each.taxa.get(label, 0) for each in bins] for label in labels]
    return bits + [column(values) for values in columns]


def decode(content: bytes) -> Packet:
    """Raises InputError, with the cause alone, for anything but a whole and sound packet."""
    if not 3 < len(content) <= MAX_PACKET_BYTES or content[0] & 0xF0 != _MARK:
        raise InputError("it is not a guard1 packet")
    if checksum(content[:-2]) != int.from_bytes(content[-2:]):
        raise InputError("its checksum is wrong")
    if content[0] != _MARK | VERSION:
        raise InputError(f"it has format {content[0] & 0x0F}, from a later release. Upgrade guard1")
    try:
        return _read_packet(BitReader(content[1:-2]))
    except (ValueError, IndexError, OverflowError) as error:
        raise InputError("its checksum is right, but its content makes no sense") from error


def _read_packet(reader: BitReader) -> Packet:
    generation, instrument_id, packet_number = reader.fixed(16), reader.number(6), reader.number(8)
    time_s = _checked_time_s((reader.signed(22) + _EPOCH_MIN) * 60)
    closing, has_alert, has_health, has_counts = (bool(reader.fixed(1)) for _ in range(4))
    packet = Packet(
        instrument_id=instrument_id,
        generation=generation,
        number=packet_number,
        time_s=time_s,
        closing=closing,
        alert=Alert(list(AlertKind)[reader.number()], reader.number(8)) if has_alert else None,
        health=_read_health(reader) if has_health else None,
        counts=_read_counts(reader, time_s) if has_counts else None,
    )
    reader.finish()
    return packet


def _read_health(reader: BitReader) -> Health:
    conditions = frozenset(CONDITIONS[reader.fixed(5)] for _ in range(reader.number()))
    uncounted_frames = reader.number()
    readings = {name: reader.signed(width) / steps for name, (steps, width) in _READINGS.items() if reader.fixed(1)}
    return Health(conditions=conditions, uncounted_frames=uncounted_frames, **readings)


def _read_counts(reader: BitReader, made_s: int) -> Counts:
    grid, size = Grid((reader.number(6) + 1) * 60, reader.number()), reader.number(5) + 1
    if size > MAX_BINS:
        raise ValueError("too many bins")
    first = made_s // grid.bin_s - reader.signed(6)
    labels = [bytes(reader.fixed(8) for _ in range(reader.number(3))).decode() for _ in range(reader.number())]
    offsets = reader.column(size)
    layers = reader.column(size) if grid.depth_bin_m else [0] * size
    columns = [reader.column(size) for _ in range(len(TALLIES) + 1 + len(labels))]
    bins = [
        Bin(
            time_s=_checked_time_s((first + offset) * grid.bin_s),
            top_m=(layer - 1) * grid.depth_bin_m if layer else None,
            usable=usable,
            unusable=unusable,
            doubtful=doubtful,
            unknowns=unknowns,
            count=unnamed + sum(named),
            taxa={label: animals for label, animals in zip(labels, named, strict=True) if animals},
        )
        for offset, layer, usable, unusable, doubtful, unknowns, unnamed, *named in zip(
            offsets, layers, *columns, strict=True
        )
    ]
    return Counts(grid, bins)


def _checked_time_s(time_s: int) -> int:
    if not 0 <= time_s <= LAST_TIME_S:
        raise ValueError("not a time")
    return time_s
