"""CF and ACDD NetCDF: a time series for a station, and a trajectory for an instrument that moves."""

import json
import time
from pathlib import Path
from typing import Any

import msgspec
import netCDF4
import numpy as np
import pandas as pd

from guard1.records import iso_time
from guard1.shore.abundance import BIOVOLUME, CARBON, Qartod
from guard1.shore.bins import BIN_S
from guard1.shore.exports.request import CREDIT, SOFTWARE, Request
from guard1.shore.names import lsid
from guard1.shore.statistics.correction import Review
from guard1.shore.statistics.tally import UNITS
from guard1.shore.water import WATER

_CONCENTRATION = "number_concentration_of_biological_taxon_in_sea_water"
_PLACE = "time latitude longitude depth deployment"
_STATUSES = ("gap", "unvalidated", "corrected")
_BIOMASS = {BIOVOLUME: ("biovolume", "ml m-3"), CARBON: ("carbon", "mg m-3")}
_EFFORT = {
    "frames": ("frames taken", "1"),
    "usable_frames": ("frames with a count", "1"),
    "doubtful_frames": ("frames with a count and a flag", "1"),
    "observed_s": ("time that the usable frames stand for", "s"),
    "volume_m3": ("volume imaged in the usable frames", "m3"),
    "static": ("sightings set aside because the object did not move", "1"),
    "day_share": ("share of the usable frames that were taken between sunrise and sunset", "1"),
    "depth_min_m": ("least depth of a usable frame", "m"),
    "depth_max_m": ("greatest depth of a usable frame", "m"),
}


def write(request: Request, path: Path) -> None:
    by = request.time_grouping()
    request.require(*CREDIT, depth=True, names=True)
    taxa = request.named_taxa() | request.reviewers_taxa()
    tables = [request.table(by, label) for label in taxa]
    with netCDF4.Dataset(path, "w") as dataset:
        dataset.createDimension("taxon", len(taxa))
        dataset.createDimension("time", len(tables[0]))
        dataset.createDimension("bound", 2)
        dataset.setncatts(_description(request) | _add_coordinates(dataset, request, tables[0], BIN_S[by]))
        names = [taxon.scientific_name for taxon in taxa.values()]
        _add(dataset, "taxon_name", names, "taxon", long_name="scientific name", standard_name="biological_taxon_name")
        lsids = list(map(lsid, taxa.values()))
        _add(dataset, "taxon_lsid", lsids, "taxon", long_name="WoRMS identifier", standard_name="biological_taxon_lsid")
        _add(dataset, "taxon_label", list(taxa), "taxon", long_name="the label of the model or the reviewer")
        _add_effort(dataset, tables[0])
        _add_quantities(dataset, tables[0])
        _add_abundance(dataset, tables)


def _add(dataset: Any, name: str, values: Any, *dimensions: str, **attributes: Any) -> None:
    values = np.asarray(values)
    if values.dtype.kind == "U":
        variable = dataset.createVariable(name, str, dimensions)
        variable[...] = values.astype(object)
    else:
        # Coordinates have no gaps, and may have no fill value.
        fill = np.nan if values.dtype.kind == "f" and "coordinates" in attributes else None
        variable = dataset.createVariable(name, values.dtype, dimensions, compression="zlib", fill_value=fill)
        variable[...] = values
    variable.setncatts(attributes)


def _add_coordinates(dataset: Any, request: Request, table: pd.DataFrame, bin_s: int) -> dict[str, Any]:
    """Returns the global attributes that describe them."""
    deployment = request.deployment
    moves = bool(deployment.track or deployment.is_profiling)
    start_s = table["time_s"].to_numpy()
    middle_s = start_s + bin_s / 2
    units = "seconds since 1970-01-01T00:00:00Z"
    clock = {"units": units, "calendar": "standard", "axis": "T", "bounds": "time_bounds"}
    _add(dataset, "time", middle_s, "time", standard_name="time", long_name="middle of the bin", **clock)
    _add(dataset, "time_bounds", np.column_stack([start_s, start_s + bin_s]), "time", "bound")
    role = "trajectory_id" if moves else "timeseries_id"
    _add(dataset, "deployment", deployment.metadata.deployment_id, long_name="deployment", cf_role=role)

    typical_m = deployment.frames["depth_m"].median()
    depth_m = table["depth_mean_m"].interpolate(limit_direction="both").fillna(typical_m)
    extent: dict[str, Any] = {}
    for name, short, values, attributes in (
        ("latitude", "lat", table["latitude"], {"units": "degrees_north", "axis": "Y"}),
        ("longitude", "lon", table["longitude"], {"units": "degrees_east", "axis": "X"}),
        ("depth", "vertical", depth_m, {"units": "m", "axis": "Z", "positive": "down"}),
    ):
        # A station has one position, and a trajectory has one for each time.
        place, dimensions = (values.to_numpy(float), ["time"]) if moves else (values.median(), [])
        _add(dataset, name, place, *dimensions, standard_name=name, long_name=name, **attributes)
        extent |= {f"geospatial_{short}_min": np.min(place), f"geospatial_{short}_max": np.max(place)}
        extent[f"geospatial_{short}_units"] = attributes["units"]
    south, north, west, east = (extent[f"geospatial_{axis}_{end}"] for axis in ("lat", "lon") for end in ("min", "max"))
    corners = f"{south} {west}, {north} {west}, {north} {east}, {south} {east}, {south} {west}"
    return extent | {
        "featureType": "trajectory" if moves else "timeSeries",
        "geospatial_bounds": f"POINT ({south} {west})" if (south, west) == (north, east) else f"POLYGON (({corners}))",
        "geospatial_bounds_crs": "EPSG:4326",
        "geospatial_bounds_vertical_crs": "EPSG:5831",
        "geospatial_vertical_positive": "down",
        "time_coverage_start": iso_time(middle_s[0]),
        "time_coverage_end": iso_time(middle_s[-1]),
        "time_coverage_duration": f"PT{round((middle_s[-1] - middle_s[0]) / 3600)}H",
        "time_coverage_resolution": f"PT{bin_s // 3600}H",
    }


