"""Notices when a task or a budget leaves a comparison nothing to tell apart."""

import math
from collections.abc import Iterable, Iterator, Sequence

from coral_plugin.core.scores import Goal
from coral_plugin.evolve.fixed.job import first_batch, read_fixed_config
from coral_plugin.plugins.plan import Plan

_SAME_SCORE = 1e-6
_BATCHES_TO_LEARN = 4
"""With fewer, over a quarter of the fixed loop's budget goes on prompts that show only the seed."""
_SATURATED_IN_TRIALS = ("circle_packing", "cloudcast", "prism", "txn_scheduling")


def shared_best(finals: Sequence[Sequence[float]], direction: Goal) -> float | None:
    """The best score of all, if most runs of every arm end at it. `finals` holds each arm's final scores."""
    everything = [score for own in finals for score in own]
    if len(everything) < 2:
        return None
    best = min(everything) if direction == "minimize" else max(everything)
    reaching = [sum(math.isclose(score, best, rel_tol=_SAME_SCORE) for score in own) for own in finals]
    return best if all(2 * count > len(own) for count, own in zip(reaching, finals, strict=True)) else None


def small_budget(arm: str, evaluations: int, batch: int) -> Iterator[str]:
    """`batch` is how many prompts OpenEvolve writes before it has any result."""
    if not 0 < evaluations < _BATCHES_TO_LEARN * batch:
        return
    if evaluations <= batch:
        cause = f"The budget is too small for {arm} to learn anything: every prompt shows only the seed"
    else:
        cause = (
            f"The budget is small for {arm}: the first {batch} of {evaluations} prompts show only the seed"
        )
    yield f"{cause}. Give it {_BATCHES_TO_LEARN * batch} evaluations or more."


def before_running(plans: Iterable[tuple[str, Plan]]) -> list[str]:
    """What can be said before anything is spent, from each arm's name and plan."""
    cautions: list[str] = []
    for arm, plan in plans:
        if plan.settings.strategy == "fixed":
            batch = first_batch(read_fixed_config(plan), agents=len(plan.profiles))
            cautions += small_budget(arm, plan.settings.iterations, batch)
        uses_model = any(plan.runtime(profile).uses_model for profile in plan.profiles)
        if uses_model and plan.task.grader.built_in and plan.task.name in _SATURATED_IN_TRIALS:
            cautions.append(
                f"In a trial, a current model saturated {plan.task.name} within three evaluations, so arms may tie."
            )
    return list(dict.fromkeys(cautions))
