"""Builds the grader for each kind of task."""

import site
import sys
from pathlib import Path

from coral_plugin.core.task import GraderSpec
from coral_plugin.grading.base import RunThenCheck
from coral_plugin.grading.candidate_process import load_module
from coral_plugin.grading.failures import SetupError
from coral_plugin.grading.job import Brief
from coral_plugin.grading.only_judged import OnlyJudged
from coral_plugin.grading.openevolve_grader import MOST_CALLS, OpenEvolveGrader


def load_grader(brief: Brief) -> RunThenCheck:
    spec = brief.task.grader
    if spec.kind == "openevolve" and brief.isolate:
        from coral_plugin.grading.isolation.grader import IsolatedGrader

        return IsolatedGrader(brief)
    if spec.kind == "openevolve":
        return OpenEvolveGrader(spec)
    if spec.options.get("only_judged"):
        return OnlyJudged(spec.args, brief.secret)
    if spec.kind == "run-then-check":
        return _run_then_check(spec)(spec.args, brief.secret)
    from coral_plugin.grading.command_grader import CommandGrader
    from coral_plugin.grading.setup import ready
    from coral_plugin.grading.task_grader import MitGrader

    return (CommandGrader if "command" in spec.options else MitGrader)(brief.task, ready(spec))


def _run_then_check(spec: GraderSpec) -> type[RunThenCheck]:
    path = Path(spec.path)
    if "setup" in spec.options:
        from coral_plugin.grading.setup import ready

        for setup in ready(spec).values():
            sys.path.insert(0, str(setup.packages))
            site.addsitedir(str(setup.packages))
    sys.path += [str(path.parent), *spec.public]
    sys.dont_write_bytecode |= not spec.built_in
    grader = getattr(load_module(path, "task_grader"), "Grader", None)
    if not isinstance(grader, type) or not issubclass(grader, RunThenCheck):
        raise SetupError(f"{path} must define `class Grader(RunThenCheck)`.")
    if grader.grade is RunThenCheck.grade:
        raise SetupError(f"{path}: the class Grader has no method `grade(self, candidate)`. Add it.")
    return grader


def time_allowed(spec: GraderSpec) -> float | None:
    """The most that one whole grading may take."""
    if spec.timeout and spec.kind == "openevolve":
        return spec.timeout * MOST_CALLS
    return spec.timeout
