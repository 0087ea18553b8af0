"""The `grader.judge` settings."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from coral_plugin.config.field_types import Names
from coral_plugin.config.section import Seconds, Section


class Criterion(Section):
    name: Annotated[str, Field(min_length=1, max_length=90)]
    """The criterion's name."""
    description: str = ""
    """What the judge looks for."""
    weight: Annotated[float, Field(gt=0)] = 1.0
    """Its weight in the mean of the marks."""


def _criteria(rubric: Any) -> Any:
    """A rubric may be one text, a list of texts, or `name: description` lines."""
    if isinstance(rubric, str):
        return [{"name": "quality", "description": rubric}] if rubric.strip() else []
    if isinstance(rubric, dict):
        return [{"name": name, "description": text} for name, text in rubric.items()]
    if isinstance(rubric, list):
        return [
            {"name": f"criterion_{number}", "description": entry} if isinstance(entry, str) else entry
            for number, entry in enumerate(rubric, 1)
        ]
    return rubric


class JudgeSettings(Section):
    rubric: Annotated[list[Criterion], BeforeValidator(_criteria), Field(min_length=1, max_length=50)]
    """A list of up to 50 criteria. It may also be one text, a list of texts, or `name: description` lines."""
    files: Names = Field(default_factory=list)
    """The files that the judge reads as text, up to 200,000 characters in all. The default is the main
    program."""
    weight: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The judge's share of the score. The grader's score makes up the rest."""
    feedback: Literal["full", "score"] = "full"
    """With `full`, agents get the marks and the reasons. With `score`, they get only the total."""
    model: str | None = None
    """The judge's model. The default is the config's `evaluator_models`, or else the agents' first model."""
    runtime: str | None = None
    """The runtime through which that model is reached."""
    timeout: Annotated[Seconds, Field(gt=0)] = 300.0
    """The time limit of one answer."""

    @model_validator(mode="after")
    def _names_differ(self) -> "JudgeSettings":
        if len({criterion.name for criterion in self.rubric}) < len(self.rubric):
            raise ValueError("two criteria of the rubric have the same name")
        return self
