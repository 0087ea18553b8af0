"""The folders that Python must search, in a grading and in an agent's shell alike."""

from pathlib import Path

from coral_plugin.core.task import GraderSpec

OWN_FOLDERS = "own_folders"
"""A grader's option: the folders of a workspace whose originals the evaluator puts on `sys.path`."""


def package_folders(workspace: Path) -> list[str]:
    """Where the seed is an installed package, the workspace's copy must be found before it."""
    is_package = any((workspace / name).is_file() for name in ("pyproject.toml", "setup.py"))
    return [str(workspace / "src"), str(workspace)] if is_package else []


def helper_folders(grader: GraderSpec, workspace: Path) -> list[str]:
    return [*grader.public, *(str(workspace / name) for name in grader.options.get(OWN_FOLDERS, []))]
