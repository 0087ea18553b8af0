"""Stays outside a confined process, holds it to its limits and ends its whole tree."""

import contextlib
import os
import resource
import select
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from coral_plugin.sandbox import linux
from coral_plugin.sandbox.confine import MEGABYTE, confine
from coral_plugin.sandbox.policy import Policy
from coral_plugin.sandbox.process_tree import descendants, use_more_than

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
    end_descendants()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_mb = used.ru_maxrss / (1024 if linux.AVAILABLE else MEGABYTE)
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
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, number)
        deadline = time.monotonic() + grace
        while time.monotonic() < deadline:
            if (status := _reap(child)) is not None:
                return status
            time.sleep(0.01)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child, signal.SIGKILL)
    os.kill(child, signal.SIGKILL)
    _reap(child, 0)
    return -signal.SIGKILL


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
        for pid in descendants():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)
