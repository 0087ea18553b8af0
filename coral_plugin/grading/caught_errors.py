"""Tells a placeholder that an evaluator returns from an `except` block from the same numbers honestly earned.

The result shows no difference, and tracing would slow what the evaluator times. So those returns pass through `note`.
"""

import ast
import sys
from typing import Any

_noted: list[tuple[object, str]] = []


def with_notes(source: bytes, path: str) -> ast.Module:
    tree = ast.parse(source, path)
    handlers = [node for node in ast.walk(tree) if isinstance(node, ast.ExceptHandler)]
    for node in {inner for handler in handlers for inner in ast.walk(handler)}:
        if isinstance(node, ast.Return) and node.value and _has_fixed_score(node.value):
            call = ast.parse(f"__import__('sys').modules[{__name__!r}].note()", mode="eval").body
            assert isinstance(call, ast.Call)
            for part in ast.walk(call):
                ast.copy_location(part, node)
            call.args, node.value = [node.value], call
    return tree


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
    _noted[:] = [(result, f"{type(error).__name__}{detail}")]
    return result


def error_behind(result: object) -> str:
    return next((words for noted, words in _noted if noted is result), "")
