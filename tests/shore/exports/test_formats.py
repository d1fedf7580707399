"""Each export against an independent reader, and against the rules that the reader lets pass."""

import csv
import io
import json
import re
import shutil
from xml.etree import ElementTree
from zipfile import ZipFile

import netCDF4
import numpy as np
import pandas as pd
import pytest
from compliance_checker.runner import CheckSuite, ComplianceChecker
from dwca.read import DwCAReader
from msgspec.structs import asdict, replace
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pyecotaxa.archive import Archive

from guard1.config.schema import Config
from guard1.config.telemetry import ModemSettings
from guard1.errors import InputError
from guard1.logbook.images import Original, with_original
from guard1.logbook.labels import Missed
from guard1.logbook.writer import Logbook
from guard1.records import Box, Flag, TimeSource
from guard1.shore.deployment import open_deployment
from guard1.shore.exports import export
from guard1.shore.report import write_report
from tests.shore.folders import COMPLETE, START_S, box_of, contents, label, search, shot, write_folder, write_mooring
from tests.shore.simulated_log import METADATA, Sea, review, write_log
from tests.shore.simulated_taxa import Community

DWC = "http://rs.tdwg.org/dwc/terms/"
OBIS = "http://rs.iobis.org/obis/terms/"
FORMATS = ["csv", "netcdf", "ecotaxa", "darwin-core", "coco"]


def exported(folder, format_name, **options):
    out = folder.parent / {"netcdf": "out.nc", "csv": "out.csv", "coco": "out.json"}.get(format_name, "out.zip")
    with open_deployment(folder) as deployment:
        export(deployment, format_name, out, **options)
    return out


@pytest.fixture
def awkward(tmp_path):
    metadata = replace(METADATA, title='Méduses & "co" <1>\t\x07' + "é" * 300, project="Blooms")
    return write_mooring(tmp_path / "awkward", replace(COMPLETE, metadata=metadata))


@pytest.fixture(scope="module")
def corrected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corrected") / "log"
    review(folder, write_log(folder, Sea(days=2), seed=1), 100)
    return folder


def test_csv_has_every_taxon_and_leaves_gaps_empty(mooring):
    rows = list(csv.DictReader(exported(mooring, "csv").read_text().splitlines()))
    assert [(row["taxon"], row["count"]) for row in rows[:3]] == [("all", "4"), ("ctenophora", "3"), ("hydrozoa", "1")]
    assert [(row["time"], row["count"], row["raw_per_m3"]) for row in rows[3:9:3]] == [
        ("2027-01-01T01:00:00Z", "0", "0"),
        ("2027-01-01T02:00:00Z", "", ""),
    ]


def test_the_mean_temperature_of_each_bin_is_exported(tmp_path):
    folder = write_mooring(tmp_path / "mooring")
    with Logbook(folder, "instrument") as logbook:
        for minutes, celsius in ((5, 12), (35, 13)):
            logbook.add_reading(START_S + 60 * minutes, "temperature_c", celsius)
    temperatures = pd.read_csv(exported(folder, "csv")).groupby("time")["temperature_c"].first()
    assert temperatures.fillna(-1).tolist()[:2] == [12.5, -1]
    with netCDF4.Dataset(exported(folder, "netcdf")) as dataset:
        variable = dataset["temperature_c"]
        assert (variable[0], variable.standard_name) == (12.5, "sea_water_temperature")


def test_csv_of_objects_has_sizes_and_no_formula(mooring):
    objects = pd.read_csv(exported(mooring, "csv", by="object"))
    assert objects["length_mm"].tolist() == [24, 24, 24, 18, 24]
    assert objects.loc[0, ["length_px", "width_px", "width_mm"]].tolist() == [20, 15, 18]
    assert objects["biovolume_ml"][0] == pytest.approx(4 / 3 * np.pi * 1.2 * 0.9 * 0.9)
    assert objects["file"][0].startswith("'=")


