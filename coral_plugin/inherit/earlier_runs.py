"""Reads what `--from` carries over. An earlier run is only read."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coral_plugin.core.errors import UserError
from coral_plugin.core.frozen import Frozen, differing
from coral_plugin.core.records import Attempt, Tree
from coral_plugin.core.text import counted, one_line
from coral_plugin.inherit.knowledge import (
    beside,
    directions_in_words,
    findings_in_words,
    marked_notes,
    marked_skills,
)
from coral_plugin.inherit.merging import merged
from coral_plugin.inherit.starts import Start
from coral_plugin.plugins.plan import Plan
from coral_plugin.run.planning import found_again
from coral_plugin.store.layout import is_run
from coral_plugin.store.run import StoredRun

PROJECT_SEED = "project_seed"
"""Where the record names the commit of the project's own files, in a run whose seed is something else."""
EARLIER_RUNS = "earlier_runs"
"""Where it lists the names of the runs that `--from` gave."""
_LEADERS, _MOST_WITH_DIRECTIONS = 5, 12
_LOOKED_AT = 500


@dataclass
class Inheritance:
    names: list[str] = field(default_factory=list)
    leaders: list[list[Start]] = field(default_factory=list)
    """Of each run of the same task, the best first."""
    hub_files: Tree = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def project_files_of(run: StoredRun) -> Tree:
    """As they were when the run began, whatever became its seed."""
    return run.code.read(run.record.get(PROJECT_SEED) or run.record.attempt(0).id)


def read_earlier_runs(paths: Sequence[str], plan: Plan, seed_path: Path, own: Tree) -> Inheritance:
    """`own` is the project's files as they are now."""
    inheritance = Inheritance()
    for path in dict.fromkeys(Path(given).expanduser().resolve() for given in paths):
        if not is_run(path):
            is_stock = (path / "checkpoints").is_dir() or (path / "metadata.json").is_file()
            mend = "Use --checkpoint for OpenEvolve's own output." if is_stock else "`coral runs` lists them."
            raise UserError(f"--from {path} is not a run folder. {mend}")
        name = _unused(re.sub(r"[^\w-]+", "-", path.name).strip("-")[:40] or "run", inheritance.names)
        inheritance.names.append(name)
        with StoredRun.open(path) as run:
            _take(run, name, plan, own if _is_same_task(run, plan, seed_path) else None, inheritance)
    return inheritance


def _unused(name: str, taken: Sequence[str]) -> str:
    choices = (name if number == 1 else f"{name}-{number}" for number in range(1, len(taken) + 2))
    return next(choice for choice in choices if choice not in taken)


def _is_same_task(run: StoredRun, plan: Plan, seed_path: Path) -> bool:
    """Its grader may have changed, and its project may have moved."""
    earlier_seed = Path(found_again(run, run.record.get("seed_path", os.devnull)))
    is_same_place = earlier_seed == seed_path.resolve()
    return run.task.program == plan.task.program and (is_same_place or run.task.name == plan.task.name)


def _take(run: StoredRun, name: str, plan: Plan, own: Tree | None, into: Inheritance) -> None:
    sharing = plan.settings.sharing
    notes = marked_notes(run, name) if sharing.notes else {}
    if sharing.notes and own is not None:
        notes = beside(notes, directions_in_words(run, name) | findings_in_words(run, name))
    skills = marked_skills(run, name, into.hub_files) if sharing.skills else {}
    into.hub_files = beside(into.hub_files, notes) | skills
    skill_count = len({path.split("/")[1] for path in skills})
    counts = f"{counted(len(notes), 'note')} and {counted(skill_count, 'skill')}"
    if own is None:
        into.notices.append(
            f"{name} is a run of another task ({one_line(run.task.name)}), so it gives only {counts}."
        )
        return
    leaders = _leaders(run)
    original = project_files_of(run)
    trees = [run.as_graded(attempt) for attempt in leaders]
    # What a strategy's agents keep beside the program, such as the Shepherd's findings.md, is no part of it.
    strategy = plan.plugins.strategies().get(run.settings["strategy"])
    kept = [path for path in getattr(strategy, "kept_files", ()) if path not in original]
    trees = [{path: file for path, file in tree.items() if path not in kept} for tree in trees]
    starts = [
        Start(
            f"{name}-{attempt.seq}",
            f"#{attempt.seq} of {name}",
            _on_top_of(own, original, tree, plan),
            one_line(attempt.title),
            attempt.score,
        )
        for attempt, tree in zip(leaders, trees, strict=True)
    ]
    into.leaders.append(starts)
    into.notices.append(f"{name} gives {counts}, and {len(starts):,} of its attempts.")
    if leaders:
        into.notices += _what_gave_way(name, own, original, trees[0], plan.frozen)


def _what_gave_way(name: str, own: Tree, original: Tree, best: Tree, frozen: Frozen) -> Iterator[str]:
    theirs = [path for path in differing(best, original) if own.get(path) != best.get(path)]
    both = [path for path in theirs if path not in frozen and own.get(path) != original.get(path)]
    if clashing := [path for path in both if not merged(original.get(path), own.get(path), best.get(path))]:
        yield (
            f"You have changed {one_line(', '.join(clashing))} since {name} began, in ways that cannot be merged "
            "with its best. The new run starts from that run's version, so an export may undo your changes there."
        )
    if left_out := [path for path in theirs if path in frozen]:
        yield (
            f"The best of {name} changed {one_line(', '.join(left_out))}, which agents may not change in this run, "
            "so that change is left out. To keep it, name it under `files` or `grader.editable`."
        )


def _leaders(run: StoredRun) -> list[Attempt]:
    """The top of the ranking, and the best of each direction, with no files twice."""
    distinct: dict[str, Attempt] = {}
    for attempt in run.record.ranked(_LOOKED_AT):
        distinct.setdefault(run.record.tree_of(attempt.seq), attempt)
    leaders: list[Attempt] = []
    for attempt in distinct.values():
        is_new_direction = attempt.direction not in (None, *(leader.direction for leader in leaders))
        if len(leaders) < _LEADERS or (is_new_direction and len(leaders) < _MOST_WITH_DIRECTIONS):
            leaders.append(attempt)
    return leaders


def _on_top_of(own: Tree, original: Tree, attempt: Tree, plan: Plan) -> Tree:
    """The attempt's changes on today's project, so that the user's work since then is not undone."""
    tree = dict(own)
    for path in differing(attempt, original):
        tree.pop(path, None)
        if path in attempt:
            tree[path] = merged(original.get(path), own.get(path), attempt[path]) or attempt[path]
    return plan.frozen.as_graded(tree, own) if plan.frozen else tree
