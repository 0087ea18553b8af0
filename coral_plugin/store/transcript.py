"""One agent's doings, in the same form for every runtime: a JSON object a line, with `time` and `kind`."""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coral_plugin.core.text import clip, one_line, printable

LONGEST_TEXT = 16_000


def append(path: Path, kind: str, **fields: Any) -> int:
    """Returns the bytes written. One write, so that lines from two threads never mix."""
    kept = {
        name: printable(clip(value, LONGEST_TEXT)) if isinstance(value, str) else value
        for name, value in fields.items()
    }
    line = json.dumps({"time": round(time.time(), 3), "kind": kind, **kept}).encode() + b"\n"
    with path.open("ab", buffering=0) as file:
        return file.write(line)


def read(path: Path, offset: int = 0) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each whole entry from `offset`, with the offset after it. A line cut short by a kill is passed over."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                return
            offset += len(line)
            with contextlib.suppress(ValueError):
                yield offset, json.loads(line)


def describe(entry: dict[str, Any]) -> str:
    """An entry as one line for a terminal."""
    details = " ".join(str(value) for name, value in entry.items() if name not in ("time", "kind") and value)
    return f"{time.strftime('%H:%M:%S', time.localtime(entry['time']))} {entry['kind']:<9} {one_line(details, 300)}"
