"""Keeps keys out of a page that may be shared. Agents write notes and files without passing the supervisor."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from coral_plugin.core.text import printable
from coral_plugin.sandbox.environment import Redactor, secret_values
from coral_plugin.store.run import StoredRun

_KEY_SHAPES = re.compile(
    r"\b(?:sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|hf_[A-Za-z0-9]{30,}|AIza[\w-]{35}|AKIA[A-Z0-9]{16})"
)
# One part of a name such as `sk-learn-style-GBM-v2`. A key's random characters hardly ever read like this.
_WORD = re.compile(r"(?:[a-z]{1,16}|[A-Z]{1,6}|(?:[A-Z][a-z]{2,15})+|\d{1,4}[a-z]?|)\d{0,4}")
_CONFIGURED_KEY = re.compile(r"""api_key["']?\s*:\s*["']?([^\s"',}]+)""")


def _unless_words(found: re.Match[str]) -> str:
    is_name = all(_WORD.fullmatch(part) for part in re.split("[-_]", found[0]))
    return found[0] if is_name else "[key]"


class Censor:
    """Blanks the given secrets, the keys in this process's environment, and text shaped like a well-known key."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._redact = Redactor({*secrets, *secret_values()})

    @classmethod
    def of(cls, run: StoredRun) -> "Censor":
        secrets = [str(run.record.get("secret", ""))]
        if config := run.record.get("openevolve", {}).get("config"):
            # The run may have been moved away from its config.
            with contextlib.suppress(OSError):
                secrets += _CONFIGURED_KEY.findall(Path(config).read_text("utf-8", errors="replace"))
        return cls(secrets)

    def __call__(self, text: str) -> str:
        """Call it before cutting text up, since half a key is not recognised."""
        return printable(self._blanked(text))

    def in_bytes(self, content: bytes) -> bytes:
        """Changes nothing but keys."""
        return self._blanked(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def _blanked(self, text: str) -> str:
        return _KEY_SHAPES.sub(_unless_words, self._redact(text))

    def document(self, value: Any) -> Any:
        if isinstance(value, str):
            return self(value)
        if isinstance(value, dict):
            return {self(name): self.document(inner) for name, inner in value.items()}
        return [self.document(inner) for inner in value] if isinstance(value, list | tuple) else value
