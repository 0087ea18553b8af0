"""The `Run` that a strategy is given, over the supervisor's parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from coral_plugin.core.commands import Command
from coral_plugin.core.models import Profile
from coral_plugin.core.records import Agent, Attempt, File
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.run import Cancel, Ending
from coral_plugin.plugins.state import State
from coral_plugin.runtimes.base import Ended, Question
from coral_plugin.sandbox.freezes import awake
from coral_plugin.store.run import StoredRun
from coral_plugin.supervisor.budget import Budget
from coral_plugin.supervisor.evaluations import Evaluations
from coral_plugin.supervisor.events import Events
from coral_plugin.supervisor.lifecycle import Lifecycle
from coral_plugin.supervisor.mailboxes import Mailboxes
from coral_plugin.supervisor.roster import Roster
from coral_plugin.supervisor.seating import Seating
from coral_plugin.supervisor.team import Team
from coral_plugin.supervisor.workspaces import Workspaces


@dataclass(kw_only=True, eq=False, repr=False)
class LiveRun:
    """`coral_plugin.plugins.run.Run` says what each method does."""

    plan: Plan
    stored: StoredRun
    state: State
    budget: Budget
    agent_commands: Sequence[Command]
    owner_commands: Sequence[Command]
    _life: Lifecycle
    _roster: Roster
    _seating: Seating
    _team: Team
    _events: Events
    _workspaces: Workspaces
    _evaluations: Evaluations
    _mailboxes: Mailboxes

    def __post_init__(self) -> None:
        self.task, self.settings, self._redact = self.plan.task, self.plan.settings, self.plan.redactor()

    @property
    def ending(self) -> Ending | None:
        return self._life.ending

    def agents(self, *, seated: bool = False) -> list[Agent]:
        return self._roster.seated() if seated else self._roster.agents()

    def agent(self, name: str) -> Agent:
        return self._roster.agent(name)

    def profile(self, name: str) -> Profile:
        return self._roster.profile(name)

    def seat(
        self,
        name: str,
        profile: Profile | None = None,
        *,
        role: str = "agent",
        parent: Attempt | None = None,
        references: Sequence[Attempt] = (),
        fork: str | None = None,
        comes_back: bool = True,
    ) -> Agent:
        if name in self._roster.seats:
            return self._roster.agent(name)
        agent = self._seating.seat(
            name,
            profile or self.plan.profiles[0],
            role=role,
            parent=parent,
            references=[attempt.id for attempt in references],
            fork=fork,
            comes_back=comes_back,
        )
        self._team.launch(name)
        return agent

    def dismiss(self, name: str, *, for_good: bool = True, error: str = "") -> None:
        self._team.dismiss(name, for_good=for_good, error=error)

    def say(self, name: str, text: str) -> None:
        self._team.say(name, text)

    def checkout(self, name: str, attempt: Attempt) -> None:
        self._workspaces.checkout(name, attempt)

    def has_edits(self, name: str) -> bool:
        return self._workspaces.has_edits(name)

    def read_file(self, name: str, path: str) -> bytes | None:
        return self._workspaces.get(name, path)

    def write_file(self, name: str, path: str, content: bytes) -> None:
        self._workspaces.put(name, path, content)

    def branch(self, name: str, attempt: Attempt) -> None:
        self.stored.code.point(f"heads/{name}", attempt.id)

    def submit(self, name: str, files: dict[str, File], title: str, *, parent: str | None = None) -> Attempt:
        return self._evaluations.submit(name, files, title, parent=parent)

    def when_graded(self, attempt: Attempt, then: Callable[[Attempt], None]) -> None:
        self._evaluations.when_graded(attempt, then)

    def ask(
        self, spender: str, profile: Profile, question: Question, then: Callable[[Ended], None]
    ) -> Cancel:
        runtime = self.plan.runtime(profile)
        if self.ending or (runtime.uses_model and self.budget.dollars_left == 0):
            self.later(0, lambda: then(Ended("failed", "The run is over.")))
            return lambda: None

        def answered(ended: Ended) -> None:
            ended = replace(ended, message=self._redact(ended.message))
            if ended.outcome == "finished" and runtime.uses_model and spender in self._roster:
                self._roster.note(spender, "said", text=ended.message)
            then(ended)

        session = runtime.answer(profile, question)
        self._events.ask(spender, session, answered)
        return session.stop

    def has_taken(self, sender: str | None, request: str) -> bool:
        return not self._mailboxes.is_unread(sender, request)

    def later(self, seconds: float, function: Callable[[], object]) -> None:
        if seconds > 0:
            self._life.call_soon(self._life.call_at, awake() + seconds, function)
        else:
            self._life.call_soon(function)

    def tell(self, text: str) -> None:
        self._life.tell(text)

    def redact(self, text: str) -> str:
        return self._redact(text)

    def finish(self, state: str, reason: str, *, drain: bool = False) -> None:
        self._life.finish(state, reason, drain=drain)
