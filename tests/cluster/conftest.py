import pytest

from support.clusters import Cluster


@pytest.fixture
def cluster(tmp_path):
    """With nothing started."""
    with Cluster(tmp_path / "cluster") as made:
        yield made
