import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from guard1.config.recognition import RecognitionSettings
from guard1.config.vision import PAPER
from guard1.errors import ModelError
from guard1.recognition.files import SHIPPED, load_configured, load_model, save_model

ENSEMBLE = SHIPPED["ensemble"].read_bytes()


@pytest.mark.parametrize("name", SHIPPED)
def test_a_saved_model_loads_the_same(name, tmp_path):
    loaded = load_model(name)
    save_model(loaded.model, tmp_path / "copy")
    assert load_model(tmp_path / "copy").model == loaded.model


def test_other_line_ends_do_no_harm(tmp_path):
    (tmp_path / "model").write_bytes(ENSEMBLE.replace(b"\n", b"\r\n"))
    assert load_model(tmp_path / "model") == load_model("ensemble")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (ENSEMBLE[:2000], "damaged"),
        (b"\x80\x04pickle", "damaged"),
        (b"[" * 100_000, "damaged"),
        (ENSEMBLE.replace(b'"threshold": 0.5', b'"threshold": 0.6'), "checksum"),
        (json.dumps(json.loads(ENSEMBLE) | {"version": 99}).encode(), "later release"),
    ],
    ids=["empty", "cut", "pickle", "nested", "edited", "later"],
)
def test_a_bad_file_is_refused_with_its_cause(content, cause, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        load_model(tmp_path / "model")


@given(place=st.integers(0, len(ENSEMBLE) - 1), value=st.integers(0, 255))
def test_no_damaged_byte_gives_another_model(place, value, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "damaged-model"
    path.write_bytes(ENSEMBLE[:place] + bytes([value]) + ENSEMBLE[place + 1 :])
    with suppress(ModelError):
        assert load_model(path) == load_model("ensemble")


def test_the_configuration_can_choose_the_papers_segmentation_and_dark_animals():
    model, _ = load_configured(RecognitionSettings(model="ensemble", segmentation="paper", polarity="dark"))
    assert model.card.vision == replace(PAPER, polarity="dark")
