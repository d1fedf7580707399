from collections import Counter

import numpy as np
import pytest
from scipy.special import expit

from guard1.errors import InputError
from guard1.logbook import queries, shore_queries
from guard1.logbook.labels import Missed
from guard1.logbook.stored_files import note_change, stored_image, ticket
from guard1.logbook.writer import Logbook
from guard1.records import Box, Lighting
from guard1.shore.deployment import open_deployment
from guard1.shore.exports import export
from guard1.shore.review.session import open_session
from guard1.shore.statistics.logistic import posterior_draws
from guard1.shore.statistics.sampling import Lottery
from tests.shore.folders import box_of, label, search, shot, table_of, write_folder
from tests.shore.simulated_log import Sea, review, write_log


def test_draws_agree_with_the_posterior_by_quadrature():
    """With no animal in 40 objects the posterior is skewed, and its mode is a poor guide."""
    hits, trials = np.zeros(2), np.array([10.0, 30.0])
    draws = posterior_draws(np.full((2, 1), 2.0), np.full(2, -2.0), hits, trials, 4000, np.random.default_rng(0))
    grid = np.linspace(-6, 3, 5000)
    density = np.exp(-(grid**2) / 2) * (1 - expit(2 * grid - 2)) ** 40
    tails = [0.025, 0.5, 0.975]
    expected = np.interp(tails, np.cumsum(density) / density.sum(), grid)
    assert np.quantile(draws, tails) == pytest.approx(expected, abs=0.1)


def test_correction_at_the_papers_rates(tmp_path):
    truth = write_log(tmp_path, Sea(), seed=3)
    review(tmp_path, truth, 300)
    table = table_of(tmp_path, "day")
    true = truth.per_m3.reshape(len(table), -1).mean(axis=1)
    assert (table["status"] == "corrected").all()
    assert abs(table["corrected_per_m3"] - true).mean() < abs(table["raw_per_m3"] - true).mean() / 4
    assert ((table["corrected_per_m3_low"] < true) & (true < table["corrected_per_m3_high"])).mean() >= 0.85


def test_constant_abundance_gives_a_flat_daily_curve(tmp_path):
    sea = Sea(days=60, per_m3=1.5, bloom_sd=0, diel_swing=0, lamp_shift=0.8)
    review(tmp_path, write_log(tmp_path, sea, seed=4), 1500)
    table = table_of(tmp_path, "hour-of-day")
    by_lamp = ~table["hour"].between(6, 17)
    raw, corrected = (table[name].groupby(by_lamp).mean() for name in ("raw_per_m3", "corrected_per_m3"))
    assert raw[True] / raw[False] > 1.7
    assert corrected.tolist() == pytest.approx([1.5, 1.5], rel=0.15)


@pytest.fixture
def half_false(tmp_path):
    """Each of 40 frames has two counted objects and a reject. Only the first object is an animal."""
    write_folder(tmp_path, [shot(10 * index, "jelly", "jelly", rejected=1) for index in range(40)])
    search(tmp_path, dict.fromkeys(range(1, 41), ()))
    return tmp_path, {(frame, n): "jelly" if n == 1 else "other" for frame in range(1, 41) for n in (1, 2, 3)}


def test_a_full_review_gives_the_reviewers_count(half_false):
    label(*half_false)
    whole = table_of(half_false[0], "deployment").iloc[0]
    assert (whole["raw_per_frame"], whole["corrected_per_frame"]) == pytest.approx((2, 1), rel=0.01)


@pytest.mark.parametrize(
    ("sample", "kept"),
    [("uncertain", lambda frame, n: True), ("random", lambda frame, n: frame < 9), ("random", lambda frame, n: False)],
    ids=["chosen for training", "too few", "frames whose counted objects nobody judged"],
)
def test_only_a_proper_random_sample_corrects(half_false, sample, kept):
    folder, labels = half_false
    label(folder, {key: name for key, name in labels.items() if kept(*key)}, sample)
    assert table_of(folder, "deployment")["status"][0] == "unvalidated"


def test_old_labels_of_another_deployment_correct_nothing(tmp_path, half_false):
    other = write_folder(
        tmp_path / "other", [shot(10 * i, "jelly", "jelly", rejected=1) for i in range(40)], generation="ff"
    )
    label(other, half_false[1])
    assert table_of(other, "deployment")["status"][0] == "unvalidated"


def test_one_light_does_not_correct_the_other(tmp_path):
    lights = [Lighting.DAYLIGHT] * 18 + [Lighting.LAMP] * 18
    write_folder(tmp_path, [shot(10 * i, "jelly", rejected=1, lighting=light) for i, light in enumerate(lights)])
    label(tmp_path, {(frame, n): "other" for frame in range(1, 19) for n in (1, 2)})
    search(tmp_path, dict.fromkeys(range(1, 37), ()))
    assert table_of(tmp_path, "hour")["status"].tolist() == ["corrected"] * 3 + ["unvalidated"] * 3


@pytest.mark.parametrize(
    ("box", "review"),
    [
        (Box(60, 80, 20, 20), "other"),
        (box_of(3), "jelly"),
        (box_of(3), "other"),
        (Box(64, 10, 20, 48), "other"),
    ],
    ids=["never outlined", "rejected", "outlined, and called other", "a piece was outlined"],
)
def test_a_marked_animal_is_added_exactly_once(half_false, box, review):
    folder, labels = half_false
    label(folder, labels | {(frame, 3): review for frame in range(1, 41)})
    search(folder, dict.fromkeys(range(1, 41), (Missed(box, "jelly"),)))
    assert table_of(folder, "deployment")["corrected_per_frame"][0] == pytest.approx(2, rel=0.03)


