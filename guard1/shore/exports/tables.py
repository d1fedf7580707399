"""CSV: abundance by bin, or the objects themselves with their sizes."""

from pathlib import Path

import pandas as pd

from guard1.logbook.counts_csv import spreadsheet_text
from guard1.shore.bins import Grouping
from guard1.shore.exports.request import Request, iso_times
from guard1.shore.objects import biovolume_ml, found_or_reviewed_objects

_OBJECT_COLUMNS = [
    "time",
    "file",
    "frame_id",
    "number",
    "label",
    "verdict",
    "score",
    "review",
    "depth_m",
    "length_px",
    "length_mm",
    "width_px",
    "width_mm",
    "biovolume_ml",
]


def write(request: Request, path: Path) -> None:
    table = _objects(request) if request.by == "object" else _abundance(request, request.by)
    path.write_bytes(csv_text(table).encode())


def csv_text(table: pd.DataFrame) -> str:
    """Times come first, in ISO 8601, and no text is a formula to a spreadsheet."""
    table = table.reset_index(drop=True)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map({text: spreadsheet_text(text) for text in table[name].dropna().unique()})
    if "time_s" in table:
        table.insert(0, "time", iso_times(table.pop("time_s")))
    return str(table.to_csv(index=False, float_format="%.8g", lineterminator="\n"))


def _abundance(request: Request, by: Grouping) -> pd.DataFrame:
    labels = request.deployment.taxa
    tables = []
    for taxon in [labels[0] if len(labels) == 1 else None, *request.abundance.taxa]:
        table = request.table(by, taxon, classes=True)
        table.insert(table.columns.get_loc("frames"), "taxon", taxon or "all")
        tables.append(table)
    return pd.concat(tables).sort_index(kind="stable")


def _objects(request: Request) -> pd.DataFrame:
    objects = found_or_reviewed_objects(request.deployment)
    objects["time"] = request.times(objects["row"])
    objects["file"] = request.deployment.frame_column("file")[objects["row"]]
    sizes = {"length_px": objects["body_length_px"], "width_px": objects["body_width_px"]}
    return objects.assign(**sizes, biovolume_ml=biovolume_ml(objects))[_OBJECT_COLUMNS]