def test_coco(mooring):
    label(mooring, {(1, 1): "other", (1, 2): "hydrozoa", (3, 1): "salp"}, "uncertain")
    search(mooring, {3: (Missed(box_of(1), "salp"), Missed(Box(50, 60, 9, 8), "hydrozoa"))})
    coco = COCO(exported(mooring, "coco"))
    found = [(a["image_id"], coco.cats[a["category_id"]]["name"], a["bbox"], a["reviewed"]) for a in coco.anns.values()]
    assert found == [
        (1, "hydrozoa", [34, 10, 20, 16], True),
        (1, "hydrozoa", [64, 10, 20, 16], False),
        (2, "ctenophora", [4, 10, 20, 16], False),
        (3, "salp", [4, 10, 20, 16], True),
        (3, "hydrozoa", [50, 60, 9, 8], True),
    ]
    assert min(coco.anns) == 1
    assert len(coco.imgs) == 6
    for image in coco.imgs.values():
        with Image.open(mooring / image["file_name"]) as opened:
            assert opened.size == (image["width"], image["height"])
    evaluation = COCOeval(coco, coco.loadRes([dict(a) for a in coco.anns.values()]), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


def test_coco_gives_a_shrunken_image_in_its_own_pixels(tmp_path):
    folder = tmp_path / "shrunken"
    write_folder(folder, [shot(0, "jelly"), shot(10, "jelly")])
    path = folder / "images/0.png"
    path.write_bytes(with_original(path.read_bytes(), Original("", 160, 120, shrink=2)))
    document = json.loads(exported(folder, "coco").read_text())
    assert [(image["width"], image["height"]) for image in document["images"]] == [(80, 60), (160, 120)]
    assert [each["bbox"] for each in document["annotations"]] == [[2, 5, 10, 8], [4, 10, 20, 16]]


def test_ecotaxa(awkward):
    label(awkward, {(1, 2): "other", (3, 1): "hydrozoa"})
    path = exported(awkward, "ecotaxa")
    with Archive(path) as archive:
        archive.validate()
    with ZipFile(path) as archive:
        (name,) = [name for name in archive.namelist() if not name.endswith(".jpg")]
        content = archive.read(name)
        names, types, *cells = csv.reader(io.StringIO(content.decode("utf-8-sig")), delimiter="\t")
        rows = [dict(zip(names, row, strict=True)) for row in cells]
        assert {Image.open(archive.open(row["img_file_name"])).format for row in rows} == {"JPEG"}
    assert re.fullmatch(r"ecotaxa[a-z0-9_]*\.tsv", name)
    assert content.startswith(b"\xef\xbb\xbf")
    assert set(types) == {"[t]", "[f]"}
    assert max(len(cell) for row in cells for cell in row) == 250
    assert {name.partition("_")[0] + "_id" for name in names[1:]} <= set(names)
    assert len({row["object_id"] for row in rows}) == len(rows)
    assert {(row["object_date"], row["object_lat"], row["object_depth_min"]) for row in rows} == {
        ("20270101", "43.79", "20")
    }
    assert [
        (row["object_time"], row["object_annotation_category"], row["object_annotation_status"]) for row in rows
    ] == [
        ("000000", "Ctenophora<Animalia", "predicted"),
        ("000000", "", ""),
        ("000000", "Hydrozoa", "predicted"),
        ("001000", "Ctenophora<Animalia", "predicted"),
        ("010000", "Hydrozoa", "validated"),
        ("050000", "", ""),
    ]
    assert (rows[0]["object_score"], rows[0]["acq_volume_m3"], rows[3]["acq_volume_m3"]) == ("0.9", "5", "0.5")


def test_ecotaxa_says_what_it_had_to_leave_out(mooring, tmp_path):
    shutil.rmtree(mooring / "crops")
    (mooring / "images/0.png").write_bytes(b"")
    with open_deployment(mooring) as deployment:
        assert export(deployment, "ecotaxa", tmp_path / "out.zip")[0].startswith("3 objects are left out")


def archive_tables(path):
    with DwCAReader(str(path)) as reader:
        assert not any(reader.orphaned_extension_rows().values())
        extensions = [row for event in reader for row in event.extensions]
        kinds = (DWC + "Occurrence", OBIS + "ExtendedMeasurementOrFact")
        tables = [list(reader), *([row for row in extensions if row.rowtype == kind] for kind in kinds)]
    return [
        pd.DataFrame([row.data for row in rows]).rename(columns=lambda term: term.removeprefix(DWC)) for rows in tables
    ]


def test_darwin_core_has_absences_only_where_the_water_was_seen_to_be_empty(awkward):
    events, occurrences, measurements = archive_tables(exported(awkward, "darwin-core"))
    assert [name[-2:] for name in events["eventID"][1:]] == ["00", "01", "04", "05"]
    assert set(events["parentEventID"][1:]) == {events["eventID"][0]}
    assert events["eventDate"][1] == "2027-01-01T00:00:00Z/2027-01-01T00:59:59Z"
    assert (events[["decimalLatitude", "decimalLongitude", "minimumDepthInMeters"]] == ["43.79", "9.16", "20"]).all(
        axis=None
    )
    assert occurrences[["occurrenceID", "occurrenceStatus", "scientificNameID"]].to_numpy().tolist() == [
        [f"simulated:2027-01-01T{hour}:{name}", status, f"urn:lsid:marinespecies.org:taxname:{aphia_id}"]
        for hour, status in (("00", "present"), ("01", "absent"))
        for name, aphia_id in (("ctenophora", 1248), ("hydrozoa", 1337))
    ]
    assert (occurrences != "").all(axis=None)
    assert set(occurrences["kingdom"]) == {"Animalia"}
    assert set(occurrences["basisOfRecord"]) == {"MachineObservation"}
    assert set(occurrences["identificationVerificationStatus"]) == {"PredictedByMachine"}
    assert set(measurements["occurrenceID"]) == {"", *occurrences["occurrenceID"]}
    abundance = measurements[measurements[OBIS + "measurementTypeID"].str.endswith("/P01/current/SDBIOL01/")]
    assert abundance["measurementValue"].tolist() == ["2", "0.5"]
    assert abundance[OBIS + "measurementUnitID"].str.endswith("/P06/current/UPMM/").all()
    assert abundance["measurementRemarks"].str.startswith("Unvalidated").all()


def test_darwin_core_metadata_is_whole(awkward):
    with ZipFile(exported(awkward, "darwin-core")) as archive:
        eml = ElementTree.fromstring(archive.read("eml.xml"))
        assert rb'fieldsTerminatedBy="\t" linesTerminatedBy="\n" fieldsEnclosedBy=""' in archive.read("meta.xml")
    assert eml.findtext("dataset/title").startswith('Méduses & "co" <1>')
    assert eml.findtext("dataset/abstract/para") == METADATA.summary
    assert eml.findtext("dataset/contact/electronicMailAddress") == METADATA.contact_email
    assert METADATA.contact_name in eml.findtext(".//citation")
    assert "publicdomain/zero" in eml.find(".//ulink").get("url")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", eml.findtext(".//dateStamp"))
    assert eml.findtext("dataset/project/title") == "Blooms"


def test_the_review_overrules_presence_and_absence(mooring):
    label(mooring, {(1, 3): "other", (3, 1): "ctenophora"}, "uncertain")
    occurrences = archive_tables(exported(mooring, "darwin-core"))[1].set_index("occurrenceID")
    assert "simulated:2027-01-01T00:hydrozoa" not in occurrences.index
    seen = occurrences.loc["simulated:2027-01-01T01:ctenophora"]
    assert (seen["occurrenceStatus"], seen["identificationVerificationStatus"]) == ("present", "ValidatedByHuman")


def test_corrected_abundance_reaches_darwin_core(corrected):
    measurements = archive_tables(exported(corrected, "darwin-core", by="day"))[2]
    values = measurements[measurements["measurementType"] == "abundance"]["measurementValue"].astype(float)
    assert values.tolist() == pd.read_csv(exported(corrected, "csv", by="day"))["corrected_per_m3"].tolist()


def cf_faults(path):
    CheckSuite.load_all_available_checkers()
    out = path.with_suffix(".json")
    # The check of taxa needs a network.
    options = {"skip_checks": ["check_taxa"], "output_filename": str(out), "output_format": "json"}
    _, crashed = ComplianceChecker.run_checker(str(path), ["cf:1.8"], 0, "strict", **options)
    assert not crashed
    results = json.loads(out.read_text())["cf:1.8"]["all_priorities"]
    return [(result["name"], result["msgs"]) for result in results if result["value"][0] < result["value"][1]]


def test_netcdf_of_a_mooring(awkward):
    path = exported(awkward, "netcdf")
    assert cf_faults(path) == []
    with netCDF4.Dataset(path) as dataset:
        assert (dataset.featureType, dataset["deployment"].cf_role) == ("timeSeries", "timeseries_id")
        assert dataset["time"].dtype == np.float64
        assert (np.diff(dataset["time"][:]) == 3600).all()
        assert dataset["latitude"][...] == 43.79
        concentration = dataset["raw_per_m3"]
        assert concentration[:].tolist() == [[2, 0, None, None, 0, 0], [0.5, 0, None, None, 0, 0]]
        assert concentration.standard_name == "number_concentration_of_biological_taxon_in_sea_water"
        taxa = {
            dataset[name].standard_name: dataset[name][:].tolist() for name in concentration.coordinates.split()[-2:]
        }
        assert taxa["biological_taxon_name"] == ["Ctenophora", "Hydrozoa"]
        assert taxa["biological_taxon_lsid"][0] == "urn:lsid:marinespecies.org:taxname:1248"
        assert "qartod" in concentration.ancillary_variables.split()
        flags = dataset["qartod"]
        assert flags[:].tolist() == [1, 1, 9, 4, 3, 1]
        assert flags.dtype == flags.flag_values.dtype == np.int8
        assert flags.flag_meanings == "pass not_evaluated suspect fail missing"
        assert "corrected_per_m3" not in dataset.variables


def test_netcdf_of_a_drifter_with_a_review(corrected, tmp_path):
    folder = shutil.copytree(corrected, tmp_path / "drifter")
    (folder / "recovery.yaml").write_text("track: track.csv")
    (folder / "track.csv").write_text("time,lat,lon\n2027-01-01,40,5\n2027-01-03,44,7\n")
    path = exported(folder, "netcdf", by="day")
    assert cf_faults(path) == []
    with netCDF4.Dataset(path) as dataset:
        assert (dataset.featureType, dataset["deployment"].cf_role) == ("trajectory", "trajectory_id")
        assert dataset["latitude"][:].tolist() == [41, 43]
        assert (dataset["corrected_per_m3"][:] < dataset["raw_per_m3"][:]).all()


@pytest.mark.parametrize(
    ("format_name", "missing"),
    [
        ("ecotaxa", "deployment_id, latitude."),
        (
            "netcdf",
            "deployment_id, summary, institution, contact_name, contact_email, license, latitude, depth_m, taxa",
        ),
        ("darwin-core", "taxa (a label and a scientific_name for blob)"),
    ],
)
def test_just_what_is_missing_is_named(tmp_path, format_name, missing):
    folder = write_folder(tmp_path / "bare", [shot(0, "blob")], Config())
    (folder / "recovery.yaml").write_text("metadata: {title: Given, longitude: 0}")
    with pytest.raises(InputError, match=re.escape(missing)) as raised:
        exported(folder, format_name)
    assert f"`metadata:` in {folder / 'recovery.yaml'}" in str(raised.value)
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("flags", [(), (Flag.BLANK,)], ids=["empty water", "nothing usable"])
def test_a_deployment_without_animals(tmp_path, format_name, flags):
    folder = write_folder(tmp_path / "empty", [shot(0, flags=flags)])
    if format_name == "ecotaxa" or (flags and format_name == "darwin-core"):
        with pytest.raises(InputError, match="to export"):
            exported(folder, format_name)
    else:
        assert exported(folder, format_name).stat().st_size > 200


@pytest.mark.parametrize("name", ["log.sqlite", "counts.csv", "labels.jsonl", "images/0.png", "crops"])
def test_the_record_is_never_overwritten(mooring, name):
    before = contents(mooring)
    with open_deployment(mooring) as deployment, pytest.raises(InputError, match="--out"):
        export(deployment, "csv", mooring / name)
    assert contents(mooring) == before


def text_of(path):
    if path.suffix == ".nc":
        with netCDF4.Dataset(path) as dataset:
            return str(dataset.__dict__)
    if path.suffix != ".zip":
        return path.read_text()
    with ZipFile(path) as archive:
        return "".join(archive.read(name).decode() for name in archive.namelist() if not name.endswith(".jpg"))


@pytest.mark.parametrize("format_name", FORMATS)
def test_no_export_gives_a_reset_clocks_date_the_modems_address_or_a_formula(tmp_path, format_name):
    modem = ModemSettings(driver="sim800-http", port="p", when="always", apn="private", url="http://private.example/k")
    metadata = replace(METADATA, deployment_id="=id", institution="=1+1")
    reset = shot((946_684_800 - START_S) / 60, "jelly", time_source=TimeSource.UNTRUSTED_CLOCK)
    folder = write_folder(tmp_path / "log", [shot(0, "jelly"), reset], replace(COMPLETE, metadata=metadata))
    with Logbook(folder, "instrument") as logbook:
        logbook.begin_run(
            START_S, asdict(COMPLETE) | {"metadata": metadata, "modem": modem}, "ab" * 32, b'{"targets": ["jelly"]}'
        )
    label(folder, {(1, 1): "jelly"})
    with open_deployment(folder) as deployment:
        write_report(deployment, tmp_path / "report.html")
    text = text_of(exported(folder, format_name, **({"by": "object"} if format_name == "csv" else {})))
    assert re.search("2027-?01-?01", text)
    assert not re.search(r"2000-?01-?01|private|(^|\t)=", text, re.MULTILINE)
    assert "private" not in (tmp_path / "report.html").read_text()


def test_a_date_without_a_time_is_exported_only_by_day(tmp_path):
    folder = write_folder(tmp_path / "log", [shot(0, "jelly", time_source=TimeSource.DATE_ONLY)])
    with pytest.raises(InputError, match="--by day"):
        exported(folder, "csv")
    assert pd.read_csv(exported(folder, "csv", by="day"))["count"].tolist() == [1]
    assert pd.read_csv(exported(folder, "csv", by="object"))["time"].tolist() == ["2027-01-01"]
    mixed = write_folder(tmp_path / "mixed", [shot(0, "jelly", time_source=TimeSource.DATE_ONLY), shot(5)])
    assert pd.read_csv(exported(mixed, "csv"))["count"].tolist() == [0]


def test_a_clock_that_was_never_set_dates_no_export(tmp_path):
    folder = write_folder(tmp_path / "log", [shot(-START_S / 60, time_source=TimeSource.UNTRUSTED_CLOCK)])
    with pytest.raises(InputError, match="clock_checks"):
        exported(folder, "darwin-core")


@pytest.mark.parametrize(("last", "animalia"), [((), None), (("jelly",), ["absent", "present"])])
def test_a_taxon_is_not_absent_beside_one_that_lies_within_it(tmp_path, last, animalia):
    shots = [shot(0, "ctenophora"), shot(60), shot(120, *last)]
    folder = write_folder(tmp_path / "log", shots, targets=("jelly", "ctenophora", "hydrozoa"))
    occurrences = archive_tables(exported(folder, "darwin-core"))[1]
    statuses = occurrences.groupby("scientificName")["occurrenceStatus"].agg(list)
    assert statuses.get("Animalia") == animalia
    assert (statuses["Ctenophora"][:2], statuses["Hydrozoa"][:2]) == (["present", "absent"], ["absent", "absent"])
    with netCDF4.Dataset(exported(folder, "netcdf")) as dataset:
        assert ("Animalia" in dataset["taxon_name"][:]) == bool(animalia)


def test_the_hosts_positions_are_the_track(mooring):
    with Logbook(mooring, "instrument") as logbook:
        for hours, latitude in ((0, -10), (1, -11)):
            logbook.add_reading(START_S + 3600 * hours, "latitude_deg", latitude)
            logbook.add_reading(START_S + 3600 * hours, "longitude_deg", 5)
    assert pd.read_csv(exported(mooring, "csv"))[["latitude", "longitude"]].iloc[0].tolist() == [-10.5, 5]


def test_the_reviewers_taxa_their_biomass_and_the_water_reach_the_checkers(tmp_path):
    folder = tmp_path / "log"
    review(
        folder, write_log(folder, Sea(days=2, per_m3=1, false_positive_rate=0.01, community=Community()), seed=1), 100
    )
    (folder / "ctd.csv").write_text(
        "time,temp,salinity,oxygen (mL/L),chl (ug/L),turbidity\n2027-01-01 12:00,14,38.2,5.1,0.3,1\n"
    )
    carbon = "{factor: 1, exponent: 2, length_unit: cm, carbon_unit: mg}"
    (folder / "recovery.yaml").write_text(f"ctd: ctd.csv\nmetadata: {{taxa: [{{label: salp, carbon: {carbon}}}]}}")
    table = pd.read_csv(exported(folder, "csv", by="deployment")).set_index("taxon")
    assert set(table.index) == {"jelly", "hydromedusa", "salp", "ctenophore", "siphonophore"}
    assert table["carbon_mg_per_m3"].dropna().index.tolist() == ["salp"]

    path = exported(folder, "netcdf", by="day")
    assert cf_faults(path) == []
    with netCDF4.Dataset(path) as dataset:
        assert set(dataset["taxon_name"][:]) == {"Animalia", "Hydrozoa", "Salpida", "Ctenophora", "Siphonophorae"}
        assert dataset["ctd_salinity"][:].tolist() == [38.2, None]
        assert (dataset["biovolume_ml_per_m3"][:] > 0).all()

    _, occurrences, measurements = archive_tables(exported(folder, "darwin-core", by="day"))
    assert occurrences["occurrenceID"].is_unique
    salps = occurrences[occurrences["scientificName"] == "Salpida"]
    assert set(salps["identificationVerificationStatus"]) == {"ValidatedByHuman"}
    of_salps = measurements[measurements["occurrenceID"].isin(salps["occurrenceID"])].set_index("measurementType")
    assert set(of_salps["occurrenceID"]) == {"simulated:salp"}
    assert float(of_salps["measurementValue"]["abundance"]) == table["corrected_per_m3"]["salp"]
