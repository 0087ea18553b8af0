"""Holds one warm grader and turns jobs into grades."""

import contextlib
import errno
import math
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from coral_plugin.core.records import Grade
from coral_plugin.core.text import clip, one_line, printable, quote_candidate
from coral_plugin.grading import leavings
from coral_plugin.grading.base import RunThenCheck, Score
from coral_plugin.grading.candidate import Candidate, Surroundings
from coral_plugin.grading.command_grader import CommandGrader
from coral_plugin.grading.failures import CandidateFailure, Invalid, SetupError
from coral_plugin.grading.gates import pass_gates
from coral_plugin.grading.import_folders import OWN_FOLDERS, helper_folders
from coral_plugin.grading.job import Brief, Job
from coral_plugin.grading.loading import load_grader, time_allowed
from coral_plugin.grading.process import Template
from coral_plugin.grading.task_grader import FolderGrader
from coral_plugin.grading.work_folder import WorkFolder
from coral_plugin.sandbox import environment, landlock
from coral_plugin.sandbox.confine import can_mount
from coral_plugin.sandbox.scratch import remove_tree

MAX_METRICS = 200
_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE)
_REFUSED = re.compile(r"Permission denied|Read-only file system|Operation not permitted")
_CROSS_DEVICE = re.compile(r"cross-device|EXDEV|CrossesDevices", re.I)
_SANDBOX_HINT = (
    "If the sandbox refused this, the settings allow.write, allow.read and allow.network can permit it."
)


