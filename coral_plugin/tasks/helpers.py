"""The modules beside an OpenEvolve project's program: those that agents may change (`files`), and the rest."""

import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from coral_plugin.core.errors import UserError
from coral_plugin.core.frozen import is_pattern
from coral_plugin.core.records import Tree
from coral_plugin.core.task import GraderSpec, Helpers
from coral_plugin.grading.import_folders import OWN_FOLDERS
from coral_plugin.grading.pin import with_imports
from coral_plugin.store import workspace
from coral_plugin.tasks.program_file import program_file
from coral_plugin.tasks.search_path import folders_added_by


def with_helpers(grader: GraderSpec, files: Sequence[str], program: Path, hide: Sequence[str]) -> GraderSpec:
    if grader.kind != "openevolve":
        if files:
            raise UserError(
                "`files` is for an OpenEvolve project. In a task folder agents may change the whole seed, "
                "and grader.editable narrows that."
            )
        return grader
    if not program.is_file():
        return grader  # `coral grade` was given a whole workspace.
    home, evaluator = program.parent, Path(grader.path)
    own = [name for entry in files for name in _found(entry, home, evaluator) if name != program.name]
    sources = [program, *(file for name in own for file in _python_files(home / name))]
    usual = list(dict.fromkeys([evaluator.parent, home]))
    added = _added_for(sources, evaluator, usual, hide)
    folders = [*usual, *added]
    imported = _imported(sources, folders) - {evaluator, *sources}
    # A namespace package has no mark but that it is imported.
    beside = {
        file.relative_to(folder).parts[0] for file in imported for folder in folders if folder in file.parents
    }
    is_home_needed = home != evaluator.parent and any(home in file.parents for file in imported)
    is_home_needed |= home != evaluator.parent and any(home in folder.parents for folder in added)
    for folder in folders if is_home_needed else [evaluator.parent, *added]:
        beside |= _modules_in(folder)
    beside |= {_package_of(name) for name in own}
    helpers = Helpers(
        editable=list(dict.fromkeys(own)),
        fixed=sorted(beside - {program.name, evaluator.name, ""}),
        imported=sorted(os.path.relpath(file, evaluator.parent) for file in imported),
    )
    if helpers == Helpers():
        return grader
    options: dict[str, object] = {"helpers": asdict(helpers)}
    # Where a workspace has a copy of the folder, the original must not be found in its place.
    copied = {folder: folder.relative_to(home) for folder in added if home in folder.parents}
    copied = {folder: inner for folder, inner in copied.items() if inner.parts[0] in helpers.own_modules}
    if copied:
        options[OWN_FOLDERS] = list(map(str, copied.values()))
    more = [*([home] if is_home_needed else []), *(folder for folder in added if folder not in copied)]
    return replace(grader, public=[*grader.public, *map(str, more)], options=grader.options | options)


def _imported(sources: Sequence[Path], folders: list[Path]) -> set[Path]:
    return {file for source in sources for file in with_imports(source, folders)[1:]}


def _modules_in(folder: Path) -> set[str]:
    packages = {path.parent.name for path in folder.glob("*/__init__.py")}
    return packages | {path.name for path in folder.glob("*.py")}


def _added_for(
    sources: Sequence[Path], evaluator: Path, usual: list[Path], hide: Sequence[str]
) -> list[Path]:
    """The folders that the evaluator puts on `sys.path`, and that the program imports from."""
    hidden = [Path(path).resolve() for path in hide]
    added = [
        folder
        for folder in dict.fromkeys(
            each for file in with_imports(evaluator, usual) for each in folders_added_by(file)
        )
        if folder not in usual and not any(map(folder.resolve().is_relative_to, hidden))
        # The evaluator may have put it last, and here it comes before Python's own modules.
        if sys.stdlib_module_names.isdisjoint(name.removesuffix(".py") for name in _modules_in(folder))
    ]
    if not added:
        return []
    everything = _imported(sources, [*usual, *added])
    return [
        folder
        for folder in added
        if _imported(sources, [other for other in (*usual, *added) if other != folder]) != everything
    ]


def _found(entry: str, home: Path, evaluator: Path) -> list[str]:
    """Counted from the program's folder. People also count from the project's top, as in `src/helper.py`."""
    if any("**" in part and part != "**" for part in entry.split("/")):
        raise UserError(f"files: in {entry}, ** must stand alone between slashes, as in kernels/**/*.py.")
    for base in (home, *home.parents):
        paths = sorted(base.glob(entry)) if is_pattern(entry) and base == home else [base / entry]
        if paths := [path for path in paths if os.path.exists(path) and home in path.parents]:
            break
    else:
        raise UserError(f"files: there is no {entry} beside the program, in {home}. Check the path.")
    allowed = [path for path in paths if not evaluator.resolve().is_relative_to(path.resolve())]
    if not allowed:
        raise UserError(f"files: {entry} holds the evaluator, which agents may not change. Take it out.")
    return [path.relative_to(home).as_posix() for path in allowed]


def _python_files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(path.rglob("*.py"))
    return [path] if path.suffix == ".py" else []


def _package_of(name: str) -> str:
    """A module cannot be imported from the workspace without the rest of its package."""
    top, _, inner = name.partition("/")
    return top if inner.endswith(".py") else ""


def helper_files(grader: GraderSpec, home: Path, max_mb: int, max_files: int) -> Tree:
    """What a workspace holds beside the program."""
    tree: Tree = {}
    for name in dict.fromkeys(_package_of(name) or name for name in grader.helpers.editable):
        if (path := home / name).is_file():
            tree[name] = program_file(path, max_mb)
            continue
        private = [Path(hidden) for hidden in grader.hidden if path.resolve() in Path(hidden).parents]
        left_out = {str(hidden.relative_to(path.resolve())) for hidden in private}
        inner = workspace.snapshot(path, "", max_mb=max_mb, max_files=max_files, own=True, left_out=left_out)
        tree |= {f"{name}/{each}": file for each, file in inner.items()}
    return tree


def shared_with_evaluator(grader: GraderSpec, home: Path) -> list[str]:
    """Those of `files` that the evaluator itself imports."""
    evaluator = Path(grader.path)
    used = with_imports(evaluator, [evaluator.parent, home]) if grader.helpers.editable else []
    return [
        name for name in grader.helpers.editable if any(file.is_relative_to(home / name) for file in used)
    ]
