"""What a review knows of one run's objects, and which of that is a random sample."""

from typing import NamedTuple

import pandas as pd

from guard1.logbook.labels import OTHER, UNSURE
from guard1.shore.run_labels import RunLabels
from guard1.shore.statistics.bands import bands_of

_OBJECT_COLUMNS = {
    "row": int,
    "number": int,
    "verdict": object,
    "score": float,
    "predicted": object,
    "weight": float,
    "side_px": float,
    "label": object,
    "is_sampled": bool,
    "is_settled": bool,
    "validates": bool,
}


class Evidence(NamedTuple):
    # The objects of the random sample and of searched frames, and those that the model was trained on. Any other label
    # was chosen for what its crop shows, and would bias the estimate for the objects that were passed by.
    objects: pd.DataFrame
    # The row, label and longer side of each animal in a searched frame that no object stands for.
    marks: pd.DataFrame
    # The rows of the searched frames, each with whether it may validate the model.
    searched: dict[int, bool]


def evidence_of(labels: RunLabels) -> Evidence:
    objects, marks, searched, pictures = [], [], {}, set()
    for labelled in labels.scenes.values():
        scene = labelled.scene
        # A copy of a picture is known as well as the first, but is no further evidence.
        is_first = scene.sha256 not in pictures
        pictures.add(scene.sha256)
        for place, (found, answer) in enumerate(zip(scene.objects, labelled.answers, strict=True)):
            is_sampled = scene.sampled(place) in labels.stored.sampled
            is_settled, trained = labelled.is_settled[place], labelled.trained[place]
            if answer and (is_sampled or is_settled or trained):
                described = scene.row, found.number, found.verdict, found.score, found.predicted, found.weight
                validates = is_first and not trained
                objects.append(
                    (*described, max(found.box[2:]), labels.for_counting(answer), is_sampled, is_settled, validates)
                )
        if labelled.is_searched:
            searched[scene.row] = is_first and not labelled.search_trained
            named = ((labels.for_counting(mark.label or OTHER), max(mark.box[2:])) for mark in labelled.marks)
            marks += [(scene.row, name, side_px) for name, side_px in named if name not in (OTHER, UNSURE)]
    table = pd.DataFrame(objects, columns=list(_OBJECT_COLUMNS)).astype(_OBJECT_COLUMNS)
    marked = pd.DataFrame(marks, columns=["row", "label", "side_px"]).astype({"row": int, "side_px": float})
    return Evidence(table.assign(band=bands_of(table)), marked, searched)
