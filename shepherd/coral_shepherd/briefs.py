"""What each agent is told. A role's text is its skill, the same one that people install."""

import functools
from importlib.resources import files
from pathlib import Path
from typing import Any

from coral_plugin.api import render

_PROMPTS = Path(__file__).with_name("prompts")
_INTERACTIVE_ONLY = "\n## With a user\n"


@functools.cache
def _skill(role: str) -> str:
    """Less its front matter, and less the part about talking to a person."""
    text = files("coral_skills").joinpath(role, "SKILL.md").read_text(encoding="utf-8")
    return text.split("---\n", 2)[2].partition(_INTERACTIVE_ONLY)[0].strip()


def brief(template: str, role: str, **values: Any) -> str:
    return render(template, _PROMPTS, skill=_skill(role), **values)


def wake_message() -> str:
    return render("wake", _PROMPTS)


def closing_advice(can_reply: bool) -> str:
    return render("closing", _PROMPTS, can_reply=can_reply)
