"""A claim: one agent's seat on a direction, from `coral claim` until `coral insight`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from coral_plugin.core.directions import same_words
from coral_plugin.core.records import Agent


@dataclass(frozen=True)
class Claim:
    direction: str
    method: str
    time: float = 0.0
    attempt: int | None = None
    """The `seq` of the round's attempt, once it is submitted."""


def claim_of(agent: Agent) -> Claim | None:
    return Claim(**held) if (held := agent.extra.get("claim")) else None


def claims_of(agents: Iterable[Agent]) -> dict[str, Claim]:
    return {agent.name: claim for agent in agents if (claim := claim_of(agent))}


def objection(claim: Claim, others: Mapping[str, Claim], seats: int) -> str | None:
    """Why this claim cannot stand beside the other agents', and what to do about it."""
    rivals = {name: other for name, other in others.items() if other.direction == claim.direction}
    if len(rivals) >= seats:
        return (
            f"'{claim.direction}' has no seat for you: it is claimed by {' and '.join(rivals)}. Claim another "
            "direction from `coral board`, or open one with `coral claim --new NAME --method TEXT`."
        )
    for name, other in rivals.items():
        if same_words(other.method, claim.method):
            return f"{name} is already trying that method on '{claim.direction}'. Claim it with another --method."
    return None
