import shutil

import pytest
from msgspec.structs import replace

from guard1.config.schema import Config
from guard1.logbook.labels import LABELS_NAME, AnimalName, append_labels
from guard1.logbook.writer import Logbook
from guard1.records import Flag, Frame, Lighting, TimeSource
from guard1.shore.deployment import open_deployment
from guard1.shore.report import write_report
from tests.shore.folders import COMPLETE, contents, label, shot, write_folder, write_mooring
from tests.shore.simulated_log import METADATA, START_S, Sea, review, write_log


def show(page, folder):
    out = folder.parent / "report.html"
    with open_deployment(folder) as deployment:
        write_report(deployment, out)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(out.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [out.as_uri()]
    assert "nan" not in page.inner_text("main").lower().split()
    assert page.evaluate(
        "[...document.querySelectorAll('path')].every((path) => !/nan|inf/.test(path.getAttribute('d')))"
    )
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_mooring(page, tmp_path):
    title = "<img src=x onerror=alert(1)> & méduses"
    folder = write_mooring(tmp_path / "mooring", replace(COMPLETE, metadata=replace(METADATA, title=title)))
    before = contents(folder)
    show(page, folder)
    assert contents(folder) == before
    assert page.inner_text("h1") == title
    assert page.inner_text("#mean b") == "0.83 per m³"
    assert page.is_visible("#unvalidated")
    assert page.locator("#series .band").get_attribute("d").count("M") == 2
    assert page.locator("#series .tip title").all_text_contents()[2] == "2027-01-01 02:00: no usable frame"
    assert page.locator("#gallery img").count() == 5
    assert page.locator("#taxa h3").all_inner_texts() == ["ctenophora", "hydrozoa"]
    assert "cannot measure range" in page.inner_text("#sizes")
    assert {"Battery", "Lamp use", "Brightness"} <= set(page.locator("#health h3").all_inner_texts())
    assert "2027-01-01 01:10\t2027-01-01 04:00" in page.inner_text("#gaps")
    assert "truncated\t1\ta gap" in page.inner_text("#flags")
    assert "<script>" in page.inner_text("#events")
    assert "ab" * 32 in page.inner_text("#provenance")
    assert not page.locator("#profile").count()


def test_a_reviewed_season_shows_raw_beside_corrected(page, tmp_path):
    folder = tmp_path / "season"
    review(folder, write_log(folder, Sea(days=40, interval_s=1800), seed=2), 100)
    show(page, folder)
    assert page.inner_text("#series h3") == "Abundance by day"
    assert page.locator("#series .line.raw, #series .line.best, #series .band.best, #map image").count() == 4
    # The 100 crops, and the objects of the 40 searched frames.
    assert "From 349 objects reviewed at random" in page.inner_text("#validation")
    assert not page.locator("#unvalidated").count()


def test_a_float_has_a_profile(page, tmp_path):
    show(page, write_folder(tmp_path / "float", [shot(index, "jelly", depth_m=200 - 9 * index) for index in range(20)]))
    assert page.is_visible("#profile .band")


def test_an_archive_without_configuration_or_images(page, tmp_path):
    bare = {"interval_s": None, "time_source": TimeSource.FILE_TIME, "lighting": Lighting.UNKNOWN}
    folder = write_folder(tmp_path / "archive", [shot(5, "jelly", **bare), shot(5, **bare)], Config())
    shutil.rmtree(folder / "images")
    shutil.rmtree(folder / "crops")
    show(page, folder)
    assert page.inner_text("#mean b") == "0.5 per frame"
    assert "calibration.unknown_lighting" in page.inner_text("#series")
    assert "Length, px" in page.text_content("#sizes")


def test_an_untrusted_clock_does_not_stretch_the_plots(page, tmp_path):
    reset = shot(-START_S / 60, "jelly", flags=(Flag.TIME_UNTRUSTED,), time_source=TimeSource.UNTRUSTED_CLOCK)
    show(page, write_folder(tmp_path / "log", [shot(0), reset]))
    assert "1970" not in page.inner_text("header")
    assert page.inner_text("#detections b") == "1"
    assert "1 frames have an untrusted time" in page.inner_text("main")


@pytest.mark.parametrize("analysed", [True, False])
def test_nothing_usable_is_not_reported_as_zero(page, tmp_path, analysed):
    folder = tmp_path / "log"
    if analysed:
        write_folder(folder, [shot(0, flags=(Flag.LAMP_FAILED,))])
    else:
        with Logbook(folder, "instrument") as logbook:
            logbook.add_frame(Frame(time_s=START_S, time_source=TimeSource.CLOCK, file="a", sha256="", size_bytes=0))
    show(page, folder)
    assert page.inner_text("#detections b") == "–"
    assert "No frame could be judged" in page.inner_text("main")


def test_what_the_reviewer_rejected_is_neither_shown_nor_measured(page, mooring):
    label(mooring, {(1, 1): "other", (1, 2): "other", (1, 3): "fish"})
    append_labels(mooring / LABELS_NAME, [AnimalName(label="fish", gelatinous=False)])
    show(page, mooring)
    assert page.locator("#gallery img").count() == 2
    assert "Median 18 mm" in page.inner_text("#sizes")
