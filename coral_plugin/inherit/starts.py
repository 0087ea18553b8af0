"""Chooses a run's seed where there are several programs to start from, and leaves the others for agents to read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from coral_plugin.core.frozen import differing
from coral_plugin.core.records import File, Tree
from coral_plugin.core.scores import beats, format_score
from coral_plugin.core.text import one_line
from coral_plugin.evolve.checkpoints import INHERITED
from coral_plugin.grading.measuring import Measured
from coral_plugin.grading.pool import Executor
from coral_plugin.plugins.plan import Plan
from coral_plugin.run.seed_check import grade_alone, grade_seed

INDEX = f"{INHERITED}/README.md"
_OWN = "initial-program"


@dataclass(frozen=True)
class Start:
    name: str
    """Its folder in the hub."""
    origin: str
    tree: Tree
    title: str = ""
    earlier_score: float | None = None
    measured: Measured | None = None

    @property
    def score(self) -> float | None:
        return self.measured.grade.score if self.measured else None

    @property
    def standing(self) -> str:
        parts = [] if self.earlier_score is None else [f"scored {format_score(self.earlier_score)} there"]
        if self.measured:
            parts.append(
                "has no score here" if self.score is None else f"scores {format_score(self.score)} here"
            )
        return " and ".join(parts)


@dataclass(frozen=True)
class Starts:
    own: Tree
    """The project's own files."""
    further: Sequence[Start] = ()
    """OpenEvolve's `island_initial_programs`."""
    leaders: Sequence[Sequence[Start]] = ()
    """Of each earlier run, the best first."""


@dataclass(frozen=True)
class Chosen:
    seed: Tree
    title: str
    measured: Measured
    hub_files: Tree


def choose(plan: Plan, executor: Executor, starts: Starts, tell: Callable[[str], None]) -> Chosen:
    """The best of those that are graded. The project's own is passed over where an earlier run's attempt scores."""
    known = [start for leaders in starts.leaders for start in _until_one_scores(plan, executor, leaders)]
    if all(start.score is None for start in known):
        own = Start(_OWN, "the project's own program", starts.own)
        known.insert(0, replace(own, measured=grade_seed(plan, executor, starts.own)))
    known += [_graded(plan, executor, start) for start in starts.further]
    best = known[0]
    for start in known:
        if beats(start.score, best.score, plan.task.direction):
            best = start
    assert best.measured is not None
    if len(known) > 1 or any(starts.leaders):
        for start in known:
            if start.measured:
                tell(f"{start.origin[0].upper()}{start.origin[1:]} {start.standing}.{_why_not(start)}")
        tell(f"The seed is {best.origin}.")
    others = [start for start in known if start is not best]
    title = "The seed" if best.name == _OWN else f"The seed, which is {one_line(best.origin)}"
    return Chosen(best.tree, title, best.measured, _for_reading(others, best.tree))


def _until_one_scores(plan: Plan, executor: Executor, leaders: Sequence[Start]) -> list[Start]:
    """An old best may be a cheat that the new grader has closed."""
    known: list[Start] = []
    for start in leaders:
        has_scored = any(each.score is not None for each in known)
        known.append(start if has_scored else _graded(plan, executor, start))
    return known


def _graded(plan: Plan, executor: Executor, start: Start) -> Start:
    return replace(start, measured=grade_alone(plan, executor, start.tree))


def _why_not(start: Start) -> str:
    return (
        f" {one_line(start.measured.grade.feedback, 300)}" if start.measured and start.score is None else ""
    )


def _for_reading(others: Sequence[Start], seed: Tree) -> Tree:
    files: Tree = {}
    lines = [
        "# Other programs to learn from",
        "",
        "Each folder holds the files that differ from this run's seed.",
        "",
    ]
    for start in others:
        if changed := [path for path in differing(start.tree, seed) if path in start.tree]:
            files |= {f"{INHERITED}/{start.name}/{path}": start.tree[path] for path in changed}
            lines.append(
                f"- `{start.name}/` is {start.origin}, which {start.standing}. {start.title}".rstrip()
            )
    return files | {INDEX: File("\n".join([*lines, ""]).encode())} if files else {}
