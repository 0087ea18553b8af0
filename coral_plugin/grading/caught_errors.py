"""Tells a placeholder that an evaluator returns from an `except` block from the same numbers honestly earned.

The result shows no difference, and tracing would slow what the evaluator times. So those returns pass through `note`.
"""

import ast
import numbers
import sys
from collections.abc import Iterator, Mapping
from typing import Any

# A function may be pickled into a worker, as joblib does it, that has not imported this module.
_NOTE = (
    f"__import__('sys').modules.get({__name__!r}, __import__('sys')).__dict__.get('note', lambda it: it)()"
)
_noted: list[tuple[object, set[float], str]] = []


def with_notes(source: bytes, path: str) -> ast.Module:
    tree = ast.parse(source, path)
    for node in list(_returns_from_handlers(tree)):
        if node.value and _has_fixed_score(node.value):
            call = ast.parse(_NOTE, mode="eval").body
            assert isinstance(call, ast.Call)
            for part in ast.walk(call):
                ast.copy_location(part, node)
            call.args, node.value = [node.value], call
    return tree


def _returns_from_handlers(tree: ast.AST) -> Iterator[ast.Return]:
    waiting = [(tree, False)]
    while waiting:
        node, is_handling = waiting.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if any("jit" in ast.unparse(decorator) for decorator in node.decorator_list):
                continue  # numba cannot compile the call.
            is_handling = False  # A block may define a function that runs long after it.
        if is_handling and isinstance(node, ast.Return):
            yield node
        is_handling |= isinstance(node, ast.ExceptHandler)
        waiting += [(child, is_handling) for child in ast.iter_child_nodes(node)]


def _has_fixed_score(node: ast.AST) -> bool:
    """An `except` block may also measure the program in another way, and that score is earned."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("EvaluationResult"):
        given = [*node.args, *(each.value for each in node.keywords if each.arg == "metrics")]
        return any(map(_has_fixed_score, given[:1]))
    if not isinstance(node, ast.Dict):
        return False
    metrics = {getattr(key, "value", None): value for key, value in zip(node.keys, node.values, strict=True)}
    scores = [metrics["combined_score"]] if "combined_score" in metrics else node.values
    return bool(scores) and all(isinstance(getattr(each, "operand", each), ast.Constant) for each in scores)


def note(result: Any) -> Any:
    error = sys.exception()
    # Other messages may hold what the evaluator hides from agents, such as an expected answer.
    detail = f": {error}" if isinstance(error, ImportError) else ""
    _noted[:] = [(result, _negatives(result), f"{type(error).__name__}{detail}")]
    return result


def error_behind(result: object) -> str:
    """Empty if the evaluator went on to put a negative score in it. A positive one stands anyway."""
    return next(
        (words for noted, fixed, words in _noted if noted is result and _negatives(result) <= fixed), ""
    )


def _negatives(result: object) -> set[float]:
    metrics = getattr(result, "metrics", result)
    values = metrics.values() if isinstance(metrics, Mapping) else ()
    return {float(value) for value in values if isinstance(value, numbers.Real) and value < 0}
