"""The `kernel` decorator: `numba.njit` with a disk cache and one notice when that cache is cold."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

COLD_NOTICE = "Compiling the graders' kernels, which takes a few seconds. Later runs load them from a cache."
UNCACHED_NOTICE = (
    "Compiling the graders' kernels, which takes a few seconds. "
    "To do that only once, set NUMBA_CACHE_DIR to a folder that you can write to."
)


class _ColdNotice(event.Listener):
    """Speaks at the first compile of one of our kernels. A load from the cache sends no event."""

    def __init__(self) -> None:
        self.notices: dict[object, str] = {}
        self.shown = False

    def on_start(self, started: Any) -> None:
        notice = self.notices.get(started.data["dispatcher"])
        if notice and not self.shown:
            self.shown = True
            print(notice, file=sys.stderr, flush=True)

    def on_end(self, ended: Any) -> None:
        pass


@functools.cache
def _listener() -> _ColdNotice:
    listener = _ColdNotice()
    event.register("numba:compile", listener)
    return listener


@functools.cache
def _source_digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:8]


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on the first call. Use it bare, or with options for `numba.njit`.

    numba caches in NUMBA_CACHE_DIR, else beside the source, else in the user's cache folder.
    """
    if function is None:
        return functools.partial(kernel, **options)
    # numba watches only the kernel's own file, so after an upgrade it could run stale tables and callees
    # from the files beside it. It names the cache after the function, so a digest of them all goes there.
    function.__qualname__ += "_" + _source_digest(Path(inspect.getfile(function)).parent)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        dispatcher, notice = numba.njit(cache=True, **options)(function), COLD_NOTICE
    except RuntimeError:
        # No folder is writable. A cache is code, so one under /tmp, where candidates write, is no way out.
        dispatcher, notice = numba.njit(**options)(function), UNCACHED_NOTICE
    _listener().notices[dispatcher] = notice
    return dispatcher
