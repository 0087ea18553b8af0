"""Which runs count in a comparison, and when they allow no conclusion."""

from collections.abc import Sequence
from typing import Any

ENDED = ("finished", "failed")
FAILED = ("failed", "unreadable")

Figures = dict[str, Any]


def has_ended(run: Figures) -> bool:
    return run["state"] in (*ENDED, *FAILED)


def counted_runs(runs: Sequence[Figures]) -> list[Figures]:
    return [run for run in runs if run["state"] in ENDED and run["best"] is not None]


def doubt_about(runs: Sequence[Figures], unequal: Sequence[str]) -> str:
    """Why these runs can name no winner, or nothing. `unequal` is what they should share and do not."""
    if any(run["state"] in FAILED for run in runs):
        return "a run failed"
    if not all(map(has_ended, runs)):
        return "runs are unfinished"
    if any(run["best"] is None for run in runs):
        return "a run has no score"
    return f"unequal {unequal[0]}s" if unequal else ""
