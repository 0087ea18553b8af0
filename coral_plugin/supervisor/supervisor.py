"""One run, from its first agent to its last."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Callable
from typing import Any

from coral_plugin.core.errors import CoralError
from coral_plugin.grading.leases import Leases
from coral_plugin.grading.pool import Executor
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.run import Ending
from coral_plugin.sandbox import freezes
from coral_plugin.store import power_cut
from coral_plugin.store.run import StoredRun
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.calls import Dispatcher
from coral_plugin.supervisor.faults import Whereabouts, describe_fault, is_machine_fault, require_room
from coral_plugin.supervisor.lifecycle import Lifecycle
from coral_plugin.supervisor.mailboxes import Mailbox
from coral_plugin.supervisor.owner_commands import say_for_owner
from coral_plugin.supervisor.parts import Parts
from coral_plugin.supervisor.signals import stopping_on_signals

log = logging.getLogger(__name__)

_RESERVE_BYTES = 1 << 20
_TICK_SECONDS = 1.0
_SAVE_SECONDS = 10.0
_LAST_GRADINGS_SECONDS = 2.0
_STOPPING_SECONDS = 15.0


class Supervisor:
    def __init__(
        self, plan: Plan, stored: StoredRun, record: RecordWriter, executor: Executor, leases: Leases
    ) -> None:
        self._plan, self._record, self._executor = plan, record, executor
        self.stored = stored
        self.life = Lifecycle(plan.redactor(), self._wind_up)
        self._agents_until = self._gradings_until = float("inf")
        self._saved = 0.0
        # Given up on a fault, so that even a full disk has room to record how the run ended.
        self._reserve = stored.folder.private / "reserve"
        self._whereabouts = Whereabouts(stored.folder)
        self._parts = parts = Parts(
            plan, self.stored, record, executor, leases, self.life, self._serve, self._team_changed
        )
        self.budget = parts.budget
        self._strategy = parts.strategy
        self._dispatcher = Dispatcher(parts.strategy, record)

    def run(self, said: str = "") -> Ending:
        """Work until a limit, a signal or a fault. `said` goes to every agent first."""
        life, loop = self.life, self.life.loop
        loop.set_exception_handler(self._fault)
        loop.call_soon(self._start, said)
        with contextlib.closing(loop), stopping_on_signals(life), freezes.watching():
            try:
                loop.run_forever()
            finally:
                self._close()
        assert life.ending is not None
        return life.ending

    def _start(self, said: str) -> None:
        parts = self._parts
        self._reserve.write_bytes(os.urandom(_RESERVE_BYTES))
        power_cut.mend_refs(self.stored)
        if self._record.get("progress")["state"] == "running":
            power_cut.refill_files(self.stored)
        self._save_progress()
        parts.hub.repair()
        # So that what the hub starts with is not taken for an agent's work.
        parts.hub.snapshot()
        parts.mailboxes.open(None)
        for observer in self.life.observers:
            observer.started(self._plan, self.stored)
        for notice in parts.operators.notices():
            self.life.tell(notice)
        parts.team.settle_after_kill()
        parts.retirement.call_back()
        parts.second_thoughts.grade_doubted()
        parts.evaluations.resume()
        self._strategy.start()
        for name in parts.seating.bring_back():
            parts.team.launch(name)
        parts.second_thoughts.follow()
        if said:
            say_for_owner(self._strategy.run, list(parts.roster.seats), said)
        self.budget.watch_time()
        self.budget.enforce()
        self._team_changed()
        self._tick()

    def _serve(self, sender: str | None, box: Mailbox, request: str) -> None:
        self._require_folder()
        if sender:
            self._parts.health.heard_from(sender)
        self._dispatcher.serve(sender, box, request)

    def _tick(self) -> None:
        parts = self._parts
        self.life.loop.call_later(_TICK_SECONDS, self._tick)
        self._require_folder()
        self._mend_mailboxes()
        parts.workspaces.keep_shortcut()
        parts.health.check()
        for name in parts.health.past_reset():
            parts.team.launch(name)
        self._keep_time()
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            require_room(self.stored.folder.private)
            self._save_progress()
        for observer in self.life.observers:
            observer.tick()

    def _require_folder(self) -> None:
        if loss := self._whereabouts.loss():
            raise CoralError(loss)

    def _mend_mailboxes(self) -> None:
        parts = self._parts
        for name in parts.mailboxes.misplaced():
            try:
                parts.workspaces.furnish(parts.roster.agent(name))
            except OSError as error:
                if is_machine_fault(error):
                    raise

    def _team_changed(self) -> None:
        if not self.life.closed:
            self._keep_time()
            self.life.loop.call_soon(self._check_idle)

    def _keep_time(self) -> None:
        """Time in which the run only waits for a subscription's limit is not working time."""
        only_waits = self._parts.health.only_waits() and not self._parts.evaluations.in_hand
        if only_waits != self.budget.is_paused:
            self.budget.pause(only_waits)
            self._save_progress()

    def _save_progress(self, ending: Ending | None = None) -> None:
        clock = {"elapsed": self.budget.elapsed, "time": time.time(), "paused": self.budget.is_paused}
        self._record.put("progress", vars(ending or Ending("running", "")) | clock)
        self._saved = time.monotonic()

    def _check_idle(self) -> None:
        parts = self._parts
        if not self.life.ending and not parts.roster.seats and not parts.evaluations.in_hand:
            self._strategy.idle()

    def _wind_up(self, is_first: bool, gently: bool, drain: bool) -> None:
        if is_first:
            self.life.loop.call_soon(self._await_quiet)
        now = freezes.awake()
        self._agents_until = min(
            self._agents_until, now + (self._plan.settings.health.grace if gently else 0.0)
        )
        if not gently and not drain:
            self._gradings_until = min(
                self._gradings_until, now + (_LAST_GRADINGS_SECONDS if is_first else 0.0)
            )
        self._parts.team.wind_down(gently=gently)

    def _await_quiet(self) -> None:
        parts, now = self._parts, freezes.awake()
        self.life.loop.call_later(0.02, self._await_quiet)
        has_turns = bool(parts.roster.turns()) and now < self._agents_until + _STOPPING_SECONDS
        # Whoever has joined has no turn to end, and gets the same time for a last note.
        has_guests = now < self._agents_until and any(
            agent.joined and agent.state == "working" for agent in parts.roster.seated()
        )
        has_work = now < self._gradings_until and bool(
            parts.evaluations.in_hand
            or parts.second_thoughts.in_hand
            or parts.events.questions
            or self._strategy.busy()
        )
        if not (has_turns or has_guests or has_work):
            self.life.loop.stop()
        elif now >= self._agents_until:
            parts.team.wind_down(gently=False)

    def _fault(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Nothing here may depend on the disk or the terminal, since either may be what has failed."""
        life, error = self.life, context.get("exception") or RuntimeError(context["message"])
        self._gradings_until = 0.0
        reason = self._whereabouts.loss() or (
            str(error).rstrip(".")
            if isinstance(error, CoralError)
            else describe_fault(error, self.stored.folder.path)
        )
        if life.ending and life.ending.state != "failed":
            life.ending = Ending("failed", self._plan.redactor()(reason))
        self._give_up_reserve()
        with contextlib.suppress(Exception):
            log.error("The run cannot go on", exc_info=error)
        with contextlib.suppress(Exception):
            life.finish("failed", reason)

    def _give_up_reserve(self) -> None:
        with contextlib.suppress(OSError):
            self._reserve.unlink()

    def _close(self) -> None:
        """Each step runs even if another fails, as on a full disk."""
        life, parts = self.life, self._parts
        life.closed = True
        self._give_up_reserve()
        steps: list[Callable[[], Any]] = [lambda: parts.team.wind_down(gently=False), self._strategy.close]
        steps += [parts.experiments.close, self._executor.close, parts.team.vacate, parts.workspaces.close]
        steps.append(self._keep_last_notes)
        steps += [observer.closed for observer in life.observers]
        for step in [*steps, lambda: self._save_progress(life.ending), parts.mailboxes.close_all]:
            try:
                step()
            except Exception as error:
                self._fault(life.loop, {"exception": error})

    def _keep_last_notes(self) -> None:
        self._require_folder()  # Or every note would be recorded as removed.
        self._parts.hub.snapshot(force=True, author=self._parts.roster.only_agent())
