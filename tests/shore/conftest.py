import pytest

from tests.shore.folders import write_mooring


@pytest.fixture
def mooring(tmp_path):
    return write_mooring(tmp_path / "mooring")
