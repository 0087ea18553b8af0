import pytest

from support.runs import make_project


@pytest.fixture
def team(run, tmp_path):
    with run.seated(*make_project(tmp_path), agents=2):
        yield run
