"""Keeps what we write in a user's repository from git and from pytest. No file that exists is changed."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from coral_plugin.store.layout import RunFolder

_HEADER = "# Written by openevolve-coral, to keep its files out of your repository.\n"
# Not `*`, which ripgrep would apply inside a workspace too, so that an agent's searches found nothing.
_EVERYTHING = "/*"
# pytest skips what looks like a virtual environment: by the first file since 8.3, and by the second before.
# A conftest.py could do the same, but would take the place of the user's in `from conftest import ...`.
_PYTEST_MARKS = ("pyvenv.cfg", "bin/activate")
_PYTEST_NOTE = (
    "# This is a run of openevolve-coral, not a Python environment. The file makes pytest skip it.\n"
)
_PARTS_WITH_CODE = ("private", "agents", "hub", "best")
_PARTS = (*_PARTS_WITH_CODE, "checkpoints")


def hide_run(folder: RunFolder) -> None:
    """The whole folder if it holds only the run. Where it also holds the user's files, each part of the run."""
    if _is_marked(folder.path) or all(path.name in _PARTS for path in folder.path.iterdir()):
        hide_from_git(folder.path)
        _hide_from_pytest(folder.path)
        return
    for part in _PARTS:
        hide_from_git(folder.path / part)
    for part in _PARTS_WITH_CODE:
        _hide_from_pytest(folder.path / part)


def hide_from_git(folder: Path, names: Iterable[str] | None = None) -> None:
    """All that the folder holds, or only `names`. A folder with a `.gitignore` of its own is left to that."""
    patterns = [_EVERYTHING] if names is None else [f"/{name}" for name in (".gitignore", *names)]
    _add_file(folder / ".gitignore", _HEADER + "".join(f"{pattern}\n" for pattern in patterns))


def _hide_from_pytest(folder: Path) -> None:
    for name in _PYTEST_MARKS:
        _add_file(folder / name, _PYTEST_NOTE)


def _is_marked(folder: Path) -> bool:
    ignore_file = folder / ".gitignore"
    return ignore_file.is_file() and ignore_file.read_bytes() == f"{_HEADER}{_EVERYTHING}\n".encode()


def _add_file(path: Path, text: str) -> None:
    with contextlib.suppress(FileExistsError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
            # A power cut would leave it empty, and a file that exists is not written again.
            file.flush()
            os.fsync(file.fileno())
