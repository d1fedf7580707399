"""A Darwin Core Archive for OBIS: an event for each bin with usable frames, with presences and absences."""

import csv
import time
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

from guard1.config.site import Metadata, Taxon
from guard1.errors import InputError
from guard1.logbook.counts_csv import spreadsheet_text
from guard1.logbook.labels import OTHER
from guard1.records import Verdict, iso_time
from guard1.shore.abundance import BIOVOLUME, CARBON
from guard1.shore.bins import BIN_S, bin_frames
from guard1.shore.exports.request import CREDIT, LICENCE_URLS, SOFTWARE, Request, iso_times
from guard1.shore.names import kingdom, lsid, may_overlap, named
from guard1.shore.objects import found_or_reviewed_objects, marked_animals
from guard1.shore.templating import render
from guard1.shore.water import WATER

_DWC = "http://rs.tdwg.org/dwc/terms/"
_OBIS = "http://rs.iobis.org/obis/terms/"
_ROW_TYPES = {
    "event": f"{_DWC}Event",
    "occurrence": f"{_DWC}Occurrence",
    "measurement": f"{_OBIS}ExtendedMeasurementOrFact",
}
_OBIS_TERMS = ("measurementTypeID", "measurementUnitID")
_UNIT_CODES = {"m3": "MCUB", "individuals per m3": "UPMM", "mm": "UXMM"}


def write(request: Request, path: Path) -> None:
    by = request.time_grouping()
    request.require(*CREDIT, depth=True, names=True)
    deployment = request.deployment
    bin_of = bin_frames(deployment, by).of_frames
    objects = pd.concat([found_or_reviewed_objects(deployment), marked_animals(deployment)], ignore_index=True)
    objects["bin"] = bin_of[objects["row"].to_numpy(int)]
    objects["review"] = objects["review"].map(deployment.labels.for_counting)
    occurrences, measurements = [], []
    for label, taxon in request.named_taxa().items():
        table = request.table(by, label)
        table = table[table["usable_frames"] > 0]
        stamps = iso_times(table["time_s"]).str[: 13 if by == "hour" else 10]
        table["eventID"] = f"{deployment.metadata.deployment_id}:" + stamps
        found = _found(table, objects, label, is_only=len(deployment.taxa) == 1)
        found = found[found["present"] | ~found.index.isin(_bins_with_kin(objects, taxon, deployment.metadata))]
        occurrences.append(_occurrences(request, found, taxon))
        measurements += _quantities(found)
    if table.empty:
        raise InputError(f"{deployment.folder} has no usable frame, and so no event to export.")
    for label, taxon in request.reviewers_taxa().items():
        # The reviewer saw few of the bins. To give a quantity for those alone would publish the lucky ones.
        seen = table[table.index.isin(objects["bin"][objects["review"] == label])]
        whole = request.table("deployment", label).assign(eventID=deployment.metadata.deployment_id, length_mm=np.nan)
        seen, whole = (
            it.assign(occurrenceID=it["eventID"] + f":{label}", present=True, by_human=True) for it in (seen, whole)
        )
        occurrences += [_occurrences(request, found, taxon) for found in (whole, seen)]
        measurements += _quantities(whole, ". Its animals are also in the quantities of the model's label")
    events = _events(request, table, BIN_S[by])
    tables = {
        "event": events,
        "occurrence": pd.concat(occurrences),
        "measurement": pd.concat([*_effort(table), *measurements]),
    }
    terms = {name: [(_OBIS if term in _OBIS_TERMS else _DWC) + term for term in rows] for name, rows in tables.items()}
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("meta.xml", render("meta.xml", terms=terms, row_types=_ROW_TYPES))
        archive.writestr("eml.xml", _eml(request, events))
        for name, rows in tables.items():
            # The format has no quoting, so a field can hold no tab or line break.
            for column in rows.select_dtypes(exclude="number"):
                rows[column] = (
                    rows[column].replace(r"[\t\r\n]+", " ", regex=True).map(spreadsheet_text, na_action="ignore")
                )
            options = {"quoting": csv.QUOTE_NONE, "quotechar": None, "float_format": "%.8g", "lineterminator": "\n"}
            archive.writestr(f"{name}.txt", rows.to_csv(sep="\t", index=False, **options))


def _events(request: Request, table: pd.DataFrame, bin_s: int) -> pd.DataFrame:
    parent = request.deployment.metadata.deployment_id
    starts, ends = iso_times(table["time_s"]), iso_times(table["time_s"] + bin_s - 1)
    events = pd.DataFrame(
        {
            "eventID": table["eventID"],
            "parentEventID": parent,
            "eventDate": starts + "/" + ends,
            "decimalLatitude": table["latitude"],
            "decimalLongitude": table["longitude"],
            "geodeticDatum": "EPSG:4326",
            "minimumDepthInMeters": table["depth_min_m"].clip(lower=0).round(2),
            "maximumDepthInMeters": table["depth_max_m"].clip(lower=0).round(2),
            "samplingProtocol": "Time-lapse photographs from an autonomous underwater camera",
        }
    )
    whole = events[:1].assign(
        eventID=parent,
        parentEventID="",
        eventDate=f"{starts.iloc[0]}/{ends.iloc[-1]}",
        minimumDepthInMeters=events["minimumDepthInMeters"].min(),
        maximumDepthInMeters=events["maximumDepthInMeters"].max(),
    )
    return pd.concat([whole, events])


