"""The `endpoint:` section: how the `api` and `opencode` runtimes speak to a model."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, field_serializer

from coral_plugin.config.section import Section

VARIABLE = re.compile(r"\$\{([^}]+)\}")
NOT_STORED = "[not stored]"
_SECRET_HEADER = re.compile(r"key|token|secret|passw|credential|cookie|auth|signature", re.IGNORECASE)


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise ValueError("a header's name has only letters, digits and dashes")
    return name


def _header_value(value: Any) -> Any:
    """YAML reads a bare `true` as a flag."""
    return str(value).lower() if isinstance(value, bool) else value


class EndpointSettings(Section):
    protocol: Annotated[
        Literal["auto", "chat", "responses", "anthropic", "text"],
        BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name),
    ] = "auto"
    """[The protocol](endpoints.md#protocols): `auto`, `chat`, `responses`, `anthropic` or `text`."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """Fields to add to each request. They override ours, and a null takes one of ours out. They are stored
    with the run."""
    headers: dict[
        Annotated[str, AfterValidator(_header_name)], Annotated[str, BeforeValidator(_header_value)]
    ] = Field(default_factory=dict)
    """Headers to add to each request. `${NAME}` stands for an environment variable."""

    @field_serializer("headers", when_used="json")
    def _without_keys(self, headers: dict[str, str]) -> dict[str, str]:
        """Settings are stored in the run folder, and keys never are."""
        return {
            name: NOT_STORED if _SECRET_HEADER.search(name) and not VARIABLE.search(value) else value
            for name, value in headers.items()
        }

    def headers_to_send(self, in_config: Mapping[str, Any]) -> dict[str, str]:
        """With variables filled in, and what was not stored taken from the config again."""
        headers = {}
        for name, value in self.headers.items():
            written = str(in_config.get(name, value)) if value == NOT_STORED else value
            headers[name] = VARIABLE.sub(lambda found: os.environ.get(found[1], found[0]), written).strip()
        return headers


def secret_headers(headers: Mapping[str, str]) -> list[str]:
    """The values that may be keys, less any scheme such as `Bearer`."""
    return [value.rpartition(" ")[2] for name, value in headers.items() if _SECRET_HEADER.search(name)]
