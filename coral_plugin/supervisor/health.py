"""Watches seated agents: failures, outages, a subscription's limits, silence and conversations gone stale."""

import time
from collections import Counter

from coral_plugin.core.health import restart_delay
from coral_plugin.core.records import Agent, Usage
from coral_plugin.core.text import format_duration, format_moment
from coral_plugin.plugins.plan import Plan
from coral_plugin.runtimes.base import Ended
from coral_plugin.sandbox.freezes import awake
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.lifecycle import Lifecycle
from coral_plugin.supervisor.mailboxes import Mailboxes
from coral_plugin.supervisor.messages import Messages
from coral_plugin.supervisor.roster import Roster

_SECONDS_PAST_RESET = 10.0
MOST_LOST_REPLIES = 40
"""For one agent in a row. With the waits between them, that is some minutes of such an outage."""


class Health:
    def __init__(
        self,
        plan: Plan,
        record: RecordWriter,
        life: Lifecycle,
        roster: Roster,
        mailboxes: Mailboxes,
        messages: Messages,
    ) -> None:
        self._settings, self._record, self._life = plan.settings.health, record, life
        self._roster, self._mailboxes, self._messages = roster, mailboxes, messages
        self._cost_of = plan.cost_of
        has_one_model = len({(profile.runtime, profile.model) for profile in plan.profiles}) == 1
        self._awaits_first_answer = has_one_model and any(agent.tokens for agent in roster.agents())
        """The team's one model answered before this resume, and has not since."""
        self._lost_replies: Counter[str] = Counter()

    def heard_from(self, name: str) -> None:
        """The agent is at work, so it has read its prompt."""
        self._messages.confirm(name)
        if (seat := self._roster.seats.get(name)) and seat.turn:
            seat.turn.heard = awake()

    def answered(self, name: str) -> None:
        """Its model has replied, so any outage is over."""
        self._awaits_first_answer = False
        del self._lost_replies[name]
        self._messages.confirm(name)
        if self._roster.agent(name).error:
            self._roster.update(name, error="")
        if seat := self._roster.seats.get(name):
            seat.busy_turns, seat.busy_since = 0, None

    def spent_unseen(self, name: str, usage: Usage) -> None:
        """A request had to be estimated. Waiting out an outage that bills each try could empty an account."""
        self._lost_replies[name] += bool(self._cost_of(usage))
        if self._lost_replies[name] >= MOST_LOST_REPLIES:
            cause = self._roster.agent(name).error.rstrip(".") or "no reason was given"
            self._life.finish(
                "failed",
                f"{name} paid for {MOST_LOST_REPLIES} requests in a row that brought no reply: {cause}",
            )

    def turn_ended(self, name: str, ended: Ended, *, progressed: bool) -> None:
        seat = self._roster.seats[name]
        if progressed or ended.outcome != "busy" or ended.until:
            seat.busy_turns, seat.busy_since = 0, None
        if ended.outcome == "busy" and not ended.until:
            seat.busy_turns += 1
            seat.busy_since = seat.busy_since or awake()
        if progressed:
            seat.failures = 0
        elif ended.outcome != "busy":
            seat.failures += 1
        if ended.outcome == "fatal" and self._awaits_first_answer:
            # A resume with a wrong key should leave the agents as they are, for the next resume.
            self._life.finish(
                "failed", f"the model that answered before the resume now fails: {ended.message}"
            )

    def prepare_restart(self, name: str, ended: Ended) -> float | None:
        """Seconds until the agent's next turn, or None if it is to be given up."""
        roster, most = self._roster, self._settings.max_failures
        agent, seat = roster.agent(name), roster.seats[name]
        has_worked = seat.runtime.uses_model and self._has_worked(agent)
        tries = seat.busy_turns if ended.outcome == "busy" else seat.failures
        delay = restart_delay(ended.outcome, tries, max_failures=most, has_worked=has_worked)
        if delay is None:
            idle = f"it ended {seat.failures} turns in a row without running `coral eval`. {ended.message}".strip()
            roster.update(name, error=agent.error or idle)
            return None
        # When every try has failed, the conversation itself may be what is broken.
        is_broken = ended.outcome == "failed" and seat.failures == (2 * most if has_worked else most - 1)
        if is_broken or self.needs_fresh_context(agent):
            self._record.add_fact("fresh", name)
            roster.update(name, session=None, fork=None, fresh=(agent.evaluations, agent.cost_usd or 0.0))
        roster.update(name, state="backoff" if delay else "waiting", restarts=agent.restarts + 1)
        if agent.error:
            self._life.tell(f"{name} starts again in {delay:g} s after: {agent.error}")
        return delay

    def _has_worked(self, agent: Agent) -> bool:
        """Whether its model has answered in this run, for this agent or for another."""
        same = (agent.runtime, agent.model)
        return any(other.tokens for other in self._roster.agents() if (other.runtime, other.model) == same)

    def needs_fresh_context(self, agent: Agent) -> bool:
        after_plateau, after_usd = self._settings.fresh_after_plateau, self._settings.fresh_after_usd
        evaluations, cost_usd = agent.fresh
        if after_plateau and min(agent.stale, agent.evaluations - evaluations) >= after_plateau:
            return True
        return bool(after_usd and (agent.cost_usd or 0.0) - cost_usd >= after_usd)

    def wait_for_reset(self, name: str, until: float) -> None:
        if until <= time.time():
            # The provider's clock is behind ours.
            until = time.time() + _SECONDS_PAST_RESET
        restarts = self._roster.agent(name).restarts + 1
        self._roster.update(name, state="backoff", waiting_until=until, restarts=restarts)
        self._life.tell(f"{name} has reached a usage limit, and waits until {format_moment(until)}.")

    def past_reset(self) -> list[str]:
        """Those whose wait is over. It goes by the wall clock, which runs on while a laptop sleeps."""
        waiting = [agent for agent in self._roster.seated() if agent.waiting_until]
        due = [agent.name for agent in waiting if time.time() >= (agent.waiting_until or 0.0)]
        for name in due:
            self._roster.update(name, waiting_until=None)
        return due

    def only_waits(self) -> bool:
        """Whether some agent waits for a limit to reset, and every other is idle or waits for us."""
        seated = self._roster.seated()
        others = [agent for agent in seated if not agent.waiting_until]
        return len(others) < len(seated) and not any(map(self._is_at_work, others))

    def _is_at_work(self, agent: Agent) -> bool:
        return agent.state in ("working", "backoff") and not self._mailboxes.is_waiting(agent.name)

    def check(self) -> None:
        silence = self._settings.silence
        for name, seat in self._roster.seats.items():
            if seat.turn and seat.turn.has_lost_scratch:
                # The mount that hid all scratch folders from it may have gone too, and a new turn gets a new one.
                seat.turn.stop(Ended("busy", "its temporary folder was removed"))
            elif seat.turn and self._mailboxes.is_waiting(name):
                self.heard_from(name)
            elif seat.turn and silence and awake() - seat.turn.heard > silence:
                seat.turn.stop(Ended("failed", f"it was silent for {silence:g} s (health.silence)"))
        self._end_lasting_outage()

    def _end_lasting_outage(self) -> None:
        """The agents stay as they are, so that a resume takes them up again."""
        limit = self._settings.outage
        seats = {
            name: seat for name, seat in self._roster.seats.items() if not self._mailboxes.is_waiting(name)
        }
        waits = [awake() - seat.busy_since if seat.busy_since else 0.0 for seat in seats.values()]
        if limit and waits and min(waits) > limit:
            cause = self._roster.agent(next(iter(seats))).error.rstrip(".")
            self._life.finish(
                "failed", f"no model has answered for {format_duration(limit)} (health.outage): {cause}"
            )
