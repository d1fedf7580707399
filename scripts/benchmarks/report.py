"""The time, memory and size of `guard1 report` on simulated logs with a frame every five minutes.

    python -m scripts.benchmarks.report [--days 1 365 3650] [--keep FOLDER]

Each log has about six scored objects a frame and 1000 reviewed ones, but no images, so its gallery is empty.
A gallery is at most 45 pictures, however long the log. A log is read through for damage when it
is first opened, so each is timed twice.
With --keep, the logs are written once and used again.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def prepare(folder, days):
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    # Imported in a worker, since a command inherits the peak memory of the process that starts it.
    from tests.shore.simulated_log import Sea, review, write_log

    review(folder, write_log(folder, Sea(days=days, interval_s=300), seed=days), 1000)


def measure(folder, cache):
    out = folder / "report.html"
    start_s = time.perf_counter()
    command = subprocess.Popen(
        [sys.executable, "-m", "guard1", "report", folder, "--out", out],
        stdout=subprocess.DEVNULL,
        env=os.environ | {"XDG_CACHE_HOME": cache},
    )
    _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit("guard1 report failed")
    return (
        time.perf_counter() - start_s,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 1024,
        out.stat().st_size / 1e6,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=int, nargs="+", default=[1, 365, 3650])
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    print("   frames  opened  wall s   CPU s  memory MB  file MB")
    with tempfile.TemporaryDirectory() as scratch:
        for days in options.days:
            folder = (options.keep or Path(scratch)) / f"{days}-days"
            if not folder.exists():
                with ProcessPoolExecutor(1) as worker:
                    worker.submit(prepare, folder, days).result()
            for opened in ("first", "again"):
                figures = "{:7.1f} {:7.1f} {:10.0f} {:8.2f}".format(*measure(folder, scratch))
                print(f"{days * 288:9,} {opened:>7} {figures}", flush=True)


if __name__ == "__main__":
    main()
