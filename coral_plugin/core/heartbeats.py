"""When an agent is prompted to step back from its work."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

PROTECTED = ("reflect", "consolidate")


@dataclass(frozen=True)
class Heartbeat:
    name: str
    every: int
    prompt: str = ""
    """Empty for a built-in heartbeat's own text."""
    trigger: Literal["interval", "plateau"] = "interval"
    run_wide: bool = False
    """Count the run's evaluations instead of the agent's."""


DEFAULTS = (
    Heartbeat("reflect", 1),
    Heartbeat("consolidate", 10, run_wide=True),
    Heartbeat("pivot", 5, trigger="plateau"),
)


def due(heartbeats: Iterable[Heartbeat], *, own: int, seq: int, stale: int) -> list[Heartbeat]:
    """The heartbeats that one evaluation sets off.

    It is the agent's evaluation number `own`, the run's number `seq`, and the agent's `stale`-th in a row
    without a personal best. Firing on multiples of `every` gives a plateau its cooling-off time.
    """

    def count(heartbeat: Heartbeat) -> int:
        if heartbeat.trigger == "plateau":
            return stale
        return seq if heartbeat.run_wide else own

    return [beat for beat in heartbeats if count(beat) > 0 and count(beat) % beat.every == 0]
