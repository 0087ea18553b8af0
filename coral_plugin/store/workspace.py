"""Turns a folder into a tree and back."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import File, Tree
from coral_plugin.core.text import one_line
from coral_plugin.store import untrusted

INSTRUCTIONS = "CORAL.md"
_NEVER_AT_TOP = {INSTRUCTIONS, ".coral", ".claude", ".codex", ".agents", ".opencode"}
_NEVER = {
    ".git",
    "__pycache__",
    ".venv",
    "node_modules",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".ds_store",
}
_LONGEST_IGNORE_FILE = 1 << 16
_LONGEST_PATH = 800


class _Ignored:
    """Our own files, caches, and what each folder's `.gitignore` names."""

    def __init__(self, root: Path, always_kept: str) -> None:
        self._root, self._always_kept = root, always_kept
        self._specs: dict[str, GitIgnoreSpec | None] = {}

    def __call__(self, path: str, is_folder: bool) -> bool:
        *folders, name = path.split("/")
        if path in _NEVER_AT_TOP or name.lower() in _NEVER or name.startswith(".draft-"):
            return True
        if f"{self._always_kept}/".startswith(f"{path}/"):
            return False
        for depth in range(len(folders), -1, -1):
            if spec := self._spec_in("/".join(folders[:depth])):
                verdict = spec.check_file("/".join([*folders[depth:], name]) + "/" * is_folder).include
                if verdict is not None:
                    return verdict
        return False

    def _spec_in(self, folder: str) -> GitIgnoreSpec | None:
        if folder not in self._specs:
            self._specs[folder] = None
            with contextlib.suppress(OSError):
                content = untrusted.read(self._root, f"{folder}/.gitignore", _LONGEST_IGNORE_FILE).content
                try:
                    self._specs[folder] = GitIgnoreSpec.from_lines(
                        content.decode("utf-8-sig", "replace").splitlines()
                    )
                except ValueError as error:
                    raise UserError(
                        f"{folder or '.'}/.gitignore has a bad line: {one_line(str(error))}"
                    ) from error
        return self._specs[folder]


def _entries(root: Path, program: str) -> Iterator[tuple[str, os.stat_result]]:
    return untrusted.walk(root, _Ignored(root, program))


def snapshot(root: Path, program: str, *, max_mb: int, max_files: int, own: bool = False) -> Tree:
    """The files that count as the work. Links to files are followed only in a folder that is the user's `own`."""
    sizes: dict[str, int] = {}
    total = 0
    name = "."
    try:
        for name, found in _entries(root, program):
            if stat.S_ISLNK(found.st_mode):
                if not own or not (root / name).is_file():
                    raise UserError(
                        f"{one_line(name)} is a symlink. Put a copy there, or list it in .gitignore."
                    )
                found = (root / name).stat()
            if stat.S_ISREG(found.st_mode):
                if len(os.fsencode(name)) > _LONGEST_PATH:
                    raise UserError(f"{one_line(name, 80)} is longer than {_LONGEST_PATH} bytes. Rename it.")
                sizes[name] = found.st_size
                total += found.st_size
                _check_size(sizes, total, max_mb, max_files)
        tree = {}
        for name, size in sizes.items():
            if own:
                tree[name] = File(
                    (root / name).read_bytes(), bool((root / name).stat().st_mode & stat.S_IXUSR)
                )
            else:
                tree[name] = untrusted.read(root, name, size)
        return tree
    except OSError as error:
        raise UserError(
            f"Cannot read {one_line(name)}: {error.strerror}. Is something still writing there?"
        ) from error


def _check_size(sizes: dict[str, int], total: int, max_mb: int, max_files: int) -> None:
    if len(sizes) > max_files:
        raise UserError(
            f"There are more than {max_files:,} files (limits.workspace_files). List some in .gitignore."
        )
    if total > max_mb << 20:
        largest = one_line(max(sizes, key=sizes.__getitem__))
        raise UserError(
            f"The files come to more than {max_mb:,} MB (limits.workspace_mb), and the largest is {largest}. "
            "Remove it, or list it in .gitignore."
        )


def restore(root: Path, program: str, tree: Tree) -> None:
    """Make the workspace hold `tree`. Ignored files stay."""
    unchanged = set()
    for name, found in list(_entries(root, program)):
        if name not in tree:
            untrusted.remove(root, name)
        elif stat.S_ISREG(found.st_mode) and found.st_size == len(tree[name].content):
            with contextlib.suppress(OSError):
                if untrusted.read(root, name, found.st_size) == tree[name]:
                    unchanged.add(name)
    for name in tree.keys() - unchanged:
        untrusted.write(root, name, tree[name])
