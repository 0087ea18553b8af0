"""The base of every checked settings section, and its error messages."""

import re
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line, suggestion

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
_PART = re.compile(
    r"(\d+\.?\d*|\.\d+)\s*(?:(d)(?:ays?)?|(h)(?:ours?|rs?)?|(m)(?:in(?:ute)?s?)?|(s)(?:ec(?:ond)?s?)?|$)\s*"
)


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if not text or _PART.sub("", text):
        raise ValueError("give seconds, or a time such as 90s, 30m or 1h30m")
    return sum(float(number) * _UNITS["".join(units)] for number, *units in _PART.findall(text))


Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0)]
Dollars = Annotated[
    float, BeforeValidator(lambda value: value.strip("$ ") if isinstance(value, str) else value), Field(ge=0)
]
Count = Annotated[int, Field(ge=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {
                key: value for key, value in data.items() if value is not None or key not in cls.model_fields
            }
        return data


S = TypeVar("S", bound=Section)


def checked(section: type[S], data: Any, source: str, prefix: str = "") -> S:
    """Validate `data`, or name the source, the key and the mend in one line."""
    try:
        return section.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        location = problem["loc"]
        key = ".".join(filter(None, [prefix, *map(str, location)]))
        if problem["type"] == "extra_forbidden":
            hint = suggestion(str(location[-1]), _keys_at(section, location[:-1]))
            raise UserError(f"{source}: unknown key '{key}'. {hint}") from None
        if problem["type"] == "missing":
            raise UserError(f"{source}: '{key}' is missing. Add it.") from None
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "model_type":
            reason = "it should be a section of `key: value` lines"
        if not location and problem["type"] == "value_error":
            raise UserError(f"{source}: {reason}.") from None
        given = one_line(repr(problem["input"]), 60)
        raise UserError(f"{source}: '{key}' cannot be {given}: {reason[0].lower()}{reason[1:]}.") from None


def _keys_at(section: type[Section], location: tuple[int | str, ...]) -> list[str]:
    for step in location:
        if isinstance(step, str) and step in section.model_fields:
            section = section_in(section.model_fields[step].annotation) or section
    return [field.alias or name for name, field in section.model_fields.items()]


def section_in(annotation: Any) -> type[Section] | None:
    if inner := get_args(annotation):
        return next(filter(None, map(section_in, inner)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, Section) else None
