"""`guard1 demo`: one day of a mooring, from shutter to counts, with no hardware."""

import shlex
from collections.abc import Callable
from pathlib import Path

from guard1.analysis.annotate import annotate_frame
from guard1.config.schema import load_config
from guard1.logbook import queries
from guard1.logbook.reader import read_log
from guard1.logbook.schema import CSV_NAME, DATABASE_NAME, TRUTH_NAME
from guard1.sim.emulators.station import RECEIVED_NAME
from guard1.sim.simulation import simulate
from guard1.tables import Table

_CONFIG = Path(__file__).with_name("demo.yaml")
_HOURS_PER_ROW = 3


def run_demo(out: Path, progress: Callable[[float], None] = lambda days_done: None) -> str:
    """Returns what to tell the user."""
    rehearsal = simulate(load_config(_CONFIG), 1, out, seed=1, progress=progress)
    (out / _CONFIG.name).write_bytes(_CONFIG.read_bytes())
    truth = {row["sha256"]: int(row["animals"]) for _, row in Table(out / TRUTH_NAME, ["sha256"]).records()}
    with read_log(out) as log:
        frames = list(queries.analysed_frames(log))
    lines = [f"{'Hours (UTC)':<12}{'Frames':>7}{'By lamp':>9}{'Counted':>9}{'True':>6}"]
    for hour in range(0, 24, _HOURS_PER_ROW):
        rows = [frame for frame in frames if 0 <= frame["time_s"] % 86400 / 3600 - hour < _HOURS_PER_ROW]
        lines.append(
            f"{f'{hour:02d}-{hour + _HOURS_PER_ROW:02d}':<12}{len(rows):>7}"
            f"{sum(row['lighting'] == 'lamp' for row in rows):>9}"
            f"{sum(row['count'] or 0 for row in rows):>9}{sum(truth[row['sha256']] for row in rows):>6}"
        )
    annotate_frame(out, max(frames, key=lambda frame: frame["count"] or 0)["id"], out / "annotated.jpg")
    return "\n".join(
        [
            *lines,
            "",
            rehearsal.text(),
            "The sea and the devices were simulated; the daemon and its drivers are the real ones.",
            "",
            f"Log:             {out / DATABASE_NAME}",
            f"Counts:          {out / CSV_NAME}",
            f"Annotated frame: {out / 'annotated.jpg'}",
            f"Satellite:       guard1 decode {shlex.quote(str(out / RECEIVED_NAME))}/*.sbd",
            f"Next:            guard1 report {shlex.quote(str(out))} --out report.html",
        ]
    )
