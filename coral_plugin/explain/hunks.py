"""Splits the difference between two programs into hunks, and builds the program that has only some of them."""

import difflib
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from coral_plugin.core.frozen import differing
from coral_plugin.core.records import File, Tree

Selection = frozenset[int]
"""Hunks, by their places in the diff. It stands for the seed with only those applied."""

_MOST_LINES_ALIGNED = 20_000
_MOST_LINES_ALIGNED_CLOSELY = 3000
"""difflib takes quadratic time on common lines, such as blank ones, so past this it anchors on rare lines only."""
_LEAST_LIKENESS = 0.5
"""Of a renamed file to its former self, as in git."""
_MOST_RENAMES_COMPARED = 10_000
_NAME = re.compile(rb"[A-Za-z_]\w+")


@dataclass(frozen=True)
class Hunk:
    """A stretch of changed lines with no unchanged line in it. Other kinds cannot be split."""

    file: str
    kind: Literal["lines", "added", "deleted", "renamed", "binary", "mode"]
    old: range = range(0)
    """The lines of the seed's file that it removes, counted from 0."""
    new: range = range(0)
    """The lines of the result's file that it adds."""
    former_name: str = ""
    """Of a renamed file. Its edits go with the new name, or a minimal program could keep both copies."""


def lines_of(file: File | None) -> list[bytes]:
    """A binary file is one line."""
    if file is None:
        return []
    return [file.content] if is_binary(file) else file.content.splitlines(keepends=True)


def is_binary(file: File) -> bool:
    return b"\0" in file.content


def changed_stretches(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[range, range]]:
    """Each as the lines that it removes from `old` and those that it adds to `new`."""
    shorter = min(len(old), len(new))
    start = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - start) if old[-1 - at] != new[-1 - at]), shorter - start)
    was, now = old[start : len(old) - tail], new[start : len(new) - tail]
    if max(len(was), len(now)) > _MOST_LINES_ALIGNED:
        return [(range(start, start + len(was)), range(start, start + len(now)))]
    matcher = difflib.SequenceMatcher(None, was, now, autojunk=len(now) > _MOST_LINES_ALIGNED_CLOSELY)
    return [
        (range(start + old_from, start + old_to), range(start + new_from, start + new_to))
        for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes()
        if tag != "equal"
    ]


def _hunks_of(name: str, before: File | None, after: File | None) -> Iterator[Hunk]:
    old, new = lines_of(before), lines_of(after)
    if before is None or after is None:
        yield Hunk(name, "added" if before is None else "deleted", range(len(old)), range(len(new)))
        return
    if not is_binary(before) and not is_binary(after):
        yield from (Hunk(name, "lines", *stretch) for stretch in changed_stretches(old, new))
    elif before.content != after.content:
        yield Hunk(name, "binary", range(len(old)), range(len(new)))
    if before.executable != after.executable:
        yield Hunk(name, "mode")


def _renames(seed: Tree, result: Tree) -> dict[str, str]:
    """The former name of each renamed file. Where very many have come and gone, none counts as renamed."""
    gone, new = sorted(seed.keys() - result.keys()), sorted(result.keys() - seed.keys())
    if not 0 < len(gone) * len(new) <= _MOST_RENAMES_COMPARED:
        return {}
    lines = {name: _line_counts(seed[name]) for name in gone} | {
        name: _line_counts(result[name]) for name in new
    }
    pairs = sorted((-_likeness(lines[old], lines[name]), old, name) for old in gone for name in new)
    former: dict[str, str] = {}
    for unlikeness, old, name in pairs:
        if -unlikeness >= _LEAST_LIKENESS and name not in former and old not in former.values():
            former[name] = old
    return former


def _line_counts(file: File) -> Counter[bytes]:
    return Counter(line for line in file.content.splitlines() if line.strip())


def _likeness(old: Counter[bytes], new: Counter[bytes]) -> float:
    return (old & new).total() / max(old.total(), new.total(), 1)


