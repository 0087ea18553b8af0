"""The whole experiment on one diff, in the order of what a user would miss most if the limit cut it short."""

import contextlib
from dataclasses import dataclass, field

from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.scores import Goal
from coral_plugin.explain.comparing import FINAL, Comparer, Comparison, PairedComparer, comparer_for
from coral_plugin.explain.gradings import Gradings, LimitReached
from coral_plugin.explain.hunks import Diff, Selection
from coral_plugin.explain.search import NOTHING, Search, joined

MOST_CHANGES = 64
"""A diff with more hunks starts in this many groups, and only the groups that matter are split further."""
_MOST_HUNKS_ALLOWED_FOR = 2 * MOST_CHANGES


@dataclass(frozen=True)
class Cost:
    """In gradings."""

    least: int
    """For the seed, the noise and the gain."""
    to_weigh_one: int
    allowed_for_one: int

    def default_limit(self, hunks: int) -> int:
        return 2 * self.least + self.allowed_for_one * (min(hunks, _MOST_HUNKS_ALLOWED_FOR) + 3)


EXACT = Cost(least=6, to_weigh_one=1, allowed_for_one=3)
NOISY = Cost(least=54, to_weigh_one=6, allowed_for_one=16)


@dataclass(frozen=True)
class Conditions:
    goal: Goal
    is_noisy: bool | None = None
    """None where the experiment must find out."""
    by_ratio: bool = False
    seed_score: float | None = None
    """Where the seed's recorded score sets the scale of all others, as with `grader.paired`."""

    def comparer(self, gradings: Gradings, program: Selection) -> Comparer:
        comparer = comparer_for(gradings, program, self.goal, is_noisy=self.is_noisy, by_ratio=self.by_ratio)
        if isinstance(comparer, PairedComparer) and self.seed_score is not None:
            comparer.fix_score(NOTHING, self.seed_score)
        return comparer


@dataclass(frozen=True)
class Gain:
    """A program beside the seed, both graded afresh."""

    score: float
    over_seed: Comparison | None
    """None where the seed gets no score."""

    @property
    def is_clear(self) -> bool:
        return self.over_seed is None or self.over_seed.is_better


@dataclass
class Results:
    search: Search
    is_noisy: bool
    whole: Gain
    minimal: Gain
    kept: Selection
    is_complete: bool = False
    fell_back: bool = False
    dependents: dict[Selection, list[Selection]] = field(default_factory=dict)


def gain_of(program: Selection, comparer: Comparer) -> Gain | None:
    """None if the program fails."""
    if not comparer.works(program):
        return None
    if not comparer.works(NOTHING):
        return Gain(comparer.score(program), None)
    if not program:
        seed = comparer.score(NOTHING)
        return Gain(seed, Comparison(comparer.goal, seed, seed))
    found = comparer.compare(program, NOTHING, FINAL)
    return None if found.score is None else Gain(found.score, found)


def run_experiment(diff: Diff, gradings: Gradings, conditions: Conditions, limit: int | None) -> Results:
    comparer, whole = _first_look(diff, gradings, conditions, limit)
    cost = NOISY if comparer.is_noisy else EXACT
    gradings.allowed = allowed = limit or cost.default_limit(len(diff.hunks))
    # What is found must still be measured against the seed.
    gradings.reserved = min(2 * FINAL.most, allowed // 2) if comparer.is_noisy else 0
    affordable = max(2, 2 * (allowed - cost.least) // (3 * cost.to_weigh_one))
    search = Search(diff, comparer, min(MOST_CHANGES, affordable))
    results = Results(search, comparer.is_noisy, whole, whole, diff.whole)
    with contextlib.suppress(LimitReached):
        search.minimise()
        results.is_complete = True
    gradings.reserved = 0
    try:
        _confirm(results, comparer)
        search.weigh(search.changes)
        search.weigh_surprises_again(results.kept)
    except LimitReached:
        results.is_complete = False
    with contextlib.suppress(LimitReached):
        _look_closer(results, comparer, gradings.used + cost.to_weigh_one * (len(search.changes) + 10))
    return results


def _first_look(
    diff: Diff, gradings: Gradings, conditions: Conditions, limit: int | None
) -> tuple[Comparer, Gain]:
    gradings.allowed = limit
    try:
        comparer = conditions.comparer(gradings, diff.whole)
        whole = gain_of(diff.whole, comparer)
    except LimitReached:
        raise UserError(
            f"--limit {limit} is too few even to measure the gain over the seed. Allow {EXACT.least} gradings, "
            f"or {NOISY.least} with a noisy grader. Those made so far are kept."
        ) from None
    if whole is None:
        failure = comparer.outcome(diff.whole).failure
        raise FailsAfresh(f"Graded afresh, the attempt gets no score, so it cannot be explained: {failure}")
    if isinstance(comparer, PairedComparer):
        comparer.fix_score(diff.whole, whole.score)
    return comparer, whole


class FailsAfresh(CoralError):
    pass


def _confirm(results: Results, comparer: Comparer) -> None:
    """Under noise, a set that seemed as good as the whole may turn out to have lost the gain. The whole then stands."""
    kept = results.search.kept
    found = results.whole if kept == results.search.diff.whole else gain_of(kept, comparer)
    if found and found.is_clear:
        results.kept, results.minimal = kept, found
    elif not results.whole.is_clear and (seed := gain_of(NOTHING, comparer)):
        results.kept, results.minimal = NOTHING, seed
    else:
        results.fell_back = True


def _look_closer(results: Results, comparer: Comparer, until: int) -> None:
    """Weighs whole files, and the groups that stand or fall together. In a rewritten file that could go on for long."""
    search = results.search
    by_file = search.diff.by_file()
    if 1 < len(by_file) <= len(search.changes):
        search.weigh(list(by_file.values()))
    weighed = [change for change in search.changes if change in search.without]
    fragile = [change for change in weighed if search.without[change].score is None]
    for change in sorted(fragile, key=lambda change: not change <= results.kept):
        if comparer.gradings.used >= until:
            return
        if others := search.dependents_of(change):
            results.dependents[change] = others
            search.weigh([change | joined(others)])
