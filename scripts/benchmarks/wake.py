"""The CPU cost of a wake against that of `python -c "import cv2"`, on a new log and on a year-old one.

    python scripts/benchmarks/wake.py [--runs 11]

Each command runs as its own process, with compiled bytecode as after an installation, in turn with the baseline; the
figures are medians. The wakes use a watched folder and 640×480 frames. One that drives pins imports gpiozero too, so
that is timed apart. With strace installed, it also counts what a day of the emulated mooring writes and syncs.
"""

import argparse
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from guard1.files import without_syncs
from guard1.logbook.writer import Logbook
from guard1.records import MEASURE_NAMES, Box, Frame, Result, Roi, TimeSource, Verdict
from guard1.sim.sea.photographs import Shot, encode_jpeg
from guard1.sim.sea.scenes import Sea

YEAR_FRAMES = 105_120
CONFIG = "data_folder: data\ncamera: {driver: folder, folder: in}\nanalysis: {interval: %d weeks}\n"
EMULATED_DAY = """
import pathlib, sys
from guard1.config.examples import write_example
from guard1.config.schema import load_config
from guard1.sim.emulators.card import CameraCard
from guard1.sim.sea.scenes import Sea
from guard1.sim.simulation import Simulation
place = pathlib.Path(sys.argv[1])
write_example("mooring", place / "day.yaml")
simulation = Simulation(load_config(place / "day.yaml"), CameraCard(place / "card"), 1_798_761_600, Sea(0))
simulation.run_until(1_798_761_600 + 86_300)
simulation.recover()
"""


def cpu_ms(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


@without_syncs()
def fill_log(folder, frames):
    measures = dict.fromkeys(MEASURE_NAMES, 1.5)
    roi = Roi(box=Box(1, 2, 30, 40), label="jelly", verdict=Verdict.COUNTED, score=0.9, measures=measures)
    with Logbook(folder, "instrument") as logbook:
        with logbook.transaction():
            for number in range(frames):
                time_s, sha256 = time.time() - (frames - number) * 300, os.urandom(32).hex()
                frame = Frame(time_s=time_s, time_source=TimeSource.CLOCK, file="a.jpg", sha256=sha256, size_bytes=1)
                logbook.add_result(logbook.add_frame(frame), frame, 1, Result(rois=(roi,) * 4))
                logbook.add_reading(time_s, "battery_v", 12)
        logbook.complete_csv()


def time_wakes(place, frames, runs):
    (place / "in").mkdir(parents=True)
    fill_log(place / "data", frames)
    sea, config, costs = Sea(7), place / "wake.yaml", {}
    once = ("-m", "guard1", "run", config, "--once")
    for run in range(runs + 1):
        # Changed settings make a batch due.
        config.write_text(CONFIG % (1000 + 2 * run))
        costs.setdefault("run --once, empty batch", []).append(cpu_ms(*once))
        config.write_text(CONFIG % (1001 + 2 * run))
        for number in range(12):
            time_s = 1_800_000_000 + (run * 12 + number) * 300
            grey = sea.photograph(time_s, lamp_on=number % 2 == 0, depth_m=5).grey
            (place / f"in/{run}-{number}.jpg").write_bytes(encode_jpeg(grey, Shot(time_s, 0.01, 100, False)))
        costs.setdefault("run --once, 12 frames", []).append(cpu_ms(*once))
        assert not list((place / "in").iterdir())
        costs.setdefault("run --once, nothing due", []).append(cpu_ms(*once))
        costs.setdefault("status", []).append(cpu_ms("-m", "guard1", "status", place / "data"))
        costs.setdefault("import gpiozero", []).append(cpu_ms("-c", "import gpiozero"))
        costs.setdefault("import cv2", []).append(cpu_ms("-c", "import cv2"))
    medians = {name: statistics.median(values[1:]) for name, values in costs.items()}
    for name, median in medians.items():
        print(f"{frames:>7} frames logged  {name:<26}{median:6.0f} ms {median / medians['import cv2']:5.2f}×")


def count_writes(place):
    place.mkdir()
    trace = ["strace", "-y", "-s0", "-o", place / "trace", "-e", "trace=write,pwrite64,fsync,fdatasync"]
    subprocess.run([*trace, sys.executable, "-c", EMULATED_DAY, place], check=True)
    calls = re.findall(rf"(?m)^(\w+)\(\d+<{re.escape(str(place))}/data.* = (\d+)$", (place / "trace").read_text())
    image_bytes = sum(path.stat().st_size for path in place.glob("data/images/*/*"))
    beyond_kb = (sum(int(size) for _, size in calls) - image_bytes) / 1000
    print(f"A frame of the mooring: {sum('sync' in call for call, _ in calls) / 288:.1f} syncs", end=", ")
    print(f"and {beyond_kb / 288:.0f} kB written beyond its image")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=11)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ |= {"OPENBLAS_NUM_THREADS": "1", "PYTHONPYCACHEPREFIX": f"{scratch}/bytecode"}
        for frames in (0, YEAR_FRAMES):
            time_wakes(Path(scratch, str(frames)), frames, runs)
        if shutil.which("strace"):
            count_writes(Path(scratch, "day").resolve())
