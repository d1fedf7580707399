"""An EcoTaxa import archive: a crop and a row for each counted, unknown or reviewed object."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

from guard1.errors import InputError
from guard1.logbook import shore_queries
from guard1.logbook.counts_csv import spreadsheet_text
from guard1.logbook.labels import OTHER
from guard1.records import MEASURE_NAMES, Verdict
from guard1.shore.exports.request import SOFTWARE, Request
from guard1.shore.names import named
from guard1.shore.objects import BOX_COLUMNS, found_or_reviewed_objects
from guard1.shore.optics import LIGHTS
from guard1.shore.pictures import cut_jpeg, sighting_of, stored_jpeg

# EcoTaxa looks for this prefix in lower case, and reads Latin-1 unless there is a byte-order mark.
_TABLE_NAME = "ecotaxa_guard1.tsv"
_MAX_TEXT = 250


def write(request: Request, path: Path) -> None:
    request.require("deployment_id")
    deployment = request.deployment
    objects = found_or_reviewed_objects(deployment)
    measures = [name for name in MEASURE_NAMES if name not in objects]
    with ZipFile(path, "w") as archive:
        pictured = {}
        for index, log, frame_id, row, number in objects[["log", "frame_id", "row", "number"]].itertuples():
            sighting = sighting_of(deployment, row, number)
            if jpeg := stored_jpeg(sighting) or cut_jpeg(sighting):
                name = f"{deployment.generations[log][:8]}_{frame_id:07d}_{number}"
                archive.writestr(f"{name}.jpg", jpeg)
                (roi,) = deployment.lookup(row, shore_queries.roi, number)
                pictured[index] = (name, *(roi.get(measure) for measure in measures))
        if not pictured:
            raise InputError(
                f"{deployment.folder} holds no picture of a counted, unknown or reviewed object to export."
            )
        if lost := len(objects) - len(pictured):
            request.notes.append(f"{lost} objects are left out, because neither their crop nor their frame is there.")
        extra = pd.DataFrame.from_dict(pictured, orient="index", columns=["name", *measures])
        table = _table(request, objects.join(extra, how="inner").reset_index(drop=True))
        archive.writestr(_TABLE_NAME, _tsv(table).encode("utf-8-sig"), ZIP_DEFLATED)


def _table(request: Request, objects: pd.DataFrame) -> pd.DataFrame:
    deployment = request.deployment
    frames = deployment.frames.iloc[objects["row"]].reset_index(drop=True)
    times = request.times(objects["row"])
    date = times.str[:10].str.replace("-", "")
    latitude, longitude = deployment.position(objects["time_s"].to_numpy())
    reviewed = objects["review"] != ""
    animal = np.where(reviewed, objects["review"] != OTHER, objects["verdict"] == Verdict.COUNTED)
    labels = objects["review"].where(reviewed, objects["label"])
    categories = {
        label: taxon.ecotaxa_name or taxon.scientific_name if (taxon := named(label, deployment.metadata)) else label
        for label in labels.unique()
    }
    # A sample is a day, and an acquisition is that day's frames in one light. Empty frames add to the volume too.
    usable = deployment.frames[deployment.frames["usable"]]
    effort = usable.groupby([usable["time_s"] // 86400, "light"])["volume_m3"].agg(["size", "mean"])
    effort = effort.loc[list(zip(frames["time_s"] // 86400, frames["light"], strict=True))].reset_index(drop=True)
    sample = f"{deployment.metadata.deployment_id}_" + date
    light = frames["light"].map(dict(enumerate(LIGHTS)))
    return pd.DataFrame(
        {
            "img_file_name": objects["name"] + ".jpg",
            "object_id": f"{deployment.metadata.deployment_id}_" + objects["name"],
            "object_date": date,
            "object_time": times.str[11:19].str.replace(":", ""),
            "object_lat": latitude,
            "object_lon": longitude,
            "object_depth_min": objects["depth_m"],
            "object_depth_max": objects["depth_m"],
            "object_annotation_category": np.where(animal, labels.map(categories), ""),
            "object_annotation_status": np.where(animal, np.where(reviewed, "validated", "predicted"), ""),
            "object_frame_file": deployment.frame_column("file")[objects["row"]],
            "object_frame_flags": frames["flags"].astype(str),
            **{f"object_{name}": objects[name] for name in ("label", "verdict", "review")},
            **{
                f"object_{name}": objects[name].astype(float)
                for name in ("score", "length_mm", "width_mm", *BOX_COLUMNS, *MEASURE_NAMES)
            },
            "sample_id": sample,
            "sample_title": deployment.metadata.title or "",
            "sample_project": deployment.metadata.project or "",
            "sample_institution": deployment.metadata.institution or "",
            "acq_id": sample + "_" + light,
            "acq_instrument": "GUARD1",
            "acq_lighting": light,
            "acq_usable_frames": effort["size"],
            "acq_volume_m3": effort["size"] * effort["mean"],
            "process_id": sample + "_" + light,
            "process_software": SOFTWARE,
            "process_model": request.deployment.models(),
        }
    )


def _tsv(table: pd.DataFrame) -> str:
    numeric = set(table.select_dtypes("number"))
    for name in set(table) - numeric:
        table[name] = table[name].map(lambda text: spreadsheet_text(text)[:_MAX_TEXT])
    header = ["\t".join(table), "\t".join("[f]" if name in numeric else "[t]" for name in table)]
    rows = table.to_csv(sep="\t", header=False, index=False, float_format="%.8g", lineterminator="\n")
    return "\n".join([*header, rows])
