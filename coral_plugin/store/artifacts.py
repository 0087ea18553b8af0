"""What is kept beside an attempt: what its grading printed and left, and the tools that its author attached."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from coral_plugin.sandbox.scratch import remove_tree
from coral_plugin.store.layout import RunFolder

GRADING, TOOLS = "grading", "tools"


def _place(folder: RunFolder, seq: int, part: str) -> Path:
    return folder.private / "artifacts" / str(seq) / part


def keep(folder: RunFolder, seq: int, part: str, files: Mapping[str, bytes]) -> None:
    """In place of any that a killed run left."""
    place = _place(folder, seq, part)
    # Fails if the run folder has been moved, where making the parents would begin a new one in its place.
    folder.private.stat()
    if place.exists():
        remove_tree(place)
    for name, content in files.items():
        try:
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(content)
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            continue  # Two processes used one name, for a file and for a folder.


def kept(folder: RunFolder, seq: int, part: str) -> dict[str, Path]:
    place = _place(folder, seq, part)
    return {path.relative_to(place).as_posix(): path for path in sorted(place.rglob("*")) if path.is_file()}


def by_shown_name(folder: RunFolder, seq: int, *, with_grading: bool = True) -> dict[str, Path]:
    """Both parts, as people and agents name their files."""
    grading = kept(folder, seq, GRADING) if with_grading else {}
    return grading | {f"{TOOLS}/{name}": path for name, path in kept(folder, seq, TOOLS).items()}


def copy_grading(folder: RunFolder, seq: int, target: Path) -> None:
    if target.exists():
        remove_tree(target)
    if (place := _place(folder, seq, GRADING)).is_dir():
        shutil.copytree(place, target, dirs_exist_ok=True)