def _add_quantities(dataset: Any, table: pd.DataFrame) -> None:
    for name, quantity in WATER.items():
        if name in table:
            _add(
                dataset,
                name,
                table[name].to_numpy(float),
                "time",
                standard_name=quantity.cf_name,
                long_name=f"mean {quantity.title.lower()}",
                units=quantity.cf_unit,
                coordinates=_PLACE,
                coverage_content_type="physicalMeasurement",
            )


def _add_effort(dataset: Any, table: pd.DataFrame) -> None:
    auxiliary = {"coordinates": _PLACE, "coverage_content_type": "auxiliaryInformation"}
    for name, (meaning, units) in _EFFORT.items():
        values = table[name].to_numpy(np.int32 if name.endswith("frames") else float)
        _add(dataset, name, values, "time", long_name=meaning, units=units, **auxiliary)
    dataset["usable_frames"].standard_name = "number_of_observations"
    quality = {"coordinates": _PLACE, "coverage_content_type": "qualityInformation"}
    _add(
        dataset,
        "qartod",
        table["qartod"].to_numpy(np.int8),
        "time",
        standard_name="aggregate_quality_flag",
        long_name="QARTOD flag for the quality of the images",
        flag_values=np.array(list(Qartod), np.int8),
        flag_meanings=" ".join(flag.name.lower() for flag in Qartod),
        **quality,
    )
    _add(
        dataset,
        "status",
        table["status"].map(_STATUSES.index).to_numpy(np.int8),
        "time",
        standard_name="status_flag",
        long_name="whether a random reviewed sample corrects the counts",
        flag_values=np.arange(len(_STATUSES), dtype=np.int8),
        flag_meanings=" ".join(_STATUSES),
        **quality,
    )


def _add_abundance(dataset: Any, tables: list[pd.DataFrame]) -> None:
    def add(name: str, **attributes: str) -> None:
        values = np.array([table.get(name, np.full(len(table), np.nan)) for table in tables], float)
        _add(dataset, name, values, "taxon", "time", coordinates=f"{_PLACE} taxon_name taxon_lsid", **attributes)

    measured = {"coverage_content_type": "physicalMeasurement"}
    flags = "qartod status usable_frames"
    add("count", long_name="raw count", units="1", cell_methods="time: sum", ancillary_variables=flags, **measured)
    estimates = {
        f"{kind}_{unit}": (f"{kind} abundance, in individuals {words}", units)
        for kind in ("raw", "corrected")
        for unit, words, units in zip(UNITS, ("per frame", "per cubic metre"), ("1", "m-3"), strict=True)
    }
    for name, (meaning, units) in (estimates | _BIOMASS).items():
        if name == "raw_per_frame" or any(name in table and table[name].notna().any() for table in tables):
            standard = {"standard_name": _CONCENTRATION} if units == "m-3" else {}
            ancillary = {"ancillary_variables": f"{name}_low {name}_high {flags}", "cell_methods": "time: mean"}
            add(name, long_name=meaning, units=units, **ancillary, **standard, **measured)
            for end in ("low", "high"):
                limit = f"{end} end of the 95% interval of {meaning}"
                add(f"{name}_{end}", long_name=limit, units=units, coverage_content_type="qualityInformation")


def _processing_level(review: Review) -> str:
    if not review.lights:
        return "Unvalidated"
    extent = "Partly corrected (see status)" if review.wanted else "Corrected"
    return f"{extent} from {len(review.sample)} objects reviewed at random and {len(review.searched)} frames searched"


def _description(request: Request) -> dict[str, Any]:
    deployment = request.deployment
    metadata = deployment.metadata
    created = iso_time(time.time())
    attributes = {
        "Conventions": "CF-1.8, ACDD-1.3",
        "id": "_".join(str(metadata.deployment_id).split()),
        "title": metadata.title,
        "summary": metadata.summary,
        "keywords": "gelatinous zooplankton, abundance, underwater imaging",
        "institution": metadata.institution,
        "project": metadata.project,
        "creator_name": metadata.contact_name,
        "creator_email": metadata.contact_email,
        "license": metadata.license,
        "source": f"Autonomous underwater camera; {SOFTWARE}; {request.deployment.models()}",
        "history": f"{created} written by {SOFTWARE}",
        "date_created": created,
        "processing_level": _processing_level(request.abundance.review),
        "comment": "A raw interval covers counting noise and patchiness, and a corrected one wrong and missed animals. "
        "A taxon without a count was named by the reviewer, and its animals are also among those of the other taxa.",
        "standard_name_vocabulary": "CF Standard Name Table v93",
        "guard1_settings": json.dumps([run.config for run in deployment.runs]),
        "guard1_recovery": msgspec.json.encode(deployment.recovery).decode(),
    }
    return {name: value for name, value in attributes.items() if value}
