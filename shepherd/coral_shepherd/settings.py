"""The `shepherd:` settings."""

from typing import Literal

from coral_plugin.api import Count, Seconds, Section


class ShepherdSettings(Section):
    """These apply to a run that a [Shepherd](shepherd.md) leads."""

    budget: Count | None = None
    """The number of search agents in the whole run, which `--budget` sets. Without it, only other limits hold."""
    led_by: Literal["auto", "user", "agent", "policy"] = "auto"
    """Who leads: `user`, `agent` or `policy`. `auto` is an agent if the runtime has a model, and otherwise the
    [built-in policy](shepherd.md#unattended). `agent` makes even a `command` program the Shepherd."""
    model: str | None = None
    """The model of an unattended Shepherd. Without it, the first agent's is used."""
    explorer_evaluations: Count = 3
    """The most evaluations that one Explorer may make."""
    optimizer_evaluations: Count = 5
    """The most evaluations that one Optimizer may make. The tuner adapts only after six, so give it 30 or more."""
    closing_time: Seconds = 300.0
    """How long a search agent has for its findings and summary after its last evaluation."""
