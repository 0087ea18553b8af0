"""The interface between the supervisor and the programs that work as agents."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from coral_plugin.core.errors import CoralError
from coral_plugin.core.models import Model, Profile
from coral_plugin.core.records import Usage
from coral_plugin.core.usage import estimate_tokens, lost_reply, total
from coral_plugin.sandbox.policy import Policy
from coral_plugin.sandbox.wrap import wrapped

_LEAST_ANSWER_SECONDS = 600.0


@dataclass(frozen=True)
class Fork:
    """Another agent's conversation, to continue as a copy."""

    session: str
    home: Path


@dataclass(frozen=True)
class Launch:
    """One turn of one agent: from a prompt until the agent stops talking."""

    agent: str
    profile: Profile
    workspace: Path
    home: Path
    """Its own folder for conversations. It lasts as long as the run folder, so no key may be written there."""
    instructions: str
    """The text of its `CORAL.md`."""
    prompt: str
    env: dict[str, str]
    """The whole environment for its shell: no secrets, `coral` on PATH and a TMPDIR of its own."""
    policy: Policy
    """What its shell may do. The network is on only with `research`, so a model's client needs more."""
    research: bool = False
    skills: Path | None = None
    """The hub's skills, where they are shared."""
    seed: int = 0
    context_tokens: int = 60_000
    resume: str | None = None
    fork: Fork | None = None
    recap: Callable[[int], str] | None = None
    """Where the agent stands now, in about so many characters, for a runtime that drops old steps."""
    scratch: Path | None = None
    """An empty folder for the runtime, which is removed after the turn. The agent's TMPDIR outlasts it."""

    def confine(self, argv: Sequence[str], *, network: bool = False) -> list[str]:
        """A command that runs `argv` as this agent may, with the same input, output and exit status.

        Start it in `workspace` with `env`. A model's client needs the `network`. SIGTERM ends its whole tree.
        """
        return wrapped(argv, replace(self.policy, network=network or self.policy.network))


@dataclass(frozen=True)
class Question:
    """One call to a model with no tools, as a verifier or OpenEvolve's own loop makes it."""

    system: str
    prompt: str
    timeout: float | None = None
    """Seconds after which to give up, retries included. None leaves that to the runtime."""
    seed: int | None = None
    program: str = ""
    """The text of the program that the prompt asks to improve, if it asks for that."""
    suffix: str = ""
    """That of its file, such as `.py`."""


@dataclass(frozen=True)
class Opened:
    """The id by which this conversation can be resumed or forked."""

    session: str


@dataclass(frozen=True)
class Said:
    text: str


@dataclass(frozen=True)
class Ran:
    """A tool call, reported when it has its result."""

    tool: str
    input: str
    output: str = ""


@dataclass(frozen=True)
class Spent:
    """One request's own usage, never a running total. Leave the cost None to have it priced."""

    usage: Usage


@dataclass(frozen=True)
class Retrying:
    """The runtime is waiting out a fault by itself."""

    reason: str


@dataclass(frozen=True)
class Noticed:
    """Something that the run's owner should know. It is shown once, however many agents report it."""

    text: str


@dataclass(frozen=True)
class Ended:
    """`fatal` is a fault that trying again cannot mend, such as a bad key at the start.

    `busy` is a rate limit or an outage. The run waits it out, and does not hold it against the agent.
    """

    outcome: Literal["finished", "failed", "busy", "fatal"]
    message: str = ""
    """The agent's last words when it finished, and otherwise the error."""
    until: float | None = None
    """With `busy`: when a subscription's limit resets, in seconds since the epoch."""


Event = Opened | Said | Ran | Spent | Retrying | Noticed | Ended


class Session(ABC):
    @abstractmethod
    def events(self) -> Iterator[Event]:
        """Run the turn. The last event is Ended, and by then no process of the session is left.

        It is read on a thread of its own. After a Spent, the next event is not asked for until the budget
        has been checked, and `stop` has been called if it is gone.
        """

    @abstractmethod
    def stop(self) -> None:
        """Make `events` end soon. It must not block, and may come from any thread, early, late or twice."""

    def steer(self, text: str) -> bool:
        """Pass a message in mid-turn, without blocking. After False it rides on a `coral` reply instead."""
        return False


class Runtime(ABC):
    name: ClassVar[str]
    uses_model: ClassVar[bool] = True
    """It needs a model's name or has a default, and can answer `ask`."""
    can_fork: ClassVar[bool] = False
    shows_tools: ClassVar[bool] = True
    """Its events include the agent's tool calls, so statistics can count what it reads."""
    counts_all_spend: ClassVar[bool] = True
    """Its Spent events cover every request. Where they do not, the cost is unknown and cannot be capped."""
    reports_cost: ClassVar[bool] = False
    """It prices its own requests, whatever the model."""
    launches: ClassVar[bool] = True
    confined: ClassVar[bool] = False
    """Whatever its agent can run is started through `launch.confine`. A class with its own `start` must say so."""
    offline: ClassVar[str] = ""
    """Set by a runtime that changes the main program itself, with no model and at no cost: what to tell the user.

    Its `answer` gives a changed copy of the question's `program`.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "start" in vars(cls) and "confined" not in vars(cls):
            cls.confined = False

    def check(self, profile: Profile) -> None:  # noqa: B027
        """Raise UserError if this agent could not start: no key, no program, no model. It contacts nothing."""

    def chosen_model(self, profile: Profile) -> str | None:
        """The model that this agent would use, be it a default. None if that is unknown. It asks no model."""
        return profile.model.name

    @abstractmethod
    def start(self, launch: Launch) -> Session:
        """Return at once. The work begins when the session's events are read."""

    def ask(self, profile: Profile, system: str, prompt: str, timeout: float) -> tuple[str, Usage]:
        """One model call with no tools. Raises CoralError if it fails."""
        raise CoralError(f"The {self.name} runtime has no model to ask.")

    def answer(self, profile: Profile, question: Question) -> Session:
        """The same as a session, whose last words are the reply. Unless overridden, it calls `ask`.

        A runtime that overrides it can be stopped in mid-call, and can report what a failed call cost.
        """
        return _Asking(self, profile, question)


class _Asking(Session):
    def __init__(self, runtime: Runtime, profile: Profile, question: Question) -> None:
        self._runtime, self._profile, self._question = runtime, profile, question

    def events(self) -> Iterator[Event]:
        question, model = self._question, self._profile.model
        seconds = seconds_to_answer(question, model)
        began = time.monotonic()
        try:
            text, usage = self._runtime.ask(self._profile, question.system, question.prompt, seconds)
        except CoralError as error:
            # A refusal is free. A request that was given up on has probably been paid for.
            if time.monotonic() - began >= seconds:
                sent = estimate_tokens([question.system, question.prompt])
                yield Spent(lost_reply(model.name or "", sent, max_tokens=model.max_tokens))
            yield Ended("failed", str(error))
        else:
            yield Spent(usage)
            yield Ended("finished", text)

    def stop(self) -> None:
        """`ask` cannot be interrupted. It ends at its timeout."""


def seconds_to_answer(question: Question, model: Model) -> float:
    """How long a program gets for one question. OpenEvolve's default of a minute is too short for one."""
    return question.timeout or max(model.timeout or 0.0, _LEAST_ANSWER_SECONDS)


def reply_of(session: Session) -> tuple[str, Usage]:
    """`ask`, for a runtime that has its own `answer`."""
    *events, ending = session.events()
    assert isinstance(ending, Ended)
    if ending.outcome != "finished":
        raise CoralError(ending.message)
    return ending.message, total([event.usage for event in events if isinstance(event, Spent)])
