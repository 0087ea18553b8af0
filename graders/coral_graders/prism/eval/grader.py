"""Scores placements of models by the cache pressure on the worst GPU."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coral_graders._open_grader import OpenGrader
from coral_plugin.grader import Candidate, CandidateFailure, Crashed, Invalid, Picture, Score, TimedOut

MEMORY_GB = 80
WORST_PRESSURE = 1e6
SECONDS_PER_CASE = 10
ROW = 6


@dataclass(frozen=True)
class Case:
    gpus: int
    models: Sequence[Sequence[int]]
    """Each is (size, rate, slo)."""


class Grader(OpenGrader):
    def grade(self, candidate: Candidate) -> Score:
        cases = standard_cases()
        return score_placements(cases, _placements(candidate, cases))


def standard_cases() -> list[Case]:
    draw = np.random.RandomState(42).randint
    cases = []
    for _ in range(50):
        gpus = draw(5, 10)
        cases.append(Case(gpus, [(draw(10, 30), draw(1, 10), draw(5, 10)) for _ in range(2 * gpus)]))
    return cases


def _placements(candidate: Candidate, cases: Sequence[Case]) -> list[object]:
    """Each case's result, or the failure of its call."""
    results: list[object] = []
    session = None
    for case in cases:
        if session is None or not session.alive:
            session = candidate.start()
            session.timeout = SECONDS_PER_CASE
        started = time.monotonic()
        try:
            results.append(session.call("harness:place", case.gpus, case.models))
        except (Crashed, TimedOut) as failure:
            if isinstance(failure, TimedOut) and time.monotonic() - started < SECONDS_PER_CASE:
                raise  # It is the whole task's time that ran out.
            results.append(failure)
    return results


def score_placements(cases: Sequence[Case], results: Sequence[object]) -> Score:
    failures = {at: result for at, result in enumerate(results) if isinstance(result, CandidateFailure)}
    first_failure = next((f"\nCase {at} failed first. {failure}" for at, failure in failures.items()), "")
    if len(failures) == len(cases):
        raise Invalid(f"No case succeeded.{first_failure}")
    placed = {at: _checked(at, case, results[at]) for at, case in enumerate(cases) if at not in failures}
    pressures = {at: max(_pressure(cases[at], held) for held in gpus.values()) for at, gpus in placed.items()}
    mean = (sum(pressures.values()) + WORST_PRESSURE * len(failures)) / len(cases)
    success_rate = len(placed) / len(cases)
    score = 1 / mean + success_rate
    worst = max(pressures, key=pressures.__getitem__)
    feedback = (
        f"Mean pressure {mean:.6g}; {len(placed)} of {len(cases)} cases succeeded."
        f" Of those, case {worst} has the most: {pressures[worst]:.6g}.{first_failure}"
    )
    metrics = {"combined_score": score, "mean_pressure": mean, "success_rate": success_rate}
    return Score(score, metrics, feedback, _draw(cases[worst], placed[worst]))


def _checked(number: int, case: Case, placement: object) -> dict[int, list[int]]:
    def refuse(fault: str) -> Invalid:
        return Invalid(f"Case {number}: {fault}.")

    if not isinstance(placement, dict) or not all(isinstance(held, list) for held in placement.values()):
        raise refuse("the result must be a dict from GPU id to a list of models")
    if not all(type(gpu) is int and 0 <= gpu < case.gpus for gpu in placement):
        raise refuse(f"GPU ids must be integers from 0 to {case.gpus - 1}")
    indices = [index for held in placement.values() for index in held]
    if not all(type(index) is int and 0 <= index < len(case.models) for index in indices):
        raise refuse("something was placed that is not one of the given models")
    for index in range(len(case.models)):
        if (times := indices.count(index)) != 1:
            raise refuse(f"model_{index} is placed {times} times instead of once")
    for gpu, held in placement.items():
        if (size := sum(case.models[index][0] for index in held)) > MEMORY_GB:
            raise refuse(f"GPU {gpu} holds {size} GB, but has only {MEMORY_GB}")
    return placement


def _pressure(case: Case, held: Sequence[int]) -> float:
    models = [case.models[index] for index in held]
    free = MEMORY_GB - sum(size for size, _, _ in models)
    return sum(rate / slo for _, rate, slo in models) / free if free else WORST_PRESSURE


def _draw(case: Case, placement: dict[int, list[int]]) -> Picture:
    """A row for each GPU, filled with its models."""
    shapes: list[tuple[object, ...]] = []
    for gpu, held in placement.items():
        used = 0
        for index in held:
            size = case.models[index][0]
            shapes.append(("rect", used, ROW * gpu + 0.5, size - 0.3, ROW - 1, index))
            used += size
        shapes.append(("text", 1, ROW * gpu + 4, 2.5, f"pressure {_pressure(case, held):.3g}"))
    return Picture(MEMORY_GB, ROW * case.gpus, shapes)
