"""One verdict from several gradings of the same files."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from coral_plugin.core.records import Grade


def mean_and_error(scores: Sequence[float]) -> tuple[float, float | None]:
    """The mean and its standard error, which one score does not have."""
    error = statistics.stdev(scores) / math.sqrt(len(scores)) if len(scores) > 1 else None
    return statistics.mean(scores), error


def pooled(grades: Sequence[Grade]) -> tuple[Grade, dict[str, Any]]:
    """The mean, and what to add to the attempt's card. One failure fails the attempt."""
    last = grades[-1]
    if len(grades) == 1:
        return last, {}
    if last.status != "scored":
        return replace(
            last, feedback=f"It scored at first, but failed grading {len(grades)}.\n{last.feedback}"
        ), {}
    scores = [grade.score for grade in grades if grade.score is not None]
    mean, error = mean_and_error(scores)
    metrics = dict(last.metrics)
    for name in metrics:
        values = [grade.metrics.get(name) for grade in grades]
        if all(type(value) in (int, float) for value in values):
            metrics[name] = statistics.mean(value for value in values if value is not None)
    feedback = (
        f"The mean of {len(scores)} gradings, with standard error {error:.3g}.\n{last.feedback}".strip()
    )
    return replace(last, score=mean, metrics=metrics, feedback=feedback), {
        "scores": scores,
        "score_error": error,
    }
