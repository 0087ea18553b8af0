"""What the record holds about search agents: the order that asked for each, and what it returned."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from coral_plugin.api import Agent, Attempt, StoredRun, UserError, one_line

EXPLORER, OPTIMIZER, SHEPHERD = "explorer", "optimizer", "shepherd"
SEED = "seed"
SPAWN, RETURN = "spawn", "return"
"""The kinds of fact."""


@dataclass(frozen=True)
class Parent:
    agent: str
    """Whose findings and conversation come with it."""
    attempt: str | None = None
    """None stands for the agent's result, which is known only when it has returned."""


@dataclass(frozen=True)
class Order:
    agent: str
    role: str
    parents: tuple[Parent, ...]
    context: str
    evaluations: int
    request: str | None = None
    """The mailbox request that made it, so that serving one twice spawns once."""

    @property
    def forks(self) -> str | None:
        """The agent whose conversation it continues."""
        first = self.parents[0].agent
        return first if self.role == OPTIMIZER and first != SEED else None

    @property
    def needs(self) -> set[str]:
        """The agents that must return before it can start."""
        unsettled = {parent.agent for parent in self.parents if parent.attempt is None}
        return unsettled | ({self.forks} if self.forks else set())

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Order":
        return cls(**{**data, "parents": tuple(Parent(**parent) for parent in data["parents"])})


@dataclass(frozen=True)
class Return:
    fact: int
    agent: str
    state: str
    """Either done or failed."""
    summary: str
    result: str
    """The attempt that `--from AGENT` means."""


def orders_of(run: StoredRun) -> dict[str, Order]:
    return {str(fact.agent): Order.from_json(fact.data) for fact in run.record.facts(SPAWN)}


def returns_of(run: StoredRun, after: int = 0) -> dict[str, Return]:
    """In the order that they came."""
    facts = run.record.facts(RETURN, after=after)
    return {str(fact.agent): Return(fact.id, str(fact.agent), **fact.data) for fact in facts}


def result_of(run: StoredRun, agent: Agent) -> Attempt:
    """An Explorer's best, even below its parent's, since it is the new idea. An Optimizer's only if it gained."""
    best = run.record.best(agent.name)
    if agent.role == OPTIMIZER:
        own = best if best and best.status == "improved" else None
    else:
        own = best or run.record.latest(agent.name)
    return own or run.record.attempt(agent.origin)


def parent_named(run: StoredRun, name: str, agents: Collection[str]) -> Parent:
    if (agent := name.strip().lower()) in agents:
        return Parent(agent)
    try:
        attempt = run.record.attempt(name)
    except UserError as error:
        raise UserError(
            f"--from '{one_line(name, 60)}' is not one search agent or attempt. Give seed, best, an agent's "
            "name or an attempt's id, as `coral shepherd status` shows them."
        ) from error
    if is_rejected(attempt):
        raise UserError(f"{attempt.short_id} was rejected, so nothing is built on it. Choose another parent.")
    return Parent(attempt.agent, attempt.id)


def is_rejected(attempt: Attempt) -> bool:
    return bool(attempt.extra.get("rejected"))


def findings_key(agent: str) -> str:
    return f"shepherd/findings/{agent}"


def reading_key(reader: str | None) -> str:
    """The run's owner, who is None, and an unattended Shepherd each have their own place in the summaries."""
    return f"shepherd/read/{reader or 'owner'}"


def unread(run: StoredRun, reader: str | None) -> list[Return]:
    return list(returns_of(run, run.record.get(reading_key(reader), {}).get("through", 0)).values())
