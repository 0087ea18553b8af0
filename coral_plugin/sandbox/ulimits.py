"""The limits that the user's shell has put on this process: raised where they are soft, and kept where hard."""

import contextlib
import math
import resource
from collections.abc import Iterator

from coral_plugin.core.errors import UserError

_OWN_FILES, _FILES_FOR_AN_AGENT, _FILES_FOR_A_WORKER = 40, 9, 2
_AMPLE_FILES = 10_240
"""The most that macOS grants."""
_SMALLEST_FILE_LIMIT = 8 << 20
"""The record's journal alone grows to half of this."""


def _as_number(limit: int) -> float:
    return math.inf if limit == resource.RLIM_INFINITY else limit


def hard_limit(kind: int) -> float:
    return _as_number(resource.getrlimit(kind)[1])


def require_room(*, agents: int, workers: int) -> None:
    """Refuse a run that a hard limit would stop half way."""
    needed = _OWN_FILES + agents * _FILES_FOR_AN_AGENT + workers * _FILES_FOR_A_WORKER
    if (allowed := hard_limit(resource.RLIMIT_NOFILE)) < needed:
        raise UserError(
            f"This run needs about {needed:,} open files, and `ulimit -Hn` allows {allowed:,}. "
            "Raise that limit, or use fewer --agents."
        )
    if (allowed := hard_limit(resource.RLIMIT_FSIZE)) < _SMALLEST_FILE_LIMIT:
        raise UserError(
            f"A run needs files of {_SMALLEST_FILE_LIMIT >> 20} MB, and `ulimit -Hf` allows {int(allowed) >> 10:,} kB. "
            "Raise that limit."
        )


@contextlib.contextmanager
def raised() -> Iterator[None]:
    """Raise the soft limits on open files and file size, and put them back afterwards."""
    with contextlib.ExitStack() as undo:
        for kind, ample in (
            (resource.RLIMIT_NOFILE, _AMPLE_FILES),
            (resource.RLIMIT_FSIZE, resource.RLIM_INFINITY),
        ):
            soft, hard = resource.getrlimit(kind)
            wanted = min(ample, hard, key=_as_number)
            if _as_number(soft) < _as_number(wanted):
                resource.setrlimit(kind, (wanted, hard))
                undo.callback(resource.setrlimit, kind, (soft, hard))
        yield
