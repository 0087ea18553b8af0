"""OpenEvolve's early stopping. As there, a failure does not count, and a resumed run counts afresh."""

import math
from collections.abc import Mapping
from typing import Any

from coral_plugin.core.records import Attempt
from coral_plugin.core.scores import Goal, merit
from coral_plugin.core.text import counted
from coral_plugin.supervisor.lifecycle import Lifecycle, Observer

KEYS = ("early_stopping_patience", "convergence_threshold", "early_stopping_metric")


class EarlyStopping(Observer):
    def __init__(self, options: Mapping[str, Any], goal: Goal, life: Lifecycle) -> None:
        self._patience: int | None = options.get("early_stopping_patience")
        self._threshold: float = options.get("convergence_threshold", 0.001)
        self._metric: str = options.get("early_stopping_metric", "combined_score")
        self._goal, self._life = goal, life
        self._level, self._without_gain = -math.inf, 0

    def graded(self, attempt: Attempt, is_best: bool) -> None:
        if self._patience is None or attempt.score is None:
            return
        value, goal = self._watched(attempt)
        if self._patience <= 0:
            if value == self._threshold:
                self._stop(f"{self._metric} has reached {self._threshold:g} (convergence_threshold)")
            return
        gain = merit(value, goal) - self._level
        if gain > 0 and gain >= self._threshold:
            self._level, self._without_gain = merit(value, goal), 0
            return
        self._without_gain += 1
        if self._without_gain >= self._patience:
            self._stop(
                f"{self._metric} has not improved by {self._threshold:g} in "
                f"{counted(self._patience, 'scored evaluation')} (early_stopping_patience)"
            )

    def _watched(self, attempt: Attempt) -> tuple[float, Goal]:
        assert attempt.score is not None
        if self._metric != "combined_score":
            if isinstance(value := attempt.metrics.get(self._metric), int | float):
                return value, "maximize"
            self._life.tell_once(f"There is no metric '{self._metric}', so early stopping watches the score.")
        return attempt.score, self._goal

    def _stop(self, reason: str) -> None:
        self._life.finish("finished", reason, gently=True)
