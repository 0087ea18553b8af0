"""Second thoughts about results: a rejection, its undoing, and a changed grader. Nothing is erased.

An attempt whose score is withdrawn keeps its former result on its card, and a fact records each change.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import SEED_AGENT, Attempt
from coral_plugin.core.scores import Goal, merit, standing
from coral_plugin.store.writer import RecordWriter

REJECTED, RESTORED, REGRADED = "rejected", "restored", "regraded"
"""The kinds of fact. The first is also the key of a card that holds the reason and the former result."""
CORRECTED = "coral.corrected"
"""The kind of fact that says that an attempt was graded again, since grading had been at fault. It has a prefix
because a plugin may already use the plain word."""
OUTDATED = "outdated"
"""The key of a card that holds the score from an earlier grader."""
TAINTED = "built_on_rejected"
"""The key of a card that names its nearest rejected ancestor."""
MEASUREMENTS = ("scores", "score_error", "score_interval", "timings", "measured", "cached")
"""What a card says of how its score was measured."""


def as_rejected(attempt: Attempt, note: Mapping[str, Any]) -> Attempt:
    """One that is pending keeps the note, and is rejected when its result comes."""
    if attempt.status == "pending":
        return replace(attempt, extra=attempt.extra | {REJECTED: dict(note)})
    kept = {**note, "status": attempt.status, "score": attempt.score}
    return replace(attempt, status="rejected", score=None, extra=attempt.extra | {REJECTED: kept})


def _restored(attempt: Attempt) -> Attempt:
    note = attempt.extra[REJECTED]
    former = {"status": note["status"], "score": note["score"]} if "status" in note else {}
    return replace(attempt, extra=_without(attempt.extra, [REJECTED]), **former)


def taint_from(parent: Attempt | None) -> dict[str, str]:
    """What a child of this attempt has on its card."""
    rejected = parent and (parent.id if REJECTED in parent.extra else parent.extra.get(TAINTED))
    return {TAINTED: rejected} if rejected else {}


def _without(extra: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    dropped = set(keys)
    return {key: value for key, value in extra.items() if key not in dropped}


class Revisions:
    """Each method is one transaction, after which statuses, marks and agents' bests all follow."""

    def __init__(self, record: RecordWriter, goal: Goal) -> None:
        self._record, self._goal = record, goal

    def reject(self, attempt: Attempt, reason: str, *, with_descendants: bool) -> list[Attempt]:
        """Returns all that are rejected by this."""
        if not attempt.seq:
            raise UserError("The seed cannot be rejected, since every score is set beside it.")
        chosen = [attempt, *(self.descendants(attempt) if with_descendants else [])]
        if not (chosen := [each for each in chosen if REJECTED not in each.extra]):
            raise UserError(f"{attempt.short_id} is rejected already. `--undo` takes that back.")
        with self._record.transaction(durable=True):
            for each in chosen:
                along = {} if each.id == attempt.id else {"with": attempt.id}
                self._save(as_rejected(each, {"reason": reason, **along}))
            self._conclude(REJECTED, attempt.seq, reason=reason, all=[each.seq for each in chosen])
        return [self._record.attempt(each.seq) for each in chosen]

    def restore(self, attempt: Attempt) -> list[Attempt]:
        """Undo a rejection, for those that were rejected with it too."""
        if REJECTED not in attempt.extra:
            raise UserError(f"{attempt.short_id} is not rejected, so there is nothing to undo.")
        chosen = [attempt]
        chosen += [
            each
            for each in self.descendants(attempt)
            if each.extra.get(REJECTED, {}).get("with") == attempt.id
        ]
        with self._record.transaction(durable=True):
            for each in chosen:
                self._save(_restored(each))
            self._conclude(RESTORED, attempt.seq, all=[each.seq for each in chosen])
        return [self._record.attempt(each.seq) for each in chosen]

    def regrade(self, fresh: Iterable[Attempt]) -> None:
        """Take these results from a new grader, and withdraw every other score."""
        results = {attempt.seq: attempt for attempt in fresh}
        generation = len(list(self._record.facts(REGRADED)))
        with self._record.transaction(durable=True):
            replaced = {}
            for attempt in list(self._record.finished()):
                old = _outdated(attempt, generation)
                if new := results.get(attempt.seq):
                    replaced[attempt.seq] = {"metrics": attempt.metrics, "feedback": attempt.feedback}
                    old = replace(new, extra=old.extra | new.extra)
                if old != attempt:
                    self._save(old)
            self._conclude(REGRADED, None, replaced=replaced)

    def correct(self, attempt: Attempt) -> None:
        """Take this result in place of a failure that was not the attempt's own."""
        with self._record.transaction(durable=True):
            self._save(attempt)
            self._conclude(CORRECTED, attempt.seq)

    def descendants(self, attempt: Attempt) -> list[Attempt]:
        family, found = {attempt.id}, []
        for later in self._record.attempts(after=attempt.seq):
            if later.parent in family:
                family.add(later.id)
                found.append(later)
        return found

    def _save(self, attempt: Attempt) -> None:
        self._record.revise(attempt, None if attempt.score is None else merit(attempt.score, self._goal))

    def _conclude(self, kind: str, seq: int | None, **data: Any) -> None:
        record = self._record
        self._mark_descendants()
        self._judge_again()
        record.add_fact(kind, None, seq, **data)
        record.put("revision", record.revision() + 1)
        # So the hub's cards are all checked again, even if we are killed before they are written.
        record.put("hub.checked", 0.0)

    def _mark_descendants(self) -> None:
        handed_down: dict[str | None, dict[str, str]] = {None: {}}
        for attempt in list(self._record.attempts()):
            marked = replace(attempt, extra=_without(attempt.extra, [TAINTED]) | handed_down[attempt.parent])
            handed_down[attempt.id] = taint_from(marked)
            if marked != attempt:
                self._save(marked)

    def _judge_again(self) -> None:
        """An attempt that lost only to a withdrawn score is an improvement after all."""
        record = self._record
        inherited: dict[str | None, float | None] = {None: None}
        for attempt in record.attempts():
            inherited[attempt.id] = inherited[attempt.parent] if attempt.score is None else attempt.score
        bests: dict[str, float | None] = {}
        for attempt in list(record.finished()):
            own_best = bests.setdefault(attempt.agent, inherited[attempt.parent])
            if attempt.score is None or attempt.agent == SEED_AGENT:
                continue
            status = standing(attempt.score, own_best, self._goal, attempt.extra.get("score_interval"))
            if status == "improved":
                bests[attempt.agent] = attempt.score
            if status != attempt.status:
                self._save(replace(attempt, status=status))
        for agent in record.agents():
            start = inherited[record.attempt(agent.origin).id]
            record.save_agent(replace(agent, best=bests.get(agent.name, start)))


def _outdated(attempt: Attempt, generation: int) -> Attempt:
    """A rejected attempt stays rejected, and is outdated if that is undone."""
    if note := attempt.extra.get(REJECTED):
        return as_rejected(_outdated(_restored(attempt), generation), note)
    if attempt.score is None:
        return attempt
    former = {OUTDATED: {"score": attempt.score, "grader": generation}}
    return replace(
        attempt, status="outdated", score=None, extra=_without(attempt.extra, MEASUREMENTS) | former
    )
