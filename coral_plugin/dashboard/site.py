"""What the pages show: a run, a folder of runs or a comparison."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dulwich.errors import NotGitRepository

from coral_plugin.compare.folder import has_plan
from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line
from coral_plugin.dashboard.documents import RunDocuments
from coral_plugin.dashboard.privacy import Censor
from coral_plugin.store.layout import find_run, is_run, runs_under
from coral_plugin.store.run import StoredRun

_LISTED = (
    *("best", "task", "strategy", "state", "evaluations"),
    *("cost_usd", "elapsed", "budget", "seed_score", "waiting_until"),
)
_DAMAGE = (sqlite3.DatabaseError, json.JSONDecodeError)


@dataclass(frozen=True)
class Site:
    root: Path

    @classmethod
    def find(cls, given: str | None) -> "Site":
        """The folder that `--run` names, or else the run or runs around the working folder."""
        if not given:
            here = Path.cwd()
            return cls(here if has_plan(here) or len(runs_under(here)) > 1 else find_run(None).path)
        root = Path(given).expanduser().resolve()
        if not root.is_dir():
            raise UserError(f"{given} is not a folder. Give a run, a folder of runs or a comparison.")
        return cls(root)

    def runs(self) -> dict[str, Path]:
        """By their keys, which are paths from the root. The root's own is empty."""
        return {self._key(path): path for path in runs_under(self.root)}

    def _key(self, path: Path) -> str:
        return "" if path == self.root else path.relative_to(self.root).as_posix()

    def path_of(self, key: str) -> Path:
        """Only a run that was found here can be opened, so a key is never used as a path."""
        if (path := self.runs().get(key)) is None:
            raise UserError(f"There is no run '{one_line(key)}' here.")
        return path

    @contextlib.contextmanager
    def open(self, key: str) -> Iterator[RunDocuments]:
        try:
            with StoredRun.open(self.path_of(key)) as run:
                yield RunDocuments(run)
        except _DAMAGE as error:
            raise UserError(f"Cannot read the run's record: {error}.") from error
        except NotGitRepository as error:
            raise UserError("Cannot read the run's code: private/code.git is missing.") from error

    def outline(self) -> dict[str, Any]:
        kind = "run" if is_run(self.root) else "comparison" if has_plan(self.root) else "folder"
        return {"kind": kind, "name": one_line(self.root.name)}

    def listing(self) -> list[dict[str, Any]]:
        return Censor([]).document([self._row(key, path) for key, path in self.runs().items()])

    def _row(self, key: str, path: Path) -> dict[str, Any]:
        try:
            with StoredRun.open(path) as run:
                status = run.status()
        except (UserError, *_DAMAGE) as error:
            return {"key": key, "state": "unreadable", "reason": str(error).replace(str(path), key)}
        judge = (status["best_attempt"] or {}).get("judged_by")
        return {"key": key, "judged_by": judge} | {name: status[name] for name in _LISTED}

    def comparison(self, task: str) -> dict[str, Any]:
        """Of the task of that name, or of the one with the most runs."""
        found = self.comparisons()
        return found.get(task, found[""])

    def comparisons(self) -> dict[str, dict[str, Any]]:
        # It brings SciPy, which the first page does not need.
        from coral_plugin.dashboard.comparisons import comparisons

        return comparisons(self.root, {str(path): key for key, path in self.runs().items()})
