"""One run as JSON documents. Each lists the fields that it passes on, so no setting reaches a page by accident."""

import bisect
import functools
import itertools
import shlex
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import clip, one_line, printable
from coral_plugin.dashboard.attempt_documents import ID_LENGTH, AttemptDocuments, cause_of
from coral_plugin.dashboard.direction_documents import DirectionDocuments
from coral_plugin.dashboard.hub_documents import HubDocuments
from coral_plugin.dashboard.markdown import LONGEST_PAGE, rendered
from coral_plugin.dashboard.privacy import Censor
from coral_plugin.dashboard.replay import replay
from coral_plugin.dashboard.transcripts import stretch, with_heartbeats_in_place
from coral_plugin.plugins.registry import offline_note
from coral_plugin.run.summary import cautions
from coral_plugin.store.run import StoredRun

_LONGEST_QUERY = 200
_STATUS = (
    *("state", "reason", "task", "direction", "strategy", "evaluations", "pending", "budget", "seed_score"),
    *("cost_usd", "known_cost_usd", "estimated_cost_usd", "tokens"),
    *("elapsed", "waiting_until", "started", "protection"),
)
_AGENT = (
    *("name", "runtime", "model", "role", "state"),
    *("evaluations", "best", "restarts", "error", "waiting_until", "cost_usd", "tokens"),
)
_COLUMNS = (
    *("seq", "agent", "title", "parent", "sources", "status", "score"),
    *("place", "seconds", "dollars", "direction", "role"),
)
_BEST = ("seq", "score", "score_error", "score_interval", "agent", "judged_by")

Document = dict[str, Any]


class RunDocuments:
    def __init__(self, run: StoredRun) -> None:
        self._run, self._censor = run, Censor.of(run)
        self.details = AttemptDocuments(run, self._censor)
        self.directions = DirectionDocuments(run, self._censor)
        self.hub = HubDocuments(run, self._censor)

    def summary(self) -> Document:
        run, status = self._run, self._run.status()
        summary = {name: status[name] for name in _STATUS}
        best = status["best_attempt"]
        summary["best"] = best and {name: best.get(name) for name in _BEST}
        summary["audit"] = best and self.details.audit(run.record.attempt(best["seq"]))
        summary["agents"] = [{name: agent[name] for name in _AGENT} for agent in status["agents"]]
        summary["offline"] = offline_note(agent["runtime"] for agent in status["agents"])
        return self._censor.document(summary | {"references": run.task.references})

    def doubts(self) -> Document:
        """Why the best deserves a look, as `coral status` gives it."""
        best = self._run.record.best()
        return {"seq": best and best.seq, "doubts": self._censor.document(cautions(self._run))}

    def task(self) -> Document:
        return {"description": rendered(clip(self._censor(self._run.task.description), LONGEST_PAGE))}

    def attempts(self) -> Document:
        """A row each. `place` counts evaluations as their gradings ended, and `dollars` is the run's by then.

        `judged` has the attempts whose scores are a model's, under its name.
        """
        record = self._run.record
        # Pending ones are read first, so one that ends meanwhile is read twice rather than never.
        pending, finished = record.pending(), list(record.finished())
        attempts = {attempt.seq: attempt for attempt in [*pending, *finished]}
        places = {attempt.seq: place for place, attempt in enumerate(finished)}
        seqs = {attempt.id: seq for seq, attempt in attempts.items()}
        requests = sorted((time, usage.cost_usd or 0.0) for _, time, usage in record.spend())
        times = [time for time, _ in requests]
        spent = list(itertools.accumulate((cost for _, cost in requests), initial=0.0))
        label = functools.cache(self._censor.document)
        rows = [
            [
                *(seq, attempt.agent, self._censor(attempt.title), seqs.get(attempt.parent or "")),
                [seqs[source] for source in attempt.inspired_by if source in seqs],
                *(attempt.status, attempt.score, places.get(seq), round(attempt.elapsed, 2)),
                round(spent[bisect.bisect_right(times, attempt.finished or 0.0)], 6),
                *(label(attempt.direction), label(attempt.role)),
            ]
            for seq, attempt in sorted(attempts.items())
        ]
        judged: dict[str, list[int]] = {}
        for attempt in finished:
            if model := attempt.extra.get("judged_by"):
                judged.setdefault(label(model), []).append(attempt.seq)
        return {"columns": _COLUMNS, "rows": rows, "goal": self._run.task.direction, "judged": judged}

    def ids(self) -> Document:
        """Enough of each attempt's id to find it by."""
        return {"ids": {attempt.id[:ID_LENGTH]: attempt.seq for attempt in self._run.record.attempts()}}

    def causes(self) -> Document:
        """Why each attempt that ended with no score has none, by `seq`."""
        failed = (attempt for attempt in self._run.record.finished() if attempt.score is None)
        return {"causes": {attempt.seq: cause_of(attempt, self._censor) for attempt in failed}}

    def mentions(self, query: str) -> Document:
        """For each word of the query, the attempts whose feedback has it."""
        words = query[:_LONGEST_QUERY].lower().split()
        found: dict[str, list[int]] = {word: [] for word in words}
        for attempt in self._run.record.finished():
            feedback = attempt.feedback.lower()
            if any(word in feedback for word in found):
                shown = self._censor(attempt.feedback).lower()
                for word in filter(shown.__contains__, found):
                    found[word].append(attempt.seq)
        return {"words": list(found.items())}

    def location(self) -> Document:
        """What follows `--run` in the commands that a page suggests."""
        return {"argument": shlex.quote(printable(str(self._run.folder.path)))}

    def board(self) -> Document:
        return replay(self._run, self._censor)

    def transcript(self, item: str) -> Document:
        """`item` is NAME, NAME/OFFSET for the entries before that byte, or NAME/[OFFSET]/KIND for one kind."""
        name, offset, kind = f"{item}//".split("/")[:3]
        record = self._run.record
        if name not in (agent.name for agent in record.agents()):
            raise UserError(f"There is no agent '{one_line(name)}'.")
        if offset and not (offset.isascii() and offset.isdigit() and len(offset) < 16):
            raise UserError(f"'{one_line(offset)}' is no place in a transcript.")
        found = stretch(self._run.folder.transcript(name), int(offset) if offset else None, one_line(kind))
        for entry in found["entries"]:
            if entry["kind"] == "attempt":
                attempt = record.attempt(entry["id"])
                entry["attempt"] = attempt.seq
                if attempt.score != entry.get("score"):
                    entry["now"] = {"status": attempt.status, "score": attempt.score}
            elif entry["kind"] == "heartbeat" and entry.get("attempt"):
                entry["time"] = record.attempt(entry["attempt"]).finished or entry["time"]
        return self._censor.document(found | {"entries": with_heartbeats_in_place(found["entries"])})
