"""Output that cannot hold up a run, whether its reader has stalled or gone, or its disk is full."""

import contextlib
import errno
import io
import os
import threading
from collections import deque
from typing import TextIO

_MOST_WAITING = 10_000


class Outlet(io.TextIOBase):
    """Another thread does the writing, and `write` waits for it only so long. It never raises."""

    encoding = "utf-8"

    def __init__(self, stream: TextIO, patience: float = 1.0) -> None:
        self._stream, self._patience = stream, patience
        self._waiting: deque[str] = deque(maxlen=_MOST_WAITING)
        self._lock = threading.Lock()
        self._writer: threading.Thread | None = None
        self.error: OSError | None = None
        """Why the last write that failed did so."""

    @property
    def is_stalled(self) -> bool:
        return self._writer is not None

    def write(self, text: str) -> int:
        with self._lock:
            self._waiting.append(text)
            if self.is_stalled:
                return len(text)
            self._writer = writer = threading.Thread(target=self._drain, name="output", daemon=True)
        try:
            writer.start()
        except RuntimeError:  # The system allows no more threads, and that must be told too.
            self._drain()
        else:
            writer.join(self._patience)
        return len(text)

    def _drain(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._writer = None
                    return
                text = "".join(self._waiting)
                self._waiting.clear()
            try:
                self._send(text)
            except OSError as error:
                self.error = error
            except ValueError:
                self.error = OSError(errno.EBADF, "it is closed")

    def _send(self, text: str) -> None:
        handle = None
        # A notebook's stream has a descriptor, which is not where its text goes.
        if isinstance(self._stream, io.TextIOWrapper):
            with contextlib.suppress(io.UnsupportedOperation):
                handle = self.fileno()
        if handle is None:
            self._stream.write(text)
            return self._stream.flush()
        # Past the stream's buffer, whose lock a stalled thread would keep from Python's own last flush.
        rest = memoryview(text.encode(errors="replace"))
        while rest:
            rest = rest[os.write(handle, rest) :]

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()
