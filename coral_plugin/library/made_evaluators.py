"""The evaluators of `evolve_function` and `evolve_algorithm`, with the metrics that OpenEvolve's give."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.grading.candidate_process import load_module

_MISTAKES_SHOWN = 3
_LONGEST_MISTAKE = 500

Evaluator = Callable[[str], dict[str, Any]]


def check_takes_one_argument(function: Callable[..., Any]) -> None:
    try:
        inspect.signature(function).bind(None)
    except TypeError as error:
        raise UserError(
            f"{function.__name__} is called with each input as its one argument, which it cannot take: {error}. "
            "Have it unpack a tuple, or use evolve_code."
        ) from error


def for_test_cases(name: str, test_cases: Sequence[tuple[Any, Any]]) -> Evaluator:
    try:
        pairs = [(given, expected) for given, expected in test_cases]
    except (TypeError, ValueError) as error:
        raise UserError("test_cases must be a list of (input, expected output) pairs.") from error
    if not pairs:
        raise UserError(
            "test_cases is empty, so nothing could be scored. Give (input, expected output) pairs."
        )
    return functools.partial(_share_passed, name, pairs)


def for_benchmark(name: str, benchmark: Callable[[Any], Any]) -> Evaluator:
    if not callable(benchmark):
        raise UserError(f"benchmark must be a function of an instance, not {type(benchmark).__name__}.")
    return functools.partial(_benchmarked, name, benchmark)


def _share_passed(name: str, pairs: Sequence[tuple[Any, Any]], program: str) -> dict[str, Any]:
    function = getattr(load_module(Path(program)), name)
    mistakes = []
    for given, expected in pairs:
        try:
            result = function(copy.deepcopy(given))
            if not _is_equal(result, expected):
                mistakes.append(f"{name}({given!r}) gave {result!r}, not {expected!r}")
        except Exception as error:
            mistakes.append(f"{name}({given!r}) raised {error!r}")
    passed = len(pairs) - len(mistakes)
    share = passed / len(pairs)
    return {
        **dict.fromkeys(("combined_score", "score", "test_pass_rate"), share),
        "tests_passed": passed,
        "total_tests": len(pairs),
        "errors": "\n".join(mistake[:_LONGEST_MISTAKE] for mistake in mistakes[:_MISTAKES_SHOWN]),
    }


def _is_equal(result: Any, expected: Any) -> bool:
    if hasattr(expected, "shape") or hasattr(result, "shape"):
        import numpy

        return bool(numpy.array_equal(expected, result))
    if type(result) is not type(expected) and type(result).__name__ == type(expected).__name__:
        # The program has its own copy of the caller's class, and Python holds their instances unequal.
        if isinstance(expected, Enum):
            return bool(expected.name == result.name)
        is_only_attributes = type(expected).__new__ is object.__new__ and getattr(expected, "__dict__", None)
        if is_only_attributes and _is_equal(vars(result), vars(expected)):
            return True
    if type(expected) in (list, tuple) and isinstance(result, type(expected)):
        return len(result) == len(expected) and all(map(_is_equal, result, expected))
    if type(expected) is dict and isinstance(result, dict):
        return result.keys() == expected.keys() and all(
            _is_equal(result[key], expected[key]) for key in expected
        )
    return expected is result or bool(expected == result)


def _benchmarked(name: str, benchmark: Callable[[Any], Any], program: str) -> dict[str, Any]:
    result = benchmark(getattr(load_module(Path(program)), name)())
    metrics = dict(result) if isinstance(result, Mapping) else {"score": result}
    # With no `score` OpenEvolve gives every candidate 0. The mean of the metrics at least tells them apart.
    return {"combined_score": metrics["score"]} | metrics if "score" in metrics else metrics
