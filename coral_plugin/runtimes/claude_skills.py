"""Shows the hub's skills to Claude Code as its own.

They are copies with only a name, a description and the text. Other agents wrote them, and the program would
obey hooks, tool grants and links in the originals outside the shell's confinement.
"""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path

import yaml

from coral_plugin.core.text import one_line

_LARGEST = 100_000
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_FRONT_MATTER = re.compile(r"---\s*\n(.*?)\n---[ \t]*(?:\n|$)(.*)", re.DOTALL)


def mirror_skills(hub: Path, target: Path) -> None:
    """Make `target` match the hub. Unchanged files are left alone, since the program watches them."""
    wanted = {}
    for file in hub.resolve().glob("*/SKILL.md"):
        with contextlib.suppress(OSError):
            if _NAME.fullmatch(file.parent.name) and os.path.realpath(file) == str(file) and file.is_file():
                with file.open(encoding="utf-8-sig", errors="replace") as source:
                    wanted[file.parent.name] = _copy_of(file.parent, source.read(_LARGEST)).encode(
                        errors="replace"
                    )
    for folder in target.iterdir():
        if folder.name not in wanted:
            shutil.rmtree(folder, ignore_errors=True)
    for name, content in wanted.items():
        copy = target / name / "SKILL.md"
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(content)


def _copy_of(folder: Path, text: str) -> str:
    found = _FRONT_MATTER.match(text)
    head, body = found.groups() if found else ("", text)
    description = one_line(_description(head) or body, 500)
    front = f"name: {json.dumps(folder.name)}\ndescription: {json.dumps(description, ensure_ascii=False)}"
    return f"---\n{front}\n---\nThis skill and its files are in {folder}\n\n{body}"


def _description(head: str) -> str:
    with contextlib.suppress(yaml.YAMLError, ValueError, RecursionError):
        match yaml.safe_load(head):
            case {"description": str(description)}:
                return description
    # A colon in the description is the usual reason why it is not YAML.
    line = re.search(r"^description:(.*)", head, re.MULTILINE)
    return line[1] if line else ""
