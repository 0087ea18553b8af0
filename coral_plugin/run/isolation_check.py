"""Finds out whether isolation serves an evaluator, by grading the seed with it and without."""

import contextlib
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Grade, Tree
from coral_plugin.core.task import Task
from coral_plugin.core.text import one_line
from coral_plugin.grading.isolation.grader import NOT_SERVED, PROOF_OF_USE
from coral_plugin.grading.job import Job
from coral_plugin.plugins.plan import Plan
from coral_plugin.run.opening import executor_for
from coral_plugin.store.layout import RunFolder

MOST_PAIRS = 6
_FEWEST_NOISY_PAIRS = 3
_ROUNDING = 1e-9
_SMALL_SHARE = 0.02
"""A noisy score may shift by this share of itself, as one does that counts a little of the time taken."""
_CHANCE = 0.01


@dataclass(frozen=True)
class Comparison:
    reason: str | None
    """Why isolation does not serve the evaluator, or None if it does."""
    plain: Sequence[Grade] = ()
    isolated: Sequence[Grade] = ()


def with_grader_settings(plan: Plan, **changes: object) -> Plan:
    grader = plan.settings.grader.model_copy(update=changes)
    return replace(plan, settings=plan.settings.model_copy(update={"grader": grader}))


def isolated(plan: Plan, on: bool) -> Plan:
    return with_grader_settings(plan, isolate=on)


def require_isolation(plan: Plan, seed: Tree, secret: int, folder: RunFolder) -> None:
    # A judge reads only the text, so it has nothing to add here, and must not be paid for.
    unjudged = with_grader_settings(plan, judge=False)
    if plan.settings.grader.isolate and (reason := compare(unjudged, seed, secret, folder).reason):
        raise UserError(
            f"grader.isolate cannot be used here. {reason} Take the setting out to go on without it."
        )


def may_be_isolated(task: Task) -> bool:
    return task.grader.kind == "openevolve" and task.program.endswith(".py")


def compare(plan: Plan, seed: Tree, secret: int, folder: RunFolder | None = None) -> Comparison:
    """A steady score takes two gradings."""
    if plan.task.grader.kind == "run-then-check":
        return Comparison(
            "This grader is not an OpenEvolve evaluator, and already runs apart from the candidate."
        )
    if plan.task.grader.kind != "openevolve":
        return Comparison("Isolation serves only OpenEvolve evaluators, and this grader is not one.")
    if not plan.task.program.endswith(".py"):
        return Comparison(f"Isolation serves only Python programs, and {plan.task.program} is not one.")
    plain: list[Grade] = []
    apart: list[Grade] = []
    with (
        contextlib.closing(executor_for(isolated(plan, on=False), secret, folder)) as without,
        contextlib.closing(executor_for(isolated(plan, on=True), secret, folder)) as within,
    ):
        while True:
            # In turns and never at once, so that a change in the machine's load falls on both.
            apart.append(within.submit(Job(seed, wanted=frozenset({PROOF_OF_USE}), again=True)).result())
            if apart[-1].feedback.startswith(NOT_SERVED):
                cause = apart[-1].feedback.removeprefix(NOT_SERVED).partition("\n")[0]
                reason: str | None = cause[:1].upper() + cause[1:]
                break
            plain.append(without.submit(Job(seed, again=True)).result())
            is_settled, reason = judge(plain, apart)
            if is_settled:
                break
    return Comparison(reason and plan.redactor()(reason), plain, apart)


def judge(plain: Sequence[Grade], apart: Sequence[Grade]) -> tuple[bool, str | None]:
    """Whether these pairs of gradings settle the matter, and if so the reason against isolation."""
    without = [grade.score for grade in plain if grade.score is not None]
    within = [grade.score for grade in apart if grade.score is not None]
    if not without and not within and plain[-1].status == apart[-1].status:
        # A seed may fail. The stand-in was used, and what it cannot serve later will be refused by name.
        return True, None
    if not without or not within:
        # A seed that fails now and then must not be taken for one that isolation breaks.
        return len(plain) >= _FEWEST_NOISY_PAIRS or apart[-1].status == "timeout", _failure(
            plain[-1], apart[-1]
        )
    if len(plain) == 1:
        return math.isclose(without[0], within[0], rel_tol=_ROUNDING), None
    means = statistics.mean(without), statistics.mean(within)
    changed = f"Isolation changes the seed's score from {means[0]:.10g} to {means[1]:.10g}."
    if min(len(without), len(within)) < 2:
        return len(plain) >= MOST_PAIRS, None
    if len(set(without)) == len(set(within)) == 1:
        is_same = math.isclose(*means, rel_tol=_ROUNDING)
        # A random score with few values can repeat itself.
        return is_same or len(plain) >= _FEWEST_NOISY_PAIRS, None if is_same else changed
    if math.isclose(*means, rel_tol=_SMALL_SHARE):
        return True, None
    if len(plain) < _FEWEST_NOISY_PAIRS:
        return False, None
    chance = _chance_of_gap(without, within)
    if len(plain) < MOST_PAIRS:
        return chance < _CHANCE / 10, changed
    return True, changed if chance < _CHANCE else None


def _chance_of_gap(without: Sequence[float], within: Sequence[float]) -> float:
    """Welch's test: how often noise alone would set the two means this far apart."""
    from scipy import stats

    summaries = [(statistics.mean(side), statistics.stdev(side), len(side)) for side in (without, within)]
    return float(stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).pvalue)


def _failure(plain: Grade, apart: Grade) -> str:
    if apart.status == "scored":
        return f"The seed gets a score only with isolation, and is {plain.status} without it."
    lines = [line.lstrip("| ") for line in apart.feedback.splitlines()]
    errors = [line for line in lines if "error" in line.lower() and not line.startswith("The ")]
    cause = one_line((errors or lines or [apart.status])[-1], 300).rstrip(".")
    return f"The seed gets no score with isolation: {cause}."
