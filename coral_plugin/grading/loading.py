"""Builds the grader for each kind of task."""

import sys
from pathlib import Path

from coral_plugin.core.task import GraderSpec
from coral_plugin.grading.base import RunThenCheck
from coral_plugin.grading.failures import SetupError
from coral_plugin.grading.inside import load_module
from coral_plugin.grading.job import Brief
from coral_plugin.grading.openevolve_grader import MOST_CALLS, OpenEvolveGrader


def load_grader(brief: Brief) -> RunThenCheck:
    spec = brief.task.grader
    if spec.kind == "openevolve":
        return OpenEvolveGrader(spec)
    path = Path(spec.path)
    sys.path += [str(path.parent), *spec.public]
    grader = getattr(load_module(path, "task_grader"), "Grader", None)
    if not isinstance(grader, type) or not issubclass(grader, RunThenCheck):
        raise SetupError(f"{path} must define `class Grader(RunThenCheck)`.")
    return grader(spec.args, brief.secret)


def time_allowed(spec: GraderSpec) -> float | None:
    """The most that one whole grading may take."""
    if spec.timeout and spec.kind == "openevolve":
        return spec.timeout * MOST_CALLS
    return spec.timeout
