"""One attempt as JSON documents: its card, its changes, its files and what its grading left."""

import contextlib
import json
import re
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.picture import Picture
from coral_plugin.core.records import Attempt
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import cause_in, clip, one_line, verdict_first
from coral_plugin.dashboard.changes import changes
from coral_plugin.dashboard.files import LARGEST_SENT, too_large, whole_file
from coral_plugin.dashboard.markdown import LONGEST_PAGE, rendered
from coral_plugin.dashboard.privacy import Censor
from coral_plugin.explain import stored as explanations
from coral_plugin.explain import wording
from coral_plugin.run.audit_verdict import latest_finding
from coral_plugin.store import artifacts
from coral_plugin.store.run import StoredRun
from coral_plugin.views.artifacts import are_shared
from coral_plugin.views.attempts import status_in_words

ID_LENGTH = 12
MOST_LISTED = 2000
_LONGEST_CAUSE = 240
_CARD = ("seq", "id", "agent", "title", "status", "score", "feedback", "seconds", "cost_usd", "tokens")
_EXTRA = ("direction", "method", "credit", "insight", "role", "score_error", "label", "cached")
_EXTRA_IF_ANY = ("claimed", "score_interval", "timings", "judged_by")
_CHANGE = ("number", "where", "needed", "seq", "agent", "title")
_AUDIT = ("score", "error", "held_out", "holds", "reason", "isolated", "remark")

Document = dict[str, Any]


