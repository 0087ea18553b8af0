"""Landlock, which lets any process give up access to files, the network and signals."""

import contextlib
import functools
import os
import stat
import struct

from coral_plugin.sandbox import linux
from coral_plugin.sandbox.hidden_copies import copies_among
from coral_plugin.sandbox.policy import Access

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_TRUNCATE = 1 << 14
_CONNECT_TO_SOCKET_FILE = 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT_TO_SOCKET_FILE
_TCP, _UDP = 0b0011, 0b1100
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2

NO_RENAMES_ABI = 1
NETWORK_ABI = 4
SIGNALS_ABI = 6
_SOCKET_FILES_ABI = 9
_UDP_ABI = 10
NO_RENAMES = (
    "This kernel's Landlock (level 1) refuses to rename or link a file between folders, as `cargo build` and "
    "`os.replace` do. Use Linux 5.19 or later, or set `sandbox: off`."
)


@functools.cache
def abi() -> int:
    """The kernel's Landlock level, or 0 without it. `CORAL_SANDBOX_LANDLOCK=N` uses no more than level N."""
    if not linux.AVAILABLE:
        return 0
    try:
        level = linux.call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0
    most = os.environ.get("CORAL_SANDBOX_LANDLOCK", "")
    return min(level, int(most)) if most.isdecimal() else level


def restrict(rules: dict[str, Access], *, network: bool, own_signals: bool = True) -> None:
    """With `own_signals`, only processes started from here on can be signalled."""
    level = abi()
    everything = (1 << {1: 13, 2: 14}.get(level, 15)) - 1
    if level >= _SOCKET_FILES_ABI and not network:
        everything |= _CONNECT_TO_SOCKET_FILE
    # Listing stays allowed everywhere, since imports list the folders that lead to a hidden one.
    rights = {
        Access.NONE: _READ_DIR,
        Access.READ: _EXECUTE | _READ_FILE | _READ_DIR,
        Access.WRITE: everything,
    }
    ports = 0 if network else _TCP * (level >= NETWORK_ABI) | _UDP * (level >= _UDP_ABI)
    scopes = (
        _SCOPE_SIGNALS * own_signals | _SCOPE_ABSTRACT_SOCKETS * (not network) if level >= SIGNALS_ABI else 0
    )
    attributes = struct.pack("QQQ", everything, ports, scopes)
    ruleset = linux.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for path, access in grants(rules):
            _allow(ruleset, path, rights[access])
        linux.call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def grants(rules: dict[str, Access]) -> list[tuple[str, Access]]:
    """Landlock can only allow, so a folder that holds something stricter is allowed entry by entry.

    What is allowed is the file and not its name, so whatever comes to such a folder later is hidden.
    """
    weakest_inside: dict[str, Access] = {}
    for path, access in rules.items():
        while path != (path := os.path.dirname(path)):
            weakest_inside[path] = min(access, weakest_inside.get(path, access))
    found: list[tuple[str, Access]] = []

    def visit(path: str, access: Access) -> None:
        weakest = min(access, weakest_inside.get(path, access))
        found.append((path, weakest))
        if weakest < access:
            for entry in _open_entries(path, rules):
                visit(entry, access)

    for path, access in rules.items():
        visit(path, access)
    return found


def _open_entries(folder: str, rules: dict[str, Access]) -> list[str]:
    """Less the copy that a save has made since the rules were, which is about to take the hidden name."""
    names = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.path not in rules and not entry.is_symlink()]
    start = folder.rstrip("/") + "/"
    inside = [path.removeprefix(start) for path, access in rules.items() if access == Access.NONE]
    copies = {copy for name in inside if "/" not in name for copy in copies_among(names, name)}
    return [start + name for name in names if name not in copies]


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return  # It has gone, or was out of reach already.
    try:
        if not stat.S_ISDIR(os.fstat(handle).st_mode):
            rights &= _FILE_RIGHTS
        if rights:
            linux.call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
    finally:
        os.close(handle)
