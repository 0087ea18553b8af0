"""Applies a policy to the calling process, for good."""

import functools
import os
import resource

from coral_plugin.sandbox import devices, landlock, linux, mounts
from coral_plugin.sandbox.hidden_copies import rules_with_copies
from coral_plugin.sandbox.policy import HARMLESS_DEVICES, SHARED_MEMORY, Access, Policy
from coral_plugin.sandbox.ulimits import hard_limit

MEGABYTE = 1 << 20


@functools.cache
def can_mount() -> bool:
    """Whether private mounts work here. `CORAL_SANDBOX_MOUNTS=0` does without them."""
    if not landlock.abi() or os.environ.get("CORAL_SANDBOX_MOUNTS") == "0":
        return False
    child = os.fork()
    if child == 0:
        status = 1
        try:
            mounts.enter_namespace()
            mounts.apply({"/": Access.READ, "/etc": Access.NONE})
            mounts.guard_proc()
            mounts.own_terminals()
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def confine(policy: Policy) -> None:
    """Call this in a process with one thread, before it runs anything untrusted."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if policy.file_mb:
        largest = int(min(policy.file_mb * MEGABYTE, hard_limit(resource.RLIMIT_FSIZE)))
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest, largest))
    if policy.cores:
        os.sched_setaffinity(0, policy.cores)
    if not policy.enforce or not landlock.abi():
        return
    rules = rules_with_copies(policy.writing([*HARMLESS_DEVICES, SHARED_MEMORY]))
    opened = devices.writable(policy) if rules["/"] != Access.WRITE else []
    if can_mount():
        folder = os.getcwd()
        mounts.enter_namespace()
        rules = mounts.apply(rules)
        if "/proc" in opened:
            mounts.guard_proc()
        if devices.TERMINALS in opened:
            mounts.own_terminals()
        # The old working folder is a way to what lies under the new mounts.
        os.chdir(folder)
    elif "/proc" in opened and not devices.is_proc_guarded():
        opened.remove("/proc")
    linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
    # Where the mounts hold every rule, level 1 would add nothing but its refusal of renames.
    if landlock.abi() != landlock.NO_RENAMES_ABI or set(rules.values()) != {Access.WRITE}:
        landlock.restrict(dict.fromkeys(opened, Access.WRITE) | rules, network=policy.network)
    linux.drop_capabilities(keep_file_access=os.geteuid() == 0)
