"""Merges two sets of edits to one file. A run needs no git program, and dulwich merges only with another package."""

import itertools
from collections.abc import Iterator

from coral_plugin.core.records import File
from coral_plugin.explain.hunks import changed_stretches, lines_of


def merged(base: File | None, ours: File | None, theirs: File | None) -> File | None:
    """None if a side lacks the file, or if two different edits touch. An edit that both sides made counts once."""
    if base is None or ours is None or theirs is None:
        return None
    lines = lines_of(base)
    edits = sorted({*_edits(lines, lines_of(ours)), *_edits(lines, lines_of(theirs))})
    if any(start <= stop for (_, stop, _), (start, _, _) in itertools.pairwise(edits)):
        return None
    for start, stop, added in reversed(edits):
        lines[start:stop] = added
    return File(b"".join(lines), (ours if theirs.executable == base.executable else theirs).executable)


def _edits(old: list[bytes], new: list[bytes]) -> Iterator[tuple[int, int, tuple[bytes, ...]]]:
    """Lines that are added or removed beside their like could stand in several places, so they take the last."""
    for removed, added in changed_stretches(old, new):
        start, stop, lines = removed.start, removed.stop, new[added.start : added.stop]
        while not (removed and added) and stop < len(old) and old[stop] == (lines or [old[start]])[0]:
            start, stop, lines = start + 1, stop + 1, lines[1:] + lines[:1]
        yield start, stop, tuple(lines)
