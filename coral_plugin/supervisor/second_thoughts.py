"""Makes a live run follow a rejection, regrade or correction, whether it comes now or came while it was stopped."""

import functools
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from coral_plugin import prompts
from coral_plugin.core.commands import Reply
from coral_plugin.core.records import Agent, Fact
from coral_plugin.core.scores import format_score
from coral_plugin.grading.measuring import Measured
from coral_plugin.plugins.run import Call
from coral_plugin.plugins.strategy import Strategy
from coral_plugin.store.hub import Hub
from coral_plugin.store.revisions import CORRECTED, REGRADED, REJECTED, RESTORED, TAINTED, Revisions
from coral_plugin.store.run import StoredRun
from coral_plugin.store.viewer import Viewer
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.budget import Budget
from coral_plugin.supervisor.controls import DOUBTED
from coral_plugin.supervisor.evaluations import with_grade
from coral_plugin.supervisor.grading_queue import GradingQueue
from coral_plugin.supervisor.lifecycle import Lifecycle
from coral_plugin.supervisor.messages import REVISED, Messages
from coral_plugin.supervisor.roster import Roster
from coral_plugin.supervisor.state import StoredState
from coral_plugin.views.rejections import reject_or_undo

_FOLLOWED = "revision.followed"


@dataclass(kw_only=True, eq=False)
class SecondThoughts:
    stored: StoredRun
    record: RecordWriter
    hub: Hub
    life: Lifecycle
    roster: Roster
    state: StoredState
    budget: Budget
    messages: Messages
    queue: GradingQueue
    strategy: Callable[[], Strategy]
    in_hand: int = field(default=0, init=False)
    """How many doubted attempts are being graded."""

    def reject(self, call: Call, options: Namespace) -> Reply:
        options.reason = call.run.redact(options.reason)
        reply = reject_or_undo(Revisions(self.record, self.stored.task.direction), self.stored, options)
        self._take_up(reply.text.splitlines()[0])
        return reply

    def grade_doubted(self) -> None:
        """Grade again, at no cost to the budget, what failed just before grading was found to be broken."""
        doubted = map(self.record.attempt, dict.fromkeys(self.record.get(DOUBTED, [])))
        # One that is still pending is graded anyway, and that result must not be doubted at a later resume.
        finished = [attempt for attempt in doubted if attempt.status != "pending"]
        self.record.put(DOUBTED, [attempt.seq for attempt in finished])
        for attempt in finished:
            self.in_hand += 1
            self.queue.grade(
                attempt, self.stored.code.read(attempt.id), functools.partial(self._correct, attempt.seq)
            )

    def _correct(self, seq: int, measured: Measured) -> None:
        self.in_hand -= 1
        old = self.record.attempt(seq)
        new = with_grade(replace(old, extra=old.extra | measured.card), measured.grade, old.elapsed)
        is_corrected = new.score not in (None, old.score) and REJECTED not in old.extra
        with self.record.transaction(durable=True):
            self.record.put(DOUBTED, [other for other in self.record.get(DOUBTED) if other != seq])
            if is_corrected:
                Revisions(self.record, self.stored.task.direction).correct(new)
        if is_corrected:
            self._take_up(
                f"#{seq} had failed through no fault of its own, and scores {format_score(new.score)}."
            )

    def _take_up(self, news: str) -> None:
        self.roster.read_again()
        self.follow()
        self.hub.repair()
        self.life.tell(news)
        for observer in self.life.observers:
            observer.revised()
        self.budget.enforce()

    def follow(self) -> None:
        """Tell the strategy and the agents of each change that they have not heard of."""
        kinds = (REJECTED, RESTORED, REGRADED, CORRECTED)
        facts = list(self.record.facts(*kinds, after=self.record.get(_FOLLOWED, 0)))
        if not facts:
            return
        with self.state.transaction():
            self.strategy().revised()
            for fact in facts:
                for agent in self.roster.seated():
                    if words := self._news_for(agent, fact):
                        self.messages.queue(agent.name, REVISED, words)
            self.record.put(_FOLLOWED, facts[-1].id)

    def _news_for(self, agent: Agent, fact: Fact) -> str:
        """Nothing for an agent that cannot see the attempt and has not built on it."""
        viewer = Viewer(self.stored, agent, self.strategy().access(agent))
        attempt = None if fact.attempt is None else self.record.attempt(fact.attempt)
        head = self.record.attempt(agent.head or agent.origin)
        builds_on_it = bool(attempt and attempt.id in (head.id, head.extra.get(TAINTED)))
        if attempt and not builds_on_it and not viewer.can_see(attempt):
            return ""
        return prompts.render(
            "revised",
            kind=fact.kind,
            attempt=attempt,
            reason=fact.data.get("reason", ""),
            builds_on_it=builds_on_it or REJECTED in head.extra,
            best=viewer.attempt("best"),
            **self.strategy().prompt_values(agent),
        )
