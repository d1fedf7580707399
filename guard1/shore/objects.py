"""The objects that were found, with their sizes and what the reviewer said of them."""

import math

import numpy as np
import pandas as pd

from guard1.logbook import shore_queries
from guard1.logbook.labels import OTHER
from guard1.records import Verdict
from guard1.shore.deployment import Deployment

BOX_COLUMNS = ["left_px", "top_px", "width_px", "height_px"]
# Two boxes with this intersection over union hold the same animal.
SAME_ANIMAL_OVERLAP = 0.25
# More would not narrow any interval by much.
_MOST_SIZED = 200_000
_OBJECTS_PER_FRAME = 1 << 24


def found_objects(deployment: Deployment) -> pd.DataFrame:
    """The counted and the unknown objects of usable frames, in order of time.

    `length_mm` and `width_mm` are the body's. They are NaN without a scale, and true only at the median range.
    """
    return _measured(deployment, deployment.of_usable_frames(shore_queries.found_objects))


def random_objects(deployment: Deployment, verdict: Verdict, most: int) -> pd.DataFrame:
    """As `found_objects`, for a few of the counted or the unknown ones, in random order and without the disowned."""
    frames = deployment.frames
    numbers = frames["count" if verdict is Verdict.COUNTED else "unknowns"].where(frames["usable"], 0).to_numpy(int)
    ends = numbers.cumsum()
    chosen = np.random.default_rng(0).choice(ends[-1], min(ends[-1], most), replace=False)
    rows = np.searchsorted(ends, chosen, side="right")
    objects = pd.DataFrame(
        {**roi, "row": row}
        for row, place in zip(rows.tolist(), (chosen - (ends - numbers)[rows]).tolist(), strict=True)
        for roi in deployment.lookup(row, shore_queries.nth_found_object, verdict, place)
    )
    return without_disowned(deployment, _measured(deployment, objects)) if len(objects) else objects


def counted_sizes(deployment: Deployment, label: str | None = None) -> pd.DataFrame:
    """As `found_objects`, for the counted ones, with little but their sizes. Of very many, it is a random sample."""
    share = _MOST_SIZED / max(deployment.counts(label).sum(), 1)
    objects = deployment.of_usable_frames(shore_queries.counted_sizes, label, share)
    if share < 1 and len(reviewed := _reviewed_objects(deployment)):
        # The reviewer's word on an object is of use only beside its size.
        reviewed = reviewed[(reviewed["verdict"] == Verdict.COUNTED) & (label is None or reviewed["label"] == label)]
        objects = pd.concat([objects, reviewed[objects.columns]]).drop_duplicates(["row", "number"])
    return _measured(deployment, objects.sort_values("row", kind="stable", ignore_index=True))


def biovolume_ml(objects: pd.DataFrame) -> pd.Series:
    """That of a spheroid which is turned about its length."""
    return math.pi / 6 * objects["length_mm"] * objects["width_mm"] ** 2 / 1000


def without_disowned(deployment: Deployment, objects: pd.DataFrame) -> pd.DataFrame:
    """Without those that the reviewer found to be no gelatinous animal."""
    labels = deployment.labels
    disowned = [
        labels.scenes[generation, frame_id].scene.row * _OBJECTS_PER_FRAME + number
        for (generation, frame_id, number), label in labels.decided().items()
        if labels.for_counting(label) == OTHER
    ]
    return objects[~(objects["row"] * _OBJECTS_PER_FRAME + objects["number"]).isin(disowned)]


def found_or_reviewed_objects(deployment: Deployment) -> pd.DataFrame:
    """As `found_objects`, with the rejected ones that were reviewed. `review` is the reviewer's label, or empty."""
    objects = found_objects(deployment).assign(review="")
    if len(reviewed := _reviewed_objects(deployment)):
        objects = pd.concat([_measured(deployment, reviewed), objects])
    return objects.drop_duplicates(["row", "number"]).sort_values(["row", "number"], ignore_index=True)


def _reviewed_objects(deployment: Deployment) -> pd.DataFrame:
    return pd.DataFrame(
        {**roi, "row": row, "log": deployment.generations.index(generation), "review": label}
        for (generation, frame_id, number), label in deployment.labels.decided().items()
        if (row := deployment.usable_row(generation, frame_id)) is not None
        for roi in deployment.lookup(row, shore_queries.found_object, number)
    )


def marked_animals(deployment: Deployment) -> pd.DataFrame:
    """The animals that the reviewer marked as missed in whole frames."""
    marks = [
        (row, mark.label, *mark.box)
        for (generation, frame_id), missed in deployment.labels.frames.items()
        if (row := deployment.usable_row(generation, frame_id)) is not None
        for mark in missed
    ]
    return pd.DataFrame(marks, columns=["row", "review", *BOX_COLUMNS])


def _measured(deployment: Deployment, objects: pd.DataFrame) -> pd.DataFrame:
    for name in ("time_s", "depth_m"):
        objects[name] = deployment.frames[name].to_numpy()[objects["row"]]
    objects = objects.astype(dict.fromkeys(["width_px", "height_px"], int))
    length_px, width_px = _axes_in_box_px(objects)
    objects["body_length_px"] = objects["body_length_px"].astype(float).fillna(length_px)
    objects["body_width_px"] = objects["body_width_px"].astype(float).fillna(width_px)
    mm_per_px = deployment.frames["mm_per_px"].to_numpy()[objects["row"]]
    return objects.assign(
        length_mm=objects["body_length_px"] * mm_per_px, width_mm=objects["body_width_px"] * mm_per_px
    )


def _axes_in_box_px(objects: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """For a body that was not measured, as in logs of format 1: the ellipse of its outline's shape that fills its box.

    However an ellipse is turned, the squares of its axes add up to those of its box's sides.
    """
    width_px, height_px = (objects[name].astype(float).clip(lower=1) for name in ("width_px", "height_px"))
    roundest = np.minimum(width_px, height_px) / np.maximum(width_px, height_px)
    roundness = np.fmin(objects["roundness"].astype(float), roundest)
    length_px = np.sqrt((width_px**2 + height_px**2) / (1 + roundness**2))
    return length_px, length_px * roundness
