import io
import re
import shutil

import pytest
from msgspec.structs import replace
from pypdf import PdfReader

from guard1.config.mission import MissionSettings
from guard1.config.schema import Config
from guard1.logbook.labels import LABELS_NAME, AnimalName, append_labels
from guard1.logbook.writer import Logbook
from guard1.records import Flag, Frame, Lighting, TimeSource
from guard1.shore.deployment import open_deployment
from guard1.shore.report import write_report
from guard1.shore.report.contents import Contents
from tests.shore.folders import COMPLETE, contents, label, search, shot, write_folder, write_mooring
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
    assert not re.search(r"(?<![\d,.])1 (frame|object|gap|pause|animal|day|hour)s\b|\btpr\b", page.inner_text("main"))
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
    assert page.locator("#abundance .w1040 .band").get_attribute("d").count("M") == 2
    assert page.locator("#abundance .w1040 .tip title").all_text_contents()[2] == "2027-01-01 02:00: no usable frame"
    assert page.locator("#gallery img").count() == 5
    assert page.locator("#by-taxon td:first-child").all_inner_texts() == ["ctenophora", "hydrozoa"]
    assert "cannot measure range" in page.inner_text("#lengths")
    assert {"Battery", "Lamp use", "Brightness"} <= set(page.locator("#health h3").all_inner_texts())
    assert "2027-01-01 01:10 to 2027-01-01 04:00" in page.inner_text("#gaps")
    assert "truncated\t1\ta gap" in page.inner_text("#flags")
    assert "<script>" in page.inner_text("#events")
    assert "ab" * 32 in page.inner_text("#provenance")
    assert not page.locator("#depth-profile").count()


def test_a_reviewed_season_shows_raw_beside_corrected(page, tmp_path):
    folder = tmp_path / "season"
    review(folder, write_log(folder, Sea(days=40, interval_s=1800), seed=2), 100)
    show(page, folder)
    assert page.inner_text("#abundance h3") == "Abundance by day"
    assert page.locator("#abundance .w1040").locator(".line.raw, .line.best, .band.best").count() == 3
    # The 100 crops, and the objects of the 40 searched frames.
    assert "holds 349 reviewed objects" in page.inner_text("#validation")
    assert not page.locator("#unvalidated").count()


def test_a_floats_profile_comes_first_and_states_its_bins_and_what_it_lacks(page, tmp_path):
    shots = [*(shot(index, "jelly", depth_m=200 - 9 * index) for index in range(20)), shot(21, "jelly")]
    show(page, write_folder(tmp_path / "float", shots))
    assert page.locator("section").first.get_attribute("id") == "depth-profile"
    assert page.is_visible("#depth-profile .w1040 .band")
    assert "bins of 10 m, over all profiles. 1 usable frame has no depth" in page.inner_text("#depth-profile")


def test_an_archive_without_configuration_or_images(page, tmp_path):
    bare = {"interval_s": None, "time_source": TimeSource.FILE_TIME, "lighting": Lighting.UNKNOWN}
    folder = write_folder(tmp_path / "archive", [shot(5, "jelly", **bare), shot(5, **bare)], Config())
    shutil.rmtree(folder / "images")
    shutil.rmtree(folder / "crops")
    show(page, folder)
    assert page.inner_text("#mean b") == "0.5 per frame"
    assert "calibration.unknown_lighting" in page.inner_text("#abundance")
    assert "Apparent length, px" in page.text_content("#lengths")


def test_an_untrusted_clock_does_not_stretch_the_plots(page, tmp_path):
    reset = shot(-START_S / 60, "jelly", flags=(Flag.TIME_UNTRUSTED,), time_source=TimeSource.UNTRUSTED_CLOCK)
    show(page, write_folder(tmp_path / "log", [shot(0), reset]))
    assert "1970" not in page.inner_text("header")
    assert page.inner_text("#detections b") == "1"
    assert "1 frame has an untrusted time" in page.inner_text("main")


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
    assert "median is 18 mm" in page.inner_text("#lengths")


def hourly(days, *counted, start_day=0, **frame):
    return [
        shot(60 * hour, *counted, interval_s=3600, **frame) for hour in range(24 * start_day, 24 * (start_day + days))
    ]


