"""The task's `grader.args`."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from coral_kernels.vliw.isa import MAX_STEPS
from coral_plugin.grader import SetupError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    trials: int = Field(ge=1, le=4096)
    check_indices: bool
    max_steps: int = Field(ge=1, le=MAX_STEPS)


def read_settings(args: dict[str, Any]) -> Settings:
    try:
        return Settings.model_validate(args)
    except ValidationError as error:
        faults = "; ".join(f"grader.args.{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise SetupError(f"{faults}. vliw_kernel takes {', '.join(Settings.model_fields)}.") from None
