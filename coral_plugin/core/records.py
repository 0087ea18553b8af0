"""What a run records."""

import functools
import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

Failure = Literal["invalid", "crashed", "timeout"]
Withdrawn = Literal["rejected", "outdated"]
"""Its score was taken back: by the run's owner, or because the grader has changed since."""
Status = Literal["pending", "improved", "baseline", "regressed"] | Failure | Withdrawn

SEED_AGENT = "seed"
SHORT_ID = 8
JUDGED_BY = "judged_by"
"""The metric, and the key of a card, that names the model whose opinion is in a score."""
BEFORE_JUDGE = "before_judge"
"""The metric that marks a grader's zero to which a judge has added. It is a word, so that no mean counts it."""
AGENT_FIELDS_IN_EXTRA = (
    *("origin", "references", "fork", "shows_tools", "guest"),
    *("joined", "dismissed", "paid", "fresh", "seat", "challenged_at", "retired"),
)


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False

    @functools.cached_property
    def digest(self) -> str:
        """Git's name for the content."""
        digest = hashlib.sha1(b"blob %d\0" % len(self.content), usedforsecurity=False)
        digest.update(self.content)
        return digest.hexdigest()


Tree = dict[str, File]
"""A program's files by their relative POSIX paths."""


@dataclass(frozen=True)
class Grade:
    """A grader's verdict. Only `scored` has a score, and that score is finite."""

    status: Literal["scored"] | Failure
    score: float | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    feedback: str = ""
    seconds: float = 0.0
    picture: dict[str, Any] | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    artifacts: dict[str, bytes] = field(default_factory=dict)
    """What the candidate printed and left behind, by name."""


@dataclass(frozen=True)
class Attempt:
    id: str
    seq: int
    agent: str
    title: str
    parent: str | None
    status: Status
    score: float | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    feedback: str = ""
    inspired_by: tuple[str, ...] = ()
    submitted: float = 0.0
    finished: float | None = None
    seconds: float = 0.0
    """Time spent grading."""
    elapsed: float = 0.0
    """The run's working time when grading ended. Time between a stop and a resume is left out."""
    cost_usd: float | None = 0.0
    """What the agent spent since its last attempt. None where a price is unknown."""
    tokens: int = 0
    shared: bool = True
    extra: dict[str, Any] = field(default_factory=dict)
    """What is added to its card. The properties below read the parts that we add."""

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    @property
    def direction(self) -> str | None:
        """On a board, the approach that it belongs to."""
        return self.extra.get("direction")

    @property
    def claimed(self) -> str | None:
        """The direction that its author claimed, where a verifier has moved it to another."""
        return self.extra.get("claimed")

    @property
    def label(self) -> str | None:
        """What vouches for its direction: `pending`, `unverified`, `claim`, or the verifier's mark."""
        return self.extra.get("label")

    @property
    def method(self) -> str | None:
        return self.extra.get("method")

    @property
    def insight(self) -> str | None:
        return self.extra.get("insight")

    @property
    def base(self) -> float | None:
        """The best score that it built on."""
        return self.extra.get("base")

    @property
    def credit(self) -> float | None:
        return self.extra.get("credit")

    @property
    def role(self) -> str | None:
        """Under a Shepherd, its author's."""
        return self.extra.get("role")

    def to_json(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "extra"}
        return {**self.extra, **own, "inspired_by": list(self.inspired_by)}


@dataclass(frozen=True)
class Usage:
    """What one model request used. The four token counts do not overlap."""

    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None
    estimated: bool = False
    """The counts are our own guess, since the provider's never arrived."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens


@dataclass(frozen=True)
class Agent:
    name: str
    runtime: str
    model: str | None = None
    role: str = "agent"
    state: str = "waiting"
    """One of waiting, working, backoff, done, failed and stopped."""
    head: str | None = None
    """The attempt that the workspace builds on."""
    best: float | None = None
    """The score to beat: its own best, starting from its first parent's."""
    evaluations: int = 0
    stale: int = 0
    """Evaluations since its last personal best."""
    session: str | None = None
    """The runtime's id for its conversation."""
    restarts: int = 0
    error: str = ""
    cost_usd: float | None = 0.0
    tokens: int = 0
    extra: dict[str, Any] = field(default_factory=dict)
    """What a strategy keeps about it. The fields from `origin` on are mirrored here, where the JSON has them."""
    waiting_until: float | None = None
    """When the subscription's limit that it waits for resets, in seconds since the epoch."""
    origin: str = "seed"
    """The attempt that it started from."""
    references: tuple[str, ...] = ()
    """Other attempts that it was given to read."""
    fork: str | None = None
    """The agent whose conversation it continues."""
    shows_tools: bool = False
    guest: bool = False
    """`coral join` added its seat."""
    joined: bool = False
    dismissed: bool = False
    paid: tuple[float, int] = (0.0, 0)
    """The dollars and tokens that it had spent at its last attempt."""
    fresh: tuple[int, float] = (0, 0.0)
    """Its evaluations and dollars when its conversation last started afresh."""
    seat: tuple[int | None, str, str | None] | None = None
    """For a resume to seat it again: its place among the run's profiles if it has one, its persona and command."""
    challenged_at: tuple[float | None] | None = None
    """Its best when it was last challenged to go on, if it has been."""
    retired: str = ""
    """Why it has finished, in its own words."""

    def __post_init__(self) -> None:
        mirrored = {name: getattr(self, name) for name in AGENT_FIELDS_IN_EXTRA}
        object.__setattr__(self, "extra", self.extra | mirrored)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in AGENT_FIELDS_IN_EXTRA}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Agent":
        own: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in data["extra"].items()
            if name in AGENT_FIELDS_IN_EXTRA
        }
        return cls(**data | own)


@dataclass(frozen=True)
class Access:
    """What one agent may reach of its team's work."""

    attempts: bool = True
    attempt_files: bool = True
    notes: bool = True
    skills: bool = True


@dataclass(frozen=True)
class Message:
    """A heartbeat or a person's words, queued for one agent."""

    id: int
    name: str
    prompt: str
    attempt: int | None
    carrier: str | None
    """The request whose reply holds it."""


@dataclass(frozen=True)
class Fact:
    """Something that happened and that is not an attempt: a command, a claim, a label, a restart."""

    id: int
    kind: str
    agent: str | None
    attempt: int | None
    """The `seq` of the attempt that it is about."""
    time: float
    data: dict[str, Any]
