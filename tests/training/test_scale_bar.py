import cv2
import numpy as np
import pytest

from guard1.training.data.dataset import Specimen
from guard1.training.pictures import map_pictures


def specimen(water, animal):
    grey = np.full((60, 110), water, np.uint8)
    return cv2.ellipse(grey, (50, 28), (14, 9), 20, 0, 360, animal, cv2.FILLED)


def strip(ground, ticks):
    grey, ink = np.full((31, 110), ground, np.uint8), 255 - ground
    grey[22:24, 8:102] = ink
    if ticks:
        grey[18:27, [8, 101]] = ink
    return cv2.putText(grey, "1 mm", (10, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.4, ink)


def as_trained_on(tmp_path, grey, suffix):
    cv2.imwrite(str(path := tmp_path / f"a{suffix}"), grey)
    (seen,) = map_pictures(lambda item, picture: picture.grey, [Specimen(path, "a", "jelly")], 640, jobs=1)
    return seen


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("ticks", [False, True])
@pytest.mark.parametrize(("water", "animal", "ground"), [(255, 120, 255), (0, 140, 0), (10, 140, 255), (225, 90, 255)])
def test_the_strip_is_cut_off_and_the_animal_kept(tmp_path, water, animal, ground, ticks, suffix):
    clean = specimen(water, animal)
    seen = as_trained_on(tmp_path, np.vstack([clean, strip(ground, ticks)]), suffix)
    assert len(seen) in (59, 60)
    assert np.abs(seen - clean[: len(seen)].astype(float)).mean() < 1


def test_a_slender_animal_at_the_bottom_is_no_bar(tmp_path):
    grey = cv2.ellipse(specimen(255, 120), (55, 50), (40, 4), 0, 0, 360, 40, cv2.FILLED)
    assert (as_trained_on(tmp_path, grey, ".png") == grey).all()
