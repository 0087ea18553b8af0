"""One running session, and the thread that reads its events."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from coral_plugin.core.errors import CoralError
from coral_plugin.runtimes.base import Ended, Event, Ran, Session, Spent
from coral_plugin.sandbox.freezes import awake
from coral_plugin.sandbox.scratch import remove_tree
from coral_plugin.sandbox.strays import end_strays

log = logging.getLogger(__name__)


class Turn:
    def __init__(self, agent: str, session: Session, temporary: Path, submitted_before: int) -> None:
        self.agent, self.session, self._temporary = agent, session, temporary
        self.submitted_before = submitted_before
        self.heard = awake()
        self.verdict: Ended | None = None
        """Why we stopped it, which matters more than how it says that it ended."""
        self.requests_left: int | None = None
        self._is_over = False

    @property
    def has_lost_scratch(self) -> bool:
        return not self._temporary.exists() and not self._is_over

    def start(self, take: Callable[[Event], None]) -> None:
        """`take` gets each event on the turn's own thread. The last is Ended, once no process is left."""
        threading.Thread(target=self._pump, args=(take,), name=self.agent, daemon=True).start()

    def stop(self, verdict: Ended) -> None:
        self.verdict = self.verdict or verdict
        self.session.stop()

    def _pump(self, take: Callable[[Event], None]) -> None:
        ended = Ended("failed", "its runtime ended without a word")
        try:
            for event in self.session.events():
                self.heard = awake()
                if isinstance(event, Ended):
                    ended = event
                else:
                    take(event)
                    self._count_down(event)
        except CoralError as error:
            ended = Ended("fatal", str(error))
        except Exception as error:
            log.exception("The runtime of %s failed", self.agent)
            ended = Ended("failed", f"{type(error).__name__}: {error}")
        finally:
            self.session.stop()
            if ended.outcome != "finished" and not self.verdict:
                end_strays(CORAL_AGENT=self.agent)
            self._is_over = True
            remove_tree(self._temporary)
            take(self.verdict or ended)

    def _count_down(self, event: Event) -> None:
        """In a gentle end, the model may still act on its last answers."""
        if self.requests_left is None:
            return
        if isinstance(event, Spent):
            self.requests_left -= 1
        if self.requests_left < 0 or (self.requests_left == 0 and isinstance(event, Ran)):
            self.stop(Ended("finished"))
