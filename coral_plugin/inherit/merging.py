"""Merges two sets of edits to one file."""

import subprocess
import tempfile
from pathlib import Path

from coral_plugin.core.records import File


def merged(base: File | None, ours: File | None, theirs: File | None) -> File | None:
    """None if a side lacks the file, or if the edits conflict."""
    if base is None or ours is None or theirs is None:
        return None
    if base in (ours, theirs):
        return theirs if base == ours else ours
    sides = {"ours": ours, "base": base, "theirs": theirs}
    with tempfile.TemporaryDirectory() as folder:
        for name, file in sides.items():
            Path(folder, name).write_bytes(file.content)
        done = subprocess.run(["git", "merge-file", "--stdout", *sides], cwd=folder, capture_output=True)
    executable = ours.executable if theirs.executable == base.executable else theirs.executable
    return None if done.returncode else File(done.stdout, executable)
