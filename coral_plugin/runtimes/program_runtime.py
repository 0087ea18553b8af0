"""What the Claude Code and Codex runtimes share: they remember who has answered, to tell an outage from a mistake."""

import os
import threading
from collections.abc import Generator, Iterator
from typing import ClassVar

from coral_plugin.core.models import Model, Profile
from coral_plugin.core.records import Usage
from coral_plugin.runtimes.base import (
    Ended,
    Event,
    Launch,
    Question,
    Ran,
    Runtime,
    Said,
    Session,
    Spent,
    reply_of,
    seconds_to_answer,
)
from coral_plugin.runtimes.program_answer import Answering
from coral_plugin.runtimes.program_faults import Fault
from coral_plugin.runtimes.program_session import ProgramSession
from coral_plugin.sandbox.freezes import awake

_PROBE_SECONDS = 120.0


class ProgramRuntime(Runtime):
    can_fork = True
    confined = True
    session_kind: ClassVar[type[ProgramSession]]
    address_variable: ClassVar[str]
    """The variable that names its endpoint when the model has no `api_base`."""

    def __init__(self) -> None:
        self._answered: dict[tuple[str | None, ...], threading.Event] = {}

    def start(self, launch: Launch) -> Session:
        return _OutageAware(self, launch.profile, self.session_kind(launch), seconds=float("inf"))

    def answer(self, profile: Profile, question: Question) -> Session:
        answering = Answering(self.session_kind, profile, question)
        return _OutageAware(self, profile, answering, seconds=seconds_to_answer(question, profile.model))

    def ask(self, profile: Profile, system: str, prompt: str, timeout: float) -> tuple[str, Usage]:
        return reply_of(self.answer(profile, Question(system, prompt, timeout)))

    def answered(self, model: Model) -> threading.Event:
        """Set once this model has answered at this address to this key, whatever the other settings."""
        address = model.api_base or os.environ.get(self.address_variable)
        endpoint = (model.name, address, model.api_key, model.key_variable)
        return self._answered.setdefault(endpoint, threading.Event())


class _OutageAware(Session):
    """Passes a session on, but ends it `busy` if an endpoint that has answered in this run is at fault."""

    def __init__(
        self, runtime: ProgramRuntime, profile: Profile, session: Session, *, seconds: float
    ) -> None:
        self._kind, self._profile, self._session = runtime.session_kind, profile, session
        self._answered = runtime.answered(profile.model)
        self._seconds = seconds
        self._probe: Session | None = None
        self._stopped = False

    def events(self) -> Iterator[Event]:
        deadline = awake() + self._seconds
        for event in self._session.events():
            if _is_an_answer(event):
                self._answered.set()
            if isinstance(event, Fault):
                ending = yield from self._judge(event, deadline)
                yield ending
            else:
                yield event

    def _judge(self, fault: Fault, deadline: float) -> Generator[Event, None, Ended]:
        if not self._answered.is_set():
            return Ended(fault.outcome, fault.message, fault.until)
        if fault.cause != "request":
            return Ended("busy", fault.message, fault.until)
        # The conversation may be broken, or the endpoint may refuse everything for now.
        probed = yield from self._ask_anything(min(_PROBE_SECONDS, deadline - awake()))
        return Ended("failed" if probed.outcome == "finished" else "busy", fault.message, probed.until)

    def _ask_anything(self, seconds: float) -> Generator[Event, None, Ended]:
        ending = Ended("failed")
        question = Question("Answer in one word.", "Say OK.", timeout=seconds)
        self._probe = Answering(self._kind, self._profile, question)
        if self._stopped or seconds <= 0:
            return ending
        for event in self._probe.events():
            if isinstance(event, Spent):
                yield event
            elif isinstance(event, Ended):
                ending = event
        return ending

    def stop(self) -> None:
        self._stopped = True
        self._session.stop()
        if self._probe:
            self._probe.stop()

    def steer(self, text: str) -> bool:
        return self._session.steer(text)


def _is_an_answer(event: Event) -> bool:
    return isinstance(event, Said | Ran) or (isinstance(event, Spent) and not event.usage.estimated)
