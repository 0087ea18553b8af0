"""Makes an OpenEvolve project of a call's arguments.

What was given as text or as an object is kept in `OUTPUT.project`, so that `coral resume`, `audit` and `explain` work
later. It cannot lie in the run folder, which is hidden from the grader.
"""

import contextlib
import itertools
import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from coral_plugin.core.errors import UserError
from coral_plugin.library import carried
from coral_plugin.library.arguments import DEFAULT_PARENT
from coral_plugin.library.config_object import as_written, is_path, keys_to_variables
from coral_plugin.sandbox.scratch import remove_tree
from coral_plugin.store.layout import is_run
from coral_plugin.store.out_of_sight import hide_from_git

_FIRST_DEFINITION = re.compile(r"EVOLVE-BLOCK-START.*?\b(?:def|class) (\w{1,60})", re.DOTALL)
_LOOKS_LIKE_A_PATH = re.compile(r"[\w ./~-]+\.[A-Za-z]\w{0,4}")


@dataclass
class ProjectFiles:
    folder: Path
    options: list[str] = field(default_factory=list)
    """For the command."""
    variables: dict[str, str] = field(default_factory=dict)
    task: str = "program"
    """The folder of the program and the evaluator. Its name is the task's, which agents and `--from` go by."""
    hidden: list[str] = field(default_factory=list)
    """Where else the evaluator could be read, such as the caller's own source files."""

    def write(self, name: str, text: str) -> str:
        """Never over another text, which a stored run may depend on."""
        path = self.folder / name
        if path.exists() and path.read_bytes() != text.encode():
            raise UserError(
                f"The output_dir holds another run, whose {path.name} differs from this call's. `coral resume` "
                "continues it as it was. Or choose another output_dir, and give this one as from_runs."
            )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            hide_from_git(self.folder)
        except OSError as error:
            raise UserError(
                f"{path} cannot be written: {error.strerror}. Give another output_dir."
            ) from error
        return str(path)


@contextlib.contextmanager
def written_project(
    output: Path, program: Any, evaluator: Any, config: Any, description: str | None
) -> Iterator[ProjectFiles]:
    project = ProjectFiles(_folder_beside(output))
    is_new = not project.folder.exists()
    # A cell that is run again has left a copy of the same evaluator beside its earlier run.
    earlier = {*output.parent.glob("*.project"), *Path(DEFAULT_PARENT).resolve().glob("*.project")}
    project.hidden += sorted(str(folder) for folder in earlier - {project.folder})
    try:
        suffix = _add_config(project, config, description)
        if (program, evaluator) != (None, None):
            project.variables["PYTHONPATH"] = os.pathsep.join(carried.own_import_paths())
            project.options += [_program_path(project, program, suffix), _evaluator_path(project, evaluator)]
        yield project
    finally:
        if is_new and not (output.is_dir() and any(output.glob("*/*"))):
            remove_tree(project.folder)


def _folder_beside(output: Path) -> Path:
    """A new run leaves an earlier one's alone, since that run may have been moved and not removed."""
    numbers = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
    folders = (output.with_name(f"{output.name}{number}.project") for number in numbers)
    latest = next(folders)
    if not latest.exists():
        return latest
    while (following := next(folders)).exists():
        latest = following
    return latest if is_run(output) else following


def _add_config(project: ProjectFiles, config: Any, description: str | None) -> str:
    """Returns the ending for a program that is given as text."""
    written = as_written(config)
    suffix = str(written.pop("file_suffix", None) or ".py")
    if is_path(config) and description is None:
        project.options.append(f"--config={os.fspath(config)}")
    elif written or description:
        if description:
            written["prompt"] = (written.get("prompt") or {}) | {"system_message": description}
        project.variables |= keys_to_variables(written)
        project.hidden += [os.path.abspath(config)] if is_path(config) else []
        text = yaml.safe_dump(written, allow_unicode=True)
        project.options.append(f"--config={project.write('config.yaml', text)}")
    return suffix


def _as_path(given: Any) -> str | None:
    """A missing file is an error, where OpenEvolve would take its name for the program."""
    is_named = isinstance(given, str) and (os.path.exists(given) or _LOOKS_LIKE_A_PATH.fullmatch(given))
    return os.path.abspath(os.path.expanduser(given)) if is_named or isinstance(given, os.PathLike) else None


def _program_path(project: ProjectFiles, program: Any, suffix: str) -> str:
    if path := _as_path(program):
        return path
    if isinstance(program, list | tuple) and all(isinstance(line, str) for line in program):
        program = "\n".join(line.rstrip("\r\n") for line in program)
    if not isinstance(program, str):
        raise UserError(
            f"initial_program must be a path, text or a list of lines, not {type(program).__name__}."
        )
    if not (text := textwrap.dedent(program).strip("\n")).strip():
        raise UserError("initial_program is empty. Give the code to start from.")
    if suffix == ".py" and "EVOLVE-BLOCK-START" not in text:
        text = f"# EVOLVE-BLOCK-START\n{text}\n# EVOLVE-BLOCK-END"
    if named := _FIRST_DEFINITION.search(text):
        project.task = named[1]
    return project.write(f"{project.task}/program{suffix}", f"{text}\n")


def _evaluator_path(project: ProjectFiles, evaluator: Any) -> str:
    if callable(evaluator):
        project.hidden += carried.source_files(evaluator)
        return project.write(f"{project.task}/evaluator.py", carried.as_module(evaluator))
    if path := _as_path(evaluator):
        return path
    if not isinstance(evaluator, str) or "def evaluate" not in evaluator:
        raise UserError("evaluator must be a function, a path, or text that defines evaluate(program_path).")
    return project.write(f"{project.task}/evaluator.py", textwrap.dedent(evaluator))
