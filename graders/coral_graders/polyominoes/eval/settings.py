"""The task's `grader.args`."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from coral_plugin.grader import SetupError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    instances: int = Field(70, ge=1, le=1000)
    seed: int | None = Field(None, ge=0)
    data: Path | None = None
    seconds: float = Field(2, gt=0, le=600)
    memory_mb: int = Field(256, ge=64)
    workers: int | None = Field(None, ge=1, le=1024)


def read_settings(args: dict[str, Any]) -> Settings:
    try:
        return Settings(**args)
    except ValidationError as error:
        fault = error.errors()[0]
        raise SetupError(
            f"grader.args.{fault['loc'][0]} is {fault['input']!r}: {fault['msg']}."
            f" This task takes {', '.join(Settings.model_fields)}."
        ) from None
