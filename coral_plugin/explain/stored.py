"""The explanations that a run folder holds, as `private/explain/SEQ.json` and `SEQ.md`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coral_plugin.core.records import File
from coral_plugin.store import untrusted
from coral_plugin.store.revisions import REGRADED
from coral_plugin.store.run import StoredRun


@dataclass(frozen=True)
class Explanation:
    data: dict[str, Any]
    """What `coral explain --json` prints."""
    markdown: str


def folder_of(run: StoredRun) -> Path:
    return run.folder.private / "explain"


def grader_version(run: StoredRun) -> int:
    """Rises with each `coral resume --regrade`, after which earlier measurements no longer count."""
    return max((fact.id for fact in run.record.facts(REGRADED)), default=0)


def explained(run: StoredRun) -> list[int]:
    """The `seq` of each attempt for which `read` has an explanation, in order."""
    names = (path.stem for path in folder_of(run).glob("*.json"))
    return sorted(int(name) for name in names if name.isdecimal() and read(run, int(name)))


def read(run: StoredRun, seq: int) -> Explanation | None:
    """None if the attempt has not been explained with the run's present grader."""
    try:
        data = json.loads((folder_of(run) / f"{seq}.json").read_bytes())
        markdown = (folder_of(run) / f"{seq}.md").read_text("utf-8")
    except (FileNotFoundError, ValueError):
        return None
    is_current = isinstance(data, dict) and data.get("grader_version") == grader_version(run)
    return Explanation(data, markdown) if is_current and "fingerprint" in data else None


def of_diff(run: StoredRun, seq: int, fingerprint: str) -> dict[str, Any] | None:
    """The data, if its hunks are those of the diff that has this fingerprint."""
    found = read(run, seq)
    return found.data if found and found.data["fingerprint"] == fingerprint else None


def write(run: StoredRun, seq: int, explanation: Explanation) -> None:
    """Each file appears whole, since the dashboard may be reading."""
    folder = folder_of(run)
    folder.mkdir(exist_ok=True)
    texts = {"md": explanation.markdown, "json": json.dumps(explanation.data, indent=2, allow_nan=False)}
    for ending, text in texts.items():
        untrusted.write(folder, f"{seq}.{ending}", File(text.encode()))
