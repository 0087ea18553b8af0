"""The Shepherd strategy. Whoever leads has the judgement; this holds the budget, the branches and the scores."""

from argparse import Namespace
from typing import Any

from coral_plugin.api import (
    Access,
    Agent,
    Attempt,
    Command,
    CoralError,
    Ended,
    Labeller,
    Plan,
    Run,
    Strategy,
)
from coral_shepherd import briefs, policy
from coral_shepherd.actions import Actions
from coral_shepherd.findings import FINDINGS
from coral_shepherd.ideas import Ideas
from coral_shepherd.lead_agent import LeadAgent, profile_for
from coral_shepherd.models import remember_models
from coral_shepherd.orders import EXPLORER, OPTIMIZER, SHEPHERD
from coral_shepherd.overview import status
from coral_shepherd.search_agents import REFERENCES, SearchAgents
from coral_shepherd.settings import ShepherdSettings
from coral_shepherd.waiting import Waiting

_FOR_SEARCHERS = ("eval", "wait", "test", "exec", "log", "show", "diff", "checkout", "revert")
_FOR_THE_SHEPHERD = ("log", "show", "diff")
_MOST_REFUSALS = 3


def _led_by(plan: Plan) -> str:
    if (chosen := plan.settings.of(ShepherdSettings).led_by) != "auto":
        return str(chosen)
    runtime = plan.runtime(plan.profiles[0])
    # An ACP program brings a model of its own.
    return "agent" if runtime.uses_model or runtime.name == "acp" else "policy"


