"""Asks the judges. The same work is judged once, so asking again is free and cannot draw a luckier mark."""

import contextlib
import hashlib
import json
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from coral_plugin.core.errors import CoralError
from coral_plugin.core.models import Profile
from coral_plugin.core.records import File, Tree, Usage
from coral_plugin.core.text import one_line
from coral_plugin.core.usage import estimate_tokens, lost_reply
from coral_plugin.grading.failures import Invalid
from coral_plugin.judge.forms import Form, Unusable, Verdict, pooled
from coral_plugin.judge.purse import Purse, Unaffordable
from coral_plugin.plugins.plan import Plan
from coral_plugin.runtimes.base import Ended, Event, Question, Retrying, Session, Spent
from coral_plugin.sandbox.freezes import awake
from coral_plugin.store import untrusted

_USUAL_ANSWER = 1000
"""Tokens."""
_TRIES = 2
_FAILURES_IN_A_ROW = 5
_SECONDS = 300.0
_LONGEST_OUTAGE = 600.0
"""Agents that wait for a result still pay for a request now and then, so the wait is shorter than their own."""
_PAUSES = 30


class Unreachable(Exception):
    """A judge's model gave no reply."""


class _Busy(Unreachable):
    """Its endpoint is down or limits the rate, and the call cost nothing, so asking again is free."""


def names_of(judges: Sequence[Profile]) -> str:
    """With each one's share of the verdict, since other shares give other scores."""
    whole = sum(judge.model.weight for judge in judges)
    return ", ".join(
        (judge.model.name or judge.runtime)
        + (f" {100 * judge.model.weight / whole:.4g}%" if len(judges) > 1 else "")
        for judge in judges
    )


def _likely_and_longest(judge: Profile, sent: int) -> tuple[Usage, Usage]:
    # Claude Code and Codex are not given the config's limit.
    name, limit = judge.model.name or "", judge.model.max_tokens if judge.runtime == "api" else None
    likely = Usage(name, sent, min(limit or _USUAL_ANSWER, _USUAL_ANSWER), estimated=True)
    return likely, lost_reply(name, sent, max_tokens=limit)


def _may_try_again(event: Event) -> bool:
    """A reply that was lost is billed as an estimate, and not every try that follows one is announced."""
    return isinstance(event, Retrying) or (isinstance(event, Spent) and event.usage.estimated)


class Panel:
    def __init__(self, plan: Plan, form: Form, purse: Purse | None, private: Path | None, names: str) -> None:
        """Verdicts are kept under a run's `private` folder, if there is one. With no purse, only those are given."""
        self._plan, self._form, self._purse, self._private = plan, form, purse, private
        self.names = names
        self._seconds = getattr(plan.settings.grader.judge, "timeout", _SECONDS)
        self._known: dict[str, Verdict] = {}
        self._asking: dict[str, threading.Lock] = {}
        self._sessions: set[Session] = set()
        self._failures: Counter[Profile] = Counter()
        self._closed = threading.Event()

    def verdict_on(self, tree: Tree) -> Verdict:
        system, prompt = self._form.question(tree)
        key = hashlib.sha256(json.dumps([self.names, system, prompt]).encode()).hexdigest()
        with self._asking.setdefault(key, threading.Lock()):
            if key not in self._known:
                self._known[key] = self._stored(key) or self._store(key, self._ask_all(system, prompt))
            return self._known[key]

    def _stored(self, key: str) -> Verdict | None:
        if self._private:
            # A power cut may have left the file empty.
            with contextlib.suppress(FileNotFoundError, ValueError):
                kept = json.loads((self._private / f"verdicts/{key}.json").read_bytes())
                return Verdict(kept["marks"], kept["remarks"])
        return None

    def _store(self, key: str, verdict: Verdict) -> Verdict:
        if self._private:
            kept = json.dumps(vars(verdict) | {"models": self.names})
            untrusted.write(self._private, f"verdicts/{key}.json", File(kept.encode()))
        return verdict

    def _ask_all(self, system: str, prompt: str) -> Verdict:
        """Every judge must answer, or two scores would not come from the same panel."""
        if self._purse is None:
            raise Invalid("The run holds no verdict on this text, and only the run itself pays a judge.")
        judges = self._plan.judges
        verdicts = [(self._verdict_of(judge, system, prompt), judge.model.weight) for judge in judges]
        return pooled(verdicts)

    def _verdict_of(self, judge: Profile, system: str, prompt: str) -> Verdict:
        """Only a verdict clears the count of failures. A stored one does not show that the model works."""
        for _ in range(_TRIES):
            try:
                verdict = self._form.verdict_in(self._patient_reply(judge, system, prompt))
            except Unusable as error:
                failure: Exception = error
            except Unreachable as error:
                failure = error
                self._require_an_answer(judge)
            else:
                self._failures[judge] = 0
                return verdict
        self._failures[judge] += 1
        if (count := self._failures[judge]) < _FAILURES_IN_A_ROW:
            raise failure
        raise CoralError(f"The judge failed on {count} attempts in a row: {str(failure).rstrip('.')}.")

    def _require_an_answer(self, judge: Profile) -> None:
        """A control: the work is blamed for a failure only if the judge answers something else."""
        try:
            self._patient_reply(judge, "Answer in one word.", "Say OK.")
        except Unreachable as error:
            raise CoralError(f"The judge cannot be asked: {error}") from error

    def _patient_reply(self, judge: Profile, system: str, prompt: str) -> str:
        """An outage that lasts ends the run, and leaves the attempt pending."""
        assert self._purse is not None
        patience = min(self._plan.settings.health.outage or _LONGEST_OUTAGE, _LONGEST_OUTAGE)
        deadline = awake() + patience
        while True:
            try:
                return self._reply(judge, system, prompt)
            except _Busy as error:
                is_waited_for = awake() < deadline and self._purse.say_it_waits(str(error))
                if not is_waited_for or self._closed.wait(patience / _PAUSES):
                    raise CoralError(f"The judge cannot be asked: {error}") from error

    def _reply(self, judge: Profile, system: str, prompt: str) -> str:
        assert self._purse is not None
        usages = _likely_and_longest(judge, estimate_tokens([system, prompt]))
        session = self._plan.runtime(judge).answer(judge, Question(system, prompt, self._seconds))
        ending, refusal, is_free = Ended("failed", "its runtime ended without a word"), None, True
        with contextlib.ExitStack() as room:
            room.enter_context(self._purse.room_for(*usages))
            self._sessions.add(session)
            if self._closed.is_set():
                session.stop()
            try:
                for event in session.events():
                    if isinstance(event, Spent):
                        self._purse.pay(event.usage)
                        is_free = False
                    if isinstance(event, Ended):
                        ending = event
                    elif _may_try_again(event) and not refusal:
                        room.close()
                        try:
                            room.enter_context(self._purse.room_for(*usages))
                        except Unaffordable as error:
                            # Its events are read to the end, since they may hold more spend, or the reply.
                            refusal = error
                            session.stop()
            finally:
                session.stop()
                self._sessions.discard(session)
        if refusal and ending.outcome != "finished":
            raise refusal
        if ending.outcome == "finished":
            return ending.message
        cause = one_line(ending.message, 400)
        if ending.outcome == "fatal":
            raise CoralError(f"The judge cannot be asked: {cause}")
        raise _Busy(cause) if ending.outcome == "busy" and is_free else Unreachable(cause)

    def close(self) -> None:
        self._closed.set()
        for session in list(self._sessions):
            session.stop()
