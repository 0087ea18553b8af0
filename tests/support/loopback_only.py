"""Runs a test again inside a network namespace that has only loopback."""

import os
import shutil
import subprocess
import sys

import pytest

_ENTER = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def ran_without_network(request):
    """True once the test has passed in there. False in there, where the test should go on."""
    if os.environ.get("TEST_LOOPBACK_ONLY"):
        return False
    if not shutil.which("unshare") or subprocess.run([*_ENTER, "true"], capture_output=True).returncode:
        pytest.skip("A network namespace cannot be made here, and this program must not reach the network")
    inner = subprocess.run(
        [*_ENTER, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", request.node.nodeid],
        cwd=request.config.rootpath,
        env={"PATH": os.environ["PATH"], "TEST_LOOPBACK_ONLY": "1"},
        capture_output=True,
        text=True,
    )
    assert inner.returncode == 0 and "1 passed" in inner.stdout, inner.stdout + inner.stderr
    return True
