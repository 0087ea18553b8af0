"""What a task folder or an OpenEvolve project gives a run."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from coral_plugin.config.settings import Settings
from coral_plugin.core.errors import UserError
from coral_plugin.core.task import Task
from coral_plugin.tasks.data import with_data
from coral_plugin.tasks.helpers import with_helpers


@dataclass(frozen=True)
class Project:
    task: Task
    seed: Path
    """A folder, or the one file of an OpenEvolve project."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Its own `coral:` settings, which a config and flags override."""
    warnings: tuple[str, ...] = ()
    references_need: tuple[str, ...] = ()
    """Grader arguments without which scores cannot be set beside the references."""
    with_data: str = ""
    without_data: str = ""
    """What the description goes on to say, where `grader.args.data` is given and where it is not."""
    opens_data: bool = False

    def task_under(self, settings: Settings) -> Task:
        """The task with the user's `grader:` settings applied."""
        chosen, grader = settings.grader, self.task.grader
        given = with_absolute_paths(chosen.args, Path.cwd(), "grader.args")
        args = grader.args | given
        grader = replace(
            grader,
            args=args,
            hidden=grader.hidden + [value for key, value in given.items() if is_path(key, value)],
            timeout=grader.timeout if chosen.timeout is None else chosen.timeout or None,
            workers=chosen.workers or grader.workers,
            deterministic=grader.deterministic if chosen.deterministic is None else chosen.deterministic,
        )
        if self.opens_data and (path := args.get("data")):
            hidden = [other for other in grader.hidden if other != path]
            grader = replace(grader, hidden=hidden, options=grader.options | {"open_data": path})
        grader = with_helpers(grader, settings.files, self.seed, settings.hide)
        comparable = all(args.get(name) for name in self.references_need)
        about_data = self.with_data if args.get("data") else self.without_data
        return replace(
            self.task,
            description=f"{self.task.description}\n\n{about_data}".strip(),
            grader=with_data(grader, settings.data, self.seed, self.task.program),
            references=self.task.references if comparable else {},
        )


def is_path(key: str, value: Any) -> bool:
    return bool(value) and isinstance(value, str) and (key == "data" or key.endswith(("_path", "_folder")))


def with_absolute_paths(args: dict[str, Any], base: Path, source: str) -> dict[str, Any]:
    result = dict(args)
    for key, value in args.items():
        if is_path(key, value):
            path = (base / Path(value).expanduser()).resolve()
            if not path.exists():
                raise UserError(f"{source}.{key}: {path} does not exist. Give the path of the data.")
            result[key] = str(path)
    return result


def copies_of(path: Path) -> list[str]:
    """A file or folder, and the places where its text could be read again: bytecode and git history."""
    histories = [folder / ".git" for folder in path.parents]
    bytecode = path.parent.glob(f"__pycache__/{path.stem}.*.pyc")
    return [str(found) for found in (path, *histories, *bytecode) if found.exists()]
