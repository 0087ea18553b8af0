"""One question to Claude Code or Codex: a turn with no tools, in a folder that is thrown away."""

from collections.abc import Iterator
from pathlib import Path

from coral_plugin.core.models import Profile
from coral_plugin.runtimes.base import Ended, Event, Launch, Opened, Question, Session, seconds_to_answer
from coral_plugin.runtimes.program_session import ProgramSession
from coral_plugin.sandbox.environment import without_secrets
from coral_plugin.sandbox.freezes import time_limit
from coral_plugin.sandbox.policy import Policy
from coral_plugin.sandbox.scratch import new_scratch, remove_tree, scratch_root


class Answering(Session):
    def __init__(self, kind: type[ProgramSession], profile: Profile, question: Question) -> None:
        self._kind, self._profile, self._question = kind, profile, question
        self._seconds = seconds_to_answer(question, profile.model)
        self._turn: ProgramSession | None = None
        self._stopped = False

    def events(self) -> Iterator[Event]:
        folder = new_scratch()
        turn = self._turn = self._kind(self._launch(folder), tools=False)
        if self._stopped:
            turn.stop()
        ending = Ended("failed")
        try:
            with time_limit(self._seconds, lambda: turn.stop(timed_out=True)):
                for event in turn.events():
                    if isinstance(event, Ended):
                        ending = event
                    elif not isinstance(event, Opened):
                        yield event
        finally:
            remove_tree(folder)
        # A turn that was stopped counts as finished, but it has no reply.
        yield ending if turn.ending else Ended("failed", self._why_unanswered())

    def stop(self) -> None:
        self._stopped = True
        if self._turn:
            self._turn.stop()

    def _launch(self, folder: Path) -> Launch:
        return Launch(
            agent="ask",
            profile=self._profile,
            workspace=folder,
            home=folder,
            instructions=self._question.system,
            prompt=self._question.prompt,
            env=without_secrets() | {"TMPDIR": str(folder)},
            policy=Policy().hiding([scratch_root()]).writing([folder]),
        )

    def _why_unanswered(self) -> str:
        if self._stopped:
            return f"{self._profile.runtime} was stopped before it answered."
        return f"{self._profile.runtime} did not answer within {self._seconds:g} seconds."