def test_a_mission_that_a_leak_stopped_shows_the_rest_as_a_gap(page, tmp_path):
    config = replace(COMPLETE, mission=MissionSettings(start_s=START_S, end_s=START_S + 6 * 86400))
    folder = write_folder(tmp_path / "log", hourly(2, "jelly"), config)
    with Logbook(folder, "instrument") as logbook:
        logbook.add_event(START_S + 2 * 86400, "leak", "shooting stops")
    show(page, folder)
    assert "2027-01-01 00:00 to 2027-01-07 00:00" in page.inner_text("header")
    assert "stopped on 2027-01-02 23:00, 4 days before" in page.inner_text("#stopped")
    assert "A leak stopped the shooting" in page.inner_text("#gaps")
    gap, line = (page.locator(f"#abundance .w1040 {marks}").bounding_box() for marks in (".box.gap", ".line.best"))
    assert gap["width"] / line["width"] == pytest.approx(2, rel=0.05)


def test_a_dead_lamp_stops_adding_minutes_and_the_flash_is_named(page, tmp_path):
    folder = write_folder(
        tmp_path / "log", hourly(1, lighting=Lighting.LAMP) + hourly(1, start_day=1, lighting=Lighting.FLASH)
    )
    with Logbook(folder, "instrument") as logbook:
        logbook.add_event(START_S + 86400, "lamp-fault", "It was switched on, and no sensor noticed.")
        for hour in range(1, 48):
            logbook.add_reading(START_S + 3600 * hour, "lamp_on_s", 60)
    show(page, folder)
    assert "flash took over for 24 frames" in page.inner_text("#lamp")
    with open_deployment(folder) as deployment:
        assert Contents(deployment, 10).figures["instrument-lamp-use"].numbers["lamp_lit_min"].max() == 23.05


def test_a_day_of_few_or_suspect_frames_is_marked_and_is_not_the_peak(page, tmp_path):
    shots = [*hourly(10, "jelly"), *hourly(1, "jelly", "jelly", start_day=10)]
    shots += [
        *hourly(1, *["jelly"] * 3, start_day=11, flags=(Flag.TURBID,)),
        *hourly(1, *["jelly"] * 5, start_day=12)[:1],
    ]
    show(page, write_folder(tmp_path / "log", shots))
    assert re.search(r"2 per m³\s+95%: 1.\d+ to \S+; 2027-01-11, from 24 frames. The highest", page.inner_text("#peak"))
    assert page.is_visible("#abundance .w1040 .box.suspect")
    assert page.is_visible("#day-by-hour .w1040 .box.suspect")
    assert page.locator("#abundance .w1040 .cut").get_attribute("d").count("M") == 1
    assert "5 per m³" in page.text_content("#day-by-hour .w1040 .key")


def test_a_review_that_corrects_no_day_claims_nothing(page, tmp_path):
    lights = Lighting.DAYLIGHT, Lighting.LAMP
    folder = write_folder(tmp_path / "log", [shot(180 * n, "jelly", lighting=lights[n % 2]) for n in range(96)])
    label(folder, {(frame_id, 1): "jelly" for frame_id in range(1, 61, 2)})
    search(folder, dict.fromkeys(range(1, 21, 2), ()))
    show(page, folder)
    assert "Enough is reviewed\tyes\tno" in page.inner_text("#validation")
    assert "No day is corrected, so the intervals cover only counting noise" in page.inner_text("#validation")
    assert "Corrected" not in page.text_content("#abundance")


def test_all_of_it_can_be_read_on_a_telephone_and_on_paper(page, mooring):
    page.set_viewport_size({"width": 390, "height": 800})
    show(page, mooring)
    assert page.evaluate("[...document.querySelectorAll('.card')].every((it) => it.scrollWidth <= it.clientWidth)")
    assert page.locator("#events li span").first.bounding_box()["width"] > 280
    scales = page.evaluate(
        "[...document.querySelectorAll('svg')].map((it) => it.clientWidth / it.viewBox.baseVal.width)"
    )
    assert min(filter(None, scales)) > 0.9

    printed, sizes_pt = PdfReader(io.BytesIO(page.pdf(format="A4"))), []

    def note_size(text, matrix, text_matrix, font, size):
        sizes_pt.extend([abs(size * matrix[0] * text_matrix[0])] * bool(text.strip()))

    text = "".join(sheet.extract_text(visitor_text=note_size) for sheet in printed.pages)
    assert "calibration.lamp.volume_m3" in text
    assert min(sizes_pt) > 7
