"""An experiment's results as plain data, from which every text about them is written."""

from typing import Any

from coral_plugin.core.text import clip, printable
from coral_plugin.explain.comparing import Comparison
from coral_plugin.explain.experiment import Gain, Results
from coral_plugin.explain.hunks import Diff, Hunk, Selection, changed_stretches, is_binary, lines_of
from coral_plugin.explain.search import joined
from coral_plugin.explain.story import Origins, card_of

_LONGEST_DIFF = 4000
_INHERITED = "What the run started from"
_WHOLE_FILE = {"added": "new", "deleted": "deleted", "binary": "binary", "mode": "mode"}


def gain_data(gain: Gain) -> dict[str, Any]:
    """`gain` is the score less the seed's, so it is negative where lower is better."""
    found = gain.over_seed
    return {
        "score": gain.score,
        "seed_score": found.reference if found else None,
        "gain": gain.score - found.reference if found else None,
        "interval": [end - found.reference for end in found.interval] if found and found.interval else None,
        "improves": gain.is_clear,
    }


def _effect_data(without: Comparison | None) -> dict[str, Any]:
    """`effect` is the whole program's score less its score without the change."""
    if without is None or without.score is None:
        return {"effect": None, "interval": None, "measurable": False, "breaks": without and without.failure}
    interval = sorted(without.reference - end for end in without.interval) if without.interval else None
    return {
        "effect": without.reference - without.score if interval or without.differs else 0.0,
        "interval": interval,
        "measurable": without.differs,
        "breaks": None,
    }


def results_data(results: Results, origins: Origins) -> dict[str, Any]:
    search = results.search
    numbers = {change: number for number, change in enumerate(search.changes, 1)}
    changes = []
    for change, number in numbers.items():
        others = results.dependents.get(change, [])
        together = search.without.get(change | joined(others)) if others else None
        authors = origins.of(change)
        changes.append(
            {"number": number, "needed": change <= results.kept}
            | _shape(search.diff, change)
            | _effect_data(search.without.get(change))
            | {"needed_by": [numbers[other] for other in others]}
            | {"together": _effect_data(together) if together else None}
            | card_of(authors[0])
            | ({} if authors[0].seq else {"title": _INHERITED})
            | {"also_from": [attempt.seq for attempt in authors[1:]]}
        )
    files = [
        {"file": name, "needed": bool(hunks & results.kept)} | _effect_data(search.without[hunks])
        for name, hunks in search.diff.by_file().items()
        if hunks in search.without
    ]
    minimal = {
        "changes": [change["number"] for change in changes if change["needed"]],
        "files": search.diff.files_in(results.kept),
        "hunks": sorted(results.kept),
    }
    return gain_data(results.whole) | {
        "noisy": results.is_noisy,
        "complete": results.is_complete,
        "fell_back": results.fell_back,
        "changes": changes,
        "files": files,
        "minimal": gain_data(results.minimal) | minimal,
    }


def _shape(diff: Diff, change: Selection) -> dict[str, Any]:
    hunks = diff.hunks_in(change)
    edits = [edit for hunk in hunks for edit in _edits(diff, hunk)]
    return {
        "files": diff.files_in(change) + [hunk.former_name for hunk in hunks if hunk.former_name],
        "where": _where(hunks),
        "hunks": len(hunks),
        "added": sum(len(added) for _, added in edits),
        "removed": sum(len(removed) for removed, _ in edits),
        "diff": clip("\n".join(_as_text(diff, hunk) for hunk in hunks), _LONGEST_DIFF),
    }


def _where(hunks: list[Hunk]) -> str:
    """Lines are counted in the attempt's own files."""
    first, last = hunks[0], hunks[-1]
    if first.file != last.file:
        return f"{first.file} to {last.file}"
    if first.kind == "renamed":
        folder = first.file.rpartition("/")[0]
        return f"{first.file} (was {first.former_name.removeprefix(f'{folder}/')})"
    if first.kind != "lines":
        return f"{first.file} ({_WHOLE_FILE[first.kind]})"
    start, stop = first.new.start + 1, max(hunk.new.stop for hunk in hunks)
    return f"{first.file}:{start}-{stop}" if stop > start else f"{first.file}:{start}"


def _edits(diff: Diff, hunk: Hunk) -> list[tuple[list[bytes], list[bytes]]]:
    """The lines that go and those that come. Of a renamed file, only those that differ."""
    if hunk.kind != "renamed":
        return [(diff.removed(hunk), diff.added(hunk))]
    was, now = lines_of(diff.seed[hunk.former_name]), diff.added(hunk)
    return [
        (was[old.start : old.stop], now[new.start : new.stop]) for old, new in changed_stretches(was, now)
    ]


def _as_text(diff: Diff, hunk: Hunk) -> str:
    heading = f"@@ {_where([hunk])} @@"
    if any(is_binary(tree[hunk.file]) for tree in (diff.seed, diff.result) if hunk.file in tree):
        return printable(heading)
    lines = []
    for removed, added in _edits(diff, hunk):
        lines += [b"-" + line for line in removed] + [b"+" + line for line in added]
    return printable("\n".join([heading, *(line.decode(errors="replace").rstrip("\r\n") for line in lines)]))
