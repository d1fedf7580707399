import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard1.errors import InputError
from guard1.telemetry.bits import BitReader, column, to_bytes
from guard1.telemetry.packets import (
    CONDITIONS,
    Alert,
    AlertKind,
    Bin,
    Counts,
    Grid,
    Health,
    Packet,
    checksum,
    decode,
    encode,
)
from guard1.telemetry.series import count_rows
from guard1.telemetry.summary import pack

NOON_S = 1_803_902_400
HEALTH = Health(battery_v=13.1, temperature_c=14.2, free_gb=48.7)

tallies = st.integers(0, 20) | st.integers(0, 2**32)
labels = st.sampled_from(["salp", "comb jelly", "médusa", "=1", "x", "水母"])
alerts = st.none() | st.builds(Alert, st.sampled_from(AlertKind), tallies)
healths = st.builds(
    Health,
    conditions=st.frozensets(st.sampled_from(CONDITIONS)),
    uncounted_frames=tallies,
    battery_v=st.none() | st.integers(0, 260).map(lambda steps: steps / 10),
    temperature_c=st.none() | st.integers(-20, 200).map(lambda steps: steps / 5),
    latitude_deg=st.none() | st.integers(-90_000, 90_000).map(lambda steps: steps / 1000),
)


@st.composite
def counts(draw, most_bins=4, most_taxa=1):
    grid = Grid(draw(st.sampled_from([60, 3600, 86400])), draw(st.sampled_from([0, 1, 25])))
    places = st.tuples(st.integers(0, 2**32 // grid.bin_s), st.integers(-1, 400 if grid.depth_bin_m else -1))
    bins = []
    for index, layer in sorted(draw(st.sets(places, min_size=1, max_size=most_bins))):
        taxa = draw(st.dictionaries(labels, st.integers(1, 2**32), max_size=most_taxa))
        bins.append(
            Bin(
                time_s=index * grid.bin_s,
                top_m=None if layer < 0 else layer * grid.depth_bin_m,
                usable=1 + draw(tallies),
                unusable=draw(tallies),
                doubtful=draw(tallies),
                unknowns=draw(tallies),
                count=sum(taxa.values()) + draw(tallies),
                taxa=taxa,
            )
        )
    return Counts(grid, bins)


def packets(counted, alerts=alerts):
    return st.builds(
        Packet,
        instrument_id=st.integers(0, 65535),
        generation=st.integers(0, 65535),
        number=st.integers(0, 10**6),
        time_s=st.integers(0, 2**32 // 60).map(lambda minute: minute * 60),
        closing=st.booleans(),
        alert=alerts,
        health=st.none() | healths,
        counts=counted,
    )


def day(animals, taxa=lambda count: {}):
    bins = [
        Bin(time_s=NOON_S + hour * 3600, usable=12, count=count, unknowns=count % 3, taxa=taxa(count))
        for hour, count in enumerate(animals)
    ]
    made_s = NOON_S + 86400
    return Packet(
        instrument_id=7, generation=0x3FA2, number=200, time_s=made_s, health=HEALTH, counts=Counts(Grid(3600), bins)
    )


@given(st.lists(tallies | st.integers(0, 2**80), min_size=1, max_size=40))
def test_a_column_comes_back_whole(values):
    assert BitReader(to_bytes(column(values))).column(len(values)) == values


@given(packets(st.none() | counts()))
def test_a_packet_comes_back_as_it_went(packet):
    assert decode(encode(packet)) == packet


@given(packets(st.none() | counts()), st.data())
def test_a_packet_that_is_cut_padded_or_has_wrong_bits_is_refused(packet, data):
    content = encode(packet)
    wrong_bits = data.draw(st.sets(st.integers(0, len(content) * 8 - 1), min_size=1, max_size=3))
    flipped = (int.from_bytes(content) ^ sum(1 << bit for bit in wrong_bits)).to_bytes(len(content))
    for damaged in (flipped, content[: data.draw(st.integers(0, len(content) - 1))], content + b"\0"):
        with pytest.raises(InputError):
            decode(damaged)


def test_nonsense_with_a_right_checksum_is_refused_or_read_and_never_crashes():
    rng, sound, refused = random.Random(0), encode(day(range(24), lambda count: {"é": count} if count else {})), 0
    for _ in range(3000):
        body = bytearray(sound[:-2])
        body[(start := rng.randrange(1, len(body))) : start + 3] = rng.choice([rng.randbytes(3), b"\xfc\0\0", b""])
        try:
            count_rows([decode(bytes(body) + checksum(body).to_bytes(2))])
        except InputError:
            refused += 1
    assert refused > 1000


def test_a_later_format_asks_for_an_upgrade():
    body = b"\xb2" + bytes(12)
    with pytest.raises(InputError, match="Upgrade guard1"):
        decode(body + checksum(body).to_bytes(2))


def test_the_example_in_the_manual_keeps_its_meaning():
    assert checksum(b"123456789") == 0x29B1
    bins = [Bin(time_s=NOON_S, usable=12, count=9), Bin(time_s=NOON_S + 3600, usable=11, unusable=1, count=300)]
    packet = Packet(instrument_id=7, generation=0x3FA2, number=5, time_s=NOON_S + 7200, counts=Counts(Grid(3600), bins))
    assert encode(packet).hex() == "b13fa20e052551202ec084213f51080007dfd00646c567"


def test_a_day_of_hourly_bins_with_health_fits_one_credit():
    rng = random.Random(1)
    animals = [sum(rng.random() < 0.1 for _ in range(120)) for _ in range(24)]
    assert len(encode(day(animals))) <= 50


@given(packets(st.none(), st.none()), counts(most_bins=12, most_taxa=5), st.sampled_from([64, 117, 340]))
def test_packing_fits_the_link_and_loses_nothing(last, counted, limit_bytes):
    expected = count_rows([Packet(instrument_id=last.instrument_id, generation=0, number=0, time_s=0, counts=counted)])
    contents = [encode(packet) for packet in pack(last, counted.grid, counted.bins, limit_bytes)]
    assert max(map(len, contents)) <= limit_bytes
    received = [decode(content) for content in contents]
    assert count_rows(received) == expected
    assert [packet.number - last.number for packet in received] == list(range(len(received)))
    assert (received[-1].health, received[-1].closing) == (last.health, last.closing)
    assert not any(packet.closing for packet in received[:-1])
