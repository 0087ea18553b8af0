"""Finds the task: an OpenEvolve project, a task folder, a Frontier-CS problem, or a task that a plugin offers."""

import os
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Tree
from coral_plugin.core.task import GraderSpec, Task
from coral_plugin.evolve.config_file import ConfigFile
from coral_plugin.evolve.llm_feedback import llm_feedback_options
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.registry import Plugins, pick
from coral_plugin.tasks.helpers import helper_files
from coral_plugin.tasks.program_file import program_file
from coral_plugin.tasks.project import Project, copies_of
from coral_plugin.tasks.seed import folder_seed
from coral_plugin.tasks.tailoring import tailored
from coral_plugin.tasks.task_folder import load_task_folder

_DEFAULT_THRESHOLDS = [0.5, 0.75, 0.9]
_FRONTIER_CS = "frontier_cs"
"""The name by which a stored run finds the grader of Frontier-CS problems again."""
_NO_DESCRIPTION = "Improve the program's score. Its code and the grader's feedback show what it must do."


def existing_file(path: str, kind: str) -> Path:
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        raise UserError(
            f"The {kind} {path} {'is not a file' if file.exists() else 'does not exist'}. Check the path."
        )
    return file


def evaluator_spec(grader: Path, config: ConfigFile) -> GraderSpec:
    evaluation = config.section("evaluator")
    cascades = evaluation.get("cascade_evaluation", True)
    judged = {"llm_feedback": llm_feedback_options(config)} if evaluation.get("use_llm_feedback") else {}
    return GraderSpec(
        kind="openevolve",
        path=str(grader),
        timeout=evaluation.get("timeout", 300) or None,
        args=evaluation.get("evaluator_args", {}),
        options={
            "cascade_thresholds": evaluation.get("cascade_thresholds", _DEFAULT_THRESHOLDS)
            if cascades
            else None,
            "feature_dimensions": config.population().get("feature_dimensions", ["complexity", "diversity"]),
            "artifacts": evaluation.get("enable_artifacts", True),
            **judged,
        },
        hidden=copies_of(grader.resolve()),
        public=[str(grader.parent)],
        working_folder=os.getcwd(),
        workers=max(1, evaluation.get("parallel_evaluations", 1)),
    )


def openevolve_project(program: str, evaluator: str, config: ConfigFile) -> Project:
    seed, grader = existing_file(program, "program"), existing_file(evaluator, "evaluator")
    task = Task(
        name=seed.resolve().parent.name or seed.stem,
        description=config.description() or _NO_DESCRIPTION,
        program=seed.name,
        grader=evaluator_spec(grader, config),
        enforce_evolve_blocks=config.written.get("enforce_evolve_blocks", False),
    )
    memory = config.section("evaluator").get("memory_limit_mb")
    return Project(task, seed, {"limits": {"memory_mb": memory}} if memory else {})


def task_project(name: str, plugins: Plugins) -> Project:
    path = Path(name).expanduser()
    if (path.is_file() and path.suffix in (".yaml", ".yml")) or (path / "task.yaml").is_file():
        return load_task_folder(path)
    offered = plugins.tasks()
    if name not in offered and _is_frontier_cs_problem(path):
        return _frontier_cs({"data": str(path.resolve())})
    if name == _FRONTIER_CS:
        return _frontier_cs({})
    if name not in offered and (os.sep in name or path.exists()):
        raise UserError(f"{name} is not a task folder: it has no task.yaml. `coral init` makes one.")
    return tailored(load_task_folder(pick(offered, name, "task"), built_in=True))


def _is_frontier_cs_problem(folder: Path) -> bool:
    """Any two of its parts, so that a missing third is named."""
    return sum((folder / part).exists() for part in ("statement.txt", "config.yaml", "testdata")) >= 2


def _frontier_cs(args: dict[str, str]) -> Project:
    source = Path(str(files("coral_graders") / _FRONTIER_CS / "every_problem.yaml"))
    project = tailored(load_task_folder(source, built_in=True))
    return replace(project, task=replace(project.task, grader=replace(project.task.grader, args=args)))


def seed_of(project: Project, plan: Plan) -> Tree:
    limits = plan.settings.limits
    if project.seed.is_dir():
        return folder_seed(replace(project, task=plan.task), limits.workspace_mb, limits.workspace_files)
    helpers = helper_files(plan.task.grader, project.seed.parent, limits.workspace_mb, limits.workspace_files)
    return helpers | {project.task.program: program_file(project.seed, limits.workspace_mb)}
