"""Seats agents, keeps them working and lets them go."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from coral_plugin import prompts
from coral_plugin.core.health import restart_delay
from coral_plugin.core.models import Profile
from coral_plugin.core.records import Agent, Attempt, Usage
from coral_plugin.core.text import clip, printable
from coral_plugin.runtimes.base import Ended, Runtime
from coral_plugin.sandbox.scratch import new_scratch
from coral_plugin.store import transcript
from coral_plugin.supervisor.faults import is_machine_fault
from coral_plugin.supervisor.inbox import SAID
from coral_plugin.supervisor.launching import launch_for
from coral_plugin.supervisor.turn import Turn

if TYPE_CHECKING:
    from coral_plugin.supervisor.supervisor import Supervisor

_CLOSING_REQUESTS = 1
"""After the last evaluation a model may act on this many more answers: enough to write its note."""


@dataclass
class _Seat:
    profile: Profile
    runtime: Runtime
    turn: Turn | None = None
    timer: asyncio.TimerHandle | None = None
    failures: int = 0
    leaving: bool = False


class Team:
    def __init__(self, run: "Supervisor") -> None:
        self._run = run
        self._agents = {agent.name: agent for agent in run.record.agents()}
        self._seats: dict[str, _Seat] = {}
        self._next_start = 0.0

    def agent(self, name: str) -> Agent:
        return self._agents[name]

    def agents(self) -> list[Agent]:
        """Every agent that the run has had."""
        return list(self._agents.values())

    def seated(self) -> list[Agent]:
        return [self._agents[name] for name in self._seats]

    def only_agent(self) -> str | None:
        return next(iter(self._agents)) if len(self._agents) == 1 else None

    def profile(self, name: str) -> Profile:
        return self._seats[name].profile if name in self._seats else Profile(self._agents[name].runtime)

    def turns(self) -> list[Turn]:
        return [seat.turn for seat in self._seats.values() if seat.turn]

    def update(self, name: str, /, **changes: Any) -> Agent:
        agent = replace(self._agents[name], **changes)
        self._run.record.save_agent(agent)
        self._agents[name] = agent
        return agent

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """A durable transaction on the record, whose failure also undoes changes to agents."""
        before = dict(self._agents)
        try:
            with self._run.record.transaction(durable=True):
                yield
        except BaseException:
            self._agents = before
            raise

    def seat(
        self,
        name: str,
        profile: Profile,
        *,
        role: str = "agent",
        parent: Attempt | None = None,
        fork: str | None = None,
        extra: dict[str, Any] | None = None,
    ) -> Agent:
        """Give an agent a workspace and a mailbox. One that the record knows keeps its files and history.

        A new one starts from `parent`, or the seed, and with `fork` from a copy of that agent's conversation.
        """
        run, runtime = self._run, self._run.strategy.runtime(profile)
        self._seats[name] = _Seat(profile, runtime)
        if name not in self._agents:
            origin = parent or run.record.attempt(0)
            known = {"origin": origin.id, "fork": fork, "shows_tools": runtime.shows_tools, **(extra or {})}
            best = run.record.inherited_score(origin)
            self._agents[name] = Agent(name, profile.runtime, role=role, best=best, extra=known)
        agent = self._agents[name]
        self.update(
            name,
            runtime=profile.runtime,
            model=profile.model.name if runtime.uses_model else None,
            session=agent.session if agent.runtime == profile.runtime else None,
            cost_usd=agent.cost_usd if runtime.counts_all_spend else None,
            state="waiting",
            error="",
        )
        if not runtime.counts_all_spend:
            run.budget.mark_incomplete()
        self._move_in(name)
        return self._agents[name]

    def _move_in(self, name: str) -> None:
        run, agent = self._run, self._agents[name]
        is_lost = not run.folder.workspace(name).exists()
        for folder in (run.folder.workspace(name), run.folder.home(name), run.folder.transcript(name).parent):
            folder.mkdir(parents=True, exist_ok=True)
        if agent.head is None or is_lost:
            self.update(name, head=None)
            run.workspaces.checkout(name, run.record.attempt(agent.head or agent.extra["origin"]))
            run.code.point(f"heads/{name}", agent.head or agent.extra["origin"])
        if agent.head is None:
            run.workspaces.retrieve(name)
        run.workspaces.furnish(self._agents[name])

    def launch(self, name: str, delay: float = 0.0) -> None:
        """Start a seated agent. Models start a little apart, since a burst of first requests meets rate limits."""
        seat, loop = self._seats[name], self._run.loop
        if not seat.runtime.launches or seat.turn or seat.timer:
            return
        if seat.runtime.uses_model and not delay:
            delay = max(0.0, self._next_start - loop.time())
            self._next_start = loop.time() + delay + self._run.settings.health.stagger
        seat.timer = loop.call_later(delay, self._begin_turn, name)

    def _begin_turn(self, name: str) -> None:
        run, seat = self._run, self._seats[name]
        seat.timer = None
        if run.ending or not run.budget.evaluations_left:
            return self._leave(name, "stopped")
        agent, temporary = self.update(name, state="working"), new_scratch()
        launch = launch_for(run, agent, seat.runtime, temporary)
        self.note(name, "prompt", text=launch.prompt)
        seat.turn = Turn(
            run, name, seat.runtime.start(launch), temporary, lambda ended: self._end_turn(name, ended)
        )
        seat.turn.thread.start()

    def _end_turn(self, name: str, ended: Ended) -> None:
        run, seat = self._run, self._seats[name]
        assert seat.turn is not None
        latest = run.record.latest(name)
        progressed = bool(latest and latest.seq > seat.turn.submitted_before)
        seat.turn, seat.failures = None, 0 if progressed else seat.failures + 1
        ended = replace(ended, message=printable(clip(run.redact(ended.message), 4000)))
        self.note(name, "ended", outcome=ended.outcome, text=ended.message)
        agent = self.update(name, error="" if ended.outcome == "finished" else ended.message)
        if not run.strategy.carry_on(agent, ended) or seat.leaving:
            return self._leave(name, "done")
        if run.ending or not run.budget.evaluations_left:
            return self._leave(name, "stopped")
        if latest and latest.status == "pending" and ended.outcome != "fatal":
            self.update(name, state="waiting")
            return run.evaluations.when_graded(latest, lambda _: self._restart(name, ended))
        self._restart(name, ended)

    def _restart(self, name: str, ended: Ended) -> None:
        if (seat := self._seats.get(name)) is None:
            return None
        run, agent = self._run, self._agents[name]
        has_worked = seat.runtime.uses_model and agent.tokens > 0
        max_failures = run.settings.health.max_failures
        delay = restart_delay(ended.outcome, seat.failures, max_failures=max_failures, has_worked=has_worked)
        if delay is None:
            idle = f"it ended {seat.failures} turns in a row without running `coral eval`. {ended.message}".strip()
            self.update(name, error=agent.error or idle)
            return self._leave(name, "failed")
        # When every try has failed, the conversation itself may be what is broken.
        broken = ended.outcome == "failed" and seat.failures == (
            2 * max_failures if has_worked else max_failures - 1
        )
        if broken or self._needs_fresh_context(agent):
            run.record.add_fact("fresh", name)
            marks = {"fork": None, "fresh": (agent.evaluations, agent.cost_usd or 0.0)}
            self.update(name, session=None, extra=agent.extra | marks)
        self.update(name, state="backoff" if delay else "waiting", restarts=agent.restarts + 1)
        if agent.error:
            run.tell(f"{name} starts again in {delay:g} s after: {agent.error}")
        self.launch(name, delay)

    def _needs_fresh_context(self, agent: Agent) -> bool:
        health = self._run.settings.health
        evaluations, cost_usd = agent.extra.get("fresh", (0, 0.0))
        plateau = min(agent.stale, agent.evaluations - evaluations)
        if health.fresh_after_plateau and plateau >= health.fresh_after_plateau:
            return True
        return bool(health.fresh_after_usd and (agent.cost_usd or 0.0) - cost_usd >= health.fresh_after_usd)

    def evaluated(self, name: str) -> None:
        seat = self._seats.get(name)
        if seat and seat.turn and self._needs_fresh_context(self._agents[name]):
            seat.turn.stop(Ended("finished", "Starting again with a fresh context."))
        self._run.loop.call_soon(self._run.check_idle)

    def dismiss(self, name: str) -> None:
        """End an agent's work for good. Its workspace stays."""
        if seat := self._seats.get(name):
            seat.leaving = True
            if seat.turn:
                seat.turn.stop(Ended("finished"))
            else:
                self._leave(name, "done")

    def _leave(self, name: str, state: str) -> None:
        run, seat = self._run, self._seats.pop(name)
        if seat.timer:
            seat.timer.cancel()
        run.inbox.waiting(name)
        run.post.close(name)
        agent = self.update(name, state=state)
        if state == "failed":
            run.tell(f"{name} cannot work: {agent.error}")
        if state != "stopped":
            run.strategy.left(agent)
        run.loop.call_soon(run.check_idle)

    def wind_down(self, *, gently: bool) -> None:
        """Stop every turn, or with `gently` let each come to its own end. Nobody is started again."""
        for turn in self.turns():
            if not gently:
                turn.stop(Ended("finished"))
            elif turn.requests_left is None:
                turn.requests_left = _CLOSING_REQUESTS

    def vacate(self) -> None:
        for name in list(self._seats):
            self._leave(name, "stopped")

    def check_health(self) -> None:
        run = self._run
        for name in run.post.misplaced():
            try:
                run.workspaces.furnish(self._agents[name])
            except OSError as error:
                if is_machine_fault(error):
                    raise
        silence = run.settings.health.silence
        for name, seat in self._seats.items():
            if seat.turn and run.post.is_waiting(name):
                self.heard_from(name)
            elif seat.turn and silence and time.monotonic() - seat.turn.heard > silence:
                seat.turn.stop(Ended("failed", f"it was silent for {silence:g} s (health.silence)"))

    def heard_from(self, name: str) -> None:
        self._run.inbox.confirm(name)
        if (seat := self._seats.get(name)) and seat.turn:
            seat.turn.heard = time.monotonic()

    def say(self, name: str, text: str) -> None:
        """At once where the runtime can be steered, and otherwise with the agent's next result or turn."""
        seat, words = self._seats.get(name), prompts.render("said", text=printable(self._run.redact(text)))
        if seat and seat.turn and seat.turn.session.steer(words):
            self.note(name, "heartbeat", name=SAID, text=words)
        else:
            self._run.record.queue_message(name, SAID, words)

    def charge(self, name: str, usage: Usage) -> None:
        if agent := self._agents.get(name):
            self._run.inbox.confirm(name)
            cost_usd = (
                None if agent.cost_usd is None or usage.cost_usd is None else agent.cost_usd + usage.cost_usd
            )
            self.update(name, cost_usd=cost_usd, tokens=agent.tokens + usage.tokens, error="")
            self.note(name, "spent", model=usage.model, tokens=usage.tokens, cost_usd=usage.cost_usd)

    def note(self, agent: str, kind: str, /, **fields: Any) -> int:
        """Add to the agent's transcript, from any thread. A full disk is the record's to report."""
        safe = {
            key: self._run.redact(value) if isinstance(value, str) else value for key, value in fields.items()
        }
        with contextlib.suppress(OSError):
            return transcript.append(self._run.folder.transcript(agent), kind, **safe)
        return 0
