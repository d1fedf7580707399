"""The objects that the model scored, in the bands by which they are sampled and corrected."""

from enum import IntEnum

import numpy as np
import pandas as pd

from guard1.logbook import shore_queries
from guard1.records import Verdict
from guard1.shore.deployment import Deployment, Floats, Indices

NEAR_SCORE = 0.1


class Band(IntEnum):
    COUNTED = 0
    # Unknown or static.
    SET_ASIDE = 1
    # Rejected, with a score of at least NEAR_SCORE.
    NEAR = 2
    FAR = 3


def bands_of(objects: pd.DataFrame) -> Indices:
    """From the columns `verdict` and `score`."""
    verdict = objects["verdict"]
    tests = [verdict == Verdict.COUNTED, verdict != Verdict.REJECTED, objects["score"] >= NEAR_SCORE]
    return np.select(tests, [Band.COUNTED, Band.SET_ASIDE, Band.NEAR], Band.FAR)


def band_totals(deployment: Deployment) -> Floats:
    """How many objects each frame has in each band. Unusable frames have none."""
    frames = deployment.frames
    rows = deployment.of_usable_frames(shore_queries.rejects_by_frame, NEAR_SCORE)
    near = np.bincount(rows["row"], rows["objects"].round(), len(frames))
    totals = [frames["count"], frames["unknowns"] + frames["static"], near, (frames["rejected"] - near).clip(lower=0)]
    return np.where(frames[["usable"]], np.column_stack(totals), 0.0)