def test_a_piece_that_nobody_labelled_does_not_stand_for_its_animal(half_false):
    folder, labels = half_false
    label(folder, {key: name for key, name in labels.items() if key[0] % 2 or key[1] < 3})
    search(folder, dict.fromkeys(range(1, 41), (Missed(Box(64, 10, 20, 48), "jelly"),)))
    assert table_of(folder, "deployment")["corrected_per_frame"][0] == pytest.approx(2, rel=0.04)


def test_crops_alone_correct_nothing_and_the_export_says_what_is_wanted(half_false, tmp_path_factory):
    folder, labels = half_false
    label(folder, labels)
    search(folder, dict.fromkeys(range(10, 41)))
    table = table_of(folder, "deployment")
    assert (table["status"][0], table.filter(like="corrected").isna().all(axis=None)) == ("unvalidated", True)
    with open_deployment(folder) as deployment:
        (note,) = export(deployment, "csv", tmp_path_factory.mktemp("out") / "out.csv")
    assert "search at least 10 whole frames" in note


@pytest.mark.parametrize(("gelatinous", "expected"), [(True, 2.5), (False, 1)])
def test_a_new_name_counts_only_if_it_is_gelatinous(half_false, gelatinous, expected):
    folder, labels = half_false
    label(folder, labels | {(frame, 2): "new" for frame in range(1, 41)})
    search(folder, dict.fromkeys(range(1, 21), (Missed(Box(60, 80, 20, 20), "new"),)))
    assert table_of(folder, "deployment")["status"][0] == "unvalidated"
    with pytest.raises(InputError, match="--not-jelly 'new'"):
        open_session(folder)
    open_session(folder, ask=lambda name: gelatinous)
    assert open_session(folder, names={"new": None}).names() == {"jelly": True, "new": gelatinous}
    assert table_of(folder, "deployment")["corrected_per_frame"][0] == pytest.approx(expected, rel=0.03)


def test_a_mistaken_taxon_moves_to_the_right_one(tmp_path):
    shots = [shot(10 * index, "ctenophora", "ctenophora", rejected=1) for index in range(60)]
    write_folder(tmp_path, shots, targets=("ctenophora", "hydrozoa"))
    names = {1: "ctenophora", 2: "hydrozoa", 3: "other"}
    label(tmp_path, {(frame, n): name for frame in range(1, 61, 2) for n, name in names.items()})
    search(tmp_path, dict.fromkeys(range(1, 61), ()))
    corrected = [
        table_of(tmp_path, "deployment", taxon)["corrected_per_frame"][0] for taxon in ("ctenophora", "hydrozoa", None)
    ]
    assert corrected == pytest.approx([1, 1, 2], abs=0.12)


def test_the_sample_is_stratified_and_is_the_same_next_time(tmp_path):
    write_log(tmp_path, Sea(days=8, bloom_sd=1.5), seed=5)
    with open_deployment(tmp_path) as deployment:
        picks = Lottery(deployment).random_objects(200)
        assert Lottery(deployment).random_objects(100) == picks[:100]
        frames = deployment.frames.iloc[[pick.row for pick in picks]]
        verdicts = Counter(deployment.lookup(it.row, shore_queries.roi, it.number)[0]["verdict"] for it in picks)
    assert len(set(picks)) == 200
    assert min(verdicts["counted"], verdicts["rejected"]) > 70
    assert frames["usable"].all()
    assert frames["doubtful"].sum() > 15
    assert frames["light"].value_counts().min() > 70
    assert (frames["time_s"] // 86400).value_counts().between(12, 45).all()


def test_once_images_are_given_up_only_protected_frames_are_sampled(tmp_path):
    write_folder(tmp_path, [shot(10 * index, rejected=1) for index in range(160)])
    with Logbook(tmp_path, "instrument") as logbook:
        frames = dict(queries.frames(logbook.log))
        protected = {frame_id - 1 for frame_id, frame in frames.items() if ticket(frame.sha256) < 0.2}
        # The others with higher tickets are there only because their turn has not come.
        gone = sorted(frames.keys() - {row + 1 for row in protected}, key=lambda key: frames[key].sha256)[:60]
        for frame_id in gone:
            note_change(logbook.log, stored_image(frames[frame_id].image, frames[frame_id].sha256, "", frame_id), None)
    with open_deployment(tmp_path) as deployment:
        lottery = Lottery(deployment)
        assert {pick.row for pick in lottery.random_objects()} == set(lottery.random_frames()) == protected != set()


def test_animals_that_the_model_never_finds_are_estimated_from_the_search_alone(tmp_path):
    write_folder(tmp_path, [shot(10 * index) for index in range(120)])
    search(tmp_path, {frame: (Missed(Box(60, 80, 20, 20), "jelly"),) * (frame % 2) for frame in range(1, 120, 3)})
    whole = table_of(tmp_path, "deployment").iloc[0]
    assert (whole["raw_per_frame"], whole["corrected_per_frame"]) == pytest.approx((0, 0.5), abs=0.04)


def test_a_search_that_finds_nothing_widens_the_interval_and_leaves_the_estimate(tmp_path):
    lights = [Lighting.DAYLIGHT, Lighting.LAMP] * 100
    write_folder(tmp_path, [shot(10 * index, "jelly", lighting=light) for index, light in enumerate(lights)])
    label(tmp_path, {(frame, 1): "jelly" for frame in range(1, 201)})
    search(tmp_path, dict.fromkeys(range(1, 21), ()))
    whole = table_of(tmp_path, "deployment").iloc[0]
    assert whole["corrected_per_frame"] == pytest.approx(1, abs=0.005)
    assert whole["corrected_per_frame_high"] > whole["raw_per_frame_high"] + 0.02
