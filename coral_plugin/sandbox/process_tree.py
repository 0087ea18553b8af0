"""This process's descendants and their memory. A keeper asks several times a second, so it must be cheap."""

import contextlib
import functools
import os
import resource
import sys


@functools.cache
def _lists_children() -> bool:
    return os.path.exists("/proc/thread-self/children")


@functools.cache
def can_list_processes() -> bool:
    """On Linux that takes `/proc`, which a chroot may lack."""
    return sys.platform != "linux" or os.path.exists("/proc/self/stat")


def _read(path: str) -> bytes:
    """Empty if the process has gone."""
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.readall()
    return b""


def descendants() -> list[int]:
    if not can_list_processes():
        return []
    if not _lists_children():
        # This reads every process on the machine.
        import psutil

        return [process.pid for process in psutil.Process().children(recursive=True)]
    found = [os.getpid()]
    for pid in found:
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                found += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
    return found[1:]


def use_more_than(pids: list[int], limit: int) -> bool:
    """Whether these processes together hold more than `limit` bytes."""
    if not pids:
        return False
    on_linux = os.path.exists("/proc/self/statm")
    if on_linux:
        pages = sum(int(fields[1]) for pid in pids if (fields := _read(f"/proc/{pid}/statm").split()))
        if pages * resource.getpagesize() <= limit:
            return False
    import psutil

    # Resident size counts a shared page once for each process, so the slower, exact figure decides.
    total = 0
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            total += process.memory_full_info().pss if on_linux else process.memory_info().rss
    return total > limit
