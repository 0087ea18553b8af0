"""Packs the repository now and then, in the background."""

import shutil
import subprocess
from pathlib import Path

from coral_plugin.sandbox import environment
from coral_plugin.sandbox.policy import Policy
from coral_plugin.sandbox.wrap import wrapped

EVERY = 2000
# Geometric packing rewrites each object a logarithmic number of times, and never drops one.
_SCRIPT = "git repack -q -d -n --geometric=2 && git -c core.fsync=reference pack-refs --all"


class Upkeep:
    def __init__(self, repository: Path) -> None:
        self._repository = repository
        self._process: subprocess.Popen[bytes] | None = None
        self._round: int | None = None

    def tend(self, attempts: int) -> None:
        previous, self._round = self._round, attempts // EVERY
        busy = self._process is not None and self._process.poll() is None
        if previous in (None, self._round) or busy or not shutil.which("git"):
            return
        self._process = subprocess.Popen(
            wrapped(["nice", "sh", "-c", _SCRIPT], Policy(enforce=False)),
            env=environment.minimal() | {"GIT_DIR": str(self._repository), "GIT_CONFIG_NOSYSTEM": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def close(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
