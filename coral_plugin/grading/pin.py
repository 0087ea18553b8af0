"""Notices when a run's grader, or a local module that it imports, is no longer what the run began with."""

import ast
import hashlib
import os
import sysconfig
import time
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from coral_plugin.core.task import GraderSpec
from coral_plugin.grading.failures import SetupError

Digests = dict[str, str]
"""Each file's SHA-256, by its path from the grader's folder, so that a project can be moved."""

_SAVE_SECONDS = 0.3
"""An editor's save can leave a file missing or half written for a moment."""
_LONGEST_PATH = 200


def digests_of(grader: GraderSpec) -> Digests:
    """Empty for a built-in task and a benchmark command, whose frozen files have digests of their own."""
    path = Path(grader.path)
    if grader.built_in or path.suffix in (".yaml", ".yml"):
        return {}
    roots = [path.parent, path.parent.parent, Path(grader.working_folder), *map(Path, grader.public)]
    roots += map(Path, filter(None, [grader.options.get("import_root"), *_python_path()]))
    # A program's helpers are read in place, so they decide its score too.
    helpers = [file for name in grader.helpers.imported if (file := path.parent / name).is_file()]
    files = [*with_imports(path, roots), *helpers]
    return {os.path.relpath(file, path.parent): _digest(file) for file in files}


def _python_path() -> list[str]:
    return os.environ.get("PYTHONPATH", "").split(os.pathsep)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def with_imports(source: Path, roots: list[Path]) -> list[Path]:
    """The file, and the local modules that it may import by any route."""
    installed = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
    found = [source]
    for file in found:
        for module in _imported_by(file, roots):
            is_installed = any(map(module.is_relative_to, installed))
            if module not in found and not is_installed and os.path.isfile(module):
                found.append(module)
    return found


def _imported_by(file: Path, roots: list[Path]) -> Iterator[Path]:
    """Files that it might import. A folder or a module that it names in a string may be on its `sys.path`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):
        return  # Loading it will say what is wrong.
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    named = [text for text in texts if 0 < len(text) < _LONGEST_PATH and text.isprintable()]
    folders = [file.parent / text for text in named if os.path.isdir(file.parent / text)]
    places = list(dict.fromkeys(Path(os.path.normpath(root)) for root in (file.parent, *folders, *roots)))
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (path for alias in node.names for path in _files_of(alias.name, places))
        elif isinstance(node, ast.ImportFrom):
            within = list(file.parents[node.level - 1 : node.level]) if node.level else places
            for alias in node.names:
                yield from _files_of(f"{node.module or ''}.{alias.name}", within)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            for given in node.args[:1]:
                if isinstance(given, ast.Constant):
                    yield from _files_of(str(given.value), places)


def _files_of(module: str, places: list[Path]) -> Iterator[Path]:
    for place in places:
        for part in filter(None, module.split(".")):
            yield place / f"{part}.py"
            place /= part
            yield place / "__init__.py"


def first_change(home: Path, digests: Mapping[str, str]) -> str:
    """Empty if each file, counted from `home`, has its digest."""
    for name, digest in digests.items():
        path = Path(os.path.normpath(home / name))
        try:
            if _digest(path) != digest:
                return f"{path} has changed"
        except OSError:
            return f"{path} is gone"
    return ""


class Pin:
    def __init__(self, grader: GraderSpec, digests: Mapping[str, str]) -> None:
        self._home, self._digests = Path(grader.path).parent, digests
        self._verified: list[tuple[int, int] | None] | None = None

    def check(self) -> object:
        """Raises if a file differs. The value changes whenever one has been touched, if only for a moment."""
        stamps = [_stamp(self._home / name) for name in self._digests]
        if stamps != self._verified:
            if first_change(self._home, self._digests):
                time.sleep(_SAVE_SECONDS)
                if change := first_change(self._home, self._digests):
                    raise changed_grader(change)
            self._verified = stamps
        return stamps


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns


def changed_grader(change: str) -> SetupError:
    return SetupError(
        f"{change}, so new scores could not be ranked with the old. Put it back and resume, or accept the "
        "new grader with `coral resume --regrade`."
    )
