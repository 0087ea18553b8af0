"""Calls a user's OpenEvolve evaluator, in the process that it shares with the candidate."""

import os
import sys
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Any

from coral_plugin.grading import caught_errors
from coral_plugin.grading.candidate_process import load_module

MODULE = "evaluation_module"
_LONGEST_TEXT = 100_000
_FOR_SPAWN = "CORAL_EVALUATOR"
_STARTS_A_PROCESS = ("subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system", "os.exec")
_reached: list[str] = []


def load(_: None, path: str) -> list[str]:
    """Import the evaluator as OpenEvolve does, and list its entry points."""
    os.environ[_FOR_SPAWN] = path
    sys.path.append(str(Path(__file__).with_name("for_spawn")))
    module = load_module(Path(path), MODULE, caught_errors.with_notes(Path(path).read_bytes(), path))
    return [name for name in vars(module) if name.startswith("evaluate")]


def load_again() -> None:
    """In a `spawn` or `forkserver` child, which inherits the environment and `sys.path` but no module."""
    load_module(Path(os.environ[_FOR_SPAWN]), MODULE)


def watch(_: None, workspace: str) -> None:
    """From now on, notice whatever could bring the candidate's files into play."""

    def heard(event: str, arguments: tuple[Any, ...]) -> None:
        is_opened = event == "open" and workspace in str(arguments[0])
        # `multiprocessing` starts its children with no event, but its import has one.
        may_spawn = event == "import" and arguments[0].startswith("multiprocessing.popen")
        if is_opened or may_spawn or event in _STARTS_A_PROCESS:
            _reached.append(event)

    sys.addaudithook(heard)


def has_reached_the_candidate(_: None) -> bool:
    return bool(_reached)


def call(_: None, function: str, program: str, arguments: dict[str, Any]) -> dict[str, Any]:
    result = getattr(sys.modules[MODULE], function)(program, **arguments)
    if isinstance(result, Coroutine):
        import asyncio

        result = asyncio.run(result)
    metrics = result if isinstance(result, Mapping) else getattr(result, "metrics", None)
    if not isinstance(metrics, Mapping):
        raise TypeError(f"{function}() must return a dict of metrics, not {type(result).__name__}")
    artifacts = getattr(result, "artifacts", None) or {}
    return {
        "metrics": {str(name): _metric(value) for name, value in metrics.items()},
        "artifacts": {str(name): _text(value) for name, value in artifacts.items()},
        "caught": caught_errors.error_behind(result),
    }


def _metric(value: Any) -> Any:
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    return value if value is None or isinstance(value, int | float) else _text(value)


def _text(value: Any) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value))[:_LONGEST_TEXT]
