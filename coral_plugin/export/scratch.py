"""Tells the files that an agent made for its own use from those that are part of its solution."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from coral_plugin.core.records import Tree

_ENDINGS = ("bak", "orig", "rej", "old", "swp", "tmp", "log", "out", "prof", "pstats", "pyc", "o")
_SURELY = GitIgnoreSpec.from_lines(
    [
        *("scratch*", "_scratch*", "test/", "tests/", "test[._]*", "*_test.*", "*.test.*", "*~"),
        *("notes.md", "notes.txt", "findings.md", *(f"*.{ending}" for ending in _ENDINGS)),
    ]
)
_TRIAL_STEMS = ("tmp", "temp", "debug", "try", "experiment", "prof", "profile", "bench", "benchmark")
_TRIALS = GitIgnoreSpec.from_lines(
    ["*_old.*", "*_backup.*", *(f"{start}{stem}[._0-9-]*" for stem in _TRIAL_STEMS for start in ("", "_"))]
)
_TRIAL_FOLDERS = ("tmp", "temp", "tools", "experiments", "bench", "benchmarks")
_BUILT_BY_FOLDER = (".c", ".cc", ".cpp", ".cu", ".go", ".java", ".kt", ".scala", ".cs", ".swift", ".f90")
"""A build may take in such a file though nothing names it, so a doubtful name is not enough to leave it out."""


def scratch_files(
    seed: Tree, result: Tree, commands: Iterable[str], needed: Collection[str], ignored: Collection[str] = ()
) -> list[str]:
    """New files that are named like notes, logs, trials or tests, unless the solution or a command mentions them.

    `needed` are files that were measured to matter, whatever they are called. Those that git has `ignored` count
    as named like scratch.
    """
    new = [name for name in result if name not in seed and name not in needed]
    suspects = {name for name in new if name in ignored or _is_named_like_scratch(name, seed)}
    readers = [name for name in result if name not in suspects and result[name] != seed.get(name)]
    text = b"\n".join([*(command.encode() for command in commands), *_new_lines(seed, result, readers)])
    while used := [name for name in suspects if _is_mentioned(name, text)]:
        suspects.difference_update(used)
        text = b"\n".join(_new_lines(seed, result, used))
    return sorted(suspects)


def _is_named_like_scratch(name: str, seed: Tree) -> bool:
    top = name.partition("/")[0]
    if top in _TRIAL_FOLDERS and not any(other.startswith(f"{top}/") for other in seed):
        return True
    name = name.lower()
    is_trial = _TRIALS.match_file(PurePosixPath(name).name) and not name.endswith(_BUILT_BY_FOLDER)
    return is_trial or _SURELY.match_file(name)


def _new_lines(seed: Tree, result: Tree, names: Iterable[str]) -> Iterable[bytes]:
    # A line in .gitignore is no use of a file.
    for name in (name for name in names if PurePosixPath(name).name != ".gitignore"):
        old = set(seed[name].content.splitlines()) if name in seed else set()
        yield from (line for line in result[name].content.splitlines() if line not in old)


def _is_mentioned(name: str, text: bytes) -> bool:
    """By its name, or on a line that imports it as a module or as part of a package."""
    path = PurePosixPath(name)
    module = path.parent.name if path.stem in ("__init__", "mod", "index") else path.stem
    imported = rf"\b(import|from|require|include|mod|use)\b.*\b{re.escape(module)}\b"
    is_source = path.suffix.removeprefix(".") not in (*_ENDINGS, "md", "txt")
    pattern = rf"(?<![\w.-]){re.escape(path.name)}\b" + (f"|{imported}" if is_source else "")
    return bool(re.search(pattern.encode(errors="surrogateescape"), text))
