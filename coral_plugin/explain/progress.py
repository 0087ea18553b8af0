"""Shows how many gradings are done, on standard error: a bar on a terminal, and a line now and then elsewhere."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from coral_plugin.core.text import printable
from coral_plugin.explain.gradings import Gradings

_SECONDS_BETWEEN_LINES = 15.0


def tell(text: str) -> None:
    # A reader that has gone away must not end the work.
    with contextlib.suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


@contextlib.contextmanager
def showing(gradings: Gradings, most: Callable[[], int]) -> Iterator[None]:
    """`most` changes once it is known whether the grader is noisy."""
    with _bar(most()) if sys.stderr.isatty() else contextlib.nullcontext(_lines()) as show:
        gradings.on_graded = lambda: show(gradings.made, most())
        show(0, most())
        yield


@contextlib.contextmanager
def _bar(most: int) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), "{task.completed} gradings of at most {task.total}", TimeElapsedColumn())
    # Redrawn only between gradings, so that it takes no time from one that is being timed.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=most)
        yield lambda done, most: bar.update(task, completed=done, total=most, refresh=True)


def _lines() -> Callable[[int, int], None]:
    last = time.monotonic()

    def show(done: int, most: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            tell(f"{done} gradings of at most {most} are done.")
            last = time.monotonic()

    return show
