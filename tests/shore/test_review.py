"""The review's server and session. test_review_page.py works the page itself."""

import shutil

import numpy as np
import pytest

from guard1.errors import InputError
from guard1.logbook.label_set import read_labels
from guard1.records import Box
from guard1.shore.deployment import open_deployment
from guard1.shore.review.server import review_app
from guard1.shore.review.session import LabelChange, SearchChange, open_session
from guard1.shore.statistics.correction import Review
from tests.shore.folders import box_of, contents, label, shot, table_of, write_folder
from tests.shore.reviewer import Reviewer


def first_change(session, name, tab="random"):
    (item, *_) = session.page(tab).items
    return LabelChange(item.picture, item.boxes[0].box, None, name)


def names_in(folder, path=None):
    return [label.label for boxes in read_labels(folder, path).boxes.values() for label in boxes.values()]


@pytest.fixture
def reviewer(tmp_path):
    """Of 80 frames with two counted objects and a reject. Only the first object is an animal."""
    write_folder(tmp_path, [shot(10 * index, "jelly", "jelly", rejected=1) for index in range(80)])
    animals = {f"IMG_{index:04d}.PNG": [box_of(1)] for index in range(80)}
    return Reviewer(open_session(tmp_path), animals, np.random.default_rng(0))


def test_names_given_to_groups_never_enter_the_random_sample_and_are_not_asked_again(reviewer, tmp_path):
    reviewer.label(1000, "groups")
    grouped = len(reviewer.asked)
    reviewer.label(1000)
    with open_deployment(tmp_path) as deployment:
        assert len(Review(deployment).sample) == 240 - grouped
    assert 90 < grouped < 150
    assert len(reviewer.asked) == len(set(reviewer.asked)) == 240


def test_a_group_holds_crops_that_look_alike(tmp_path):
    write_folder(tmp_path, [shot(10 * index, "jelly", rejected=1) for index in range(60)])
    # Rejects are drawn dim, and counted objects bright. They are mixed here, as if all were equally doubtful.
    session = open_session(tmp_path)
    session.catalogue.uncertain.sort(key=lambda crop: crop.pick.row)
    assert len({crop.pick.number for crop in session.catalogue.uncertain[:20]}) == 2
    assert len({item.boxes[0].box for item in session.page("groups").items}) == 1


def test_a_crop_that_was_passed_over_keeps_later_ones_out_of_the_sample(reviewer, tmp_path):
    hard, *easy = (
        LabelChange(it.picture, it.boxes[0].box, None, "other") for it in reviewer.session.page("random").items
    )
    reviewer.session.save(easy)
    assert not read_labels(tmp_path).sampled
    reviewer.session.save([hard])
    assert len(read_labels(tmp_path).sampled) == 12


def test_the_outlook_says_what_is_needed_and_then_gives_the_reports_figures(reviewer, tmp_path):
    outlook = reviewer.session.outlook()
    assert (outlook.estimate, outlook.needed_crops, outlook.needed_frames, outlook.best_tab) == (None, 30, 10, "frames")
    reviewer.search(10)
    outlook = reviewer.session.outlook()
    assert (outlook.estimate, outlook.needed_crops, outlook.needed_frames, outlook.best_tab) == (None, 10, 0, "random")
    reviewer.label(10)
    estimate, whole = reviewer.session.outlook().estimate, table_of(tmp_path, "deployment").iloc[0]
    assert [estimate.value, estimate.low, estimate.high] == whole.filter(like="corrected_per_m3").tolist()
    reviewer.label(estimate.more_crops)
    later = reviewer.session.outlook().estimate
    assert later.high - later.low == pytest.approx(estimate.width_after_crops, rel=0.15)
    assert estimate.width_after_crops < 0.9 * (estimate.high - estimate.low)
    reviewer.search(70)
    assert reviewer.session.outlook().best_tab is None


