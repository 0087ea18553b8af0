"""Keeps a run to the grader and the rules that it began with, across resumes."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coral_plugin.config.settings import GraderSettings, ScoreRules
from coral_plugin.config.yaml_file import merged
from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Tree
from coral_plugin.core.task import Task
from coral_plugin.evolve.config_file import ConfigFile, read_config
from coral_plugin.grading.pin import Digests, changed_grader, digests_of, first_change
from coral_plugin.plugins.plan import Plan
from coral_plugin.run.planning import found_again
from coral_plugin.store.run import StoredRun
from coral_plugin.store.writer import RecordWriter
from coral_plugin.tasks.finding import evaluator_spec
from coral_plugin.tasks.project import Project, is_path
from coral_plugin.tasks.task_folder import load_task_folder

RULES = (*ScoreRules.model_fields, "args", "repeats")
"""The settings under `grader:` that decide what a score means."""


def grader_digest(task: Task) -> str:
    return hashlib.sha256(Path(task.grader.path).read_bytes()).hexdigest()


@dataclass(frozen=True)
class Written:
    """The task and its config as the user's files have them."""

    project: Project
    config: ConfigFile

    def rules(self) -> dict[str, Any]:
        """Without those that flags give, which no edit of a file changes."""
        section = merged(
            self.project.settings.get("grader") or {}, self.config.section("coral").get("grader") or {}
        )
        return {name: section[name] for name in RULES if section.get(name) is not None}

    def meaning(self) -> dict[str, Any]:
        """All that these files say about what a score means. Paths are left out, since a project may be moved."""
        task = self.project.task
        args = {name: value for name, value in task.grader.args.items() if not is_path(name, value)}
        return {"rules": self.rules(), "direction": task.direction, "args": args}


def read_again(plan: Plan, run: StoredRun) -> Written:
    task, config = plan.task, plan.openevolve["config"]
    written = read_config(config if config and Path(config).exists() else None)
    if task.grader.kind == "openevolve":
        spec = replace(
            evaluator_spec(Path(task.grader.path), written), working_folder=task.grader.working_folder
        )
        seed = Path(found_again(run, run.record.get("seed_path", os.devnull)))
        return Written(Project(replace(task, grader=spec), seed), written)
    is_command = "command" in task.grader.options or "only_judged" in task.grader.options
    usual = task.grader.path if is_command else task.grader.working_folder
    source = usual if task.grader.built_in else found_again(run, run.record.get("task_path", usual))
    return Written(load_task_folder(Path(source), built_in=task.grader.built_in), written)


def remember(record: RecordWriter, plan: Plan, pin: Digests, written: Written) -> None:
    record.put("grader_digest", grader_digest(plan.task))
    record.put("grader_pin", pin)
    record.put("grader_meaning", as_json(written.meaning()))


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def pin_of(plan: Plan, run: StoredRun) -> Digests:
    """A run from before graders were pinned is held to what its grader imports now."""
    pin: Digests | None = run.record.get("grader_pin")
    return digests_of(plan.task.grader) if pin is None else pin


def with_stored_frozen_files(plan: Plan, base: Tree) -> Plan:
    """For grading stored attempts, which bring the frozen files that the run has kept.

    The user may since have edited a test or changed branch. Leaving an exported branch even deletes its benchmark.
    """
    grader = plan.task.grader
    if "frozen" not in grader.options:
        return plan
    only_on_disk = {
        name: digest
        for name, digest in grader.options["frozen"].items()
        if name not in base or hashlib.sha256(base[name].content).hexdigest() != digest
    }
    grader = replace(grader, options=grader.options | {"frozen": only_on_disk})
    return replace(plan, task=replace(plan.task, grader=grader))


def check_unchanged(plan: Plan, run: StoredRun) -> None:
    before, now = GraderSettings.model_validate(run.settings["grader"]), plan.settings.grader
    for name in RULES:
        if getattr(before, name) != getattr(now, name):
            raise UserError(
                f"grader.{name} cannot change within a run, since new scores could not be ranked with the old. "
                "`coral resume --regrade` accepts it."
            )
    if not plan.task.grader.built_in and (change := _change_in_files(plan, run)):
        raise UserError(str(changed_grader(change)))


def _change_in_files(plan: Plan, run: StoredRun) -> str:
    grader = plan.task.grader
    if run.record.get("grader_digest") != grader_digest(plan.task):
        return f"{grader.path} has changed"
    if change := first_change(Path(grader.path).parent, pin_of(plan, run)):
        return change
    if change := first_change(Path(grader.options.get("seed", "")), grader.options.get("frozen", {})):
        return f"The frozen file {change}"
    if (meaning := run.record.get("grader_meaning")) is None:
        return ""
    try:
        written = read_again(plan, run)
    except UserError:
        return ""  # The run has stored all that it needs of them.
    has_lost_config = plan.openevolve["config"] and not written.config.path
    is_same = meaning == as_json(written.meaning()) and _same_feedback(plan, written)
    if not has_lost_config and not is_same:
        return "What the task's file or the config says of grading has changed"
    return ""


def _same_feedback(plan: Plan, written: Written) -> bool:
    """A run from before `use_llm_feedback` was acted on has stored none, and goes on without."""
    before, now = (task.grader.options.get("llm_feedback", {}) for task in (plan.task, written.project.task))
    return not before or plan.settings.grader.judge is not None or before["weight"] == now.get("weight")
