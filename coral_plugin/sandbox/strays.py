"""Finds processes whose keeper was itself killed, by a mark that they inherit in their environment."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from coral_plugin.sandbox.process_tree import can_list_processes

MARK = "CORAL_SANDBOX_RUN"
_ROUNDS = 50


@contextlib.contextmanager
def marking(folder: Path) -> Iterator[None]:
    """Mark all that we start as this run's, and end what bears the mark before and after.

    Only the holder of the run's lock may do this, since then no marked process can be anyone else's.
    """
    os.environ[MARK] = hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]
    try:
        end_strays()
        yield
    finally:
        end_strays()
        del os.environ[MARK]


def end_strays(**variables: str) -> None:
    """End this run's processes that also have these variables."""
    if MARK not in os.environ or not can_list_processes():
        return
    wanted = (variables | {MARK: os.environ[MARK]}).items()
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for _ in range(_ROUNDS):
        found = False
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.pid not in ours and wanted <= process.environ().items():
                    process.kill()
                    found = True
        if not found:
            return
