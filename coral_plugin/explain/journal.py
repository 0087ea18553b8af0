"""Keeps each grading on disk as it ends, so that an interrupted explanation goes on where it stopped."""

import contextlib
import fcntl
import json
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from coral_plugin.core.errors import UserError
from coral_plugin.explain.hunks import Selection


class Outcome(NamedTuple):
    score: float | None
    failure: str = ""
    """Why there is no score."""


class Journal:
    """The search asks the same questions when it gets the same answers, so continuing is a replay.

    An entry holds the gradings that were made together. A pair is thus never split by an interruption.
    """

    def __init__(self, file: BinaryIO | None = None, entries: Sequence[dict[str, Any]] = ()) -> None:
        self._file = file
        self._unread: dict[tuple[Selection, ...], deque[list[Outcome]]] = defaultdict(deque)
        for entry in entries:
            programs = tuple(map(frozenset, entry["programs"]))
            self._unread[programs].append([Outcome(*outcome) for outcome in entry["outcomes"]])
        self.earlier_gradings = sum(len(entry["programs"]) for entry in entries)

    def take(self, programs: Sequence[Selection]) -> list[Outcome] | None:
        unread = self._unread[tuple(programs)]
        return unread.popleft() if unread else None

    def add(self, programs: Sequence[Selection], outcomes: Sequence[Outcome]) -> None:
        if self._file:
            entry = {"programs": [sorted(program) for program in programs], "outcomes": outcomes}
            self._file.write(json.dumps(entry).encode() + b"\n")
            self._file.flush()


@contextlib.contextmanager
def journal_at(path: Path, subject: str, *, fresh: bool = False) -> Iterator[Journal]:
    """`subject` names the programs and the grader. What was written of another subject is dropped."""
    heading = subject.encode() + b"\n"
    path.parent.mkdir(exist_ok=True)
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError("This attempt is being explained already. Wait for that to end.") from None
        file.seek(0)
        if fresh or file.readline() != heading:
            file.truncate(0)
            file.write(heading)
        entries, length = [], len(heading)
        # A kill or a full disk can leave half a line at the end.
        with contextlib.suppress(ValueError):
            while (line := file.readline()).endswith(b"\n"):
                entries.append(json.loads(line))
                length += len(line)
        file.truncate(length)
        yield Journal(file, entries)
