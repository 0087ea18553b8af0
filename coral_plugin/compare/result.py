"""A comparison of arms: what `coral compare --json` prints.

None is unknown or undefined, anywhere. An interval is `[low, high]`, or None with fewer than two runs.

    task, direction, seed_score, target
    level           0.05: the chance that identical arms are declared different, over all pairs
    complete        whether every run has ended
    saturated       whether most runs of every arm end at one best score, which is better than the seed's
    notes           sentences on what the result does and does not show. Show them with it.
    unreadable      the runs that are in no arm because they cannot be read, each with folder and reason
    arms            each with
        name, mean, interval        of the final scores of the runs that have ended, failed ones included
        counted, failed             how many runs that is, and how many failed
        runs                        each as `coral stats --json` gives it. One with no record has only
                                    seed, best, evaluations, state, reason and folder.
        figures                     {name: {mean, interval, runs}} for each name in FIGURES
        reached_target              how many runs did
        curves                      {"evaluations" | "cost_usd" | "seconds": {x, mean, low, high} or None}:
                                    the best so far, as four lists of one length
        only_directions             directions that it alone entered, or None without labels to compare
    differences     one for each pair, with
        first, second               the arms' names
        difference, interval        the first's mean less the second's, in the task's own units
        confidence                  of that interval: above 0.95 where there are several pairs
        chance_of_winning           that one run of the first beats one of the second
        p_value, winner             the winner is an arm's name, or None where no conclusion follows
        unequal                     which of "budget" and "seed program" the two arms' runs do not share
        verdict                     a few words for people
"""

import bisect
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coral_plugin.compare import cautions, notes, statistics
from coral_plugin.compare.folder import has_plan
from coral_plugin.compare.load import NO_ARM, Arms, LoadedRun, found_arms, planned_arms
from coral_plugin.compare.outcomes import ENDED, FAILED, Figures, counted_runs, doubt_about, has_ended
from coral_plugin.core.errors import UserError
from coral_plugin.core.scores import beats

AXES = ("evaluations", "cost_usd", "seconds")
FIGURES = (
    *("improvement_rate", "failure_rate", *AXES, "tokens"),
    *(f"{goal}.{axis}" for goal in ("to_best", "to_target") for axis in AXES),
    *(
        f"{habit}.{part}"
        for habit in ("local_test", "attempt_look", "note_read")
        for part in ("share", "improved")
    ),
    *("knowledge.per_attempt", "cross_agent.share", "cross_agent.improved", "cross_agent.share_of_records"),
    *(
        "word_overlap",
        "directions.opened",
        "directions.local_records",
        "directions.hhi",
        "directions.closing_hhi",
    ),
)
_GRID_STEPS = 100


def comparison_of(path: str | os.PathLike[str], target: float | None = None) -> dict[str, Any]:
    """Of a comparison's folder, live or finished, or of any folder of runs."""
    folder = Path(path).resolve()
    return compared(planned_arms(folder, target) if has_plan(folder) else found_arms([str(folder)], target))


def figure(figures: Figures, name: str) -> Any:
    """One of FIGURES, from one run."""
    value: Any = figures
    for key in name.split("."):
        value = (value or {}).get(key)
    return value


def _require_one_grader(recorded: Sequence[LoadedRun]) -> None:
    if other := next(
        (e for e in recorded if e.conditions["grader"] != recorded[0].conditions["grader"]), None
    ):
        raise UserError(
            f"{recorded[0].figures['folder']} and {other.figures['folder']} have different graders, so their "
            "scores cannot be compared. Give only the runs of one task."
        )


def compared(found: Arms) -> dict[str, Any]:
    arms = {name: own for name, own in found.items() if name != NO_ARM}
    unreadable = [{key: run.figures[key] for key in ("folder", "reason")} for run in found.get(NO_ARM, [])]
    if not arms:
        raise UserError(" ".join(["There is no run to compare.", *notes.on_unreadable(unreadable)]))
    recorded = [run for own in arms.values() for run in own if run.conditions]
    _require_one_grader(recorded)
    first = recorded[0].figures if recorded else {}
    runs = {name: [run.figures for run in own] for name, own in arms.items()}
    grids = {axis: _grid([run for own in runs.values() for run in counted_runs(own)], axis) for axis in AXES}
    summaries: list[Figures] = [
        _arm(name, own, grids) | {"only_directions": _only(name, runs)} for name, own in runs.items()
    ]
    level, direction = statistics.pair_level(len(arms)), first.get("direction", "maximize")
    conditions = [run.conditions for run in recorded]
    stops_at_target = any(each["budget"][-1] is not None for each in conditions)
    shared = None if stops_at_target else cautions.shared_best(list(map(final_scores, summaries)), direction)
    saturated = beats(shared, first.get("seed_score"), direction)
    return {
        **{key: first.get(key) for key in ("task", "direction", "seed_score", "target")},
        "level": statistics.LEVEL,
        "complete": all(has_ended(run) for own in runs.values() for run in own),
        "saturated": saturated,
        "unreadable": unreadable,
        "arms": summaries,
        "differences": [
            _difference(one, other, _unequal(arms[one["name"]] + arms[other["name"]]), level, direction)
            for one, other in itertools.combinations(summaries, 2)
        ],
        "notes": [
            *notes.on_unreadable(unreadable),
            *notes.on_failures(summaries),
            *notes.on_fairness(summaries, conditions, level, stops_at_target),
            *([] if shared is None else [notes.on_a_tie(summaries, shared, saturated)]),
            *notes.on_small_budgets(arms),
        ],
    }