class ShepherdStrategy(Strategy):
    name = "shepherd"
    default_heartbeats = ()
    takes_guests = False
    kept_files = (FINDINGS,)
    unused_operators = ("update",)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.searchers = SearchAgents(run)
        self.waiting = Waiting(run, self.searchers)
        self._labeller = Labeller(run)
        self._ideas = Ideas(run, self.searchers, self._labeller)
        self._led_by = _led_by(run.plan)
        self.lead = LeadAgent(run, self.searchers)
        self._actions = Actions(run, self.searchers, self.waiting, self.lead, self.advance, self.is_stuck)
        self._refusals: dict[str, int] = {}

    @classmethod
    def check(cls, plan: Plan) -> None:
        plan.check([*plan.profiles, *([profile_for(plan)] if _led_by(plan) == "agent" else [])])
        Labeller.check(plan)

    def start(self) -> None:
        remember_models(self.run)
        self._labeller.start()
        self.advance()

    def advance(self) -> None:
        """Do whatever has become possible. Every change of state comes through here."""
        run, searchers = self.run, self.searchers
        searchers.collect()
        if self._led_by != "user" and not run.ending and run.budget.evaluations_left:
            self._lead_unattended()
        searchers.fill_seats()
        self.waiting.wake()

    def is_stuck(self) -> bool:
        """With nobody watching, agents that never evaluate would be paid for without end."""
        return self._led_by != "user" and self.searchers.barren >= self.run.settings.health.max_failures

    def _lead_unattended(self) -> None:
        run, searchers = self.run, self.searchers
        if self.is_stuck() or not searchers.budget_left:
            return None if searchers.open else self._conclude()
        if self._led_by == "agent" and not self.lead.lost:
            self.lead.tend()
        if self._led_by == "agent" and self.lead.lost:
            run.tell(f"The Shepherd is lost, so the plain policy leads from here: {self.lead.lost}")
            self._led_by = "policy"
        if self._led_by == "policy":
            policy.allocate(run, searchers)

    def _conclude(self) -> None:
        run, searchers = self.run, self.searchers
        if not self.is_stuck() and run.stored.record.submitted_count():
            run.finish(
                "finished",
                f"all {len(searchers.orders)} search agents have returned (shepherd.budget)",
                drain=True,
            )
            return
        last = list(searchers.returns.values())[-1]
        words = run.agent(last.agent).error or last.summary or "nothing"
        run.finish("failed", f"search agents keep returning with no evaluation. {last.agent} said: {words}")

    def access(self, agent: Agent) -> Access:
        sees_all = agent.role == SHEPHERD
        return Access(attempts=sees_all, attempt_files=False, notes=False, skills=False)

    def commands(self, agent: Agent | None) -> list[Command]:
        usual = super().commands(agent)
        if agent is None:
            return [*usual, self._actions.shepherd]
        names, own = (
            (_FOR_THE_SHEPHERD, self._actions.shepherd)
            if agent.role == SHEPHERD
            else (_FOR_SEARCHERS, self._actions.done)
        )
        claim = [self._ideas.claim] if agent.role == EXPLORER else []
        return [*(command for command in usual if command.name in names), own, *claim]

    def _can_reply(self, agent: Agent) -> bool:
        return self.runtime(self.run.profile(agent.name)).launches

    def instructions(self, agent: Agent) -> str:
        values, record = self.prompt_values(agent), self.run.stored.record
        if agent.role == SHEPHERD:
            return briefs.brief("shepherd", SHEPHERD, **values)
        order = self.searchers.orders[agent.name]
        forked = self.searchers.returns.get(order.forks or "")
        return briefs.brief(
            "searcher",
            agent.role,
            **values,
            order=order,
            origin=record.attempt(agent.origin),
            references=[record.attempt(reference) for reference in agent.references],
            references_folder=REFERENCES,
            forks_conversation=self.searchers.can_fork(order),
            parent_summary=forked and forked.summary,
            can_reply=self._can_reply(agent),
        )

    def opening(self, agent: Agent) -> str:
        if agent.role != SHEPHERD:
            return ""
        return status(self.run.stored, SHEPHERD).text

    def evaluations_left(self, agent: Agent) -> int:
        left = self.run.budget.evaluations_left
        return left if agent.role == SHEPHERD else min(left, self.searchers.evaluations_left(agent.name))

    def submitting(self, agent: Agent, options: Namespace) -> dict[str, Any]:
        if not self.searchers.evaluations_left(agent.name):
            self._refusals[agent.name] = self._refusals.get(agent.name, 0) + 1
            if self._refusals[agent.name] == _MOST_REFUSALS:
                self.run.later(0, lambda: self.run.dismiss(agent.name))
            raise CoralError(briefs.closing_advice(self._can_reply(agent)))
        if not self._labeller.trusts:
            return {"role": agent.role}
        # With no verifier to name ideas, each Explorer's counts as a direction, which its Optimizers continue.
        origin = self.run.stored.record.attempt(agent.origin)
        inherited = origin.direction if agent.role == OPTIMIZER else None
        return {"role": agent.role, "direction": inherited or agent.name}

    def graded(self, attempt: Attempt) -> None:
        self._labeller.graded(attempt)
        self.searchers.limit_closing(attempt.agent)
        if attempt.agent not in self.searchers.at_work():
            self.run.later(0, self.advance)

    def after_evaluation(self, agent: Agent, attempt: Attempt) -> str:
        return "" if self.evaluations_left(agent) else briefs.closing_advice(self._can_reply(agent))

    def carry_on(self, agent: Agent, ended: Ended) -> bool:
        if agent.role == SHEPHERD:
            self.waiting.settle(SHEPHERD)
            return self.lead.carry_on(ended)
        # One that the run's end cut short has no last words, and a resume takes it up again.
        is_over = ended.outcome == "finished" and bool(ended.message or not self.run.ending)
        if is_over or (ended.outcome != "finished" and not self.searchers.evaluations_left(agent.name)):
            self.searchers.keep_summary(agent.name, ended.message if is_over else "")
            return False
        return True

    def left(self, agent: Agent) -> None:
        if agent.role == SHEPHERD:
            self.lead.left(agent)
        self.run.later(0, self.advance)

    def idle(self) -> None:
        self.advance()

    def revised(self) -> None:
        self._labeller.revised()

    def busy(self) -> bool:
        return self._labeller.busy()

    def close(self) -> None:
        self._labeller.close()
        self.searchers.collect()
        self.waiting.settle(None)
        self.waiting.wake(everyone=True)
