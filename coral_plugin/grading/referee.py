"""Applies a run's rules around each grading, wherever it is done: the pin, frozen files, gates and bounds."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from dataclasses import replace

from coral_plugin.config.settings import ScoreRules
from coral_plugin.core.bounds import within_bounds
from coral_plugin.core.frozen import Frozen, differing
from coral_plugin.core.records import Grade, Tree
from coral_plugin.core.text import one_line
from coral_plugin.grading.job import Job
from coral_plugin.grading.pin import Pin
from coral_plugin.grading.pool import Executor


class Referee:
    """An Executor over another. `seed` is what frozen files are taken from, and is None where the job is the seed."""

    def __init__(
        self, executor: Executor, rules: ScoreRules, frozen: Frozen, seed: Tree | None, pin: Pin
    ) -> None:
        self.executor, self._rules, self._frozen, self._seed, self._pin = executor, rules, frozen, seed, pin

    def submit(self, job: Job) -> Future[Grade]:
        result: Future[Grade] = Future()
        submitted = job.tree
        if self._frozen and self._seed is not None:
            job = replace(job, tree=self._frozen.as_graded(submitted, self._seed))
        undone = [] if job.tree is submitted else differing(submitted, job.tree)
        # A note of the agent's own, such as a strategy may ask for, was never meant to be graded.
        undone = [name for name in undone if name in job.tree or not name.endswith(".md")]

        def conclude(grade: Grade) -> None:
            if job.mode == "grade" and not job.again:
                grade = within_bounds(grade, self._rules.constraints)
            if undone:
                note = f"Frozen, so graded as in the seed: {one_line(', '.join(undone))}."
                grade = replace(grade, feedback=f"{note}\n{grade.feedback}".strip())
            result.set_result(grade)

        def after_gates(gated: Grade) -> None:
            if gated.status != "scored" or job.mode == "gates":
                return conclude(gated)
            self._run(job, result, lambda grade: conclude(_after(gated, grade)))

        if self._rules.gates and not job.again:
            self._run(replace(job, mode="gates"), result, after_gates)
        else:
            self._run(job, result, conclude)
        return result

    def _run(self, job: Job, result: Future[Grade], then: Callable[[Grade], None]) -> None:
        """A fault or a cancellation goes straight to `result`."""

        def done(future: Future[Grade]) -> None:
            if future.cancelled():
                result.cancel()
                return
            try:
                # Before the result is read, since a grader that was moved fails in ways that name no cause.
                is_undisturbed = self._pin.check() == before
                if is_undisturbed:
                    then(future.result())
                else:
                    self._run(job, result, then)
            except Exception as error:
                with contextlib.suppress(InvalidStateError):
                    result.set_exception(error)

        try:
            before = self._pin.check()
            self.executor.submit(job).add_done_callback(done)
        except Exception as error:
            result.set_exception(error)

    def close(self) -> None:
        self.executor.close()


def _after(gated: Grade, grade: Grade) -> Grade:
    feedback = f"{gated.feedback}\n{grade.feedback}".strip()
    return replace(grade, seconds=gated.seconds + grade.seconds, feedback=feedback)
