import pytest

from support.runs import Run


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "out")
