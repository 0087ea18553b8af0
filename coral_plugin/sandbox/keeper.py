"""Stays outside a confined process, holds it to its limits and ends its whole tree."""

import contextlib
import os
import resource
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from coral_plugin.sandbox import linux
from coral_plugin.sandbox.confine import MEGABYTE, confine
from coral_plugin.sandbox.policy import Policy
from coral_plugin.sandbox.process_tree import can_list_processes, descendants, use_more_than

SETUP_FAILED = 125
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Ending:
    status: int
    """The exit status, or minus the signal."""
    limit: str | None = None
    """`memory` or `processes`, if it was ended for passing one."""
    cpu_seconds: float = 0.0
    peak_mb: float = 0.0
    interrupted: bool = False
    """We were told to stop, or our parent died. That says nothing about the process."""


def keep(
    work: Callable[[], int],
    policy: Policy,
    *,
    lifeline: int | None = None,
    handed_over: Sequence[int] = (),
    grace: float = 0.0,
    check_every: float = 0.1,
) -> Ending:
    """Run `work` in a confined fork until it ends, passes a limit or is no longer wanted.

    It is not wanted once `lifeline` is readable, our parent has died or we are told to stop. It then gets
    SIGINT, SIGTERM and SIGKILL, `grace` seconds apart. `handed_over` are descriptors for the fork alone.
    """
    parent = os.getppid()
    linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    signals = _SignalPipe()
    child = os.fork()
    if child == 0:
        signals.undo()
        if lifeline is not None:
            os.close(lifeline)
        _become_child(work, policy)
    for handle in handed_over:
        os.close(handle)

    limit, interrupted = None, False
    next_check = time.monotonic() + check_every
    watched = [signals.handle] if lifeline is None else [signals.handle, lifeline]
    while (status := _reap(child)) is None:
        ready = select.select(watched, [], [], check_every)[0]
        if time.monotonic() >= next_check:
            limit = _limit_passed(policy)
            next_check = time.monotonic() + check_every
        interrupted = signals.told_to_stop() or os.getppid() != parent
        if limit or interrupted or lifeline in ready:
            status = _stop(child, 0.0 if limit else grace)
            break
    # Without Linux's subreaper, what the child left behind is no descendant of ours.
    _signal_group(child, signal.SIGKILL)
    end_descendants()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_mb = used.ru_maxrss / (MEGABYTE if sys.platform == "darwin" else 1024)
    return Ending(status, limit, used.ru_utime + used.ru_stime, peak_mb, interrupted)


class _SignalPipe:
    """Turns signals into bytes, so that one `select` waits for everything."""

    def __init__(self) -> None:
        self.handle, self._writer = os.pipe()
        os.set_blocking(self.handle, False)
        os.set_blocking(self._writer, False)
        signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        for number in (*_STOP_SIGNALS, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)

    def told_to_stop(self) -> bool:
        try:
            return any(number in _STOP_SIGNALS for number in os.read(self.handle, 4096))
        except BlockingIOError:
            return False

    def undo(self) -> None:
        signal.set_wakeup_fd(-1)
        for number in (*_STOP_SIGNALS, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.close(self.handle)
        os.close(self._writer)


def _become_child(work: Callable[[], int], policy: Policy) -> None:
    status = SETUP_FAILED
    try:
        os.setsid()
        confine(policy)
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
        status = work()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _reap(child: int, flags: int = os.WNOHANG) -> int | None:
    """The child's status. Adopted orphans are collected too, so that none counts against the process limit."""
    while True:
        pid, status = os.waitpid(-1, flags)
        if pid in (0, child):
            return os.waitstatus_to_exitcode(status) if pid else None


def _stop(child: int, grace: float) -> int:
    for number in (signal.SIGINT, signal.SIGTERM) if grace else ():
        _signal_group(child, number)
        deadline = time.monotonic() + grace
        while time.monotonic() < deadline:
            if (status := _reap(child)) is not None:
                return status
            time.sleep(0.01)
    # While the child lives, those that have left its group can still be found through it.
    tree = descendants()
    _signal_group(child, signal.SIGKILL)
    _kill_all([child, *tree])
    _reap(child, 0)
    return -signal.SIGKILL


def _signal_group(leader: int, number: int) -> None:
    # macOS refuses to signal a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def _kill_all(pids: Sequence[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _limit_passed(policy: Policy) -> str | None:
    tree = descendants() if policy.processes or policy.memory_mb else []
    if policy.processes and len(tree) > policy.processes:
        return "processes"
    return "memory" if policy.memory_mb and use_more_than(tree, policy.memory_mb * MEGABYTE) else None


def end_descendants() -> None:
    """Kill all that this process has started or adopted. A subreaper with no child has no descendant."""
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        if not can_list_processes():
            return
        _kill_all(descendants())
        time.sleep(0.002)
