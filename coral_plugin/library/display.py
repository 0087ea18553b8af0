"""Shows a library call's progress: the command's own panel in a terminal, a chart in a notebook, and else lines."""

import codecs
import contextlib
import sys
import time
from pathlib import Path
from typing import Any

from coral_plugin.core.errors import CoralError
from coral_plugin.library.results import open_run

_LAST_WORDS = 600
_SHARE_OF_TIME = 0.05


class Display:
    terminal: int | None = None
    """Where the run's process may draw for itself."""
    is_brief = False

    def __init__(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self.last_words = ""

    def show(self, said: bytes) -> None:
        text = self._decoder.decode(said)
        self.last_words = (self.last_words + text)[-_LAST_WORDS:]
        if text and self._is_shown:
            # A reader that has gone away must not end the run.
            with contextlib.suppress(OSError, ValueError):
                print(text, end="", flush=True)

    def refresh(self, *, is_last: bool = False) -> None: ...


class _Notebook(Display):
    is_brief = True

    def __init__(self, output: Path) -> None:
        super().__init__(is_shown=True)
        self._output = output
        self._handle: Any = None
        self._next = 0.0

    def refresh(self, *, is_last: bool = False) -> None:
        if (began := time.monotonic()) < self._next and not is_last:
            return
        try:
            with open_run(self._output) as run:
                chart = {"image/svg+xml": run._repr_svg_(), "text/plain": repr(run)}
        except CoralError:
            return  # The seed is still being graded.
        if self._handle:
            self._handle.update(chart, raw=True)
        else:
            self._handle = sys.modules["IPython.display"].display(chart, raw=True, display_id=True)
        self._next = began + max(1.0, (time.monotonic() - began) / _SHARE_OF_TIME)


def display_for(output: Path | None, is_shown: bool) -> Display:
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    if is_shown and output and hasattr(shell, "kernel"):
        return _Notebook(output)
    display = Display(is_shown)
    if is_shown and sys.stdout and sys.stdout.isatty():
        sys.stdout.flush()
        display.terminal = sys.stdout.fileno()
    return display
