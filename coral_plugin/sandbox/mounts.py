"""Hides paths in a private mount namespace, where the system allows one.

Landlock alone hides a folder by allowing each of its neighbours, which forbids new files beside it and
leaves names and modes open. Mounts have neither fault.
"""

import os
import struct

from coral_plugin.sandbox import linux
from coral_plugin.sandbox.policy import HARMLESS_DEVICES, SHARED_MEMORY, Access, is_inside

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_FDCWD, _READ_ONLY, _NO_DEVICES = 442, -100, 1, 4


def enter_namespace() -> None:
    """Raises OSError where that is not allowed. The process may then be half way in, so try it in a fork."""
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        linux.call("unshare", _CLONE_NEWNS)
    else:
        linux.call("unshare", _CLONE_NEWNS | _CLONE_NEWUSER)
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{user} {user} 1"),
            ("gid_map", f"{group} {group} 1"),
        ):
            with open(f"/proc/self/{name}", "w") as mapping:
                mapping.write(text)
    linux.call("mount", None, b"/", None, _MS_REC | _MS_PRIVATE, None)


def apply(rules: dict[str, Access]) -> dict[str, Access]:
    """Mount what `rules` ask for, parents first, and return the rules that Landlock must still enforce."""
    handles = {path: os.open(path, os.O_PATH) for path in rules}
    folders = {path for path in rules if os.path.isdir(path)}
    covers = []
    for path, access in rules.items():
        outer = next((rules[above] for above in reversed(rules) if is_inside(path, above)), access)
        if access == outer or path in (*HARMLESS_DEVICES, SHARED_MEMORY):
            continue
        if access == Access.NONE:
            _cover(path, path in folders)
            covers.append(path)
            continue
        if not os.path.exists(path):
            _make_mount_point(path, path in folders)
        _bind(f"/proc/self/fd/{handles[path]}", path)
        if access == Access.READ:
            covers.append(path)
    for path in covers:
        _make_read_only(path)
    for handle in handles.values():
        os.close(handle)
    if (
        rules["/"] != Access.WRITE
        and SHARED_MEMORY in rules
        and not any(is_inside(p, SHARED_MEMORY) for p in rules)
    ):
        # Its own, so that nothing left there reaches the next process.
        linux.call("mount", b"tmpfs", SHARED_MEMORY.encode(), b"tmpfs", 0, b"size=1g")
    return {"/": Access.READ} | {path: access for path, access in rules.items() if access == Access.WRITE}


def _cover(path: str, is_folder: bool) -> None:
    if is_folder:
        linux.call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", 0, b"size=1m,mode=755")
    else:
        _bind("/dev/null", path)


def _make_mount_point(path: str, is_folder: bool) -> None:
    os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
    if not is_folder:
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY))


def _bind(source: str, target: str) -> None:
    linux.call("mount", os.fsencode(source), os.fsencode(target), None, _MS_BIND | _MS_REC, None)


def _make_read_only(path: str) -> None:
    # Without devices, a file that /dev/null covers refuses to open instead of reading as empty.
    attributes = struct.pack("QQQQ", _READ_ONLY | _NO_DEVICES, 0, 0, 0)
    linux.call("syscall", _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), 0, attributes, len(attributes))
