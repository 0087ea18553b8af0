"""Reads a task folder: `task.yaml`, `seed/` and a grader."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from coral_plugin.config.project import Project, copies_of, with_absolute_paths
from coral_plugin.config.section import Count, Seconds, Section, checked
from coral_plugin.config.yaml_file import read_yaml
from coral_plugin.core.errors import UserError
from coral_plugin.core.scores import Direction
from coral_plugin.core.task import GraderSpec, Task


class _About(Section):
    name: str = ""
    description: str = ""
    tips: str = ""
    program: str = "initial_program.py"
    references: dict[str, float] = Field(default_factory=dict)
    references_need: list[str] = Field(default_factory=list)


class _Parallel(Section):
    max_workers: Count | None = None


class _Grader(Section):
    timeout: Seconds = 300.0
    direction: Annotated[
        Direction, BeforeValidator(lambda v: str(v).strip().lower().replace("ise", "ize"))
    ] = "maximize"
    deterministic: bool = False
    args: dict[str, Any] = Field(default_factory=dict)
    parallel: _Parallel = _Parallel()


class _TaskFile(Section):
    task: _About = _About()
    grader: _Grader = _Grader()
    coral: dict[str, Any] = Field(default_factory=dict)


def load_task_folder(folder: Path, *, built_in: bool = False) -> Project:
    folder = folder.resolve()
    source = folder / "task.yaml"
    written = checked(_TaskFile, read_yaml(source), str(source))
    about, grader = written.task, written.grader
    for needed in ("seed", "eval/grader.py"):
        if not (folder / needed).exists():
            raise UserError(f"{folder} has no {needed}. `coral init` shows what a task folder holds.")
    spec = GraderSpec(
        kind="run-then-check",
        path=str(folder / "eval/grader.py"),
        timeout=grader.timeout or None,
        args=with_absolute_paths(grader.args, folder, f"{source}: grader.args"),
        hidden=copies_of(folder / "eval"),
        public=[str(public) for public in [folder / "public"] if public.is_dir()],
        working_folder=str(folder),
        deterministic=grader.deterministic,
        workers=grader.parallel.max_workers,
        built_in=built_in,
    )
    task = Task(
        name=about.name or folder.name,
        description=about.description.strip(),
        tips=about.tips.strip(),
        program=about.program,
        direction=grader.direction,
        references=about.references,
        grader=spec,
    )
    return Project(task, folder / "seed", written.coral, references_need=tuple(about.references_need))
