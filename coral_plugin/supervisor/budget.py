"""Evaluations, dollars and time: what has been used, and what is left."""

from dataclasses import replace
from typing import Any

from coral_plugin.core.errors import CoralError
from coral_plugin.core.records import Usage
from coral_plugin.core.scores import reaches, target_reached
from coral_plugin.core.text import format_cost, one_line
from coral_plugin.plugins.plan import Plan
from coral_plugin.sandbox import freezes
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.lifecycle import Lifecycle
from coral_plugin.supervisor.roster import Roster

NOTHING_SPENT: dict[str, Any] = {"usd": 0.0, "estimated_usd": 0.0, "tokens": 0, "complete": True}


def with_usage(spent: dict[str, Any], usage: Usage) -> dict[str, Any]:
    dollars = usage.cost_usd or 0.0
    return {
        "usd": spent["usd"] + dollars,
        "estimated_usd": spent["estimated_usd"] + (dollars if usage.estimated else 0.0),
        "tokens": spent["tokens"] + usage.tokens,
        "complete": spent["complete"] and usage.cost_usd is not None,
    }


class Budget:
    def __init__(self, plan: Plan, record: RecordWriter, roster: Roster, life: Lifecycle) -> None:
        self._plan, self._settings, self._record, self._roster, self._life = (
            plan,
            plan.settings,
            record,
            roster,
            life,
        )
        self._uses_model = any(plan.runtime(profile).uses_model for profile in plan.profiles)
        self._earlier = record.get("progress")["elapsed"]
        self._began = freezes.awake()
        self._spent = NOTHING_SPENT | record.get("spent")
        self.is_paused = False

    @property
    def elapsed(self) -> float:
        """Working time, which leaves out pauses and the time between a stop and a resume."""
        return float(self._earlier + (0.0 if self.is_paused else freezes.awake() - self._began))

    @property
    def evaluations_left(self) -> int:
        """A pending attempt has taken its share already."""
        return max(0, self._settings.iterations - self._record.submitted_count())

    @property
    def dollars_left(self) -> float | None:
        cap = self._settings.max_cost
        return None if cap is None else max(0.0, cap - self._spent["usd"])

    @property
    def seconds_left(self) -> float | None:
        limit = self._settings.max_time
        return None if limit is None else max(0.0, limit - self.elapsed)

    def require_evaluation(self) -> None:
        if ending := self._life.ending:
            raise CoralError(f"The run is over: {ending.reason}. Stop work now.")
        if not self.evaluations_left:
            raise CoralError("The evaluation budget is spent. Stop work now.")

    def pause(self, is_paused: bool) -> None:
        """Stop or start the clock."""
        self._earlier, self._began = self.elapsed, freezes.awake()
        self.is_paused = is_paused
        self.watch_time()

    def watch_time(self) -> None:
        if (seconds := self.seconds_left) is not None and not self.is_paused:
            self._life.call_at(freezes.awake() + seconds + 0.01, self.enforce)

    def spend(self, spender: str, usage: Usage) -> None:
        """Record one request, by an agent or by something else such as the verifier, and hold the cap."""
        usage = replace(usage, model=one_line(usage.model), cost_usd=self._plan.cost_of(usage))
        with self._record.transaction():
            self._record.add_spend(spender, usage)
            self._add(usage)
            if spender in self._roster:
                self._roster.charge(spender, usage)
        if usage.cost_usd is None and self._settings.max_cost is not None:
            reason = f"the cost of a request to '{usage.model}' is unknown, so --max-cost cannot hold. Set `prices`"
            self._life.finish("failed", reason)
        self.enforce()

    def mark_incomplete(self) -> None:
        """Something spends without saying how much."""
        self._add(Usage(cost_usd=None))

    def _add(self, usage: Usage) -> None:
        self._spent = with_usage(self._spent, usage)
        self._record.put("spent", self._spent)

    def enforce(self) -> None:
        """End the run if any limit has been reached."""
        settings, finish = self._settings, self._life.finish
        # A cap of nothing still allows a run that costs nothing.
        if self.dollars_left == 0 and (self._uses_model or self._spent["usd"]):
            finish("finished", f"the cost cap of {format_cost(settings.max_cost)} is reached", drain=True)
        if self.seconds_left == 0:
            finish("finished", "the time limit is reached")
        if self._has_reached_target():
            finish(
                "finished",
                target_reached(settings.target_score),
                gently=True,
            )
        if self._record.finished_count() >= settings.iterations:
            finish("finished", "the evaluation budget is spent", gently=True)

    def _has_reached_target(self) -> bool:
        if (target := self._settings.target_score) is None or (best := self._record.best()) is None:
            return False
        return reaches(best.score, target, self._plan.task.direction)
