"""Taxa, sizes and the doubt about range."""

from dataclasses import replace

import numpy as np
import pytest

from guard1.config.schema import Config
from guard1.config.site import Calibration, Metadata, View
from guard1.logbook.labels import LABELS_NAME, AnimalName, append_labels
from guard1.records import Lighting
from guard1.shore.abundance import BIOVOLUME, CARBON, Abundance
from guard1.shore.bins import bin_frames
from guard1.shore.deployment import open_deployment
from guard1.shore.exports import export
from guard1.shore.names import named
from guard1.shore.objects import biovolume_ml
from guard1.shore.statistics.estimate import interval_columns
from guard1.shore.statistics.sizes import SIZE_CLASSES
from tests.shore.folders import label, shot, table_of, write_folder
from tests.shore.simulated_log import Sea, review, write_log
from tests.shore.simulated_taxa import Community

PERFECT = Sea(true_positive_rate=1 - 1e-9, false_positive_rate=1e-9, clutter_per_frame=0, community=Community())
STEADY = [shot(10 * index, "jelly", "jelly") for index in range(100)]


def biomass_of(folder, by="deployment", taxon=None):
    with open_deployment(folder) as deployment:
        return Abundance(deployment).biomass(bin_frames(deployment, by), taxon)


def test_taxa_add_up_to_all_animals_and_their_intervals_hold_the_truth(tmp_path):
    sea = Sea(days=12, per_m3=1, false_positive_rate=0.03, community=Community())
    review(tmp_path, truth := write_log(tmp_path, sea, seed=1), 300)
    with open_deployment(tmp_path) as deployment:
        abundance = Abundance(deployment)
        tables = [abundance.table("day", kind.name) for kind in sea.community.kinds]
        total = abundance.table("day", "jelly")["corrected_per_m3"]
    assert sum(table["corrected_per_m3"] for table in tables).tolist() == pytest.approx(total.tolist(), rel=1e-4)
    true = (truth.per_m3 * truth.population.shares).reshape(4, 12, -1).mean(axis=2)
    best, low, high = np.array([table[interval_columns("corrected_per_m3")] for table in tables]).transpose(2, 0, 1)
    assert ((low < true) & (true < high)).mean() >= 0.9
    assert np.corrcoef(np.log(best).ravel(), np.log(true).ravel())[0, 1] > 0.8
    assert tables[0]["count"].isna().all()


def test_only_random_labels_of_gelatinous_animals_set_the_shares(tmp_path):
    write_folder(tmp_path, STEADY)
    append_labels(
        tmp_path / LABELS_NAME, [AnimalName(label=it, gelatinous=it != "fish") for it in ("salp", "fish", "beroe")]
    )
    label(tmp_path, {(frame, 1): ("salp", "jelly", "jelly", "jelly", "fish")[frame % 5] for frame in range(1, 101)})
    label(tmp_path, {(frame, 2): "beroe" for frame in range(1, 50)}, "uncertain")
    with open_deployment(tmp_path) as deployment:
        assert Abundance(deployment).taxa == ["unnamed", "salp"]
    salps = table_of(tmp_path, "deployment", "salp").iloc[0]
    assert (salps["status"], salps["raw_per_m3"]) == ("unvalidated", pytest.approx(0.5, rel=0.1))
    assert salps["raw_per_m3_low"] < 0.4 < 0.65 < salps["raw_per_m3_high"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Salps", "Salpida"),
        ("comb_jellies", "Ctenophora"),
        ("hydromedusae", "Hydrozoa"),
        ("siphonophore", "Siphonophorae"),
    ],
)
def test_the_usual_groups_have_their_scientific_names(text, name):
    assert named(text, Metadata()).scientific_name == name


