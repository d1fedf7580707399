"""The size of a day's packet, against general compressors on the same numbers, and the cost of `guard1 decode`.

    python scripts/benchmarks/packets.py [--days 365]

Each day has 24 hourly bins of 12 frames, and health. Counts are drawn as Poisson, around a mean that swings by half
over the day and varies from hour to hour (gamma, shape 4). A tenth as many objects are unknown, and one frame in a
hundred is doubtful. The compressors are given the five tallies alone, as bytes, or as wider words where they need them.
"""

import argparse
import lzma
import resource
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np

from guard1.telemetry.packets import Bin, Counts, Grid, Health, Packet, encode

START_S = 1_798_761_600
HEALTH = Health(battery_v=13.1, temperature_c=14.2, free_gb=48.7)


def draw_day(rng, number, per_hour):
    means = per_hour * (1 + np.sin(np.arange(24) * np.pi / 12) / 2) * rng.gamma(4, 1 / 4, 24)
    tallies = np.array([rng.poisson(means), rng.poisson(means / 10), [12] * 24, [0] * 24, rng.binomial(12, 0.01, 24)])
    start_s = START_S + number * 86400
    bins = [
        Bin(time_s=start_s + hour * 3600, count=count, unknowns=unknowns, usable=usable, doubtful=doubtful)
        for hour, (count, unknowns, usable, _, doubtful) in enumerate(tallies.T.tolist())
    ]
    counts = Counts(Grid(3600), bins)
    packet = Packet(instrument_id=7, generation=1, number=number, time_s=start_s + 86400, health=HEALTH, counts=counts)
    return encode(packet), tallies.astype(np.min_scalar_type(tallies.max())).tobytes()


def compressed_bytes(raw):
    return min(
        len(zlib.compress(raw, 9, wbits=-15)),
        len(lzma.compress(raw, lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "preset": 0}])),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=int, default=365)
    days, rng = parser.parse_args().days, np.random.default_rng(0)
    for per_hour in (1, 5, 10, 20, 100, 10_000):
        packets, raws = zip(*(draw_day(rng, number, per_hour) for number in range(days)), strict=True)
        sizes = np.array(list(map(len, packets)))
        print(
            f"{per_hour:>6} animals an hour: median {np.median(sizes):.0f} bytes, {np.mean(sizes <= 50):.0%} in one "
            f"credit; the tallies alone by deflate or LZMA, {np.median(list(map(compressed_bytes, raws))):.0f} bytes"
        )
    with tempfile.TemporaryDirectory() as scratch:
        for number, packet in enumerate(packets):
            Path(scratch, f"{number}.sbd").write_bytes(packet)
        subprocess.run([sys.executable, "-m", "guard1", "decode", scratch], check=True, capture_output=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"guard1 decode on {days} files: {usage.ru_utime + usage.ru_stime:.2f} s of CPU")
