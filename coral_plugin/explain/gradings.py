"""Grades selections of a diff within a limit. A journal keeps each grading, so an interruption loses none."""

import contextlib
import fcntl
import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Grade, Tree
from coral_plugin.core.text import cause_in
from coral_plugin.explain.hunks import Selection
from coral_plugin.grading.job import Job
from coral_plugin.grading.pool import Executor

_LONGEST_FAILURE = 400


class LimitReached(Exception):
    pass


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


@dataclass(kw_only=True, eq=False)
class Gradings:
    executor: Executor
    program: Callable[[Selection], Tree]
    allowed: int | None = None
    """How many new gradings may be made. Those that the journal has are free."""
    reserved: int = 0
    """How many of those are held back for later."""
    side_by_side: int = 1
    """Were more queued than can run, all their gates would come first, and an interruption would lose those."""
    journal: Journal = field(default_factory=Journal)
    redact: Callable[[Grade], Grade] = lambda grade: grade
    on_graded: Callable[[], None] = lambda: None
    made: int = 0
    replayed: int = 0
    _gated: set[Selection] = field(default_factory=set)

    @property
    def used(self) -> int:
        return self.made + self.replayed

    def in_order(self, *programs: Selection) -> list[Outcome]:
        """One straight after the other, with nothing else being graded."""
        if (outcomes := self._replay(programs)) is None:
            if self._affordable(len(programs)) < len(programs):
                raise LimitReached
            outcomes = [self._outcome(program, self._submit(program)) for program in programs]
            self.journal.add(programs, outcomes)
        return outcomes

    def at_once(self, programs: Sequence[Selection]) -> dict[Selection, Outcome]:
        """As many as the limit allows, on all the run's workers."""
        known = {program: found[0] for program in programs if (found := self._replay([program]))}
        wanted = [program for program in programs if program not in known]
        waiting = deque(wanted[: self._affordable(len(wanted))])
        running: dict[Future[Grade], Selection] = {}
        while waiting or running:
            while waiting and len(running) < self.side_by_side:
                program = waiting.popleft()
                running[self._submit(program)] = program
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                program = running.pop(future)
                known[program] = self._outcome(program, future)
                self.journal.add([program], [known[program]])
        return known

    def _affordable(self, wanted: int) -> int:
        return (
            wanted if self.allowed is None else max(0, min(wanted, self.allowed - self.reserved - self.made))
        )

    def _replay(self, programs: Sequence[Selection]) -> list[Outcome] | None:
        if (outcomes := self.journal.take(programs)) is not None:
            self.replayed += len(programs)
            self._gated |= {
                program for program, got in zip(programs, outcomes, strict=True) if got.score is not None
            }
        return outcomes

    def _submit(self, program: Selection) -> Future[Grade]:
        return self.executor.submit(Job(self.program(program), again=program in self._gated))

    def _outcome(self, program: Selection, future: Future[Grade]) -> Outcome:
        grade = self.redact(future.result())
        self.made += 1
        self.on_graded()
        if grade.score is None:
            return Outcome(None, cause_in(grade.feedback, _LONGEST_FAILURE) or grade.status)
        self._gated.add(program)
        return Outcome(grade.score)
