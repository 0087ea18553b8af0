"""The supervisor's log, which is never a reason to fail."""

import contextlib
import logging
from pathlib import Path


class LogFile(logging.FileHandler):
    """Opened at its first line. A line that cannot be written is dropped."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, encoding="utf-8", errors="replace", delay=True)

    def emit(self, record: logging.LogRecord) -> None:
        # The library passes a failure to write to `handleError`, but raises a failure to open.
        with contextlib.suppress(OSError):
            super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        pass

    def close(self) -> None:
        with contextlib.suppress(OSError):
            super().close()
