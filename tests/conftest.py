import pytest

from support import machines
from support.runs import Run


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "out")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "own_mounts: runs in a mount namespace, where it can make a small disk"
    )


def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.get_closest_marker("own_mounts") and not machines.has_own_mounts():
        machines.run_with_own_mounts(pyfuncitem)
        return True
    return None
