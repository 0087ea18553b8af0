"""The supervisor's one thread, those who watch it, and whether it is ending."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable
from typing import Any

from coral_plugin.core.records import Attempt
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.run import Ending
from coral_plugin.sandbox.freezes import awake
from coral_plugin.store.run import StoredRun

log = logging.getLogger(__name__)


class Observer:
    """Follows a run from the supervisor's thread."""

    def started(self, plan: Plan, stored: StoredRun) -> None: ...

    def graded(self, attempt: Attempt, is_best: bool) -> None: ...

    def revised(self) -> None:
        """Finished attempts have changed."""

    def told(self, text: str) -> None: ...

    def tick(self) -> None: ...

    def ending(self) -> None: ...

    def closed(self) -> None: ...


class Lifecycle:
    """All state changes on one thread. Other threads come in through `call_soon`."""

    def __init__(self, redact: Callable[[str], str], wind_up: Callable[[bool, bool, bool], None]) -> None:
        """`wind_up` is told of each `finish`: whether it is the first, is gentle, and drains."""
        self.loop = asyncio.new_event_loop()
        self.observers: list[Observer] = []
        self.ending: Ending | None = None
        self.closed = False
        self._redact, self._wind_up = redact, wind_up
        self._told: set[str] = set()

    def finish(self, state: str, reason: str, *, gently: bool = False, drain: bool = False) -> None:
        """End the run as `finished`, `stopped` or `failed`. A later call can hurry it, but the first names it.

        Agents are stopped at once, or `gently` get a moment for their last notes. What is being graded is
        left for a resume, unless the end is gentle or we `drain` it.
        """
        is_first = self.ending is None
        self.ending = self.ending or Ending(state, self._redact(reason))
        self._wind_up(is_first, gently, drain)
        if is_first:
            log.info("Ending: %s", self.ending.reason)
            for observer in self.observers:
                observer.ending()

    def call_soon(self, function: Callable[..., Any], *arguments: Any) -> None:
        """From any thread. After the run has closed, nothing happens."""
        with contextlib.suppress(RuntimeError):
            self.loop.call_soon_threadsafe(function, *arguments)

    def call_at(self, moment: float, function: Callable[[], object]) -> None:
        """From the supervisor's thread. The moment is on the clock of `awake`, so a freeze brings it no nearer."""
        if (left := moment - awake()) > 0:
            self.loop.call_later(left, self.call_at, moment, function)
        else:
            function()

    def call_and_wait(self, function: Callable[..., Any], *arguments: Any) -> None:
        done = threading.Event()
        self.call_soon(function, *arguments)
        self.call_soon(done.set)
        while not done.wait(0.5) and not self.closed:
            pass

    def tell(self, text: str) -> None:
        """Say something to whoever is watching the run."""
        log.info("%s", text)
        for observer in self.observers:
            observer.told(text)

    def tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self.tell(self._redact(text))
