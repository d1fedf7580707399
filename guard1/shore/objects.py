"""The objects that were found, with their sizes and what the reviewer said of them."""

import math

import numpy as np
import pandas as pd

from guard1.logbook import shore_queries
from guard1.logbook.labels import OTHER
from guard1.shore.deployment import Deployment

BOX_COLUMNS = ["left_px", "top_px", "width_px", "height_px"]
# Two boxes with this intersection over union hold the same animal.
SAME_ANIMAL_OVERLAP = 0.25


def found_objects(deployment: Deployment, about: float = math.inf) -> pd.DataFrame:
    """The counted and the unknown objects of usable frames, in order of time; or `about` so many of each, at random.

    A length is the longer side of the box. `length_mm` is NaN without a scale, and is true only at the median range.
    """
    shares = [float(about / max(deployment.frames[name].sum(), 1)) for name in ("count", "unknowns")]
    return _measured(deployment, deployment.of_usable_frames(shore_queries.found_objects, *shares))


def without_disowned(deployment: Deployment, objects: pd.DataFrame) -> pd.DataFrame:
    """Without those that the reviewer found to be no gelatinous animal."""
    labels = deployment.labels
    disowned = {key for key, label in labels.decided().items() if labels.for_counting(label) == OTHER}
    keys = zip(np.array(deployment.generations)[objects["log"]], objects["frame_id"], objects["number"], strict=True)
    return objects[np.array([key not in disowned for key in keys], bool)]


def found_or_reviewed_objects(deployment: Deployment) -> pd.DataFrame:
    """As `found_objects`, with the rejected ones that were reviewed. `review` is the reviewer's label, or empty."""
    reviewed = [
        {**roi, "row": row, "log": deployment.generations.index(generation), "review": label}
        for (generation, frame_id, number), label in deployment.labels.decided().items()
        if (row := deployment.usable_row(generation, frame_id)) is not None
        for roi in deployment.lookup(row, shore_queries.found_object, number)
    ]
    objects = found_objects(deployment).assign(review="")
    if reviewed:
        objects = pd.concat([_measured(deployment, pd.DataFrame(reviewed)), objects])
    return objects.drop_duplicates(["row", "number"]).sort_values(["row", "number"], ignore_index=True)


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
    objects["length_px"] = objects[["width_px", "height_px"]].max(axis=1)
    objects["length_mm"] = objects["length_px"] * deployment.frames["mm_per_px"].to_numpy()[objects["row"]]
    return objects
