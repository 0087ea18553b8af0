"""Which program and model an agent is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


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
    # A stored comparison knows its models by their repr, so the fields from here on stay out of it.
    max_budget_usd: float | None = field(default=None, repr=False)
    """What it may spend on one evaluation."""
    turned_off: frozenset[str] = field(default=frozenset(), repr=False)
    """Parameters that the config sets to null. They are never sent."""
    protocol: str = field(default="auto", repr=False)
    extra_body: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    is_manual: bool = field(default=False, repr=False)
    """The config's `manual_mode`: a person answers in its place, so it is never called."""


@dataclass(frozen=True)
class Profile:
    runtime: str
    model: Model = Model()
    persona: str = ""
    command: str | None = None
