"""One result over several tasks: what `coral compare --json` prints for them.

Tasks have unlike scores, so runs are ranked within their task, and each task weighs the same.

    tasks           each as `result.py` describes
    level, complete, notes
    arms            each with name, counted and failed, and with
        chance_of_winning, interval     that one of its runs beats a run of another arm on the same task
    differences     one for each pair, with first, second, confidence, p_value, winner and verdict, and with
        chance_of_winning, interval     that a run of the first beats one of the second on the same task
        tasks                           how many tasks that is the mean of
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from coral_plugin.compare import statistics
from coral_plugin.compare.outcomes import Figures, doubt_about
from coral_plugin.compare.result import comparison_of, final_scores
from coral_plugin.compare.several_tasks import planned_folders
from coral_plugin.compare.winning import Samples, winning
from coral_plugin.core.scores import merit


def comparison_over_tasks(folder: Path) -> dict[str, Any]:
    return overall([comparison_of(path) | {"folder": path.name} for path in planned_folders(folder)])


def overall(tasks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    names = list(dict.fromkeys(arm["name"] for task in tasks for arm in task["arms"]))
    level = statistics.pair_level(len(names))
    return {
        "level": statistics.LEVEL,
        "complete": all(task["complete"] for task in tasks),
        "tasks": list(tasks),
        "arms": [_arm(name, [other for other in names if other != name], tasks) for name in names],
        "differences": [_pair(*pair, tasks, level) for pair in itertools.combinations(names, 2)],
        "notes": list(_notes(tasks)),
    }


def _arms(task: dict[str, Any], names: Sequence[str]) -> list[Figures]:
    return [arm for arm in task["arms"] if arm["name"] in names]


def _samples(tasks: Sequence[dict[str, Any]], first: str, others: Sequence[str]) -> Samples:
    """For each task on which both sides have a score, their scores, turned so that higher is better."""

    def merits(task: dict[str, Any], names: Sequence[str]) -> list[float]:
        scores = [score for arm in _arms(task, names) for score in final_scores(arm)]
        return [merit(score, task["direction"]) for score in scores]

    samples = [(merits(task, [first]), merits(task, others)) for task in tasks]
    return [(ours, theirs) for ours, theirs in samples if ours and theirs]


def _arm(name: str, others: Sequence[str], tasks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    own = [arm for task in tasks for arm in _arms(task, [name])]
    samples = _samples(tasks, name, others)
    found = winning(samples, statistics.LEVEL) if samples else None
    return {
        "name": name,
        "counted": sum(arm["counted"] for arm in own),
        "failed": sum(arm["failed"] for arm in own),
        "chance_of_winning": found and found.chance,
        "interval": found and list(found.interval),
    }


def _pair(first: str, second: str, tasks: Sequence[dict[str, Any]], level: float) -> dict[str, Any]:
    samples = _samples(tasks, first, [second])
    found = winning(samples, level) if samples else None
    runs = [run for task in tasks for arm in _arms(task, [first, second]) for run in arm["runs"]]
    pairs = [
        pair
        for task in tasks
        for pair in task["differences"]
        if {pair["first"], pair["second"]} == {first, second}
    ]
    doubt = doubt_about(runs, [condition for pair in pairs for condition in pair["unequal"]])
    winner, verdict = None, "no clear difference"
    if doubt or not found or found.p_value is None:
        verdict = f"no conclusion: {doubt or 'too few seeds'}"
    elif found.is_clear:
        winner = first if found.chance > 0.5 else second
        verdict = f"{winner} is better"
    return {
        "first": first,
        "second": second,
        "tasks": len(samples),
        "chance_of_winning": found and found.chance,
        "interval": found and list(found.interval),
        "confidence": 1 - level,
        "p_value": found and found.p_value,
        "winner": winner,
        "verdict": verdict,
    }


def _notes(tasks: Sequence[dict[str, Any]]) -> Iterator[str]:
    yield (
        "Each task weighs the same, and a tie counts half. The intervals are for these tasks, and say nothing of "
        "others. A single task's verdict is not widened for the number of tasks."
    )
    if saturated := [task["task"] for task in tasks if task["saturated"]]:
        yield f"Saturated tasks draw every chance towards 50%: {', '.join(saturated)}."
