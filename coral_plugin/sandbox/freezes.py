"""A clock that stands still while the machine does, as in a laptop's sleep or a paused virtual machine.

No system call tells of every such freeze. So a thread wakes several times a second, and a long gap in which
this process did next to no work was one.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

_PULSE_SECONDS = 0.25
_SHORTEST_FREEZE = 1.25
_HEAVIEST_LOAD = 10
"""A thread that holds Python's lock delays the pulse by the processor time it takes, times the machine's load."""


class _Moment(NamedTuple):
    steady: float
    wall: float
    processor: float

    @classmethod
    def now(cls) -> "_Moment":
        return cls(time.monotonic(), time.time(), time.process_time())


class _Pulse:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watchers = 0
        self._unwatched = threading.Event()
        self._last = _Moment.now()
        self._skipped = 0.0
        """What the steady clock has counted of freezes. It counts a pause, but not a sleep."""
        self._frozen = 0.0

    def read(self) -> tuple[float, float]:
        """The time awake, and the time frozen. Whoever wakes first after a freeze is the one to notice it."""
        with self._lock:
            last, now = self._last, _Moment.now()
            self._last = now
            steady = now.steady - last.steady
            gap = max(steady, now.wall - last.wall)
            if self._watchers and gap > _SHORTEST_FREEZE + _HEAVIEST_LOAD * (now.processor - last.processor):
                self._skipped += max(0.0, steady - _PULSE_SECONDS)
                self._frozen += gap
            return now.steady - self._skipped, self._frozen

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with self._lock:
            self._watchers += 1
            if self._watchers == 1:
                self._last, self._unwatched = _Moment.now(), threading.Event()
                threading.Thread(
                    target=self._beat, args=(self._unwatched,), name="pulse", daemon=True
                ).start()
        try:
            yield
        finally:
            with self._lock:
                self._watchers -= 1
                if not self._watchers:
                    self._unwatched.set()

    def _beat(self, unwatched: threading.Event) -> None:
        while not unwatched.wait(_PULSE_SECONDS):
            self.read()


_pulse = _Pulse()


def watching() -> contextlib.AbstractContextManager[None]:
    """Freezes are noticed while any thread of this process is inside this."""
    return _pulse.watching()


def awake() -> float:
    """Like `time.monotonic`, less the freezes. Every deadline that blames someone should go by it."""
    return _pulse.read()[0]


@contextlib.contextmanager
def time_limit(seconds: float, stop: Callable[[], object]) -> Iterator[None]:
    """Calls `stop` on another thread, if the block is still running after so long awake."""
    over = threading.Event()

    def wait(deadline: float) -> None:
        while (left := deadline - awake()) > 0:
            if over.wait(min(left, threading.TIMEOUT_MAX)):
                return
        stop()

    with watching():
        threading.Thread(target=wait, args=(awake() + seconds,), name="time limit", daemon=True).start()
        try:
            yield
        finally:
            over.set()


def seconds_frozen() -> float:
    return _pulse.read()[1]
