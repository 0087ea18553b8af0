"""The comparisons that a folder holds: one for each task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coral_plugin.compare.load import arms_by_task
from coral_plugin.compare.result import compared, comparison_of
from coral_plugin.compare.several_tasks import has_tasks, planned_folders
from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line
from coral_plugin.dashboard.privacy import Censor

_OF_A_RUN = ("seed", "best", "evaluations", "state")

Document = dict[str, Any]


def comparisons(root: Path, keys: Mapping[str, str]) -> dict[str, Document]:
    """The task with the most runs is under the empty name. Where there are several, each is under its own too.

    `keys` has each run's key by its folder.
    """
    try:
        results = _results(root)
    except UserError as error:
        return {"": {"arms": [], "notes": [_without_root(str(error), root)]}}
    named: dict[str, Document] = {}
    for result in sorted(results, key=_runs_counted, reverse=True):
        task = Censor([])(one_line(result["task"] or result.get("folder", "no run yet")))
        rivals = sum(each["task"] == result["task"] for each in named.values() if each["task"])
        named[f"{task} (grader {rivals + 1})" if rivals else task] = result
    tasks = [{"name": name, "runs": _runs_counted(result)} for name, result in named.items()]
    shown = {
        name: _for_a_page(result, root, keys) | {"tasks": tasks, "chosen": name}
        for name, result in named.items()
    }
    return {"": next(iter(shown.values())), **(shown if len(shown) > 1 else {})}


def _results(root: Path) -> list[Document]:
    if has_tasks(root):
        return [comparison_of(folder) | {"folder": folder.name} for folder in planned_folders(root)]
    return [compared(arms) for arms in arms_by_task(root)]


def _runs_counted(result: Document) -> int:
    return sum(len(arm["runs"]) for arm in result["arms"])


def _without_root(text: str, root: Path) -> str:
    return text.replace(f"{root}/", "").replace(str(root), root.name)


def _for_a_page(result: Document, root: Path, keys: Mapping[str, str]) -> Document:
    """A page may be sent on, so a run is named by its key and never by its folder."""

    def listed(run: Document) -> Document:
        return {name: run[name] for name in _OF_A_RUN} | {"key": keys.get(run["folder"])}

    shown = {
        "arms": [arm | {"runs": [listed(run) for run in arm["runs"]]} for arm in result["arms"]],
        "unreadable": [{"key": keys.get(run["folder"])} for run in result["unreadable"]],
        "notes": [_without_root(note, root) for note in result["notes"]],
    }
    return dict(Censor([]).document(result | shown))
