"""COCO: the usable frames, with the counted objects as the review has amended them."""

from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from guard1.analysis.archive.clip_names import frame_name, split_name
from guard1.logbook.images import shrink_of
from guard1.logbook.labels import OTHER
from guard1.records import Verdict
from guard1.shore.exports.request import LICENCE_URLS, SOFTWARE, Request
from guard1.shore.objects import BOX_COLUMNS, SAME_ANIMAL_OVERLAP, found_or_reviewed_objects, marked_animals
from guard1.vision.boxes import overlaps


def write(request: Request, path: Path) -> None:
    deployment = request.deployment
    frames = deployment.frames
    stored = deployment.frame_column("image")
    # The log has the pixels of the originals, and COCO those of the files, which a filling disk may have shrunk.
    shrinks = np.array([1 if pd.isna(image) else shrink_of(deployment.folder / image) for image in stored])
    images = pd.DataFrame(
        {
            # Ids start at 1, since pycocotools takes 0 for no match.
            "id": frames.index + 1,
            "file_name": list(map(_file_name, stored, deployment.frame_column("file"))),
            "width": frames["width_px"] // shrinks,
            "height": frames["height_px"] // shrinks,
            "date_captured": request.times(frames.index.to_series()),
            "flags": frames["flags"].astype(str),
        }
    )[frames["usable"] & frames["width_px"].notna()].astype({"width": int, "height": int})
    if gone := int((~frames["has_image"][images.index]).sum()):
        request.notes.append(f"{gone} of the frames are listed by their original names, as their images were given up.")

    animals = _animals(request)
    if (shrinks > 1).any():
        animals = animals.astype(dict.fromkeys(BOX_COLUMNS, float))
        animals[BOX_COLUMNS] /= shrinks[animals["row"].to_numpy(int), None]
    labels = [*deployment.taxa, *sorted(set(animals["label"]) - set(deployment.taxa))]
    annotations = [
        {
            "id": index,
            "image_id": row + 1,
            "category_id": labels.index(label) + 1,
            "bbox": box,
            "area": box[2] * box[3],
            "iscrowd": 0,
            "score": 1.0 if review else round(score, 4),
            "reviewed": bool(review),
        }
        for index, (row, label, review, score, *box) in enumerate(
            animals[["row", "label", "review", "score", *BOX_COLUMNS]].itertuples(index=False), 1
        )
    ]
    licence = deployment.metadata.license
    document = {
        "info": {
            "description": deployment.metadata.title or "",
            "version": f"{SOFTWARE}; {request.deployment.models()}",
        },
        "licenses": [{"id": 1, "name": licence, "url": LICENCE_URLS[licence]}] if licence else [],
        "images": images.to_dict("records"),
        "categories": [{"id": index, "name": label} for index, label in enumerate(labels, 1)],
        "annotations": annotations,
    }
    path.write_bytes(msgspec.json.encode(document))


def _file_name(image: str | float | None, file: str) -> str:
    if not isinstance(image, str):
        return file
    at_s = split_name(file)[1]
    return image if at_s is None else frame_name(image, at_s)


def _animals(request: Request) -> pd.DataFrame:
    objects = found_or_reviewed_objects(request.deployment)
    reviewed = objects["review"] != ""
    animals = objects[np.where(reviewed, objects["review"] != OTHER, objects["verdict"] == Verdict.COUNTED)]
    marks = marked_animals(request.deployment)
    # One animal can be both labelled in a crop and marked in its frame.
    new = [
        (
            overlaps(np.array([box]), animals.loc[animals["row"] == row, BOX_COLUMNS].to_numpy(float))
            < SAME_ANIMAL_OVERLAP
        ).all()
        for row, *box in marks[["row", *BOX_COLUMNS]].itertuples(index=False)
    ]
    if any(new):
        animals = pd.concat([animals, marks[new]])
    return animals.assign(label=animals["review"].where(animals["review"] != "", animals["label"]))
