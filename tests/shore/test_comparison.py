from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from pypdf import PdfReader
from scipy import stats

from guard1.cli.main import main
from guard1.config.schema import Config
from guard1.logbook.writer import Logbook
from guard1.shore.abundance import Abundance
from guard1.shore.comparison import ratios
from guard1.shore.deployment import open_deployment
from tests.shore.folders import COMPLETE, START_S, contents, shot, write_folder, write_mooring
from tests.shore.simulated_log import METADATA


def steady(folder, hours, animals, config=COMPLETE):
    return write_folder(
        folder, [shot(10 * n, *["jelly"] * animals(n // 6)) for n in range(6 * hours[0], 6 * hours[1])], config
    )


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_the_ratio_is_over_the_shared_time_and_its_interval_is_that_of_two_poisson_counts(tmp_path):
    steady(tmp_path / "a", (0, 10), lambda hour: 1 if hour >= 4 else 0)
    steady(tmp_path / "b", (4, 12), lambda hour: 2 if hour < 10 else 3)
    with open_deployment(tmp_path / "a") as first, open_deployment(tmp_path / "b") as second:
        (row,) = ratios(Abundance(first), Abundance(second)).itertuples()
        widening = [
            Abundance(it)._patchiness_of(None, "deployment").dispersion(n) for it, n in ((first, 1), (second, 2))
        ]
    assert (row.shared_s, row.status, row.ratio) == (6 * 3600, "unvalidated", pytest.approx(2))
    expected = (
        stats.betaprime.ppf([0.025, 0.975], 72 / widening[1] + 0.5, 36 / widening[0] + 0.5) * widening[1] / widening[0]
    )
    assert [row.ratio_low, row.ratio_high] == pytest.approx(expected, rel=0.05)


def test_the_page_says_what_differs(page, tmp_path):
    named = replace(COMPLETE, metadata=replace(METADATA, deployment_id="<b>north</b>"))
    folders = (
        steady(tmp_path / "a", (0, 3), lambda hour: 1, named),
        steady(tmp_path / "b", (0, 3), lambda hour: 3, Config()),
    )
    with Logbook(folders[1], "instrument") as logbook:
        logbook.begin_run(START_S, Config(), "cd" * 32, b'{"name": "local"}')
    late = steady(tmp_path / "late", (5, 7), lambda hour: 1)
    out = tmp_path / "both.html"
    assert run("report", *folders, late, "--out", out).exit_code == 0
    page.goto(out.as_uri())
    assert page.inner_text("h1") == "<b>north</b> · b · simulated"
    assert page.locator("#ratio b").all_inner_texts() == ["3 times"]
    notices = " ".join(page.locator(".notice").all_inner_texts())
    for words in (
        "different models",
        "local (sha256 cdcd",
        "their calibrations",
        "per frame",
        "raw counts",
        "share no time",
    ):
        assert words in notices


def test_deployments_that_share_no_time_are_still_shown(tmp_path):
    folders = steady(tmp_path / "a", (0, 1), lambda hour: 0), steady(tmp_path / "b", (5, 6), lambda hour: 1)
    out = tmp_path / "both.html"
    assert run("report", *folders, "--out", out).exit_code == 0
    assert "a and b share no time" in out.read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("report a a", "given twice"),
        ("report a b --recovery r.yaml", "once for each"),
        ("export a b --format csv --out x.csv", "one deployment"),
        ("export a --format figures --out x.pdf", "no folder"),
        ("export a --format figures --out a/images", "record"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_folder(Path(name), [shot(0)])
    before = contents(tmp_path)
    assert cause in run(*arguments.split()).stderr
    assert contents(tmp_path) == before


def test_figures_have_a_journals_width_their_numbers_and_the_real_settings(tmp_path):
    named = replace(COMPLETE, metadata=replace(METADATA, deployment_id="=../<north>"))
    folders = write_mooring(tmp_path / "a", named), steady(tmp_path / "b", (0, 2), lambda hour: 2)
    out = tmp_path / "figures"
    assert run("export", *folders, "--format", "figures", "--out", out).exit_code == 0
    assert pd.read_csv(out / "ratios.csv")[["ratio", "first_name"]].iloc[0].tolist() == [1.6, "'=../<north>"]
    north = out / "1-_north_"
    for name, width_mm in (("abundance", 170), ("lengths", 85)):
        (sheet,) = PdfReader(north / f"{name}.pdf").pages
        assert sheet.mediabox.width / 72 * 25.4 == pytest.approx(width_mm, abs=0.5)
        assert float(ElementTree.parse(north / f"{name}.svg").getroot().get("width")[:-2]) == pytest.approx(
            width_mm, abs=0.5
        )
    assert "Apparent length, mm" in sheet.extract_text()
    assert {path.stem for path in north.glob("*.svg")} == {path.stem for path in north.glob("*.csv")}
    assert pd.read_csv(north / "abundance.csv")["individuals_per_m3"].fillna(-1).tolist() == [2.5, 0, -1, -1, 0, 0]
    methods = (north / "methods.txt").read_text()
    for words in (
        "43.790° N",
        "was 10 min",
        "Of 7 frames, 6",
        "0.5 m³ by lamp",
        "abababababab",
        "counts are raw",
        "doi:",
    ):
        assert words in methods
