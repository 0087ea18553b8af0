"""A transcript a stretch at a time, from its end, since one can be hundreds of megabytes."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

STRETCH_BYTES = 256 << 10
"""More than the longest entry takes."""


def stretch(path: Path, until: int | None = None, kind: str = "") -> dict[str, Any]:
    """The last entries that end by the byte `until`. `earlier` is the `until` of those before them, or 0.

    With a `kind`, it reads as far back as it takes to fill a stretch with entries of that kind.
    """
    size = path.stat().st_size if path.exists() else 0
    end = size if until is None else min(until, size)
    entries: list[dict[str, Any]] = []
    gathered = 0
    while end and gathered < STRETCH_BYTES:
        start, text = _before(path, end)
        found = list(_entries(text, start, kind))
        entries[:0] = [entry for entry, _ in found]
        gathered += sum(length for _, length in found) if kind else STRETCH_BYTES
        end = start
    return {"entries": entries, "earlier": end}


def _before(path: Path, end: int) -> tuple[int, bytes]:
    """Up to a stretch of bytes from the start of a line, and where that is."""
    with path.open("rb") as file:
        if start := max(0, end - STRETCH_BYTES):
            file.seek(start - 1)
            aligned = start - 1 + len(file.readline())
            start = aligned if aligned < end else start
        file.seek(start)
        return start, file.read(end - start)


def _entries(text: bytes, offset: int, kind: str) -> Iterator[tuple[dict[str, Any], int]]:
    """Each with its length. A line that is still being written, or was cut short by a kill, is passed over."""
    # Quotes inside a text are escaped, so this is found only as the entry's own field.
    mark = f'"kind": "{kind}"'.encode() if kind else b""
    for line in text.split(b"\n")[:-1] if mark in text else ():
        offset += len(line) + 1
        if mark in line:
            with contextlib.suppress(ValueError):
                yield json.loads(line) | {"offset": offset}, len(line)


def with_heartbeats_in_place(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each right after the attempt whose result carried it. Some stored runs have them an evaluation late."""
    places = {entry["attempt"]: entry["offset"] for entry in entries if entry["kind"] == "attempt"}

    def place(entry: dict[str, Any]) -> int:
        carrier = entry.get("attempt") if entry["kind"] == "heartbeat" else None
        return int(places.get(carrier, entry["offset"]))

    return sorted(entries, key=place)
