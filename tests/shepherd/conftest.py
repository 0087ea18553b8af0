import pytest

from support.shepherd import leading


@pytest.fixture
def run(tmp_path):
    with leading(tmp_path / "out") as led:
        yield led