def _found(table: pd.DataFrame, objects: pd.DataFrame, label: str, is_only: bool) -> pd.DataFrame:
    """The bins in which the taxon is present or absent. In the others nothing can be said."""

    def tally(chosen: pd.Series) -> pd.Series:
        return objects["bin"][chosen].value_counts().reindex(table.index, fill_value=0)

    counted = (objects["verdict"] == Verdict.COUNTED) & (objects["label"] == label)
    reviewed = objects["review"] != ""
    confirmed = tally(reviewed & (objects["review"] != OTHER) if is_only else objects["review"] == label)
    unreviewed = table["count"] - tally(counted & reviewed)
    present = (unreviewed > 0) | (confirmed > 0)
    absent = (table["count"] + table["unknowns"] == 0) & (table["usable_frames"] > table["doubtful_frames"])
    return table.assign(
        occurrenceID=table["eventID"] + f":{label}",
        present=present,
        by_human=(confirmed > 0) & (unreviewed == 0),
        length_mm=objects[counted & (objects["review"] != OTHER)].groupby("bin")["length_mm"].mean().astype(float),
    )[present | absent]


def _bins_with_kin(objects: pd.DataFrame, taxon: Taxon, metadata: Metadata) -> pd.Series:
    """Those with an animal that may be of this taxon under another name. Animalia is not absent beside a salp."""
    counted = objects["label"].where(objects["verdict"] == Verdict.COUNTED)
    labels = objects["review"].where(objects["review"] != "", counted)
    kin = [label for label in labels.dropna().unique() if label != OTHER and may_overlap(taxon, named(label, metadata))]
    return objects["bin"][labels.isin(kin)]


def _occurrences(request: Request, found: pd.DataFrame, taxon: Taxon) -> pd.DataFrame:
    return found[["eventID", "occurrenceID"]].assign(
        basisOfRecord="MachineObservation",
        occurrenceStatus=np.where(found["present"], "present", "absent"),
        scientificName=taxon.scientific_name,
        scientificNameID=lsid(taxon),
        kingdom=kingdom(taxon),
        verbatimIdentification=taxon.label,
        identifiedBy=np.where(found["by_human"], request.deployment.metadata.institution or "", SOFTWARE),
        identificationVerificationStatus=np.where(found["by_human"], "ValidatedByHuman", "PredictedByMachine"),
        identificationReferences=f"{SOFTWARE}; {request.deployment.models()}",
    )


def _effort(table: pd.DataFrame) -> list[pd.DataFrame]:
    table = table.assign(occurrenceID="")
    return [
        _measurements(table, "usable_frames", "usable frames"),
        _measurements(table, "doubtful_frames", "usable frames with a quality flag"),
        _measurements(table, "volume_m3", "volume sampled", "m3", "VOLWBSMP"),
        *(_measurements(table, name, f"mean {it.title.lower()}", it.unit) for name, it in WATER.items()),
    ]


def _quantities(found: pd.DataFrame, addition: str = "") -> list[pd.DataFrame]:
    raw = f"Unvalidated: not corrected for classifier error{addition}"
    corrected = f"Corrected for false and for missed animals, from a random reviewed sample{addition}"
    per_m3 = "individuals per m3"
    present = found[found["present"]]
    is_corrected = present["status"] == "corrected"
    rows = [
        _measurements(found, "count", "count", code="OCOUNT01", remark=raw),
        _measurements(present, "length_mm", "mean length", "mm", "OBSINDLX", "True only at the median range"),
    ]
    for part, kind, remark in ((present[is_corrected], "corrected", corrected), (present[~is_corrected], "raw", raw)):
        for column, name, unit, code in (
            (f"{kind}_per_m3", "abundance", per_m3, "SDBIOL01"),
            (BIOVOLUME, "biovolume", "mL per m3", ""),
            (CARBON, "carbon", "mg per m3", ""),
        ):
            rows.append(_measurements(part, column, name, unit, code, remark))
            for end in ("low", "high"):
                limit = f"{end} end of the 95% interval of {name}"
                rows.append(_measurements(part, f"{column}_{end}", limit, unit, remark=remark))
    rows.append(_measurements(present, "corrected_per_frame", "abundance per frame", remark=corrected))
    return rows


def _measurements(
    table: pd.DataFrame, column: str, name: str, unit: str = "", code: str = "", remark: str = ""
) -> pd.DataFrame:
    vocabulary = "http://vocab.nerc.ac.uk/collection/{}/current/{}/"
    table = table.reindex(columns=["eventID", "occurrenceID", column]).dropna(subset=column)
    return table[["eventID", "occurrenceID"]].assign(
        measurementType=name,
        measurementTypeID=vocabulary.format("P01", code) if code else "",
        measurementValue=table[column].astype(float),
        measurementUnit=unit,
        measurementUnitID=vocabulary.format("P06", _UNIT_CODES[unit]) if unit in _UNIT_CODES else "",
        measurementRemarks=remark,
    )


def _eml(request: Request, events: pd.DataFrame) -> str:
    metadata = request.deployment.metadata
    return render(
        "eml.xml",
        metadata=metadata,
        now=iso_time(time.time()),
        licence_url=LICENCE_URLS[str(metadata.license)],
        latitudes=events["decimalLatitude"],
        longitudes=events["decimalLongitude"],
        dates=[moment[:10] for moment in events["eventDate"].iloc[0].split("/")],
        taxa=(request.named_taxa() | request.reviewers_taxa()).values(),
        method=f"{SOFTWARE}; {request.deployment.models()}",
    )
