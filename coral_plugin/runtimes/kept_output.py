"""Reads what a confined command prints, and stops when its keeper has ended."""

import io
import os
import select
import subprocess
from typing import Any

_PIPE_BYTES = 1 << 20
"""The most that a pipe can be made to hold."""
_LOOK_SECONDS = 0.5


class KeptOutput(io.RawIOBase):
    """The pipe itself may stay open. A killed keeper leaves its tree, and only on Linux can one end a daemon."""

    def __init__(self, keeper: "subprocess.Popen[bytes]") -> None:
        assert keeper.stdout is not None
        self._keeper, self._handle = keeper, keeper.stdout.fileno()
        self._poller = select.poll()
        self._poller.register(self._handle, select.POLLIN)
        self._left_after_end = _PIPE_BYTES

    def take(self, seconds: float, most: int = 1 << 16) -> bytes | None:
        """None if nothing came in that time, and empty at the end."""
        if self._keeper.poll() is None:
            return os.read(self._handle, most) if self._poller.poll(seconds * 1000) else None
        if self._left_after_end <= 0 or not self._poller.poll(0):
            return b""
        chunk = os.read(self._handle, most)
        self._left_after_end -= len(chunk)
        return chunk

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while (chunk := self.take(_LOOK_SECONDS, len(buffer))) is None:
            pass
        buffer[: len(chunk)] = chunk
        return len(chunk)