class AttemptDocuments:
    """An attempt is named by its number, or as commands name it: by its id, `seed` or `best`."""

    def __init__(self, run: StoredRun, censor: Censor) -> None:
        self._run, self._censor = run, censor

    def _find(self, name: str) -> Attempt:
        with contextlib.suppress(UserError):
            return self._run.record.attempt(f"#{name}")
        return self._run.record.attempt(name)

    def attempt(self, name: str) -> Document:
        record, attempt = self._run.record, self._find(name)
        card = {key: getattr(attempt, key) for key in _CARD}
        card |= {key: attempt.extra.get(key) for key in _EXTRA}
        card |= {key: attempt.extra[key] for key in _EXTRA_IF_ANY if key in attempt.extra}
        card["metrics"] = [[key, _as_text(value)] for key, value in attempt.metrics.items()]
        card["audit"] = self.audit(attempt)
        picture = record.picture(attempt.seq)
        card["picture"] = picture and Picture(**picture).to_svg()
        card |= {key: value for key, value in self._qualifications(attempt).items() if value}
        return dict(self._censor.document(card)) | self._changes(attempt, attempt.parent)

    def _qualifications(self, attempt: Attempt) -> Document:
        record, extra = self._run.record, attempt.extra
        rejected, source = extra.get("rejected"), extra.get("built_on_rejected")
        verdicts = list(record.facts("label", attempt=attempt.seq))
        return {
            "standing": attempt.status == "baseline" and attempt.seq and status_in_words(attempt),
            "rejected": rejected and {key: rejected.get(key) for key in ("reason", "score")},
            "built_on_rejected": source and record.attempt(source).seq,
            "outdated": extra.get("outdated"),
            "verdict": verdicts and verdicts[-1].data.get("reason"),
            "gates": _gates(attempt, self._run.settings["grader"].get("gates", [])),
            "constraints": self._run.settings["grader"].get("constraints"),
        }

    def audit(self, attempt: Attempt) -> Document | None:
        if not (finding := latest_finding(self._run, attempt)):
            return None
        return {name: getattr(finding, name) for name in _AUDIT} | {"gain": finding.gain_in_words()}

    def progress(self, name: str) -> Document:
        """All that an attempt has changed since the seed."""
        return self._changes(self._find(name), self._run.record.attempt(0).id)

    def _changes(self, attempt: Attempt, base: str | None) -> Document:
        """`command` prints the same changes whole."""
        code = self._run.code
        old = code.read(base) if base else {}
        found = changes(old, code.read(attempt.id), self._censor, self._run.task.program)
        command = (
            f"coral diff {base[:ID_LENGTH]} {attempt.id[:ID_LENGTH]}" if base else "coral show seed --diff"
        )
        return found | {"command": command}

    def files(self, name: str) -> Document:
        """Its files as they were graded, the main program and those that differ from the seed's first.

        Each `item` names the document of that file or artifact. Attempts share the document of an unchanged file.
        """
        run, attempt = self._run, self._find(name)
        tree, seed = run.as_graded(attempt), run.base()
        names = sorted(tree, key=lambda path: (path != run.task.program, tree[path] == seed.get(path), path))
        submitted, shares = run.code.read(attempt.id), are_shared(run)
        ignored = [path for path, file in submitted.items() if file not in (tree.get(path), seed.get(path))]
        listing = {
            "id": attempt.id[:ID_LENGTH],
            "is_rejected": attempt.status == "rejected",
            "files": [{"name": path, "item": f"{tree[path].digest}/{path}"} for path in names[:MOST_LISTED]],
            "left_out": max(0, len(names) - MOST_LISTED),
            "not_graded": sorted(ignored)[:MOST_LISTED],
            "artifacts": [
                {"name": path, "item": f"{attempt.seq}/{path}", "shared": shares or path.startswith("tools/")}
                for path in artifacts.by_shown_name(run.folder, attempt.seq)
            ],
        }
        return dict(self._censor.document(listing))

    def file(self, item: str) -> Document:
        """`item` is DIGEST/NAME."""
        digest, _, name = item.partition("/")
        content = None
        # A digest that names a commit or a folder gives an object with no content.
        with contextlib.suppress(KeyError, AttributeError):
            content = self._run.code.blob(digest) if re.fullmatch("[0-9a-f]{40}", digest) else None
        if content is None:
            raise UserError(f"There is no file '{one_line(name)}'.")
        return whole_file(name, content, self._censor)

    def artifact(self, item: str) -> Document:
        """`item` is SEQ/NAME."""
        seq, _, name = item.partition("/")
        kept = artifacts.by_shown_name(self._run.folder, self._find(seq).seq)
        if (path := kept.get(name)) is None:
            raise UserError(f"There is no artifact '{one_line(name)}'.")
        if (size := path.stat().st_size) > LARGEST_SENT:
            return too_large(size)
        return whole_file(name, path.read_bytes(), self._censor)

    def explained(self) -> list[str]:
        return [str(seq) for seq in explanations.explained(self._run)]

    def explanation(self, name: str) -> Document:
        """Its `body` is None until `coral explain` has been run on it."""
        attempt = self._find(name)
        if not (found := explanations.read(self._run, attempt.seq)):
            return {"body": None}
        summary = {
            "id": attempt.id[:ID_LENGTH],
            "verdict": " ".join(wording.verdict(found.data)),
            "changes": [
                {key: change[key] for key in _CHANGE} | {"effect": wording.effect_in_words(change)}
                for change in wording.by_weight(found.data["changes"])
            ],
            "is_exportable": bool(found.data["minimal"]["changes"]) and attempt.status != "rejected",
        }
        body = rendered(clip(self._censor(found.markdown), LONGEST_PAGE))
        return dict(self._censor.document(summary)) | {"body": body}


def cause_of(attempt: Attempt, censor: Censor) -> str:
    """In one line, why it has no score."""
    if rejected := attempt.extra.get("rejected"):
        return one_line(censor(f"Rejected: {rejected['reason']}"), _LONGEST_CAUSE)
    if attempt.status == "outdated":
        return "The grader has changed since it was scored."
    return cause_in(censor(attempt.feedback), _LONGEST_CAUSE)


def _gates(attempt: Attempt, gates: list[str]) -> list[list[str]]:
    """Each command, with `passed`, `failed` or `not run`. None are given where the record does not tell."""
    if attempt.score is not None:
        return [[gate, "passed"] for gate in gates]
    for place, gate in enumerate(gates):
        if verdict_first(attempt.feedback).startswith(f"The gate `{one_line(gate)}`"):
            outcomes = ["passed"] * place + ["failed"] + ["not run"] * (len(gates) - place - 1)
            return [list(pair) for pair in zip(gates, outcomes, strict=True)]
    return []


def _as_text(value: Any) -> str:
    """A browser would round a long integer."""
    if isinstance(value, float):
        return format_score(value)
    return value if isinstance(value, str) else json.dumps(value)
