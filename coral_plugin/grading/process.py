"""The checker's end of a confined process."""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from coral_plugin.grading.failures import WorkerLost
from coral_plugin.sandbox.freezes import awake
from coral_plugin.sandbox.keeper import Ending


class Template:
    """Starts the template process, and asks it for forks."""

    def __init__(self, preload: Sequence[str], environment: Mapping[str, str]) -> None:
        self._requests, theirs = socket.socketpair()
        self._lock = threading.Lock()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "coral_plugin.grading.template", str(theirs.fileno()), *preload],
                pass_fds=[theirs.fileno()],
                env=environment,
                stdin=subprocess.DEVNULL,
            )

    def wait_until_warm(self) -> None:
        if not self._requests.recv(1):
            raise WorkerLost

    def fork(self, handles: Sequence[int]) -> None:
        try:
            with self._lock:
                socket.send_fds(self._requests, [b"+"], handles)
        except OSError as error:
            raise WorkerLost from error

    def close(self) -> None:
        self._requests.close()
        self._process.wait()


class Overflow(Exception):
    """The process wrote more than it may."""


class Confined:
    """One confined process. What it writes is collected while we wait, up to `max_bytes` in all."""

    def __init__(
        self,
        template: Template,
        order: dict[str, Any],
        stdin: bytes,
        max_bytes: int,
        listener: socket.socket | None = None,
    ) -> None:
        """With a `listener`, the process takes that over, and has no channel to us."""
        self._line, their_line = socket.socketpair()
        self._channel, their_channel = socket.socketpair()
        if listener:
            their_channel.close()
            their_channel = listener
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = os.pipe(), os.pipe(), os.pipe()
        theirs = [their_line.detach(), their_in, their_out, their_err, their_channel.detach()]
        template.fork(theirs)
        for handle in theirs:
            os.close(handle)
        try:
            self._line.sendall(json.dumps(order).encode() + b"\n")
        except OSError as error:
            raise WorkerLost from error

        self.stdout, self.stderr, self.replies, self._report = (
            bytearray(),
            bytearray(),
            bytearray(),
            bytearray(),
        )
        self.ending: Ending | None = None
        self._max_bytes = max_bytes
        self._pipes = [our_in, our_out, our_err]
        self._stdin = our_in
        self._unsent = {our_in: memoryview(stdin)}
        self._sinks = {
            our_out: self.stdout,
            our_err: self.stderr,
            self._channel.fileno(): self.replies,
            self._line.fileno(): self._report,
        }
        os.set_blocking(our_in, False)
        self._channel.setblocking(False)

    def send(self, message: bytes) -> None:
        self._unsent[self._channel.fileno()] = memoryview(message)

    def wait(self, deadline: float, until: Callable[[], bool] = lambda: False) -> bool:
        """Move data until `until()` holds or the process has ended. False if the deadline comes first."""
        while self.ending is None and not until():
            if (left := deadline - awake()) <= 0:
                return False
            self._exchange(min(left, 60.0))
            if len(self.stdout) + len(self.stderr) + len(self.replies) > self._max_bytes:
                raise Overflow
        return True

    def _exchange(self, timeout: float) -> None:
        # The keeper hangs up after the whole tree is dead, so by then only buffered output is left.
        over = self._line.fileno() not in self._sinks
        if over and not self._report:
            raise WorkerLost
        readable, writable, _ = select.select(
            list(self._sinks), list(self._unsent), [], 0 if over else timeout
        )
        for handle in writable:
            self._write(handle)
        for handle in readable:
            try:
                chunk = os.read(handle, 1 << 20)
            except ConnectionError:
                chunk = b""
            self._sinks[handle] += chunk
            if not chunk:
                del self._sinks[handle]
        if over and not readable:
            self.ending = Ending(**json.loads(self._report))

    def _write(self, handle: int) -> None:
        try:
            rest = self._unsent[handle][os.write(handle, self._unsent[handle][: 1 << 20]) :]
        except ConnectionError:
            rest = memoryview(b"")
        self._unsent[handle] = rest
        if not rest:
            del self._unsent[handle]
            if handle == self._stdin:
                self._pipes.remove(handle)
                os.close(handle)

    def stop(self) -> None:
        """Have the process ended. Another thread may be waiting for it."""
        with contextlib.suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)

    def end(self) -> Ending | None:
        """End the process and all that it started, and wait until they are gone."""
        self.stop()
        with contextlib.suppress(OSError):
            while chunk := self._line.recv(4096):
                self._report += chunk
        if self._report:
            self.ending = Ending(**json.loads(self._report))
        return self.ending

    def close(self) -> None:
        if self._line.fileno() < 0:
            return
        self.end()
        self._line.close()
        self._channel.close()
        for handle in self._pipes:
            os.close(handle)
