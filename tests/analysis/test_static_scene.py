from datetime import UTC, datetime, timedelta

import numpy as np
from msgspec.structs import replace

from guard1.analysis.earlier_scenes import EarlierScenes
from guard1.analysis.frame import Analysis
from guard1.analysis.process import process
from guard1.analysis.static_scene import StaticScene
from guard1.config.recognition import RecognitionSettings
from guard1.config.schema import Config
from guard1.records import Box, Frame, Result, Roi, TimeSource, Verdict
from guard1.sim.sea.jellies import medusa
from guard1.vision.decode import shrunk
from tests.pictures import add_jelly, csv_rows, encoded, grey, water, write

START = datetime(2027, 5, 1, tzinfo=UTC)
COUNTED = Verdict.COUNTED


def shoot(folder, numbers, paint, step_s=600):
    for number in numbers:
        frame = water(number, level=30 + number % 5 * 8)
        paint(frame, number)
        write(folder / f"{START + timedelta(seconds=number * step_s):%Y%m%dT%H%M%S.%f}.jpg", encoded(frame))


def counts(folder, out, **settings):
    process(folder, out, jobs=1, config=Config(recognition=RecognitionSettings(**settings)))
    return [int(row["count"]) for row in csv_rows(out)]


def fouling(frame, number):
    sway = np.random.default_rng(number).uniform(-2, 2, 2)
    add_jelly(frame, 150 + sway[0], 200 + sway[1], gain=100 + number % 3 * 30)


def test_what_stays_is_ignored_across_a_restart_while_passers_by_still_count(tmp_path):
    def paint(frame, number):
        fouling(frame, number)
        if number >= 10:
            add_jelly(frame, 480, 100 * (number - 9))

    shoot(tmp_path / "in", range(4), paint)
    counts(tmp_path / "in", tmp_path / "out")
    shoot(tmp_path / "in", range(4, 14), paint)
    assert counts(tmp_path / "in", tmp_path / "out") == [1] * 6 + [0] * 4 + [1] * 4


def test_what_has_long_been_there_is_ignored_from_the_first_time_that_it_is_mistaken():
    settings, stone = RecognitionSettings(), Roi(box=Box(100, 150, 100, 100), label="jelly", verdict=COUNTED, score=1)
    saved, found = None, []
    for number in range(1, 80):
        frame = water(number)
        fouling(frame, number)
        # The model mistakes it in one frame of thirty, and counts a newcomer in the same frames.
        add_jelly(frame, 450, 200, 90, number, 15 * number, kind=medusa)
        rois = (stone, replace(stone, box=Box(400, 150, 100, 100))) if number % 30 == 10 else ()
        analysis = Analysis(Result(rois=rois, width_px=640), shrunk(grey(frame), 2))
        shot = Frame(time_s=number * 300, time_source=TimeSource.CLOCK, file="a.jpg", sha256="", size_bytes=1)
        earlier = EarlierScenes(settings, saved)
        (result,) = StaticScene(settings, earlier, None).judge([(number, shot, analysis)])
        saved = earlier.saved()
        found += [roi.verdict for roi in result.rois]
    assert found == [Verdict.STATIC, COUNTED] * 3


def test_other_animals_in_the_same_place_all_count(tmp_path):
    shoot(tmp_path / "in", range(24), lambda frame, n: add_jelly(frame, 320, 240, 90, n, 15 * n, kind=medusa))
    found = counts(tmp_path / "in", tmp_path / "out")
    assert found == counts(tmp_path / "in", tmp_path / "all", ignore_static=False)
    assert sum(found) >= 22


def test_it_can_be_turned_off(tmp_path):
    shoot(tmp_path / "in", range(9), fouling)
    assert counts(tmp_path / "in", tmp_path / "out", ignore_static=False) == [1] * 9


def test_a_slow_drifter_counts_in_every_frame_at_five_a_second(tmp_path):
    shoot(tmp_path / "in", range(45), lambda frame, n: add_jelly(frame, 200 + 0.2 * n, 200), step_s=0.2)
    assert counts(tmp_path / "in", tmp_path / "out") == [1] * 45
