"""`guard1 decode`: received packets as tables, and what is missing from them."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import TextIO

from msgspec.structs import asdict

from guard1.records import iso_time
from guard1.telemetry.packets import Alert, AlertKind, Bin, Grid, Health, Packet
from guard1.telemetry.received import Reception
from guard1.telemetry.wording import so_many

Row = dict[str, object]

_COUNT_COLUMNS = (
    *("time", "count", "unknowns", "frames", "usable_frames", "doubtful_frames"),
    *("duration_s", "top_m", "bottom_m", "instrument"),
)
_HEALTH_COLUMNS = ("time", "instrument", *Health.__struct_fields__)
_ALERT_COLUMNS = ("time", "instrument", "alert", "detail")


def count_rows(packets: list[Packet]) -> list[Row]:
    """One row for each bin of time and depth, however many packets add to it."""
    merged: dict[tuple[int, int, Grid, int], Bin] = {}
    for packet in packets:
        if counts := packet.counts:
            for part in counts.bins:
                key = (packet.instrument_id, part.time_s, counts.grid, -1 if part.top_m is None else part.top_m)
                merged.setdefault(key, Bin(time_s=part.time_s, top_m=part.top_m)).add(part)
    labels = sorted({label for each in merged.values() for label in each.taxa})
    rows: list[Row] = []
    for (instrument_id, time_s, grid, _), each in sorted(merged.items()):
        # No usable frame is no count, never 0.
        judged = bool(each.usable or each.count)
        values = (
            *(iso_time(time_s), each.count if judged else None, each.unknowns if judged else None),
            *(each.usable + each.unusable, each.usable, each.doubtful, grid.bin_s),
            *(each.top_m, None if each.top_m is None else each.top_m + grid.depth_bin_m, instrument_id),
        )
        # Animals that came without a name may be of any taxon.
        named = judged and sum(each.taxa.values()) == each.count
        taxa = {f"count_{label}": each.taxa.get(label, 0) if named else None for label in labels}
        rows.append({**dict(zip(_COUNT_COLUMNS, values, strict=True)), **taxa})
    return rows


def health_rows(packets: list[Packet]) -> list[Row]:
    return [
        _origin(packet)
        | {name: f"{value:.10g}" for name, value in asdict(health).items() if isinstance(value, int | float)}
        | {"conditions": " ".join(sorted(health.conditions)) or "ok"}
        for packet in packets
        if (health := packet.health)
    ]


def alert_rows(packets: list[Packet]) -> list[Row]:
    return [
        _origin(packet) | {"alert": alert.kind, "detail": _detail(alert)}
        for packet in packets
        if (alert := packet.alert)
    ]


def _origin(packet: Packet) -> Row:
    return {"time": iso_time(packet.time_s), "instrument": packet.instrument_id}


def _detail(alert: Alert) -> str:
    return {
        AlertKind.BLOOM: f"{alert.value // 100}.{alert.value % 100:02d} animals a frame",
        AlertKind.LEAK: "the probe is wet",
        AlertKind.LOW_BATTERY: f"about {alert.value}% is left",
        AlertKind.COMMAND_ACCEPTED: f"serial number {alert.value}",
    }[alert.kind]


def write_table(packets: list[Packet], table: str, file: TextIO) -> None:
    """`table` is counts, health or alerts."""
    make_rows, columns = {
        "counts": (count_rows, _COUNT_COLUMNS),
        "health": (health_rows, _HEALTH_COLUMNS),
        "alerts": (alert_rows, _ALERT_COLUMNS),
    }[table]
    rows = make_rows(packets)
    writer = csv.DictWriter(file, list(dict.fromkeys([*columns, *(rows[0] if rows else ())])), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


def remarks(reception: Reception) -> Iterator[str]:
    """Whatever a person should know beside the rows."""
    for row in alert_rows(reception.packets):
        yield f"Alert: {row['time']}, instrument {row['instrument']}: {row['alert']}, {row['detail']}."
    yield from (f"Damaged: {damage}" for damage in reception.damaged)
    generations: defaultdict[tuple[int, int], list[Packet]] = defaultdict(list)
    for packet in reception.packets:
        generations[packet.instrument_id, packet.generation].append(packet)
    for (instrument_id, generation), packets in generations.items():
        name = f"instrument {instrument_id}, log {generation:04x}"
        pairs = list(pairwise([-1, *sorted(packet.number for packet in packets)]))
        if gaps := [_span(before + 1, after - 1) for before, after in pairs if after > before + 1]:
            yield f"Gap: {name}: no packet numbered {', '.join(gaps)} has come, so bins may be missing or partial."
        if clashes := sorted({after for before, after in pairs if after == before}):
            yield f"Clash: {name}: different packets share number {', '.join(map(str, clashes))}. All are counted."
        outlook = "The log is closed." if any(packet.closing for packet in packets) else "More may follow."
        yield f"Read: {name}: {so_many(len(packets), 'packet')}, up to {iso_time(packets[-1].time_s)}. {outlook}"
    if reception.repeats:
        yield f"Repeats: {reception.repeats}, each counted once."


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