class Diff:
    def __init__(self, seed: Tree, result: Tree) -> None:
        self.seed, self.result = seed, result
        self.files = differing(seed, result)
        self._lines = {name: (lines_of(seed.get(name)), lines_of(result.get(name))) for name in self.files}
        former = _renames(seed, result)
        self.hunks = [
            replace(hunk, kind="renamed", former_name=former[name]) if name in former else hunk
            for name in self.files
            if name not in former.values()
            for hunk in _hunks_of(name, seed.get(name), result.get(name))
        ]
        self.whole: Selection = frozenset(range(len(self.hunks)))

    def fingerprint(self) -> str:
        """Equal fingerprints mean that a selection stands for the same program."""
        contents = [tree[name].digest for tree in (self.seed, self.result) for name in sorted(tree)]
        return hashlib.sha256(ascii([self.hunks, contents]).encode()).hexdigest()

    def removed(self, hunk: Hunk) -> list[bytes]:
        return self._lines[hunk.file][0][hunk.old.start : hunk.old.stop]

    def added(self, hunk: Hunk) -> list[bytes]:
        return self._lines[hunk.file][1][hunk.new.start : hunk.new.stop]

    def hunks_in(self, selection: Selection) -> list[Hunk]:
        return [self.hunks[place] for place in sorted(selection)]

    def files_in(self, selection: Selection) -> list[str]:
        """A renamed file has its new name."""
        return list(dict.fromkeys(hunk.file for hunk in self.hunks_in(selection)))

    def by_file(self) -> dict[str, Selection]:
        places = defaultdict(list)
        for place, hunk in enumerate(self.hunks):
            places[hunk.file].append(place)
        return {name: frozenset(own) for name, own in places.items()}

    def program(self, selection: Selection) -> Tree:
        tree = dict(self.seed)
        # From the end, so that each hunk finds its lines where the seed has them.
        for hunk in reversed(self.hunks_in(selection)):
            if hunk.kind == "deleted":
                tree.pop(hunk.file, None)
            elif hunk.kind in ("added", "renamed"):
                tree.pop(hunk.former_name, None)
                _make_room(tree, hunk.file)
                tree[hunk.file] = self.result[hunk.file]
            elif hunk.kind == "mode":
                tree[hunk.file] = File(tree[hunk.file].content, self.result[hunk.file].executable)
            else:
                tree[hunk.file] = self._patched(tree[hunk.file], hunk)
        return tree

    def _patched(self, file: File, hunk: Hunk) -> File:
        start = sum(map(len, self._lines[hunk.file][0][: hunk.old.start]))
        stop = start + sum(map(len, self.removed(hunk)))
        return File(b"".join([file.content[:start], *self.added(hunk), file.content[stop:]]), file.executable)

    def linked_by_names(self) -> list[Selection]:
        """Hunks that share a word which the seed lacks or the result has lost, such as a helper's name.

        They are likely to stand or fall together. It is a hint of what to try, and a grading decides.
        """
        before, after = (
            {word for lines in self._lines.values() for word in _words(lines[side])} for side in (0, 1)
        )
        users: dict[bytes, set[int]] = defaultdict(set)
        for place, hunk in enumerate(self.hunks):
            words = (_words(self.added(hunk)) - before) | (_words(self.removed(hunk)) - after)
            if hunk.kind == "renamed":
                words -= _words(self._lines[hunk.former_name][0])
            if hunk.kind in ("added", "deleted", "renamed"):
                words |= _words([_stem(hunk.file), _stem(hunk.former_name)])
            for word in words:
                users[word].add(place)
        groups = {frozenset(places) for places in users.values() if len(places) > 1}
        return sorted(groups, key=lambda group: (len(group), sorted(group)))

    def halves(self, selection: Selection) -> list[Selection]:
        """Cut at the boundary between files that is nearest to the middle, if there is one."""
        places = sorted(selection)
        files = [self.hunks[place].file for place in places]
        middle = len(places) // 2
        boundaries = [at for at in range(1, len(places)) if files[at] != files[at - 1]]
        cut = min(boundaries, key=lambda at: abs(at - middle), default=middle)
        return [frozenset(places[:cut]), frozenset(places[cut:])]

    def changes(self, most: int) -> list[Selection]:
        """One for each hunk. If that is too many, neighbours are put together, within one file where possible."""
        changes = [self.whole] if self.whole else []
        while len(changes) < min(most, len(self.hunks)):
            widest = max(changes, key=lambda change: (len(self.files_in(change)), len(change)))
            changes.remove(widest)
            changes += self.halves(widest)
        return sorted(changes, key=min)


def _stem(name: str) -> bytes:
    return name.rpartition("/")[2].partition(".")[0].encode(errors="replace")


def _words(lines: Sequence[bytes]) -> set[bytes]:
    return {word for line in lines for word in _NAME.findall(line)}


def _make_room(tree: Tree, name: str) -> None:
    """A new file may stand where the seed had a folder, or inside a folder where the seed had a file."""
    for other in list(tree):
        if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
            del tree[other]
