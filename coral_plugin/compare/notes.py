"""The sentences that say what a comparison does and does not show."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from coral_plugin import prompts
from coral_plugin.compare import cautions, statistics
from coral_plugin.compare.load import Arms
from coral_plugin.compare.outcomes import FAILED, Figures, counted_runs, has_ended
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import one_line
from coral_plugin.plugins.registry import offline_note


def differing(conditions: Sequence[dict[str, Any]], keys: Sequence[str]) -> list[str]:
    return [key for key in keys if any(each[key] != conditions[0][key] for each in conditions)]


def _clause(reason: str) -> str:
    return one_line(reason, 400).rstrip(".")


def _called(run: Figures) -> str:
    return one_line(Path(run["folder"]).name)


def on_unreadable(runs: Sequence[Figures]) -> Iterator[str]:
    for run in runs:
        yield f"The run '{_called(run)}' cannot be read, and is left out: {_clause(run['reason'])}."


def on_a_tie(arms: Sequence[Figures], score: float, saturated: bool) -> str:
    if not saturated:
        return "No run improved on the seed program, so nothing tells the arms apart."
    used = [run["to_best"]["evaluations"] for arm in arms for run in counted_runs(arm["runs"])]
    return (
        f"The task is saturated: most runs of every arm end at {format_score(score)}, and half had their best by "
        f"evaluation {sorted(used)[(len(used) - 1) // 2]}. Compare what they used to reach it, or take a harder task."
    )


def on_small_budgets(arms: Arms) -> Iterator[str]:
    """By the evaluations that were made, since dollars or time may have ended the runs."""
    for name, own in arms.items():
        ended = [
            run for run in own if run.conditions.get("first batch") and run.figures["state"] == "finished"
        ]
        if ended:
            longest = max(ended, key=lambda run: run.figures["evaluations"])
            yield from cautions.small_budget(
                name, longest.figures["evaluations"], longest.conditions["first batch"]
            )


def on_failures(arms: Sequence[Figures]) -> Iterator[str]:
    for arm in arms:
        for run in arm["runs"]:
            which = f"{arm['name']}, " + (_called(run) if run["seed"] is None else f"seed {run['seed']}")
            if run["state"] in FAILED:
                counts = (
                    "It has no score" if run["best"] is None else "It counts with the best that it reached"
                )
                yield f"{which} failed: {_clause(run['reason'])}. {counts}."
            elif failure := run.get("last_failure"):
                yield f"{which} was continued after it failed: {_clause(failure)}."


def on_fairness(
    arms: Sequence[Figures], conditions: Sequence[dict[str, Any]], level: float, stops_at_target: bool
) -> Iterator[str]:
    seated = [each for each in conditions if each["runtime"]]
    needed = statistics.seeds_needed(level)
    yield from prompts.render(
        "comparison_notes",
        unfinished=sum(not has_ended(run) for arm in arms for run in arm["runs"]),
        too_few=len(arms) > 1 and any(len(arm["runs"]) < needed for arm in arms),
        needed=needed,
        arms=len(arms),
        unequal=differing(seated, ("seed program", "budget", "runtime", "model")),
        stops_at_target=stops_at_target,
        offline=bool(seated)
        and all(offline_note(each["runtime"]) for each in seated)
        and not any(run.get("tokens") for arm in arms for run in arm["runs"]),
    ).splitlines()
    if judges := sorted({one_line(each["judge"], 60) for each in conditions if each["judge"]}):
        yield f"Scores are wholly or partly a model's judgement ({', '.join(judges)}), not a measurement."
