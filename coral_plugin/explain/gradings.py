"""Grades selections of a diff, within a limit, and only where the journal lacks the answer."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

from coral_plugin.core.records import Grade, Tree
from coral_plugin.core.text import cause_in
from coral_plugin.explain.hunks import Selection
from coral_plugin.explain.journal import Journal, Outcome
from coral_plugin.grading.job import Job
from coral_plugin.grading.pool import Executor

_LONGEST_FAILURE = 400


class LimitReached(Exception):
    pass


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
