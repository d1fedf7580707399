import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest
from click.testing import CliRunner

from guard1.cli.main import main
from guard1.config.schema import Config
from tests.shore.folders import write_mooring


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("command", ["report", "export --format csv", "export --format coco"])
def test_these_need_no_configuration(tmp_path, command):
    out = tmp_path / "new" / "out"
    result = run(*command.split(), write_mooring(tmp_path / "log", Config()), "--out", out)
    assert (result.exit_code, result.stdout) == (0, f"{out}\n")
    assert "ctenophora" in out.read_text()


def test_an_export_says_what_would_improve_it(tmp_path):
    result = run("export", write_mooring(tmp_path / "log", Config()), "--format", "csv", "--out", tmp_path / "out.csv")
    assert "unvalidated" in result.stderr
    assert "calibration.daylight and calibration.lamp" in result.stderr


@pytest.mark.parametrize("command", ["report", "review", "export --format csv --out unwritten.csv"])
def test_a_wrong_folder_is_named_and_left_alone(tmp_path, command):
    result = run(*command.split(), tmp_path)
    assert result.exit_code == 1
    assert "has no log.sqlite" in result.stderr
    assert not list(tmp_path.iterdir())


def test_review_serves_until_it_is_interrupted(tmp_path):
    command = [sys.executable, "-m", "guard1", "review", write_mooring(tmp_path / "log")]

    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=hear_interrupts) as server:
        try:
            with build_opener(ProxyHandler({})).open(server.stdout.readline().strip()) as response:
                assert b"guard1 review" in response.read()
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


@pytest.mark.parametrize(("command", "name"), [("report", "x.pdf"), ("export --format csv", "x.xlsx")])
def test_no_file_gets_the_name_of_another_kind(tmp_path, command, name):
    result = run(*command.split(), write_mooring(tmp_path / "log"), "--out", tmp_path / name)
    assert result.exit_code == 1
    assert "a name that ends in" in result.stderr
    assert not (tmp_path / name).exists()


def test_the_report_needs_no_extra(tmp_path):
    extras = "flask netCDF4 vl_convert matplotlib sklearn joblib torch onnx distributed"
    without = (
        f"import sys; sys.modules.update(dict.fromkeys({extras.split()})); import guard1.cli.main as it; it.main()"
    )
    arguments = ["report", write_mooring(tmp_path / "log"), "--out", tmp_path / "report.html"]
    subprocess.run([sys.executable, "-c", without, *arguments], check=True)
    assert "ctenophora" in (tmp_path / "report.html").read_text()
