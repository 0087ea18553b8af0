"""Finds a smallest set of changes that keeps the score, by delta debugging."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from coral_plugin.core.scores import beats
from coral_plugin.explain.comparing import CAREFUL, GLANCE, Comparer, Comparison
from coral_plugin.explain.hunks import Diff, Selection

NOTHING: Selection = frozenset()
_MOST_TRIED_IN_PAIRS = 6


def joined(changes: Iterable[Selection]) -> Selection:
    return NOTHING.union(*changes)


def shrunk(changes: Sequence[Selection], is_enough: Callable[[Selection], bool]) -> list[Selection]:
    """Some of the changes, still enough, of which no one can go. It tries to lose halves, then quarters, and so on."""
    kept, size = list(changes), len(changes)
    while kept:
        size, before = (min(size, len(kept)) + 1) // 2, len(kept)
        for chunk in [kept[start : start + size] for start in range(0, len(kept), size)]:
            rest = [change for change in kept if change not in chunk]
            if is_enough(joined(rest)):
                kept = rest
        if size == 1 and len(kept) == before:
            break
    return kept


class Search:
    """`kept` has always been graded and found to keep the score, so the search may be cut off at any point."""

    def __init__(self, diff: Diff, comparer: Comparer, most_changes: int) -> None:
        self.diff, self._comparer = diff, comparer
        self.changes = diff.changes(most_changes)
        self.kept = diff.whole
        self.without: dict[Selection, Comparison] = {}
        """How the whole program fares without a change, or without a group of them."""
        self.linked = diff.linked_by_names()
        self._reference = diff.whole
        self._fragile: set[Selection] = set()
        """Changes whose removal broke the program, and which may be free to go once others have gone."""

    def weigh(self, groups: Sequence[Selection]) -> None:
        whole = self.diff.whole
        self._comparer.expect([whole - group for group in groups])
        for group in groups:
            if group not in self.without:
                self.without[group] = self._comparer.compare(whole - group, whole, GLANCE)

    def weigh_surprises_again(self, kept: Selection) -> None:
        """A change that is kept with no measurable effect, or is dropped with one, deserves more pairs."""
        whole = self.diff.whole
        for change in self.changes:
            if (change <= kept) != self.without[change].differs:
                self.without[change] = self._comparer.compare(whole - change, whole, CAREFUL)

    def minimise(self) -> None:
        self.weigh(self.changes)
        self._drop_what_seems_idle()
        self._comparer.expect([self.kept - change for change in self.kept_changes()])
        self._prune(self.kept_changes())
        while coarse := [change for change in self.kept_changes() if len(change) > 1]:
            halves = [half for change in coarse for half in self.diff.halves(change)]
            self.changes = sorted([*(c for c in self.changes if c not in coarse), *halves], key=min)
            self._prune(halves)

    def kept_changes(self) -> list[Selection]:
        return [change for change in self.changes if change <= self.kept]

    def dependents_of(self, change: Selection) -> list[Selection]:
        """The fewest changes that must go with it for the program to work again. Empty if it never does."""
        rest = self.diff.whole - change

        def works_without(others: Selection) -> bool:
            return self._comparer.works(rest - others)

        sharing_a_name = joined(group for group in self.linked if group & change)
        sharing_a_file = joined(hunks for hunks in self.diff.by_file().values() if hunks & change)
        for suspects in (sharing_a_name, sharing_a_file, self.diff.whole):
            others = [other for other in self.changes if other & suspects and other != change]
            if others and works_without(joined(others)):
                return shrunk(others, works_without)
        return []

    def _keeps_the_score(self, selection: Selection) -> bool:
        """If it does, it becomes what is kept. It meets a fixed reference, so that small losses cannot add up."""
        if selection == self.kept:
            return True
        found = self._comparer.compare(selection, self._reference, CAREFUL)
        # An idle change that stays costs a reviewer a minute. A useful one that goes costs the gain.
        if found.may_be_worse:
            return False
        self.kept = selection
        # Otherwise what is won by dropping a harmful change would pay for dropping a useful one.
        if found.is_better:
            self._reference = selection
        return True

    def _drop_what_seems_idle(self) -> None:
        """All at once if that works. Two changes that can stand in for each other both seem idle, so it may not."""
        telling = joined(change for change in self.changes if self.without[change].is_worse)
        idle = [change for change in self.changes if not change <= telling]
        if not self._keeps_the_score(telling):
            shrunk(idle, lambda some: self._keeps_the_score(telling | some))

    def _prune(self, untried: Sequence[Selection]) -> None:
        while True:
            before = self.kept
            for change in untried:
                if change <= self.kept and not self._keeps_the_score(self.kept - change):
                    self._note_if_fragile(change)
            for group in self._groups_that_may_go_together():
                if group & self.kept:
                    self._keeps_the_score(self.kept - group)
            if self.kept == before:
                return
            untried = [change for change in self.kept_changes() if change in self._fragile]

    def _note_if_fragile(self, change: Selection) -> None:
        """Some graders give a broken program a very bad score, where others give it none."""
        score, seed = (self._comparer.outcome(each).score for each in (self.kept - change, NOTHING))
        if score is None or beats(seed, score, self._comparer.goal):
            self._fragile.add(change)

    def _groups_that_may_go_together(self) -> Iterator[Selection]:
        """A rename breaks the program when it is half undone, so no one of its changes can go alone."""
        fragile = [change for change in self.kept_changes() if change in self._fragile]
        linked = (joined(change for change in self.kept_changes() if change & group) for group in self.linked)
        # A group that holds a change with an effect of its own would lose that effect.
        hopeful = [group for group in dict.fromkeys(linked) if group and group <= joined(fragile)]
        yield from hopeful[: len(fragile)]
        yield from _overlapping_joined(hopeful)
        for hunks in self.diff.by_file().values():
            yield joined(change for change in fragile if change & hunks)
        yield from _halvings(fragile)
        fragile = [change for change in fragile if change <= self.kept]
        is_few = len(fragile) <= _MOST_TRIED_IN_PAIRS
        yield from map(joined, itertools.combinations(fragile, 2) if is_few else itertools.pairwise(fragile))


def _overlapping_joined(groups: Iterable[Selection]) -> list[Selection]:
    merged: list[Selection] = []
    for group in groups:
        apart = [other for other in merged if not other & group]
        merged = [*apart, group | joined(other for other in merged if other & group)]
    return merged


def _halvings(changes: Sequence[Selection]) -> Iterator[Selection]:
    if len(changes) > 2:
        yield joined(changes)
        yield from _halvings(changes[: len(changes) // 2])
        yield from _halvings(changes[len(changes) // 2 :])