def final_scores(arm: Figures) -> list[float]:
    return [run["best"] for run in counted_runs(arm["runs"])]


def _summary(values: Sequence[float | None]) -> dict[str, Any]:
    known = [value for value in values if value is not None]
    interval = statistics.interval_of(known)
    return {"mean": statistics.mean_of(known), "interval": interval and list(interval), "runs": len(known)}


def _arm(name: str, runs: list[Figures], grids: dict[str, list[float]]) -> dict[str, Any]:
    counted, ended = counted_runs(runs), [run for run in runs if run["state"] in ENDED]
    score = _summary([run["best"] for run in counted])
    return {
        "name": name,
        "mean": score["mean"],
        "interval": score["interval"],
        "counted": len(counted),
        "failed": sum(run["state"] in FAILED for run in runs),
        "reached_target": sum(run["to_target"] is not None for run in counted),
        "figures": {key: _summary([figure(run, key) for run in ended]) for key in FIGURES},
        "curves": {axis: _mean_curve(counted, axis, grid) for axis, grid in grids.items()},
        "runs": runs,
    }


def _grid(runs: Sequence[Figures], axis: str) -> list[float]:
    if not (end := max((run[axis] or 0 for run in runs), default=0)):
        return []
    steps = [end * step / _GRID_STEPS for step in range(_GRID_STEPS)]
    return [*(sorted(set(map(round, steps)) - {end}) if axis == "evaluations" else steps), end]


def _mean_curve(runs: Sequence[Figures], axis: str, grid: Sequence[float]) -> dict[str, list] | None:
    """It starts where every run has a score. A run that has ended keeps its last best."""
    if not runs or not grid or any(run[axis] is None for run in runs):
        return None
    curve: dict[str, list] = {"x": [], "mean": [], "low": [], "high": []}
    for x in grid:
        # The run's total and the sum over its requests may differ in their last digit.
        reached = [bisect.bisect_right(run["curve"], x * (1 + 1e-9), key=lambda p: p[axis]) for run in runs]
        if all(reached):
            best = _summary(
                [run["curve"][count - 1]["score"] for run, count in zip(runs, reached, strict=True)]
            )
            for values, value in zip(
                curve.values(), (x, best["mean"], *(best["interval"] or (None, None))), strict=True
            ):
                values.append(value)
    return curve


def _only(name: str, arms: dict[str, list[Figures]]) -> list[str] | None:
    """Each run names its own directions, so they match by their words, whatever the case and punctuation."""
    entered = {
        arm: {
            " ".join(re.findall(r"[^\W_]+", label.casefold())): label
            for run in runs
            for label in figure(run, "directions.attempts") or ()
        }
        for arm, runs in arms.items()
    }
    others = {key for arm, labels in entered.items() if arm != name for key in labels}
    if not entered[name] or not others:
        return None
    return sorted(label for key, label in entered[name].items() if key not in others)


def _unequal(runs: Sequence[LoadedRun]) -> list[str]:
    """Arms may differ in their model or runtime on purpose. A head start or a larger budget is no merit."""
    return notes.differing([run.conditions for run in runs if run.conditions], ("budget", "seed program"))


def _difference(
    first: Figures, second: Figures, unequal: list[str], level: float, goal: str
) -> dict[str, Any]:
    lower_wins = goal == "minimize"
    pair = {"first": first["name"], "second": second["name"], "confidence": 1 - level, "unequal": unequal}
    pair |= dict.fromkeys(("difference", "interval", "chance_of_winning", "p_value", "winner"))
    doubt = doubt_about(first["runs"] + second["runs"], unequal)
    if not first["counted"] or not second["counted"]:
        return pair | {"verdict": f"no conclusion: {doubt}"}
    ours, theirs = final_scores(first), final_scores(second)
    found = statistics.difference_of(ours, theirs, level)
    if doubt or found.p_value is None:
        verdict = f"no conclusion: {doubt or 'too few seeds'}"
    elif found.is_clear:
        pair["winner"] = (first if (found.mean < 0) == lower_wins else second)["name"]
        verdict = f"{pair['winner']} is better"
    else:
        verdict = "no clear difference"
    return pair | {
        "difference": found.mean,
        "interval": found.interval and list(found.interval),
        "chance_of_winning": 1 - found.chance_higher if lower_wins else found.chance_higher,
        "p_value": found.p_value,
        "verdict": verdict,
    }
