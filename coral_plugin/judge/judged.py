"""Adds the judge's verdict to each grade that has a score. The judge's key never reaches a grading process."""

import contextlib
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from coral_plugin.core.errors import CoralError
from coral_plugin.core.frozen import Frozen
from coral_plugin.core.records import BEFORE_JUDGE, JUDGED_BY, Grade, Tree
from coral_plugin.grading.failures import Invalid
from coral_plugin.grading.job import Job
from coral_plugin.grading.pool import Executor
from coral_plugin.judge.choosing import judges_so_far
from coral_plugin.judge.forms import Form, Unusable, form_for
from coral_plugin.judge.panel import Panel, Unreachable, names_of
from coral_plugin.judge.purse import Purse, Unaffordable
from coral_plugin.plugins.plan import Plan
from coral_plugin.store.layout import RunFolder
from coral_plugin.store.run import StoredRun

JUDGE_FAILED = "The judge failed, so there is no score"
_CALLS_AT_ONCE = 8


def with_judge(
    executor: Executor, plan: Plan, purse: Purse | None, folder: RunFolder | None, base: Tree | None
) -> Executor:
    """Without a purse nothing is paid: an audit gets the run's stored verdicts, and outside a run there are none."""
    if (form := form_for(plan.task, plan.settings.grader.judge)) is None or not (purse or folder):
        return executor
    names = names_of(plan.judges)
    if folder and purse is None:
        with StoredRun.open(folder.path) as run:
            names = judges_so_far(run) or names
    panel = Panel(plan, form, purse, folder.private if folder else None, names)
    return Judged(executor, form, panel, purse, plan.frozen, base)


class Judged:
    def __init__(
        self,
        executor: Executor,
        form: Form,
        panel: Panel,
        purse: Purse | None,
        frozen: Frozen,
        base: Tree | None,
    ) -> None:
        self._executor, self._form, self._purse = executor, form, purse
        self._panel, self._frozen, self._base = panel, frozen, base
        self._threads = ThreadPoolExecutor(_CALLS_AT_ONCE, "judge")

    def submit(self, job: Job) -> Future[Grade]:
        graded = self._executor.submit(job)
        if job.mode != "grade":
            return graded
        result: Future[Grade] = Future()

        def hand_on(_: Future[Grade]) -> None:
            with contextlib.suppress(RuntimeError):  # It has been closed.
                self._threads.submit(self._conclude, job, graded, result)

        graded.add_done_callback(hand_on)
        return result

    def _conclude(self, job: Job, graded: Future[Grade], result: Future[Grade]) -> None:
        if graded.cancelled():
            result.cancel()
            return
        try:
            grade = graded.result()
            result.set_result(grade if grade.score is None else self._judged(job, grade))
        except Unaffordable as refusal:
            if self._purse and self._purse.end_the_run(refusal):
                result.cancel()
            else:
                result.set_exception(CoralError(f"Grading cannot go on: {refusal}. Raise --max-cost."))
        except Exception as error:
            result.set_exception(error)

    def _judged(self, job: Job, grade: Grade) -> Grade:
        as_graded = job.tree if self._base is None else self._frozen.as_graded(job.tree, self._base)
        try:
            verdict = self._panel.verdict_on(as_graded)
        except Invalid as failure:
            return replace(grade, status="invalid", score=None, feedback=str(failure))
        except (Unusable, Unreachable) as failure:
            cause = str(failure).rstrip(".")
            feedback = f"{JUDGE_FAILED}: {cause}.\n{grade.feedback}".strip()
            return replace(grade, status="invalid", score=None, feedback=feedback)
        judged = self._form.applied(grade, verdict)
        notes = {JUDGED_BY: self._panel.names}
        if grade.score == 0 and self._form.counts_graders_score:
            notes[BEFORE_JUDGE] = "zero"
        return replace(judged, metrics=judged.metrics | notes)

    def close(self) -> None:
        self._panel.close()
        self._executor.close()
        self._threads.shutdown(cancel_futures=True)
