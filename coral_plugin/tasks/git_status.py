"""Keeps what `coral init` leaves in a repository out of `git status`."""

import os
import re
import subprocess
from pathlib import Path

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line
from coral_plugin.store.out_of_sight import hide_from_git

_SPECIAL_IN_A_PATTERN = re.compile(r"[\\*?\[ ]")


def _in_repository(folder: Path) -> bool:
    return any((path / ".git").exists() for path in (folder, *folder.parents))


def hide_task(folder: Path) -> list[str]:
    """Returns what to tell the user."""
    if not _in_repository(folder.parent):
        return []
    hide_from_git(folder)
    return ["Git ignores the task. To commit it, delete its .gitignore."]


def hide_until_merged(repo: Path, names: list[str]) -> list[str]:
    """Git refuses a merge that brings a file which lies there untracked, unless that file is excluded.

    `info/exclude` is never committed, and a seed, which follows only `.gitignore`, still has the file.
    """
    for name in names:
        if not (repo / name).is_file() or not name.isprintable():
            raise UserError(f"--hide-from-git takes a file with a plain name, which {one_line(name)} is not.")
    if not names or not _in_repository(repo):
        return []
    exclude = repo / _git(repo, "rev-parse", "--git-path", "info/exclude")
    prefix = _git(repo, "rev-parse", "--show-prefix")
    wanted = [os.fsencode("/" + _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", prefix + name)) for name in names]
    present = exclude.read_bytes().splitlines() if exclude.exists() else []
    if new := [line for line in wanted if line not in present]:
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("ab") as file:
            file.write(b"\n".join([b"", b"# Until the branch from `coral export` is merged:", *new, b""]))
    return [f"Git ignores {', '.join(names)}, by .git/info/exclude, until you merge an exported branch."]


def _git(repo: Path, *argv: str) -> str:
    done = subprocess.run(["git", "-C", repo, *argv], capture_output=True, check=False)
    if done.returncode:
        raise UserError(f"git failed in {repo}: {one_line(os.fsdecode(done.stderr))}")
    return os.fsdecode(done.stdout).removesuffix("\n")