class Checker:
    def __init__(self, brief: Brief, scratch: Path) -> None:
        self._brief, self._scratch = brief, scratch
        self._isolated = brief.task.grader.kind == "run-then-check"
        # Without mounts, hiding our scratch stops new files in the system's temporary folder.
        self._own_temporary_folder = self._isolated or not can_mount()
        self._grader = load_grader(brief)
        self._work = WorkFolder(scratch / "spare")
        self._template = Template(self._grader.preload, self._candidate_environment())
        self._grader.prepare()
        self._template.wait_until_warm()

    def _candidate_environment(self) -> dict[str, str]:
        if not self._isolated:
            return environment.with_our_python(os.environ)
        passed = {name: os.environ[name] for name in self._brief.passed_env if name in os.environ}
        return environment.minimal() | passed

    def grade(self, job: Job) -> Grade:
        scratch = Path(tempfile.mkdtemp(prefix="", dir=self._scratch))
        try:
            candidate = self._candidate(job, scratch)
            started = time.monotonic()
            try:
                grade = self._verdict(job, candidate)
            finally:
                candidate._close()
            grade = self._with_leavings(grade, job, candidate, scratch)
            feedback = self._tidy(grade.feedback, candidate)
            if not grade.score and self._brief.policy.enforce:
                feedback = _with_sandbox_hint(feedback, grade)
            return replace(grade, feedback=feedback, seconds=time.monotonic() - started)
        finally:
            self._work.put_away(scratch / "work")
            remove_tree(scratch)

    def _with_leavings(self, grade: Grade, job: Job, candidate: Candidate, scratch: Path) -> Grade:
        brief = self._brief
        if job.mode == "test" and grade.status == "scored" and not brief.test_command:
            said = quote_candidate(candidate._printed().decode(errors="replace"))
            return replace(grade, feedback=f"{grade.feedback}\n{said}")
        if job.mode != "grade" or job.again:
            return grade
        folders = [*candidate._artifact_folders]
        if brief.artifacts_folder:
            folders.append(candidate.folder / brief.artifacts_folder)
        return replace(
            grade, artifacts=leavings.collect(candidate._printed(), folders, scratch, brief.artifacts_mb)
        )

    def _candidate(self, job: Job, scratch: Path) -> Candidate:
        task, folder = self._brief.task, scratch / "work"
        self._work.lay_out(folder, job.tree, task.grader.data)
        is_bare_test = job.mode == "test" and not self._brief.test_command
        # A gate runs the candidate's code too, so it must not undo the candidate's isolation.
        is_kept_out = is_bare_test or (job.mode == "gates" and self._brief.isolate)
        surroundings = Surroundings(
            template=self._template,
            policy=self._brief.policy.hiding(self._brief.unseen if is_kept_out else ()),
            scratch=scratch,
            timeout=time_allowed(task.grader),
            output_mb=self._brief.output_mb,
            import_first=helper_folders(task.grader, folder),
            working_folder=None if self._isolated else task.grader.working_folder,
            own_temporary_folder=self._own_temporary_folder,
            env=self._search_path(folder),
            own_modules=task.grader.helpers.own_modules,
        )
        return Candidate(folder, task.program, job.wanted, surroundings)

    def _search_path(self, workspace: Path) -> dict[str, str]:
        """For a Python that the grading starts, which must find what the grading's own process finds."""
        grader = self._brief.task.grader
        if self._isolated and grader.public:
            return {"PYTHONPATH": os.pathsep.join(grader.public)}
        if grader.helpers.imported or OWN_FOLDERS in grader.options:
            paths = [*helper_folders(grader, workspace), os.environ.get("PYTHONPATH")]
            return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        return {}

    def _verdict(self, job: Job, candidate: Candidate) -> Grade:
        try:
            if job.mode == "gates":
                return self._gates(candidate)
            if job.mode == "test" and (
                self._brief.test_command or type(self._grader).test is RunThenCheck.test
            ):
                return self._plain_test(candidate)
            score = getattr(self._grader, job.mode)(candidate)
            candidate._check_peak_memory()
            return _scored(score)
        except CandidateFailure as failure:
            return Grade(failure.status, feedback=str(failure))
        except MemoryError:
            # In the system's words, by which the run knows a shortage.
            cause = os.strerror(errno.ENOMEM)
            return Grade("invalid", feedback=f"The grader could not check this result: {cause}.")
        except Exception as error:
            if isinstance(error, SetupError) or getattr(error, "errno", None) in _MACHINE_FAULTS:
                raise
            # An answer of a shape that the grader did not expect. The traceback would show its source.
            with contextlib.suppress(OSError):
                print(printable(traceback.format_exc()), file=sys.stderr)
            words = quote_candidate(f"{type(error).__name__}: {error}", source="Grader")
            return Grade("invalid", feedback=f"The grader could not check this result.\n{words}")

    def _gates(self, candidate: Candidate) -> Grade:
        grader, spec, gates = self._grader, self._brief.task.grader, self._brief.gates
        if isinstance(grader, CommandGrader):
            grader.restore_frozen(candidate.folder)
        if isinstance(grader, FolderGrader):
            settings = grader.environment(candidate.folder)
        else:
            imports = [
                str(candidate.folder),
                *helper_folders(spec, candidate.folder),
                os.environ.get("PYTHONPATH"),
            ]
            settings = {"PYTHONPATH": os.pathsep.join(filter(None, imports))}
        home = Path(spec.path).parent if spec.kind == "openevolve" else spec.working_folder
        pass_gates(candidate, gates, settings | {"CORAL_TASK": str(home), "CORAL_PROGRAM": candidate.program})
        return Grade("scored", feedback="The gate passed." if len(gates) == 1 else "The gates passed.")

    def _plain_test(self, candidate: Candidate) -> Grade:
        """`coral test` where the grader has no public check."""
        if command := self._brief.test_command:
            argv = ["sh", "-c", f'cd "$0" && exec 1>&2 && {command}', str(candidate.folder)]
            said = candidate.run(argv, writable=True).stderr.decode(errors="replace")
            return Grade("scored", feedback=f"The test command passed.\n{quote_candidate(said)}")
        if self._brief.gates:
            return Grade("scored")
        if not candidate.program.endswith(".py"):
            return Grade("scored", feedback="This task has no public check, so nothing was tested.")
        if self._brief.task.grader.kind == "task-grader":
            # Such a program is often a script, which an import would run whole.
            program = str(candidate.folder / candidate.program)
            candidate.run([sys.executable, "-I", "-m", "py_compile", program], writable=True)
            return Grade("scored", feedback=f"This task has no public check. {candidate.program} compiles.")
        candidate.start().close()
        return Grade(
            "scored", feedback=f"This task has no public check. {candidate.program} imports without error."
        )

    def _tidy(self, feedback: str, candidate: Candidate) -> str:
        text = re.sub(r"candidate_[0-9a-f]{8}\b", lambda _: Path(candidate.program).stem, feedback)
        text = printable(text.replace(f"{candidate.folder}/", "")).strip()
        short = clip(text, self._brief.feedback_chars)
        if short != text:
            # The cut may fall inside a quoted line, whose rest must stay marked.
            short = re.sub(r"(?m)^(\[[\d,]+ characters left out\]\n)", r"\1| ", short)
        return short

    def close(self) -> None:
        self._template.close()


def _with_sandbox_hint(feedback: str, grade: Grade) -> str:
    if landlock.abi() == landlock.NO_RENAMES_ABI and _CROSS_DEVICE.search(feedback):
        return f"{landlock.NO_RENAMES}\n{feedback}"
    is_refused = grade.status != "scored" and _REFUSED.search(feedback)
    return f"{feedback}\n{_SANDBOX_HINT}" if is_refused else feedback


def _scored(score: Score | float) -> Grade:
    score = score if isinstance(score, Score) else Score(score)
    if not math.isfinite(score.value):
        raise Invalid(f"The score is {score.value}, which is not a finite number.\n{score.feedback}")
    picture = score.picture.to_json() if score.picture else None
    return Grade(
        "scored", float(score.value), _metrics(score.metrics), score.feedback, 0.0, picture, dict(score.files)
    )


def _metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Only what strict JSON can hold."""

    def simple(value: Any) -> Any:
        value = value.item() if getattr(value, "ndim", None) == 0 else value
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            return value if abs(value) <= sys.float_info.max else None
        return one_line(str(value), 500)

    return {one_line(str(name), 100): simple(value) for name, value in list(metrics.items())[:MAX_METRICS]}
