"""Telling the machine's faults from a request's, and putting them in words."""

import contextlib
import errno
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from coral_plugin.store.layout import RunFolder

_FULL = (errno.ENOSPC, errno.EDQUOT)
_MENDS = {
    errno.EMFILE: "too many files are open. Raise `ulimit -n` or use fewer agents",
    errno.ENFILE: "the system has too many files open. Close other programs",
    errno.EIO: "the disk reports an input/output error. Check it",
    errno.EROFS: "the disk has become read-only. Check it",
}
NO_THREAD = "can't start new thread"
"""Python gives this error no type or number of its own."""
_LITTLE_ROOM_BYTES = 2 << 20
_PROBE_BYTES = 1 << 16


def is_machine_fault(error: BaseException) -> bool:
    """After one of these nothing more can be recorded, so the run must stop."""
    return isinstance(error, sqlite3.OperationalError) or getattr(error, "errno", None) in (*_FULL, *_MENDS)


def describe_fault(error: BaseException, folder: Path | None = None) -> str:
    """`folder` is the run's, where that is known."""
    number = getattr(error, "errno", None)
    is_from_record = isinstance(error, sqlite3.OperationalError)
    # SQLite calls some failures for want of room only "disk I/O error".
    if (
        number in _FULL
        or "disk is full" in str(error)
        or (is_from_record and folder and _is_nearly_full(folder))
    ):
        return f"the disk is full{_where_full(folder)}. Make room, then `coral resume`"
    if number == errno.EFBIG:
        return "a file has reached the largest size allowed. Raise `ulimit -f`, then `coral resume`"
    if number in _MENDS:
        return f"{_MENDS[number]}, then `coral resume`"
    if isinstance(error, BlockingIOError) or str(error) == NO_THREAD:
        return "no more processes can be started. Raise `ulimit -u` or use fewer agents, then `coral resume`"
    if isinstance(error, MemoryError) or number == errno.ENOMEM:
        return "there is no memory left. Free some or raise `ulimit -v`, then `coral resume`"
    if isinstance(error, PermissionError) and error.filename:
        return f"permission for {error.filename} is denied. Restore it, then `coral resume`"
    if is_from_record:
        return f"the run's record cannot be used ({error}). Check that its disk has room and can be written"
    return f"{type(error).__name__}: {error}"


def _is_nearly_full(folder: Path | str) -> bool:
    with contextlib.suppress(OSError):
        return shutil.disk_usage(folder).free < _LITTLE_ROOM_BYTES
    return False


def _where_full(folder: Path | None) -> str:
    places = filter(None, [folder, tempfile.tempdir])
    return next((f" at {place}" for place in places if _is_nearly_full(place)), "")


def require_room(folder: Path) -> None:
    """Raises what a write there raises. An agent that can write nothing would only go on spending."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(os.urandom(_PROBE_BYTES))


class Whereabouts:
    """Notices when the run folder is no longer where the run began."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._found = {path: path.stat() for path in (folder.record, folder.code)}

    def loss(self) -> str:
        """Empty while all is in its place."""
        with contextlib.suppress(OSError):
            if all(os.path.samestat(path.stat(), found) for path, found in self._found.items()):
                return ""
        return (
            f"the run folder {self._folder.path} was moved or removed. "
            "If it was moved, `coral resume --run` goes on from its new place"
        )
