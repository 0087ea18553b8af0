"""Grades with an MIT CORAL `TaskGrader`, which runs the candidate itself and so shares its confinement."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coral_plugin.core.task import Task
from coral_plugin.core.text import one_line, quote_candidate
from coral_plugin.grading.base import RunThenCheck, Score
from coral_plugin.grading.candidate import Candidate
from coral_plugin.grading.failures import Crashed, Invalid, SetupError, TimedOut
from coral_plugin.grading.import_folders import package_folders
from coral_plugin.grading.setup_folder import Setup
from coral_plugin.sandbox.environment import path_with_ours

_CALLS = "coral_plugin.grading.task_grader_calls"
_LARGEST_COPY = 1 << 20


class FolderGrader(RunThenCheck):
    """What the graders that share a process with the candidate have in common, in a task folder."""

    preload: tuple[str, ...] = ()

    def __init__(self, task: Task, setups: Mapping[str, Setup]) -> None:
        super().__init__(task.grader.args, 0)
        self.task, self.options, self.setups = task, task.grader.options, setups

    def python(self, *preferred: str) -> str:
        found = [self.setups[name].venv / "bin/python" for name in preferred if name in self.setups]
        return str(found[0]) if found else sys.executable

    def environment(self, workspace: Path) -> dict[str, str]:
        programs = [str(setup.venv / "bin") for setup in reversed(list(self.setups.values()))]
        path = [*programs, path_with_ours(os.environ, first=False)]
        own = package_folders(workspace)
        public = [folder for folder in self.task.grader.public if Path(folder).name == "public"]
        return {
            "PATH": os.pathsep.join(path),
            "PYTHONPATH": os.pathsep.join(filter(None, [*own, *public, os.environ.get("PYTHONPATH")])),
            # `uv run` would otherwise install the candidate's dependencies, on its clock.
            "UV_NO_SYNC": "1",
            "UV_PROJECT_ENVIRONMENT": str(Path(self.python("workspace", "grader")).parents[1]),
        }


class MitGrader(FolderGrader):
    preload = (_CALLS,)

    def grade(self, candidate: Candidate) -> Score:
        order = self._order(*self._lay_out(candidate.folder))
        with candidate.start(import_program=False) as session:
            if fault := session.call(f"{_CALLS}:load", order):
                raise SetupError(f"The grader {self.task.grader.path} failed to load: {one_line(fault, 400)}")
            result = session.call(f"{_CALLS}:evaluate")
        if not isinstance(result, dict):
            raise Invalid("The grader's result was damaged on its way back.")

        def quoted(key: str) -> str:
            text = str(result.get(key, "")).replace(f"{order['codebase_path']}/", "")
            return quote_candidate(text, 1 << 20, "Grader")

        if "timeout" in result:
            raise TimedOut(one_line(str(result["timeout"])))
        if "raised" in result:
            raise Crashed(f"The grader raised an error.\n{quoted('raised')}")
        if not isinstance(result.get("score"), float):
            raise Invalid(f"The grader gave no score.\n{quoted('feedback')}")
        return Score(result["score"], dict(result["metrics"]), quoted("feedback"))

    def _lay_out(self, folder: Path) -> tuple[Path, Path]:
        """Each grading has private files of its own, so that none can change them for the next."""
        workspace, private = folder / "workspace", folder / ".coral/private"
        moved = folder.rename(folder.with_name("moving"))
        private.mkdir(parents=True)
        moved.rename(workspace)
        for source in map(Path, self.options["private"]):
            if source.is_dir():
                skipped = shutil.ignore_patterns("__pycache__")
                shutil.copytree(source, private / source.name, False, skipped, _copy_or_link, True, True)
            else:
                _copy_or_link(str(source), str(private / source.name))
        return workspace, private

    def _order(self, workspace: Path, private: Path) -> dict[str, Any]:
        task, timeout = self.task, self.task.grader.timeout or 0
        is_project = (workspace / "pyproject.toml").is_file()
        return {
            "config": {
                "entrypoint": self.options.get("entrypoint", ""),
                "timeout": int(timeout) if timeout == int(timeout) else timeout,
                "args": self.args,
                "private": self.options["private"],
                "direction": task.direction,
            },
            "task": {"id": task.name, "name": task.name, "description": task.description},
            "import_root": self.options.get("import_root"),
            "codebase_path": str(workspace),
            "private_dir": str(private),
            "packages": [str(setup.packages) for setup in self.setups.values()],
            "python": self.python("grader", "workspace"),
            "candidate_python": self.python(*["workspace"] * is_project, "grader", "workspace"),
            "env": self.environment(workspace),
        }


def _copy_or_link(source: str, target: str) -> None:
    """Large data is linked. The sandbox keeps the original from being written."""
    if os.path.getsize(source) > _LARGEST_COPY:
        os.symlink(source, target)
    else:
        shutil.copy(source, target)
