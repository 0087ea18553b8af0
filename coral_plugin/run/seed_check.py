"""Grades the seed, and stops the run where it fails for a reason that no agent could mend."""

import os
import re
from dataclasses import replace
from pathlib import Path

from coral_plugin.core.bounds import NO_SUCH_METRIC
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.records import Grade, Tree
from coral_plugin.core.text import cause_in, one_line
from coral_plugin.grading.job import Job
from coral_plugin.grading.measuring import Measured, Method, carry_out
from coral_plugin.grading.openevolve_grader import NEVER_READ, WHOSE_FAULT
from coral_plugin.grading.pool import Executor
from coral_plugin.judge.judged import JUDGE_FAILED
from coral_plugin.plugins.plan import Plan
from coral_plugin.sandbox import landlock
from coral_plugin.tasks.data import hint_for_ignored

_MISSING = re.compile(
    r"^.*(No module named|No such file or directory|FileNotFoundError|command not found"
    r"|cannot open shared object|Library not loaded|undefined symbol|version .GLIBC"
    r"|no NVIDIA driver|No CUDA GPUs|not compiled with CUDA|CUDA driver version is insufficient).*$",
    re.M,
)
_BARE_NUMBER = re.compile(r"evaluate\w*\(\) must return a dict of metrics, not (float|int)\d*$", re.M)
_LAST_WORDS = 400


def grade_alone(plan: Plan, executor: Executor, tree: Tree) -> Measured:
    measured = carry_out(Method(plan.settings.grader, plan.task.direction).alone(tree), executor)
    return replace(measured, grade=plan.redactor().grade(measured.grade))


def grade_seed(plan: Plan, executor: Executor, seed: Tree) -> Measured:
    measured = grade_alone(plan, executor, seed)
    grade = measured.grade
    if landlock.NO_RENAMES in grade.feedback:
        raise CoralError(f"The seed cannot be graded. {landlock.NO_RENAMES}")
    if grade.feedback.startswith(JUDGE_FAILED):
        raise CoralError(f"The seed cannot be graded. {grade.feedback.splitlines()[0]}")
    if bare := _BARE_NUMBER.search(grade.feedback):
        raise UserError(f"The evaluator's {bare[0]}. Return {{'combined_score': the_number}}.")
    if NO_SUCH_METRIC in grade.feedback:
        absent = [name for name in plan.settings.grader.constraints if name not in grade.metrics]
        given = one_line(", ".join(grade.metrics), 300) or "none"
        if absent:
            raise UserError(f"grader.constraints bounds {absent[0]}, but the seed's metrics are: {given}.")
    folder = Path(plan.task.grader.options.get("seed", os.devnull))
    if not grade.score and (missing := list(_MISSING.finditer(grade.feedback))):
        cause = one_line(missing[-1][0].lstrip("| "), 300)
        mend = hint_for_ignored(missing[-1][0], folder, list(seed))
        raise CoralError(
            f"The seed cannot be graded: {cause}. {mend or 'Install or supply what is missing, then run again.'}"
        )
    if grade.status in ("crashed", "invalid") and plan.task.grader.kind == "openevolve":
        _check_evaluator(
            plan, executor.submit(Job(seed, wanted=frozenset([WHOSE_FAULT]), again=True)).result()
        )
    if grade.score is None and (hint := hint_for_ignored(grade.feedback, folder, list(seed))):
        grade = replace(grade, feedback=f"{hint}\n{grade.feedback}")
    return replace(measured, grade=grade)


def _check_evaluator(plan: Plan, watched: Grade) -> None:
    """An evaluator that fails without having opened the program would fail for any program."""
    if watched.feedback.endswith(f"\n{NEVER_READ}"):
        shown = cause_in(plan.redactor()(watched.feedback.removesuffix(NEVER_READ)), _LAST_WORDS)
        raise CoralError(
            f"The seed cannot be graded, since the evaluator fails before it reads the program: {shown.rstrip('.')}. "
            f"Mend {plan.task.grader.path} or what it needs, then run again."
        )