def test_biovolume_carbon_and_classes_of_animals_of_one_size(tmp_path):
    """Each is 24 mm long and 18 mm wide, and there are two in a cubic metre."""
    write_folder(tmp_path, STEADY)
    assert CARBON not in biomass_of(tmp_path)
    relation = "{factor: 500, exponent: 2.5, length_unit: cm, carbon_unit: ug}"
    (tmp_path / "recovery.yaml").write_text(f"metadata: {{taxa: [{{label: jelly, carbon: {relation}}}]}}")
    whole = biomass_of(tmp_path).iloc[0]
    assert whole[BIOVOLUME] == pytest.approx(2 * 4 / 3 * np.pi * 1.2 * 0.9 * 0.9, rel=0.005)
    assert whole[CARBON] == pytest.approx(2 * 0.5 * 2.4**2.5, rel=0.005)
    assert [whole[f"{name}_per_m3"] for name in SIZE_CLASSES] == pytest.approx([0, 0, 2, 0, 0, 0], abs=0.01)
    assert whole["length_over_160_mm_per_m3_high"] == pytest.approx(2 * 2.5 / 200, rel=0.4)


def test_a_relation_for_a_misspelt_label_is_pointed_out(mooring, tmp_path):
    relation = "{factor: 1, exponent: 2, length_unit: mm, carbon_unit: µg}"
    (mooring / "recovery.yaml").write_text(f"metadata: {{taxa: [{{label: hydrozoan, carbon: {relation}}}]}}", "utf-8")
    with open_deployment(mooring) as deployment:
        assert "given for 'hydrozoan', but no" in " ".join(export(deployment, "csv", tmp_path / "out.csv"))


def test_a_gap_and_a_light_without_a_scale_have_no_biovolume(tmp_path):
    config = Config(calibration=Calibration(daylight=View(volume_m3=1, mm_per_px=1), lamp=View(volume_m3=1)))
    write_folder(tmp_path, [shot(0, "jelly"), shot(60), shot(180, "jelly", lighting=Lighting.LAMP)], config)
    hourly = biomass_of(tmp_path, "hour")
    assert np.sign(hourly[BIOVOLUME]).fillna(-1).tolist() == [1, 0, -1, -1]
    assert hourly[f"{BIOVOLUME}_high"][1] > 0


def test_animals_that_come_near_do_not_inflate_the_biovolume(tmp_path):
    truth = write_log(tmp_path, replace(PERFECT, days=20, per_m3=3, linger_frames=1), seed=2)
    true_ml = (truth.per_m3 * truth.population.shares * truth.population.mean_ml).sum(axis=0).mean()
    with open_deployment(tmp_path) as deployment:
        apparent_ml = biovolume_ml(Abundance(deployment).counted_objects).mean() * truth.per_m3.mean()
    best, low, high = biomass_of(tmp_path)[interval_columns(BIOVOLUME)].iloc[0]
    assert apparent_ml > 2 * true_ml
    assert best == pytest.approx(true_ml, rel=0.2)
    assert low < true_ml < high


def test_the_doubt_about_range_widens_abundance_per_m3_and_mostly_cancels_in_biovolume(tmp_path):
    write_folder(tmp_path, STEADY)
    tables = []
    for far_m in ("0.8", "0.8 ± 0.1"):
        calibration = f"{{field_of_view_in_water_deg: 60, daylight: {{near_m: 0.1, far_m: {far_m}}}}}"
        (tmp_path / "recovery.yaml").write_text(f"calibration: {calibration}")
        tables.append(table_of(tmp_path, "deployment").join(biomass_of(tmp_path)).iloc[0])
    exact, doubted = tables
    rng = np.random.default_rng(0)
    volumes = (rng.normal(0.8, 0.1, 100_000) ** 3 - 0.1**3) / (0.8**3 - 0.1**3)
    expected = np.quantile(exact["raw_per_m3"] * rng.gamma(200.5, 1 / 200, 100_000) / volumes, [0.025, 0.975])
    assert doubted[["raw_per_m3_low", "raw_per_m3_high"]].tolist() == pytest.approx(expected, rel=0.15)
    assert doubted.filter(regex="^raw_per_(frame|m3$)").equals(exact.filter(regex="^raw_per_(frame|m3$)"))
    assert doubted[f"{BIOVOLUME}_high"] == pytest.approx(exact[f"{BIOVOLUME}_high"], rel=0.05)
