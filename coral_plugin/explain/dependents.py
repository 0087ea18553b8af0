"""For a change without which the program breaks, finds the other changes that need it."""

from collections.abc import Iterator

from coral_plugin.explain.comparing import Comparer
from coral_plugin.explain.hunks import Selection
from coral_plugin.explain.search import Search, joined, shrunk


def dependents_of(change: Selection, search: Search, comparer: Comparer) -> list[Selection]:
    """The fewest changes that must go with it for the program to work again. Empty if it never does."""
    rest = search.diff.whole - change

    def works_without(others: Selection) -> bool:
        return comparer.works(rest - others)

    for suspects in _suspects(change, search):
        others = [other for other in search.changes if other & suspects and other != change]
        if others and works_without(joined(others)):
            return shrunk(others, works_without)
    return []


def _suspects(change: Selection, search: Search) -> Iterator[Selection]:
    """From the likeliest few to all."""
    yield joined(group for group in search.linked if group & change)
    yield joined(hunks for hunks in search.diff.by_file().values() if hunks & change)
    yield search.diff.whole
