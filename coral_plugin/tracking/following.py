"""Feeds each follower from the record, on a thread of its own."""

import contextlib
import logging
import threading
import time
import zlib
from collections.abc import Callable, Iterator

from coral_plugin.core.records import Attempt, File
from coral_plugin.core.text import one_line
from coral_plugin.plugins.follower import Follower
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.run import Ending
from coral_plugin.store import untrusted
from coral_plugin.store.layout import RunFolder
from coral_plugin.store.run import StoredRun
from coral_plugin.supervisor.lifecycle import Observer

log = logging.getLogger(__name__)

_SILENT_SECONDS = 30.0
"""How long the end of a run waits for a follower that makes no progress. An error is none."""

Follow = Callable[[StoredRun], Follower | None]


class Following(Observer):
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._feeds: list[_Feed] = []

    def started(self, plan: Plan, stored: StoredRun) -> None:
        self._redact = plan.redactor()
        self._feeds = [
            _Feed(name, follow, stored.folder) for name, follow in plan.plugins.followers().items()
        ]
        for feed in self._feeds:
            feed.start()

    def graded(self, attempt: Attempt, is_best: bool) -> None:
        for feed in self._feeds:
            feed.news.set()

    def tick(self) -> None:
        for feed in self._feeds:
            if feed.fault and not feed.is_reported:
                feed.is_reported = True
                self._tell(
                    self._redact(f"The plugin '{feed.name}' failed, and the run goes on: {feed.fault}")
                )

    def finish(self, ending: Ending) -> None:
        """Called once the run is safely stored, so Ctrl-C here loses nothing."""
        for feed in self._feeds:
            feed.ending, feed.heard = ending, time.monotonic()
            feed.news.set()
        with contextlib.suppress(KeyboardInterrupt):
            for feed in self._feeds:
                while feed.is_alive() and time.monotonic() - feed.heard < _SILENT_SECONDS:
                    feed.join(0.1)
                if feed.is_alive():
                    self._tell(
                        f"The plugin '{feed.name}' does not answer, so it was left. A resume sends it the rest."
                    )
        self.tick()


class _Feed(threading.Thread):
    def __init__(self, name: str, follow: Follow, folder: RunFolder) -> None:
        super().__init__(name=name, daemon=True)
        self._follow, self._folder = follow, folder
        self._place = f"followed/{zlib.crc32(name.encode(errors='replace')):08x}"
        self.news = threading.Event()
        self.ending: Ending | None = None
        self.heard = 0.0
        self.fault, self.is_reported = "", False

    def run(self) -> None:
        with self._shielded(), StoredRun.open(self._folder.path) as run:
            if follower := self._follow(run):
                self._feed(run, follower)

    def _feed(self, run: StoredRun, follower: Follower) -> None:
        given, ending = self._taken_before(), None
        while not ending:
            self.news.clear()
            ending = self.ending
            for attempt in list(run.record.finished(skip=given)):
                given += 1
                with self._shielded():
                    follower.graded(attempt)
                    if not self.fault:
                        untrusted.write(self._folder.private, self._place, File(b"%d" % given))
            if not ending:
                self.news.wait()
        follower.ended(ending.state, ending.reason)

    def _taken_before(self) -> int:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return int((self._folder.private / self._place).read_text())
        return 0

    @contextlib.contextmanager
    def _shielded(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if not self.fault:
                log.warning("The plugin %s failed", self.name, exc_info=error)
                self.fault = one_line(f"{type(error).__name__}: {error}", 400)
        else:
            self.heard = time.monotonic()
