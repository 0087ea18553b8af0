"""The sections of the settings that describe agents."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from coral_plugin.config.endpoint import EndpointSettings
from coral_plugin.config.section import Count, Dollars, Seconds, Section
from coral_plugin.core.heartbeats import DEFAULTS

MAX_AGENTS = 256


class Member(Section):
    """One kind of agent in a mixed team. What it leaves out comes from the run's settings."""

    count: Annotated[int, Field(ge=1, le=MAX_AGENTS)] = 1
    """How many agents of this kind there are."""
    runtime: str | None = None
    """Their runtime."""
    model: str | None = None
    """Their model."""
    persona: str = ""
    """Text that is added to their instructions."""
    agent_command: str | None = None
    """Their program, for the `command` and `acp` runtimes."""
    api_base: str | None = None
    """The address of their model. A key that was given for another address is not sent to it."""
    api_key_env: str | None = None
    """The name of the environment variable that holds their key."""
    endpoint: EndpointSettings | None = None
    """Their own `endpoint` section, with the same keys as the run's."""


class Sharing(Section):
    attempts: bool = True
    """Agents see each other's attempts. Without it, an agent still sees the seed and its own."""
    notes: bool = True
    """Agents read and write notes."""
    skills: bool = True
    """Agents read and write skills."""


class HeartbeatSettings(Section):
    name: str
    """Its name. A built-in heartbeat keeps its own values for the keys that you leave out."""
    every: Count = 1
    """How many evaluations pass between two prompts."""
    prompt: str = ""
    """What the agent is asked to do."""
    trigger: Literal["interval", "plateau"] = "interval"
    """`interval` counts every evaluation. `plateau` counts those since the last personal best."""
    run_wide: bool = Field(default=False, alias="global")
    """Count the whole run's evaluations, and not each agent's own."""

    @model_validator(mode="before")
    @classmethod
    def _as_built_in(cls, data: Any) -> Any:
        """A built-in heartbeat keeps whatever the user leaves out."""
        for known in DEFAULTS:
            if isinstance(data, dict) and data.get("name") == known.name:
                return {"every": known.every, "trigger": known.trigger, "global": known.run_wide} | data
        return data


class Health(Section):
    stagger: Seconds = 1.0
    """The time between the starts of two agents that use a model."""
    silence: Seconds = 1200.0
    """An agent that is silent for this long is restarted, unless it is waiting for the grader."""
    max_failures: Count = 4
    """An agent is given up after this many turns in a row with no evaluation. If the turns failed and its
    model has answered before, it gets three times as many."""
    outage: Seconds = 12 * 3600.0
    """The run ends, ready for a resume, when no model has answered for this long. 0 waits for ever."""
    grace: Seconds = 10.0
    """The time that agents get for a last note, once the evaluations are spent or the target is reached."""
    fresh_after_plateau: Count | None = None
    """Restart an agent with a fresh context after this many evaluations with no personal best."""
    fresh_after_usd: Dollars | None = None
    """Restart an agent with a fresh context each time that it has spent this many dollars."""
