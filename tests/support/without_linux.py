"""Runs a command with Landlock, inotify and prctl refused by the kernel: `python without_linux.py COMMAND...`."""

import ctypes
import errno
import os
import platform
import struct
import sys

_LANDLOCK = (444, 445, 446)
REFUSED = {"x86_64": (*_LANDLOCK, 157, 253, 294), "aarch64": (*_LANDLOCK, 167, 26)}
_LOAD_CALL_NUMBER, _SKIP_UNLESS_EQUAL, _RETURN = 0x20, 0x15, 0x06
_FAIL_WITH, _ALLOW = 0x50000, 0x7FFF0000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _FILTER = 22, 38, 2


def refuse(calls):
    steps = [(_LOAD_CALL_NUMBER, 0, 0, 0)]
    for call in calls:
        steps += [(_SKIP_UNLESS_EQUAL, 0, 1, call), (_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, long = ctypes.CDLL(None).prctl, ctypes.c_long
    assert prctl(_PR_SET_NO_NEW_PRIVS, long(1), long(0), long(0), long(0)) == 0
    assert prctl(_PR_SET_SECCOMP, long(_FILTER), program) == 0


if __name__ == "__main__":
    refuse(REFUSED[platform.machine()])
    os.execvp(sys.argv[1], sys.argv[1:])
