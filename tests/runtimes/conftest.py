"""A slow test with the `model` fixture starts a real agent program, so it gets no network but loopback."""

import psutil
import pytest

from support.loopback_only import ran_without_network
from support.model_server import ModelServer, scrub


def _needs_namespace(item):
    has_network = any(link.isup for name, link in psutil.net_if_stats().items() if name != "lo")
    return "model" in item.fixturenames and item.get_closest_marker("slow") and has_network


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    return (_needs_namespace(pyfuncitem) and ran_without_network(pyfuncitem._request)) or None


@pytest.fixture
def model(request, tmp_path, monkeypatch):
    """A scripted model, and an environment that holds nothing else."""
    with ModelServer() as server:
        if not _needs_namespace(request.node):
            scrub(monkeypatch, tmp_path / "user", server)
        yield server
