"""Grades with a user's OpenEvolve evaluator: its cascade, its artifacts and its idea of fitness."""

import math
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from coral_plugin.core.task import GraderSpec
from coral_plugin.core.text import quote_candidate
from coral_plugin.grading.base import RunThenCheck, Score
from coral_plugin.grading.candidate import Candidate, Session
from coral_plugin.grading.failures import CandidateFailure, Invalid, SetupError
from coral_plugin.grading.reported_failures import reported_failure

_CALLS = "coral_plugin.grading.evaluator_calls"
_STAGES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")
MOST_CALLS = len(_STAGES) + 1
"""The timeout holds for each stage, as in OpenEvolve, and for importing the evaluator."""
WHOSE_FAULT = "whose fault"
"""A job that wants this ends its feedback with NEVER_READ where the evaluator failed by itself."""
NEVER_READ = "The evaluator failed before it had read the program."

Metrics = dict[str, Any]


class OpenEvolveGrader(RunThenCheck):
    def __init__(self, spec: GraderSpec) -> None:
        super().__init__(spec.args, 0)
        self._spec = spec
        source = Path(spec.path).read_bytes()
        # Only what the evaluator imports anyway: each costs a fraction of a second to a second.
        known = ("numpy", "openevolve")
        self.preload = (_CALLS, *(name for name in known if name.encode() in source))

    def grade(self, candidate: Candidate) -> Score:
        alias = self._aliased(candidate)
        with candidate.start(import_program=False) as session:
            session.timeout = self._spec.timeout
            if is_watched := WHOSE_FAULT in candidate.wanted:
                session.call(f"{_CALLS}:watch", str(candidate.folder))
            try:
                return self._score(*self._evaluate(session, str(alias)))
            except CandidateFailure as failure:
                if is_watched and session.alive and not session.call(f"{_CALLS}:has_reached_the_candidate"):
                    raise type(failure)(f"{failure}\n{NEVER_READ}") from None
                raise

    def _aliased(self, candidate: Candidate) -> Path:
        program = candidate.folder / candidate.program
        if not program.is_file():
            raise Invalid(f"The workspace has no {candidate.program}.")
        # Evaluators import the candidate by name, and the seed's own name would find the seed beside them.
        alias = program.with_name(f"candidate_{secrets.token_hex(4)}{program.suffix}")
        shutil.copy(program, alias)
        return alias

    def _evaluate(self, session: Session, program: str) -> tuple[Metrics, Metrics]:
        defined = session.call(f"{_CALLS}:load", self._spec.path)
        if "evaluate" not in defined:
            raise SetupError(
                f"{self._spec.path} has no evaluate() function. Add one that returns a dict of metrics."
            )
        thresholds = self._spec.options.get("cascade_thresholds")
        if thresholds is None or _STAGES[0] not in defined:
            return self._stage(session, "evaluate", program, self.args)

        metrics, artifacts = self._stage(session, _STAGES[0], program, {})
        for stage, threshold in zip(_STAGES[1:], thresholds, strict=False):
            if stage not in defined or not _passes(metrics, threshold):
                break
            later, more = self._stage(session, stage, program, {})
            kept = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
            metrics, artifacts = kept | later, artifacts | more
            if not isinstance(metrics.get("error"), str):
                metrics.pop("error", None)
        return metrics, artifacts

    def _stage(self, session: Session, name: str, program: str, args: Metrics) -> tuple[Metrics, Metrics]:
        """Each is checked by itself. Once merged, an earlier stage's score would cover for a failure."""
        result = session.call(f"{_CALLS}:call", name, program, args)
        if not isinstance(result, dict) or not all(
            isinstance(result.get(part), dict) for part in ("metrics", "artifacts")
        ):
            raise Invalid("The evaluator's result was damaged on its way back.")
        metrics, artifacts = result["metrics"], result["artifacts"]
        self._check(metrics, artifacts)
        if caught := result.get("caught"):
            self._check(metrics, {"exception": caught} | artifacts)
        return metrics, artifacts

    def _check(self, metrics: Metrics, artifacts: Metrics) -> None:
        if failure := reported_failure(metrics, artifacts, self._fitness(metrics)):
            raise type(failure)(f"{failure}\n{self._feedback(metrics, artifacts)}")

    def _score(self, metrics: Metrics, artifacts: Metrics) -> Score:
        feedback = self._feedback(metrics, artifacts)
        if (fitness := self._fitness(metrics)) is None:
            raise Invalid(f"The evaluator gave no finite score. {_why_no_score(metrics)}\n{feedback}")
        return Score(fitness, metrics, feedback)

    def _feedback(self, metrics: Metrics, artifacts: Metrics) -> str:
        texts = {name: value for name, value in metrics.items() if isinstance(value, str) and value}
        shown = texts | (artifacts if self._artifacts_are_on() else {})
        return quote_candidate(
            "\n".join(f"{name}: {text}" for name, text in shown.items()), 1 << 20, "Evaluator"
        )

    def _artifacts_are_on(self) -> bool:
        return (
            self._spec.options.get("artifacts", True)
            and os.getenv("ENABLE_ARTIFACTS", "true").lower() == "true"
        )

    def _fitness(self, metrics: Metrics) -> float | None:
        if "combined_score" in metrics:
            try:
                fitness = float(metrics["combined_score"])
            except (TypeError, ValueError, OverflowError):
                return None
            return fitness if math.isfinite(fitness) else None
        features = self._spec.options.get("feature_dimensions", [])
        numbers = _numbers(metrics)
        # OpenEvolve's mean skips NaN, which would let a failed measurement raise the score.
        if not numbers or not all(
            math.isfinite(value) for name, value in numbers.items() if name not in features
        ):
            return None
        from openevolve.utils.metrics_utils import get_fitness_score

        return float(get_fitness_score(metrics, features))


def _numbers(metrics: Metrics) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if type(value) in (int, float)}


def _why_no_score(metrics: Metrics) -> str:
    if "combined_score" in metrics:
        return "Its combined_score is not a finite number."
    if _numbers(metrics):
        return "It has no combined_score, and a metric that would be averaged is not finite."
    return "None of its metrics is a number, and True and False count only as a combined_score."


def _passes(metrics: Metrics, threshold: float) -> bool:
    if isinstance(metrics.get("combined_score"), int | float):
        return bool(metrics["combined_score"] >= threshold)
    values = [value for name, value in _numbers(metrics).items() if name != "error"]
    return bool(values) and sum(values) / len(values) >= threshold
