"""Early warnings, each sent once for each event."""

import sqlite3
from collections import deque

from guard1.telemetry.outbox import Outbox
from guard1.telemetry.packets import Alert, AlertKind, Health

# An event is over once its cause has been gone this long, so a probe that flickers is one leak.
_OVER_AFTER_S = 6 * 3600
_NEW_COUNTS = """
SELECT frame_id, time_s, count FROM results JOIN frames ON id = frame_id
WHERE frame_id > ? AND count NOTNULL ORDER BY frame_id
"""


def note(outbox: Outbox, alert: Alert, present: bool, time_s: float, health: Health | None = None) -> None:
    """Take in whether the alert's cause is present at that time."""
    raised = outbox.ledger.raised
    if present:
        if alert.kind not in raised:
            outbox.add_alert(alert, time_s, health)
            # It is worth a call, however the last ones went.
            outbox.ledger.retry_s = 0
        raised[alert.kind] = time_s
    elif abs(time_s - raised.get(alert.kind, time_s)) >= _OVER_AFTER_S:
        del raised[alert.kind]


def watch_for_bloom(outbox: Outbox, database: sqlite3.Connection, per_frame: float | None, frames: int) -> None:
    """Every new frame is looked at, since a bloom may come and go within one batch."""
    ledger = outbox.ledger
    if per_frame is None:
        return
    recent = deque(ledger.recent_counts, maxlen=frames)
    for frame_id, time_s, count in database.execute(_NEW_COUNTS, (ledger.watched_through,)).fetchall():
        recent.append(count)
        mean = sum(recent) / frames
        least = per_frame / 2 if AlertKind.BLOOM in ledger.raised else per_frame
        note(outbox, Alert(AlertKind.BLOOM, round(mean * 100)), mean >= least, time_s)
        ledger.watched_through = frame_id
    ledger.recent_counts = list(recent)
