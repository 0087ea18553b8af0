"""One call with no tools, as a session."""

import math
import threading
from collections.abc import Iterator

from coral_plugin.runtimes.base import Ended, Event, Question, Session
from coral_plugin.runtimes.endpoint.caller import Caller
from coral_plugin.runtimes.endpoint.dialect import Dialect
from coral_plugin.runtimes.endpoint.exchange import Reply, Request, user
from coral_plugin.runtimes.endpoint.faults import Fault
from coral_plugin.sandbox.freezes import time_limit


class QuestionSession(Session):
    def __init__(self, question: Question, dialect: Dialect) -> None:
        self._question, self._dialect = question, dialect
        self._stopped = threading.Event()

    def stop(self) -> None:
        self._stopped.set()

    def events(self) -> Iterator[Event]:
        question = self._question
        request = Request(question.system, [user(question.prompt)], seed=question.seed)
        with (
            Caller(self._dialect, self._stopped) as caller,
            time_limit(question.timeout or math.inf, self.stop),
        ):
            try:
                reply = yield from caller.request(request)
            except Fault as too_long:
                reply = Ended("failed", str(too_long))
        if isinstance(reply, Reply):
            yield Ended("finished", reply.text)
        elif reply.outcome == "finished":
            yield Ended("failed", f"{self._dialect.name} did not answer in time.")
        else:
            yield reply
