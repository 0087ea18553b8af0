"""Telling the machine's faults from a request's."""

import errno
import sqlite3

_FULL = (errno.ENOSPC, errno.EDQUOT)


def is_machine_fault(error: BaseException) -> bool:
    """After one of these nothing more can be recorded, so the run must stop."""
    return isinstance(error, sqlite3.OperationalError) or getattr(error, "errno", None) in (*_FULL, errno.EIO)


def describe_fault(error: BaseException) -> str:
    if getattr(error, "errno", None) in _FULL or "disk is full" in str(error):
        return "the disk is full. Make room, then `coral resume`"
    return f"{type(error).__name__}: {error}"
