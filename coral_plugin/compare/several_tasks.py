"""A comparison on several tasks: a list of them, and an ordinary comparison's folder for each."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from coral_plugin.compare.arms import Arm, TaskChoice
from coral_plugin.compare.folder import PLAN_FILE, folder_for, has_plan, write_durably, write_plan
from coral_plugin.compare.run import Comparison, new_comparison, stored_comparison, taken
from coral_plugin.config.yaml_file import merged
from coral_plugin.core.errors import UserError
from coral_plugin.run.planning import Request, read_request
from coral_plugin.store.out_of_sight import hide_from_git

TASKS_FILE = "tasks.json"
MOST_TASKS = 200
_FORMAT = "coral comparison of tasks 1"
_OUR_FILES = (
    *(PLAN_FILE, TASKS_FILE, "comparison.json", "plots.html"),
    *("runs.csv", "arms.csv", "differences.csv", "curves.csv", "tasks.csv", "overall.csv"),
)


@dataclass(frozen=True)
class Comparisons:
    """Every task and arm has been checked, and nothing has been written."""

    folder: Path
    each: list[Comparison]
    inner: dict[str, str] = field(default_factory=dict)
    """The name of each task's folder, by the task's name or path. Empty if there is one task."""

    @contextlib.contextmanager
    def stored(self) -> Iterator[None]:
        """Hold the folders for this process alone, and store the plans."""
        with contextlib.ExitStack() as held:
            if self.inner:
                held.enter_context(taken(self.folder))
                write_durably(self.folder / TASKS_FILE, {"format": _FORMAT, "tasks": self.inner})
                hide_from_git(self.folder, _OUR_FILES)
            for comparison in self.each:
                held.enter_context(taken(comparison.folder))
                write_plan(comparison.folder, comparison.plan)
                hide_from_git(comparison.folder, _OUR_FILES)
            yield


def has_tasks(folder: Path) -> bool:
    try:
        with (folder / TASKS_FILE).open("rb") as file:
            return _FORMAT.encode() in file.read(100)
    except OSError:
        return False


def task_folders(folder: Path) -> dict[str, str]:
    path = folder / TASKS_FILE
    try:
        return {task: Path(name).name for task, name in json.loads(path.read_bytes())["tasks"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is damaged ({error}). Each task's folder beside it is still a comparison of its own."
        ) from error


def planned_folders(folder: Path) -> list[Path]:
    planned = [folder / name for name in task_folders(folder).values()]
    if lost := [path for path in planned if not has_plan(path)]:
        raise UserError(f"{lost[0]} has lost its plan. Give the command that began the comparison again.")
    return planned


def new_comparisons(
    folder: Path, shared: Request, tasks: Sequence[TaskChoice], arms: Sequence[Arm], seeds: Sequence[int]
) -> Comparisons:
    """If the folder holds such a comparison, this one must be the same, or add tasks, arms or seeds to it."""
    if len(tasks) > MOST_TASKS:
        raise UserError(f"A comparison takes at most {MOST_TASKS} tasks, not {len(tasks):,}.")
    old = task_folders(folder) if has_tasks(folder) else {}
    if not old and folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise UserError(
            f"{folder} is in use, and is not a comparison on several tasks. Choose a new folder for --output."
        )
    keys = [
        str(path.resolve()) if (path := Path(each.task).expanduser()).exists() else each.task
        for each in tasks
    ]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise UserError(f"The task {twice[0]} is given twice, and would count double. Give it once.")
    if dropped := [key for key in old if key not in keys]:
        raise UserError(
            f"{folder} also compares on {dropped[0]}, and no run is dropped. Choose another --output, "
            f"or continue it as it was: coral compare --output {folder}"
        )
    inner, each = dict(old), []
    for key, choice in zip(keys, tasks, strict=True):
        request = replace(shared, task=key, overrides=merged(shared.overrides, choice.settings()))
        try:
            inner[key] = inner.get(key) or folder_for(_name_of(request), set(inner.values()))
            each.append(new_comparison(folder / inner[key], request, arms, seeds, choice.target))
        except UserError as error:
            raise UserError(f"The task {choice.task}: {error}") from error
    return Comparisons(folder, each, inner)


def _name_of(request: Request) -> str:
    project, _, settings, _ = read_request(request)
    return project.task_under(settings).name


def stored_comparisons(folder: Path) -> Comparisons:
    each = [stored_comparison(path, target=None) for path in planned_folders(folder)]
    return Comparisons(folder, each, task_folders(folder))
