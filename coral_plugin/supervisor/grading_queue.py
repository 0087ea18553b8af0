"""Hands files to the grader, and brings each result back to the supervisor's thread."""

import errno
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from coral_plugin.core.paired import Pair
from coral_plugin.core.records import Attempt, Grade, Tree
from coral_plugin.grading.failures import tells_of_a_kill
from coral_plugin.grading.job import Job
from coral_plugin.grading.measuring import Measured, Measurement, Method
from coral_plugin.grading.pool import Executor
from coral_plugin.plugins.plan import Plan
from coral_plugin.store.code import Code
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.controls import Controls, is_above_doubt, is_zero
from coral_plugin.supervisor.lifecycle import Lifecycle

_KNOWN = "These files have been graded before, so this is the known result. Change something first."
_PAIRED = "paired"
"""The kind of fact that keeps the measurements behind a paired score."""
_COMPARISONS_REMEMBERED = 40
_MOST_TRIES = 4
"""Of one grading, while controls show that the machine fails on and off."""
_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.ENFILE, errno.ENOMEM, errno.EAGAIN)

Graded = Callable[[Measured], None]


def _ran_short(grade: Grade) -> bool:
    """Gradings side by side can use up what is enough for any one of them, and so for a control."""
    names_a_shortage = any(os.strerror(number) in grade.feedback for number in _SHORTAGES)
    return not is_above_doubt(grade) and (names_a_shortage or tells_of_a_kill(grade.feedback))


class GradingQueue:
    def __init__(
        self, plan: Plan, record: RecordWriter, code: Code, executor: Executor, life: Lifecycle
    ) -> None:
        self._plan, self._record, self._code, self._executor, self._life = plan, record, code, executor, life
        self._redact = plan.redactor()
        self._method = Method(plan.settings.grader, plan.task.direction)
        self._held: deque[tuple[Job, Callable[[Grade], None], bool]] = deque()
        self._running, self._is_alone = 0, False
        self._controls = Controls(record=record, code=code, life=life, run=self.run)
        self._in_line: deque[tuple[Attempt, Tree, Graded]] = deque()
        """Paired attempts go one at a time, so that each meets the best that those before it have left."""
        self._earlier: deque[Sequence[Pair]] = deque(
            (fact.data["pairs"] for fact in record.facts(_PAIRED)), _COMPARISONS_REMEMBERED
        )

    def run(self, job: Job, then: Callable[[Grade], None], alone: bool = False) -> None:
        """A fault in grading itself ends the run. With `alone`, no other job is graded meanwhile."""
        self._held.append((job, then, alone))
        self._release()

    def _release(self) -> None:
        while self._held and not (self._running and (self._is_alone or self._held[0][2])):
            job, then, self._is_alone = self._held.popleft()
            self._submit(job, then)

    def _submit(self, job: Job, then: Callable[[Grade], None]) -> None:
        life = self._life
        self._running += 1

        def done(future: Future[Grade]) -> None:
            self._running -= 1
            if life.closed:
                return
            self._release()
            if not future.cancelled():
                then(self._redact.grade(future.result()))

        self._executor.submit(job).add_done_callback(lambda future: life.call_soon(done, future))

    def grade(self, attempt: Attempt, tree: Tree, then: Graded) -> None:
        """Not at all if its result is known, and several times if it may be a new best."""
        record = self._record
        known = self._plan.task.grader.deterministic and record.scored_with_tree(record.tree_of(attempt.seq))
        # An attempt that is graded again must not be answered with its own doubtful result.
        if known and known.seq != attempt.seq:
            feedback = f"{_KNOWN}\n{known.feedback}".strip()
            grade = Grade("scored", known.score, known.metrics, feedback, picture=record.picture(known.seq))
            self._life.loop.call_soon(then, Measured(grade, {"cached": True}))
        elif self._method.rules.paired:
            self._in_line.append((attempt, tree, then))
            if len(self._in_line) == 1:
                self._measure_first_in_line()
        else:
            best = record.best()
            measurement = self._method.repeated_if_better(tree, best.score if best else None)
            self._drive(attempt, tree, measurement, then)

    def _measure_first_in_line(self) -> None:
        attempt, tree, then = self._in_line[0]
        rival = self._record.best()

        def measured(result: Measured) -> None:
            best = self._record.best()
            if (best and best.id) != (rival and rival.id):
                return (
                    self._measure_first_in_line()
                )  # The rival has been rejected meanwhile, or another restored.
            if rival and result.pairs:
                self._record.add_fact(_PAIRED, None, attempt.seq, rival=rival.seq, pairs=result.pairs)
                self._earlier.append(result.pairs)
            then(result)
            self._in_line.popleft()
            if self._in_line:
                self._measure_first_in_line()

        measurement = (
            self._method.in_turns(tree, rival, self._code.read(rival.id), list(self._earlier))
            if rival
            else self._method.alone(tree)
        )
        self._drive(attempt, tree, measurement, measured, rival)

    def _drive(
        self,
        attempt: Attempt,
        tree: Tree,
        measurement: Measurement,
        then: Graded,
        rival: Attempt | None = None,
    ) -> None:
        """Each grading is vetted by itself, since a mean or a comparison would hide a false zero in a number."""
        has_given_zero = False

        def start(job: Job, tries: int = 1) -> None:
            is_own = job.tree is tree
            # A zero that has been vetted before needs no control when it comes again.
            expects_zero = has_given_zero if is_own else bool(rival and is_zero(rival))

            def graded(grade: Grade) -> None:
                if expects_zero and is_zero(grade):
                    return go_on(grade)
                self._controls.vet(attempt, grade, lambda was_sound: vetted(grade, was_sound))

            def vetted(grade: Grade, was_sound: bool) -> None:
                nonlocal has_given_zero
                is_odd = _ran_short(grade) if is_own else is_zero(grade)
                if (is_odd and tries == 1) or (not was_sound and tries < _MOST_TRIES):
                    return start(job, tries + 1)
                has_given_zero |= is_own and is_zero(grade)
                go_on(grade)

            self.run(job, graded, alone=tries > 1)

        def go_on(grade: Grade) -> None:
            try:
                job = measurement.send(grade)
            except StopIteration as end:
                measured: Measured = end.value
            else:
                return start(job)
            then(measured)

        start(next(measurement))
