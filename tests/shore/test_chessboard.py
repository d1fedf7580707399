import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from guard1.cli.main import main
from guard1.config.reader import parse_settings
from guard1.config.site import Calibration, View
from guard1.shore.optics import optics
from guard1.shore.recovery import Recovery
from tests.shore.boards import rays, write_boards


def calibrate(*arguments):
    return CliRunner().invoke(main, ["calibrate", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(("air_deg", "flat_port"), [(54, False), (80, True)])
def test_the_view_the_volume_and_the_ranges_are_recovered(tmp_path, air_deg, flat_port):
    true_deg, ranges_m = write_boards(tmp_path, air_deg, flat_port, seed=1, count=6)
    cv2.imwrite(str(tmp_path / "water.jpg"), np.full((480, 640), 90, np.uint8))
    result = calibrate(tmp_path, "--square-mm", 30)
    assert "water.jpg is left out: it shows no chessboard" in result.stderr
    assert float(re.search(r"is (\S+) degrees", result.stdout)[1]) == pytest.approx(true_deg, rel=0.02)
    assert list(map(float, re.findall(r"range ([\d.]+) m", result.stdout))) == pytest.approx(ranges_m, rel=0.02)

    printed = parse_settings(result.stdout.encode(), Recovery, Path("recovery.yaml")).calibration
    calibration = Calibration(
        field_of_view_in_water_deg=printed.field_of_view_in_water_deg, lamp=View(near_m=0, far_m=1)
    )
    x, y = np.meshgrid(np.linspace(-1, 1, 81), np.linspace(-0.75, 0.75, 61))
    true_area = cv2.contourArea(cv2.convexHull(rays(air_deg, flat_port, x, y).reshape(2, -1).T.astype(np.float32)))
    assert optics(calibration, "lamp", 640, 480).volume_m3 == pytest.approx(true_area / 3, rel=0.03)


@pytest.mark.parametrize(("options", "cause"), [({"tilt_deg": 0, "count": 4}, "tilted"), ({"count": 2}, "found in 2")])
def test_pictures_that_cannot_settle_it_give_no_number(tmp_path, options, cause):
    write_boards(tmp_path, 54, False, seed=2, **options)
    result = calibrate(tmp_path)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr
