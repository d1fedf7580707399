"""CPU time and peak memory of every command, and of the Python interface, on an input and on one ten times larger.

    python scripts/benchmarks/commands.py [--only WORD]

The inputs are simulated, with seeds that nothing was tuned to, so it needs no data. Each line is a fresh process on one
core, start-up included. A growth above 10 is a fault. Python must be allowed to keep its compiled bytecode, as it is
after an installation by pip. Linux only.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEMO_CONFIG = ROOT / "guard1/sim/demo.yaml"
DAYS = 0.25
EXPORTS = {
    "csv": "table.csv",
    "netcdf": "table.nc",
    "ecotaxa": "ecotaxa.zip",
    "darwin-core": "obis.zip",
    "coco": "coco.json",
    "figures": "figures",
}

PYTHON = {
    "process": "from guard1.analysis.process import process; process('sea/images', 'again', jobs=1)",
    "abundance": """
from guard1.shore.abundance import Abundance
from guard1.shore.deployment import open_deployment
with open_deployment('sea') as deployment:
    Abundance(deployment).table('hour')
""",
    "train": """
from guard1.training.options import Options
from guard1.training.train import train
train('crops', 'svm', Options(positive=['medusa'], jobs=1))
""",
    # The command serves until it is stopped, so this takes its steps up to the first page of crops.
    "review": """
from pathlib import Path
from guard1.shore.review.server import listen
from guard1.shore.review.session import open_session
import threading, urllib.request
server = listen(open_session(Path('sea')), 0)
threading.Thread(target=server.serve_forever, daemon=True).start()
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
opener.open(f'http://127.0.0.1:{server.port}/api/random').read()
""",
}


# The command serves until it is stopped, so this starts it, watches some pictures as its page would, and stops it.
WATCH_PREVIEW = """
import subprocess, sys, time, urllib.request
command = [sys.executable, *'-m guard1 preview sea.yaml --simulate --port 0'.split()]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as preview:
    address, seen = preview.stdout.readline().strip(), set()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while len(seen) <= int(sys.argv[1]):
        seen.add(hash(opener.open(address + 'look').read()))
        time.sleep(0.1)
    preview.terminate()
"""


def steps(size: int) -> dict[str, list[str]]:
    """In an order in which each finds what it needs."""
    training = "crops --positive medusa --jobs 1"
    commands = {
        "simulate": f"simulate sea.yaml --days {DAYS * size} --seed 911 --out sea",
        "run --once": "run folder.yaml --once",
        "process": "process sea/images --out counted --jobs 1",
        "process, a clip": "process clip.mp4 --out filmed --jobs 1",
        "status": "status sea",
        "annotate": "annotate sea 5 --out frame.jpg",
        "decode": "decode sea/received",
        "report": "report sea --out report.html",
        "report, two deployments": "report sea counted --out both.html",
        **{f"export {name}": f"export sea --format {name} --out {out}" for name, out in EXPORTS.items()},
        "calibrate": "calibrate boards",
        "train --start cascade": "train boxed --start cascade --jobs 1 --out site.json",
        **{
            f"train {name}": f"train {training} --method {name} --out {name}.json"
            for name in ("gp", "elastic-net", "svm")
        },
        **{
            f"train {name}, 2 epochs": f"train {training} --method {name} --epochs 2 --out {name}.json"
            for name in ("network", "cascade", "yolov3-tiny", "yolov3-dense")
        },
        "evaluate": f"evaluate cascade.json {training}",
        "compare, 4 runs": f"compare {training} --folds 2 --subsamples 2 --generations 50",
        "augment, 1 epoch": "augment crops --epochs 1 --jobs 1 --out augmented",
    }
    if size == 1:
        commands |= {
            "demo": "demo --out demo",
            "init": "init new.yaml",
            "plan": "plan new.yaml",
            "check": "check bench.yaml",
            "sign": "sign signed.yaml resume",
            "describe": "describe cascade",
        }
    return {
        **{name: ["-m", "guard1", *shlex.split(line)] for name, line in commands.items()},
        "preview": ["-c", WATCH_PREVIEW, str(10 * size)],
        **{f"Python: {name}": ["-c", code] for name, code in PYTHON.items()},
    }


def cost(arguments: list[str], place: Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen([sys.executable, *arguments], cwd=place, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            output.seek(0)
            sys.exit(f"{shlex.join(arguments)} failed:\n{output.read()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(size: int, only: str) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        place, costs = Path(scratch), {}
        settings = DEMO_CONFIG.read_text().replace("end: 2026-06-02", "end: 2026-06-09")
        (place / "sea.yaml").write_text(settings)
        (place / "signed.yaml").write_text(
            settings.replace("telemetry:\n", "telemetry:\n  commands: {key_file: key}\n")
        )
        (place / "key").write_text(os.urandom(32).hex())
        for name in ("folder", "bench"):
            (place / f"{name}.yaml").write_text(f"data_folder: {name}\ncamera: {{driver: folder, folder: in}}\n")
        # A child's peak memory starts from its parent's, so this script leaves all imports of guard1 to its children.
        cost(["-m", "scripts.practice_data", str(place), "--size", str(size)], ROOT)
        for name, arguments in steps(size).items():
            if name == "simulate" or only in name:
                costs[name] = cost(arguments, place)
                print(f"{size}× {name}: {costs[name][0]:.2f} s", file=sys.stderr)
            if name == "simulate":
                shutil.copytree(place / "sea/images", place / "in")
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time only the lines whose names hold this")
    only = parser.parse_args().only
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    small, large = measure(1, only), measure(10, only)
    print("| Command | CPU, s | ×10 | Growth | Memory, MB | ×10 |\n|---|---|---|---|---|---|")
    for name, (cpu_s, memory_mb) in small.items():
        cells = [f"{cpu_s:.2f}", "", "", f"{memory_mb:.0f}", ""]
        if name in large:
            cells[1:3], cells[4] = (f"{large[name][0]:.2f}", f"{large[name][0] / cpu_s:.1f}"), f"{large[name][1]:.0f}"
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
