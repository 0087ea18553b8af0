"""Reads a failure out of what an OpenEvolve evaluator returned.

Evaluators catch their candidate's errors and return a placeholder score beside some sign of the failure. The signs
here are those of public evaluators; docs/compatibility.md lists them. A positive `combined_score` always stands, since
it is partial credit that the evaluator's author chose to give.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

from coral_plugin.grading.failures import CandidateFailure, Invalid, TimedOut

_ERROR_TEXT = re.compile(
    r"error(_(message|msg|type|reason|details?))?|exception|(full_)?traceback|fail(ure)?_(reason|stage|message)"
    r"|(compile|compilation|build|syntax|import|runtime|execution|eval|evaluation|validation)_error",
    re.IGNORECASE,
)
_NO_ERROR = ("none", "null", "false", "ok", "no error", "no errors", "n/a", "[]", "{}")
_MUST_HOLD = ("valid", "is_valid", "validity", "runs_successfully", "compiled", "compile_success")
_SUCCESS = ("success", "success_rate")
"""A solver may also report `success: False` of an answer that is poor but sound."""
_FAILED = ("failed", "failure", "crashed", "invalid")
_FAILED_STATUS = ("error", "failed", "failure", "crashed", "invalid")
_TIMING = re.compile(r"time|seconds|duration")
_OWN_SCORE = ("score", "fitness", "overall_score", "total_score", "final_score")
_PENALTY = -999
"""A score this low beside `error: 1` is a placeholder, and was not computed from an error of 1."""

Values = Mapping[str, Any]


def reported_failure(metrics: Values, artifacts: Values, fitness: float | None) -> CandidateFailure | None:
    """`fitness` is what OpenEvolve would make of the metrics."""
    if metrics.get("timeout") is True:
        return TimedOut("The evaluator reported a timeout.")
    is_placeholder = fitness is None or fitness <= 0
    if "combined_score" in metrics and not is_placeholder:
        return None
    status = str(metrics.get("status", "")).lower()
    has_timed_out = metrics.get("timed_out") is True or (metrics.get("timeout") == 1 and not fitness)
    if has_timed_out or status == "timeout":
        return TimedOut("The evaluator reported a timeout.")
    texts = _error_texts(metrics, fitness) | _error_texts(artifacts, fitness)
    # The text of a bare `assert` is empty, which beside a zero is still a failure.
    has_text = any(texts.values()) or (bool(texts) and fitness == 0)
    has_traceback = "Traceback (most recent call last)" in str(artifacts.get("stderr", ""))
    if (has_text or has_traceback) and (is_placeholder or _is_mean_of_leftovers(metrics)):
        return Invalid("The evaluator reported an error.")
    if status in _FAILED_STATUS or _is_error_a_flag(metrics):
        return Invalid("The evaluator reported an error.")
    # A run time is enough to make the mean of a failed result positive.
    is_nil = not fitness if is_placeholder else _has_earned_nothing(_numbers(metrics))
    if flag := _failing_flag(metrics, is_nil=is_nil):
        return Invalid(f"The evaluator reported a failure: {flag}={metrics[flag]}.")
    return None


def _error_texts(values: Values, fitness: float | None) -> dict[str, str]:
    return {
        name: text.strip()
        for name, text in values.items()
        if _ERROR_TEXT.fullmatch(name)
        and isinstance(text, str)
        and text.strip().lower() not in _NO_ERROR
        and not _is_measurement(text, fitness)
    }


def _is_measurement(text: str, fitness: float | None) -> bool:
    """Artifacts arrive as text, and one named `error` may be a number. But the text of `KeyError(3)` is "3"."""
    try:
        number = float(text)
    except ValueError:
        return False
    is_a_key = text.strip().lstrip("-").isdigit() and number != -(fitness or 0)
    return math.isfinite(number) and not (is_a_key and _is_zero_or_penalty(fitness or 0))


def _is_zero_or_penalty(score: float) -> bool:
    return score == 0 or score <= _PENALTY


def _numbers(metrics: Values) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if isinstance(value, int | float)}


def _is_mean_of_leftovers(metrics: Values) -> bool:
    """With no `combined_score`, whatever numbers a failed result holds would be averaged into a score."""
    numbers = _numbers(metrics)
    is_unfinished = any(numbers.get(name, 1) < 1 for name in _MUST_HOLD)
    has_no_success = any(numbers.get(name) == 0 for name in _SUCCESS)
    return is_unfinished or has_no_success or "error" in numbers or _has_earned_nothing(numbers)


def _has_earned_nothing(numbers: Mapping[str, float]) -> bool:
    marks = {name: value for name, value in numbers.items() if name not in _FAILED}
    return _is_all_zero(marks) or any(numbers.get(name, 1) <= 0 for name in _OWN_SCORE)


def _is_all_zero(numbers: Mapping[str, float]) -> bool:
    return not any(value for name, value in numbers.items() if name != "error" and not _TIMING.search(name))


def _is_error_a_flag(metrics: Values) -> bool:
    """False where it is a measurement, as in `{"combined_score": -1.0, "error": 1.0}`."""
    numbers = _numbers(metrics)
    if (error := numbers.get("error")) is None or isinstance(error, bool):
        return bool(error)
    if (score := numbers.get("combined_score")) is not None:
        return (error == 1 or not math.isfinite(error)) and _is_zero_or_penalty(score)
    # OpenEvolve's own way to say it is `error: 0.0`.
    return (error == 1 or error % 100 == 0) and _is_all_zero(numbers)


def _failing_flag(metrics: Values, *, is_nil: bool) -> str | None:
    for name, value in _numbers(metrics).items():
        if name in _MUST_HOLD and not value:
            return name
        if name == "success" and not value and is_nil:
            return name
        # `failed: 1` beside a score of -1 counts tests.
        if name in _FAILED and (value is True or (value == 1 and is_nil)):
            return name
    return None
