"""How many times one attempt is graded: none if its result is known, and again if it looks like a record."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from coral_plugin.core.noise import pooled
from coral_plugin.core.records import Attempt, Grade, Tree
from coral_plugin.core.scores import beats
from coral_plugin.grading.job import Job

if TYPE_CHECKING:
    from coral_plugin.supervisor.supervisor import Supervisor

_KNOWN = "These files have been graded before, so this is the known result. Change something first."


class Repeats:
    def __init__(
        self, run: "Supervisor", attempt: Attempt, tree: Tree, done: Callable[[Grade, dict[str, Any]], None]
    ) -> None:
        self._run, self._attempt, self._job, self._done = run, attempt, Job(tree), done
        self._grades: list[Grade] = []

    def start(self) -> None:
        run, record = self._run, self._run.record
        known = run.task.grader.deterministic and record.scored_with_tree(record.tree_of(self._attempt.seq))
        if not known:
            return run.evaluations.run_job(self._job, self._add)
        feedback = f"{_KNOWN}\n{known.feedback}".strip()
        grade = Grade("scored", known.score, known.metrics, feedback, picture=record.picture(known.seq))
        run.loop.call_soon(self._done, grade, {"cached": True})

    def _add(self, grade: Grade) -> None:
        run, grades = self._run, self._grades
        grades.append(grade)
        best = run.evaluations.best
        contends = len(grades) > 1 or beats(grade.score, best.score if best else None, run.task.direction)
        if grade.status == "scored" and contends and len(grades) < run.settings.grader.repeats:
            return run.evaluations.run_job(self._job, self._add)
        grade, extra = pooled(grades)
        self._done(replace(grade, seconds=sum(each.seconds for each in grades)), extra)
