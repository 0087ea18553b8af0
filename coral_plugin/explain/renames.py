"""Finds the new files that are deleted ones under another name."""

from collections import Counter

from coral_plugin.core.records import File, Tree

_LEAST_LIKENESS = 0.5
"""As in git."""
_MOST_PAIRS_COMPARED = 10_000


def renames(seed: Tree, result: Tree) -> dict[str, str]:
    """The former name of each. Where very many files have come and gone, none counts as renamed."""
    gone, new = sorted(seed.keys() - result.keys()), sorted(result.keys() - seed.keys())
    if not 0 < len(gone) * len(new) <= _MOST_PAIRS_COMPARED:
        return {}
    lines = {name: _lines(seed[name]) for name in gone} | {name: _lines(result[name]) for name in new}
    pairs = sorted((-_likeness(lines[old], lines[name]), old, name) for old in gone for name in new)
    former: dict[str, str] = {}
    for unlikeness, old, name in pairs:
        if -unlikeness >= _LEAST_LIKENESS and name not in former and old not in former.values():
            former[name] = old
    return former


def _lines(file: File) -> Counter[bytes]:
    return Counter(line for line in file.content.splitlines() if line.strip())


def _likeness(old: Counter[bytes], new: Counter[bytes]) -> float:
    return (old & new).total() / max(old.total(), new.total(), 1)