def test_a_skipped_frame_is_not_searched_and_is_not_offered_again(reviewer, tmp_path):
    (item,) = reviewer.session.page("frames").items
    reviewer.session.save([SearchChange(item.picture, None, "skipped")])
    assert reviewer.session.page("frames").items[0].picture != item.picture
    assert reviewer.session.page("frames", 1).items[0].outcome == "skipped"
    assert reviewer.session.outlook().needed_frames == 10


def test_two_reviews_of_one_folder_see_each_others_work(mooring):
    first, second = open_session(mooring), open_session(mooring)
    change = first_change(second, "other")
    first.save([first_change(first, "hydrozoa")])
    with pytest.raises(InputError, match="'hydrozoa', which stands"):
        second.save([change])
    second.save([first_change(second, "other")])
    assert sorted(names_in(mooring)) == ["hydrozoa", "other"]


def test_labels_follow_a_folder_that_is_renamed(mooring):
    session = open_session(mooring)
    session.save([first_change(session, "other")])
    renamed = mooring.rename(mooring.with_name("renamed"))
    session.save([first_change(session, "hydrozoa")])
    assert (sorted(names_in(renamed)), mooring.exists()) == (["hydrozoa", "other"], False)


def test_names_keep_their_keys_through_a_restart_and_another_model(mooring, tmp_path):
    session = open_session(mooring, names={"salp": True})
    assert session.add_name("  Beroe   ovata ", True) == "Beroe ovata"
    order = ["ctenophora", "hydrozoa", "salp", "Beroe ovata", "amphipod"]
    assert list(open_session(mooring, names={"amphipod": False}).names()) == order
    recount = write_folder(tmp_path / "recount", [shot(0, "salp")], targets=("aglantha", "salp"))
    shutil.copy(session.path, recount)
    assert list(open_session(recount).names()) == [*order, "aglantha"]


@pytest.mark.parametrize("name", ["", " ", "HYDROZOA", "Other", "all", "a\0b", "x" * 101])
def test_a_typed_name_must_be_new_and_printable(mooring, name):
    with pytest.raises(InputError, match="name"):
        open_session(mooring).add_name(name, True)


def test_labels_can_be_kept_off_the_card(mooring, tmp_path):
    label(mooring, {(1, 1): "other"})
    before = contents(mooring)
    session = open_session(mooring, labels=tmp_path / "mine.jsonl")
    session.save([first_change(session, "hydrozoa")])
    assert contents(mooring) == before
    assert sorted(names_in(mooring, tmp_path / "mine.jsonl")) == ["hydrozoa", "other"]
    with pytest.raises(InputError, match="--labels"):
        open_session(mooring, labels=tmp_path / "mine.jsonl" / "unwritable")


@pytest.mark.parametrize(
    ("headers", "fields", "status"),
    [
        ({}, {}, 200),
        ({"Origin": "http://example.org"}, {}, 403),
        ({"Sec-Fetch-Site": "same-site"}, {}, 403),
        ({"Host": "example.org"}, {}, 400),
        ({"Content-Type": "text/plain"}, {}, 415),
        ({}, {"now": "dragon"}, 400),
        ({}, {"picture": "ff"}, 400),
        ({}, {"box": [150, 0, 20, 20]}, 400),
        ({}, {"box": "wide"}, 400),
    ],
)
def test_only_good_requests_from_the_page_itself_save(mooring, headers, fields, status):
    client = review_app(open_session(mooring)).test_client()
    picture = client.get("/api/random").json["page"]["items"][0]["picture"]
    change = {"type": "label", "picture": picture, "box": Box(1, 1, 5, 5), "was": None, "now": "other"} | fields
    body = client.application.json.dumps([change])
    response = client.post("/api/changes", data=body, headers={"Content-Type": "application/json"} | headers)
    assert (response.status_code, len(names_in(mooring))) == (status, status == 200)


def test_other_sites_see_no_pictures(mooring):
    client = review_app(open_session(mooring)).test_client()
    address = f"/crop/{client.get('/api/random').json['page']['items'][0]['picture']}/4,10,20,16"
    assert client.get(address).mimetype == "image/jpeg"
    assert client.get(address, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]
