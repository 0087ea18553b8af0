"""What differs between two trees, as lines of coloured pieces of text."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from coral_plugin.core.records import File, Tree
from coral_plugin.dashboard.colouring import LARGEST_SHOWN, coloured, lines_of

MOST_LINES = 3000
"""For the main program, and as many again for the other files together."""
MOST_FILES = 50
_CONTEXT = 3


def changes(old: Tree, new: Tree, censor: Callable[[str], str], program: str = "") -> dict[str, Any]:
    """The main `program` comes first. `is_cut` says that something is left out.

    Each file has `lines` of `[sign, old number, new number, pieces]`, with None between hunks.
    """
    changed = [name for name in old.keys() | new.keys() if old.get(name) != new.get(name)]
    names = sorted(changed, key=lambda name: (name != program, name))[:MOST_FILES]
    files = {name: _file(name, old, new, censor) for name in names}
    share = _fair_share([len(file["lines"]) for name, file in files.items() if name != program])
    is_cut = len(changed) > len(files)
    for name, file in files.items():
        room = MOST_LINES if name == program else share
        if (beyond := len(file["lines"]) - room) > 0:
            file |= {"lines": file["lines"][:room], "note": f"{beyond:,} more lines are left out."}
            is_cut = True
    return {"files": list(files.values()), "files_left_out": len(changed) - len(files), "is_cut": is_cut}


def _fair_share(lengths: Sequence[int]) -> int:
    """The most lines that any one file may keep. Short files stay whole, and the long ones share the rest."""
    room = MOST_LINES
    for place, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - place)):
            return share
        room -= length
    return MOST_LINES


def _file(name: str, old: Tree, new: Tree, censor: Callable[[str], str]) -> dict[str, Any]:
    before, after = (tree.get(name, File(b"")).content for tree in (old, new))
    lines: list[Any] = []
    if b"\0" in before + after or max(len(before), len(after)) > LARGEST_SHOWN:
        note = "This file is binary, or too large to show."
    else:
        was, now = (censor(content.decode("utf-8-sig", errors="replace")) for content in (before, after))
        lines = list(_lines(name, was, now))
        note = "" if lines else "No line differs: it is empty, or only its mode or line ends changed."
    signs = [line[0] for line in lines if line]
    counts = {"added": signs.count("+"), "removed": signs.count("-")}
    return {"name": censor(name), "lines": lines, "note": note} | counts


def _lines(name: str, was: str, now: str) -> Iterator[list[Any] | None]:
    old, new = coloured(name, was), coloured(name, now)
    matcher = difflib.SequenceMatcher(None, lines_of(was), lines_of(now))
    for number, hunk in enumerate(matcher.get_grouped_opcodes(_CONTEXT)):
        if number:
            yield None
        for change, old_start, old_end, new_start, new_end in hunk:
            olds, news = range(old_start, old_end), range(new_start, new_end)
            if change == "equal":
                yield from ([" ", i + 1, j + 1, new[j]] for i, j in zip(olds, news, strict=True))
            else:
                yield from (["-", i + 1, None, old[i]] for i in olds)
                yield from (["+", None, j + 1, new[j]] for j in news)
