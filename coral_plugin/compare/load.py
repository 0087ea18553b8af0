"""Finds the runs of a comparison, and sorts them into arms."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coral_plugin.compare.figures import figures_of
from coral_plugin.compare.folder import has_plan, read_plan, run_name
from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line
from coral_plugin.evolve.fixed import job
from coral_plugin.inherit.earlier_runs import EARLIER_RUNS
from coral_plugin.store.layout import is_run, runs_under
from coral_plugin.store.run import StoredRun

_BUDGET = ("iterations", "max_cost", "max_time", "target_score")
_METHOD = (
    "strategy",
    "agents",
    "team",
    "agent_command",
    "plugins",
    "sharing",
    "heartbeats",
    "skills",
    "research",
)


@dataclass(frozen=True)
class LoadedRun:
    """One run. One that has no record has only a state and a reason, and no conditions."""

    figures: dict[str, Any]
    conditions: dict[str, Any] = field(default_factory=dict)
    """What a fair comparison holds equal."""
    method: str = ""
    """What the runs of one arm have in common."""


Arms = dict[str, list[LoadedRun]]
NO_ARM = ""
"""Holds the runs that cannot be read, where only their settings could have said which arm they belong to."""


def planned_arms(folder: Path, target: float | None = None) -> Arms:
    plan = read_plan(folder)
    arms: Arms = {arm.name: [] for arm in plan.arms}
    for arm, seed in plan.schedule():
        path, failure = folder / run_name(arm, seed), plan.failures.get(run_name(arm, seed))
        run = _loaded(path, plan.target if target is None else target)
        changes: dict[str, Any] = {"seed": seed, "last_failure": failure}
        if not run.conditions and (failure or not is_run(path)):
            changes |= {"state": "failed" if failure else "waiting", "reason": failure or ""}
        arms[arm.name].append(LoadedRun(run.figures | changes, run.conditions, run.method))
    return arms


def found_arms(places: Sequence[str], target: float | None = None) -> Arms:
    """Each place is a run, a folder of runs or a comparison. `NAME=FOLDER` names the arm of all that it holds."""
    found = []
    for place in places:
        given, folder = named_folder(place)
        found += [(given or planned, run) for planned, run in _runs_in(folder, target)]
    return _sorted_into_arms(found)


def arms_by_task(folder: Path) -> list[Arms]:
    """The runs in a folder, apart for each grader. A run that cannot be read may be any task's, so each has it."""
    runs = _runs_in(folder, target=None)
    unread = [(name, run) for name, run in runs if not run.conditions]
    by_grader: dict[str, list[tuple[str, LoadedRun]]] = {}
    for name, run in runs:
        if run.conditions:
            by_grader.setdefault(json.dumps(run.conditions["grader"], sort_keys=True), []).append((name, run))
    return [_sorted_into_arms([*own, *unread]) for own in list(by_grader.values()) or [[]]]


def _sorted_into_arms(runs: Iterable[tuple[str, LoadedRun]]) -> Arms:
    """Each run comes with its arm's name, or with none if its method is to decide."""
    arms: Arms = {}
    methods: dict[str, str] = {}
    seen: set[str] = set()
    for name, run in runs:
        if run.figures["folder"] not in seen:
            seen.add(run.figures["folder"])
            arms.setdefault(name or _arm_name(run, methods), []).append(run)
    return arms


def named_folder(place: str) -> tuple[str, Path]:
    name, equals, path = place.partition("=")
    if not equals or Path(place).exists():
        name, path = "", place
    return one_line(name, 60), Path(path).expanduser().resolve()


def _runs_in(folder: Path, target: float | None) -> list[tuple[str, LoadedRun]]:
    if has_plan(folder):
        return [(name, run) for name, own in planned_arms(folder, target).items() for run in own]
    if not folder.is_dir() or not (runs := runs_under(folder)):
        raise UserError(f"There is no run in {folder}. `coral runs` lists those below the working folder.")
    return [("", _loaded(path, target)) for path in runs]


def _arm_name(run: LoadedRun, methods: dict[str, str]) -> str:
    """Its strategy, with its folder's name where another method has that strategy too."""
    if not run.conditions:
        return NO_ARM
    if run.method not in methods:
        name = strategy = run.figures["strategy"]
        for part in reversed(Path(run.figures["folder"]).parts):
            if name in methods.values():
                name = f"{strategy} ({part})"
        methods[run.method] = name if name not in methods.values() else run.figures["folder"]
    return methods[run.method]


def _loaded(path: Path, target: float | None) -> LoadedRun:
    try:
        with StoredRun.open(path) as run:
            conditions = _conditions(run)
            method = [conditions["model"], conditions["runtime"], *(run.settings[key] for key in _METHOD)]
            method.append(run.settings.get(run.settings["strategy"]))
            # A run that goes on from another is not a second sample of it.
            method.append(run.record.get(EARLIER_RUNS, []))
            return LoadedRun(figures_of(run, target), conditions, json.dumps(method))
    except (UserError, sqlite3.DatabaseError, json.JSONDecodeError) as error:
        empty = {"seed": None, "best": None, "evaluations": 0}
        # The reason goes into notes, and those into pages that are sent on.
        reason = str(error).replace(str(path), path.name)
        return LoadedRun(empty | {"state": "unreadable", "reason": reason, "folder": str(path)})


def _first_batch(run: StoredRun) -> int | None:
    """Of the fixed loop's prompts. None for any other strategy."""
    written = run.record.get(job.CONFIG_KEY)
    if run.settings["strategy"] != "fixed" or written is None:
        return None
    return job.first_batch(written, agents=run.settings["agents"])


def _conditions(run: StoredRun) -> dict[str, Any]:
    agents, grader, best = run.record.agents(), run.task.grader, run.record.best()
    return {
        "grader": [run.record.get("grader_digest"), grader.args, run.task.direction],
        "seed program": run.record.tree_of(0),
        "budget": [run.settings[key] for key in _BUDGET],
        "runtime": sorted({agent.runtime for agent in agents}),
        "model": sorted({agent.model or "" for agent in agents}),
        "first batch": _first_batch(run),
        "judge": best and best.extra.get("judged_by"),
    }
