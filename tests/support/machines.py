"""Faults of the machine, which reach only the test's own disks and processes."""

import contextlib
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest

_INSIDE = "TEST_HAS_OWN_MOUNTS"


def has_own_mounts():
    return _INSIDE in os.environ


def mount_namespace():
    """What to put before a command. Skips the test where the system allows none."""
    prefix = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this needs a mount namespace")
    return prefix


def run_with_own_mounts(item):
    """Run one test again in a process of its own, whose mounts end with it."""
    folder = item.funcargs["tmp_path"]
    (folder / "tmp").mkdir()
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--basetemp", folder / "inner"]
    done = subprocess.run(
        [*mount_namespace(), *argv, item.nodeid],
        cwd=item.config.rootpath,
        env=os.environ | {_INSIDE: "1", "TMPDIR": str(folder / "tmp")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


class SmallDisk:
    def __init__(self, path, megabytes):
        assert has_own_mounts()
        self.path, self._filler = path, path / "filler"
        path.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", path], check=True)

    def fill(self, leaving=0):
        with self._filler.open("ab") as filler, contextlib.suppress(OSError):
            os.posix_fallocate(filler.fileno(), filler.tell(), shutil.disk_usage(self.path).free - leaving)

    def make_room(self):
        self._filler.unlink(missing_ok=True)


def freeze(processes, seconds):
    """Stop them all at once, as a paused virtual machine is stopped."""
    try:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
        time.sleep(seconds)
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()
