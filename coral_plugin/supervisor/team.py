"""Keeps seated agents working, turn after turn, and lets them go."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from coral_plugin.config.settings import Settings
from coral_plugin.core.text import clip, printable
from coral_plugin.plugins.strategy import Strategy
from coral_plugin.runtimes.base import Ended
from coral_plugin.sandbox.scratch import new_scratch, scratch_root
from coral_plugin.store.layout import RunFolder
from coral_plugin.store.record import Record
from coral_plugin.supervisor.briefings import Briefings
from coral_plugin.supervisor.budget import Budget
from coral_plugin.supervisor.evaluations import Evaluations
from coral_plugin.supervisor.events import Events
from coral_plugin.supervisor.faults import require_room
from coral_plugin.supervisor.health import Health
from coral_plugin.supervisor.lifecycle import Lifecycle
from coral_plugin.supervisor.mailboxes import Mailboxes
from coral_plugin.supervisor.messages import SAID, Messages
from coral_plugin.supervisor.retirement import Retirement
from coral_plugin.supervisor.roster import Roster
from coral_plugin.supervisor.turn import Turn
from coral_plugin.supervisor.workspaces import Workspaces

_CLOSING_REQUESTS = 1
"""After the last evaluation a model may act on this many more answers: enough to write its note."""


@dataclass(kw_only=True)
class Team:
    settings: Settings
    folder: RunFolder
    record: Record
    life: Lifecycle
    roster: Roster
    budget: Budget
    mailboxes: Mailboxes
    messages: Messages
    evaluations: Evaluations
    briefings: Briefings
    health: Health
    retirement: Retirement
    workspaces: Workspaces
    events: Events
    redact: Callable[[str], str]
    strategy: Callable[[], Strategy]
    changed: Callable[[], None]
    """Is told whenever an agent starts to work, begins a long wait or leaves."""
    _next_start = 0.0

    def launch(self, name: str, delay: float = 0.0) -> None:
        """Start a seated agent. Models start a little apart, since a burst of first requests meets rate limits."""
        seat, loop = self.roster.seats.get(name), self.life.loop
        if (
            not seat
            or not seat.runtime.launches
            or seat.turn
            or seat.timer
            or self.roster.agent(name).waiting_until
        ):
            return
        if seat.runtime.uses_model and not delay:
            delay = max(0.0, self._next_start - loop.time())
            self._next_start = loop.time() + delay + self.settings.health.stagger
        seat.timer = loop.call_later(delay, self._begin_turn, name)

    def _is_over(self) -> bool:
        return bool(self.life.ending) or not self.budget.evaluations_left

    def _begin_turn(self, name: str) -> None:
        seat = self.roster.seats[name]
        seat.timer = None
        if self._is_over():
            return self._leave(name, "stopped")
        agent, temporary = self.roster.update(name, state="working"), new_scratch()
        self.changed()
        launch = self.briefings.launch_for(agent, temporary)
        self.roster.note(name, "prompt", text=launch.prompt)
        seat.turn = Turn(name, seat.runtime.start(launch), temporary, self.record.submitted_count())
        self.events.follow(seat.turn, lambda ended: self._end_turn(name, ended))

    def _end_turn(self, name: str, ended: Ended) -> None:
        roster, seat = self.roster, self.roster.seats[name]
        assert seat.turn is not None
        latest = self.record.latest(name)
        progressed = bool(latest and latest.seq > seat.turn.submitted_before)
        by_itself, seat.turn = seat.turn.verdict is None, None
        ended = replace(ended, message=printable(clip(self.redact(ended.message), 4000)))
        roster.note(name, "ended", outcome=ended.outcome, text=ended.message)
        if ended.outcome in ("failed", "fatal"):
            # If the machine is at fault, the run stops, and the agent is there for a resume.
            require_room(self.folder.private)
            require_room(scratch_root())
        self.health.turn_ended(name, ended, progressed=progressed)
        if seat.leaving_as != "failed":
            roster.update(name, error="" if ended.outcome == "finished" else ended.message)
        carries_on = self.strategy().carry_on(roster.agent(name), ended)
        if roster.seats.get(name) is not seat:
            return None  # The strategy has just dismissed it.
        if seat.leaving_as or not carries_on:
            return self._leave(name, seat.leaving_as or "done")
        if self._is_over():
            return self._leave(name, "stopped")
        is_pending = latest and latest.status == "pending"
        if by_itself and not is_pending and self.retirement.retires_after(name, ended, progressed=progressed):
            return self._leave(name, "done")
        if latest and is_pending and ended.outcome != "fatal":
            roster.update(name, state="waiting")
            return self.evaluations.when_graded(latest, lambda _: self._restart(name, ended))
        self._restart(name, ended)

    def _restart(self, name: str, ended: Ended) -> None:
        if name not in self.roster.seats:
            return
        if ended.outcome == "busy" and ended.until:
            self.health.wait_for_reset(name, ended.until)
            self.changed()
        elif (delay := self.health.prepare_restart(name, ended)) is None:
            self._leave(name, "failed")
        else:
            self.launch(name, delay)

    def evaluated(self, name: str) -> None:
        seat = self.roster.seats.get(name)
        if seat and seat.turn and self.health.needs_fresh_context(self.roster.agent(name)):
            seat.turn.stop(Ended("finished", "Starting again with a fresh context."))
        self.changed()

    def say(self, name: str, text: str) -> None:
        """At once where the runtime can be steered, and otherwise with the agent's next result or turn."""
        seat, words = self.roster.seats.get(name), printable(self.redact(text))
        if seat and seat.turn and seat.turn.session.steer(words):
            self.roster.note(name, "heartbeat", name=SAID, text=words)
        else:
            self.messages.queue(name, SAID, words)

    def dismiss(self, name: str, *, for_good: bool = True, error: str = "") -> None:
        """The record has it at once, so that a kill before the agent has left does not bring it back."""
        agent, seat = self.roster.agent(name), self.roster.seats.get(name)
        state = "failed" if error else "done" if for_good else "waiting"
        self.roster.update(name, dismissed=agent.dismissed or for_good, seat=None, error=error or agent.error)
        if seat is None:
            self.roster.update(name, state=state)
        self.let_go(name, state)

    def let_go(self, name: str, state: str = "done") -> None:
        if (seat := self.roster.seats.get(name)) is None:
            return
        if seat.turn:
            seat.leaving_as = state
            seat.turn.stop(Ended("finished"))
        else:
            self._leave(name, state)

    def _leave(self, name: str, state: str) -> None:
        seat = self.roster.seats.pop(name)
        if seat.timer:
            seat.timer.cancel()
        self.messages.waiting(name)
        self.mailboxes.close(name)
        self.workspaces.forget(name)
        agent = self.roster.update(name, state=state, waiting_until=None)
        if state == "failed":
            self.life.tell(f"{name} cannot work: {agent.error}")
        if state != "stopped":
            self.strategy().left(agent)
        self.changed()

    def wind_down(self, *, gently: bool) -> None:
        """Stop every turn, or with `gently` let each come to its own end. Nobody is started again."""
        for turn in self.roster.turns():
            if not gently:
                turn.stop(Ended("finished"))
            elif turn.requests_left is None:
                turn.requests_left = _CLOSING_REQUESTS
        if not gently:
            for question in self.events.questions:
                question.stop()

    def settle_after_kill(self) -> None:
        """One that was dismissed in mid-turn had no time to leave."""
        for agent in self.roster.agents():
            if agent.dismissed and agent.state not in ("done", "failed"):
                self.roster.update(agent.name, state="done")

    def vacate(self) -> None:
        for name in list(self.roster.seats):
            self._leave(name, "stopped")
        for agent in self.roster.agents():
            if agent.state in ("waiting", "working", "backoff") or (
                agent.dismissed and agent.state == "stopped"
            ):
                self.roster.update(
                    agent.name, state="done" if agent.dismissed else "stopped", waiting_until=None
                )
