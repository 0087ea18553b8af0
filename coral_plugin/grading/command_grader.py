"""Grades with a benchmark command, in any language, that prints its score."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from coral_plugin.core.text import one_line, quote_candidate
from coral_plugin.grading.base import Score
from coral_plugin.grading.candidate import Candidate
from coral_plugin.grading.failures import Invalid, SetupError
from coral_plugin.grading.task_grader import FolderGrader

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)", re.I)
_LABELLED = re.compile(r"\s*(?:combined_|final )?score\s*[:=\s]\s*(.*)", re.I)
_HOW = "It should end with a line such as `score: 1.5`, or grader.pattern should say where the score is."


class CommandGrader(FolderGrader):
    def prepare(self) -> None:
        self._frozen = {}
        for name, digest in self.options["frozen"].items():
            path = Path(self.options["seed"], name)
            content = path.read_bytes() if path.is_file() else None
            if content is None or hashlib.sha256(content).hexdigest() != digest:
                raise SetupError(
                    f"{path} is frozen, and has changed since the run began. Put it back to go on."
                )
            self._frozen[name] = content, path.stat().st_mode & 0o777 | 0o600

    def grade(self, candidate: Candidate) -> Score:
        restored = [name for name in self._frozen if self._restore(candidate.folder, name)]
        restored += self._remove_added(candidate.folder)
        settings = [f"{name}={value}" for name, value in self.environment(candidate.folder).items()]
        script = f'cd "$0" || exit\n{self.options["command"]}'
        output = candidate.run(["env", *settings, "sh", "-c", script, str(candidate.folder)], writable=True)
        printed = _COLOUR.sub("", (output.stdout.strip() or output.stderr).decode(errors="replace"))
        note = f"Frozen, so graded as in the seed: {one_line(', '.join(restored))}.\n" if restored else ""
        shown = note + quote_candidate(printed, source="Benchmark")
        try:
            value, metrics = read_score(printed, self.options["pattern"])
        except ValueError as error:
            raise Invalid(f"{error}\n{shown}") from None
        return Score(value, metrics, shown)

    def _remove_added(self, folder: Path) -> list[str]:
        """A new file in a frozen folder, such as a `conftest.py`, could change the benchmark too."""
        inside = {path for name in self.options["frozen_folders"] for path in (folder / name).rglob("*")}
        names = sorted(path.relative_to(folder).as_posix() for path in inside if path.is_file())
        added = [name for name in names if name not in self._frozen]
        for name in added:
            (folder / name).unlink()
        return added

    def _restore(self, folder: Path, name: str) -> bool:
        """Whether the candidate had changed this file."""
        (content, mode), path = self._frozen[name], folder / name
        changed = path.is_file() and path.read_bytes() != content
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        except (IsADirectoryError, NotADirectoryError, FileExistsError):
            raise Invalid(f"{name} is frozen, and something else is in its place.") from None
        path.chmod(mode)
        return changed


def read_score(printed: str, pattern: str | None) -> tuple[float, dict[str, Any]]:
    """The pattern's last match; else the last line that names a score; else the last line's only number."""
    if pattern:
        if not (found := re.findall(pattern, printed, re.M)):
            raise ValueError("Nothing that the benchmark printed matches grader.pattern.")
        return _only_number(found[-1]), {}
    lines = printed.strip().splitlines()
    for text in (printed, *reversed(lines)):
        metrics = _json_object(text)
        for name in ("score", "combined_score"):
            if name in metrics:
                return _only_number(str(metrics.pop(name))), metrics
        if labelled := _LABELLED.fullmatch(text):
            return _only_number(labelled[1]), {}
    return _only_number(lines[-1] if lines else ""), {}


def _json_object(text: str) -> dict[str, Any]:
    try:
        return json.loads(text) if text.lstrip().startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def _only_number(text: str) -> float:
    numbers = _NUMBER.findall(text)
    if len(numbers) != 1 or re.search(r"\d\.\d+\.\d|\d_\d", text):
        many = "more than one number (a comma splits one in two)" if numbers else "no number"
        raise ValueError(f"The benchmark printed {many} where its score should be. {_HOW}")
    return float(numbers[0])
