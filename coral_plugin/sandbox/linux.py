"""The Linux calls that Python's standard library lacks."""

import contextlib
import ctypes
import functools
import os
import sys

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_OVERRIDE = 1

AVAILABLE = sys.platform == "linux"


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    """Call libc. Integers are passed at full width, as its variadic functions need."""
    widened = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_libc(), function)(*widened)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}: {os.strerror(code)}")
    return result


def prctl(option: int, value: int) -> None:
    """Nothing happens where the call is missing or forbidden. Landlock itself refuses if it needed one."""
    if AVAILABLE:
        with contextlib.suppress(OSError):
            call("prctl", option, value, 0, 0, 0)


def drop_capabilities(*, keep_file_access: bool) -> None:
    """Root in a container often works in folders that another user owns, so it may keep that one right.

    With no-new-privileges set, exec cannot give back what is dropped here.
    """
    kept = 1 << _CAP_DAC_OVERRIDE if keep_file_access else 0
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    held = (ctypes.c_uint32 * 6)()
    call("capget", header, held)
    kept &= held[1]
    call("capset", header, (ctypes.c_uint32 * 6)(kept, kept, 0, 0, 0, 0))
