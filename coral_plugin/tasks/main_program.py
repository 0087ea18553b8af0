"""Chooses the file that the tuner and fixed search change, where a task names none."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

_SOURCE = re.compile(
    r".*\.(py|c|cc|cpp|cxx|cu|rs|go|java|kt|scala|cs|swift|js|mjs|ts|jl|r|rb|pl|lua|hs|ml|zig|f90|sh|sql)",
    re.I,
)
_SUPPORT = re.compile(
    r"(^|[/_.-])(bench\w*|tests?|eval\w*|scor(e|er|ing)|check\w*|grader?|measure)([/_.-]|$)", re.I
)
_USUAL = ("initial_program", "solution", "program", "main")
_NOT_SOURCE = ("__pycache__", "node_modules", "target", "build", "venv", "openevolve_output", "docs", "doc")
_MOST_FILES = 2000
_LONGEST_READ = 1 << 18


def is_source(name: str) -> bool:
    return bool(_SOURCE.fullmatch(name))


def is_support(name: str) -> bool:
    """Whether a path is named like something that measures a program."""
    return bool(_SUPPORT.search(name))


def source_files(seed: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(seed):
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "." and name not in _NOT_SOURCE and not Path(parent, name, "task.yaml").exists()
        )
        for path in (Path(parent, name) for name in sorted(files)):
            if is_source(path.name) and path.name not in ("__init__.py", "setup.py") and path.is_file():
                yield path.relative_to(seed).as_posix()


def main_program(seed: Path, args: Mapping[str, Any], statement: str) -> str:
    """The first rule that leaves exactly one file decides. Empty if none does."""
    if isinstance(named := args.get("program_file"), str) and _is_inside(named):
        return Path(named).as_posix()
    sources = list(islice(source_files(seed), _MOST_FILES))
    own = [name for name in sources if not is_support(name)] or sources
    rules = (
        lambda name: name in args.values(),
        lambda name: _has_evolve_block(seed / name),
        lambda name: True,
        *(lambda name, stem=stem: Path(name).stem == stem for stem in _USUAL),
        lambda name: re.search(rf"(?<![\w.]){re.escape(Path(name).name)}\b", statement),
    )
    for rule in rules:
        if len(found := list(filter(rule, own))) == 1:
            return found[0]
    files = [path.name for path in seed.glob("[!.]*") if path.is_file()]
    return files[0] if len(files) == 1 and not sources else ""


def _is_inside(name: str) -> bool:
    return bool(name) and not Path(name).is_absolute() and ".." not in Path(name).parts


def _has_evolve_block(path: Path) -> bool:
    with path.open("rb") as file:
        return b"EVOLVE-BLOCK-START" in file.read(_LONGEST_READ)
