import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = ["benchmarks", "coral_plugin", "docs", "graders", "kernels", "shepherd", "skills", "tests"]


def test_git_ignores_no_source_file():
    """An ignored file works in this checkout and is missing from every other."""
    listing = ["git", "ls-files", "--others", "--ignored", "--exclude-standard", *SOURCES]
    ignored = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    assert [name for name in ignored if name.endswith((".py", ".md", ".js", ".yaml"))] == []
