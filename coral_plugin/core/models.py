"""Which program and model an agent is."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Model:
    """A model and how to reach it. What is None is left to the runtime. Never stored, for its key."""

    name: str | None = None
    provider: str | None = None
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    key_variable: str | None = None
    """The environment variable that the user named for the key, set or not."""
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    timeout: float | None = None
    reasoning_effort: str | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class Profile:
    runtime: str
    model: Model = Model()
    persona: str = ""
    command: str | None = None
