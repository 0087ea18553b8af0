"""The hub's notes and skills, as agents have left them."""

import contextlib
import itertools
import os
import re
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import File
from coral_plugin.core.text import one_line, printable
from coral_plugin.store import untrusted

MAX_FILE_BYTES = 1 << 20
MAX_FILES = 50_000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_NOTE_NAME = re.compile(r"(\w[\w .-]{0,80}/){0,6}\w[\w .-]{0,100}")
HOW_TO_ADD = "Write a note with `coral notes add NAME TEXT`. NAME is a plain path, such as radii/lp."
_FIELD = re.compile(r"^(\w+)[ \t]*:[ \t]*(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Page:
    """A note, or a skill's `SKILL.md`."""

    name: str
    title: str
    author: str | None
    time: float
    body: str
    files: tuple[str, ...] = ()
    """A skill's other files."""


def files_in(hub: Path, part: str) -> Iterator[tuple[str, os.stat_result]]:
    """Regular files within the size limit, by their paths from the hub. Links and the like serve nothing."""

    def skip(path: str, is_folder: bool) -> bool:
        name = path.rpartition("/")[2]
        odd = name.startswith(".") or name == "__pycache__" or printable(name) != name or "\n" in name
        closed = is_folder and (
            path.count("/") >= untrusted.MAX_DEPTH or not os.access(hub / part / path, os.R_OK | os.X_OK)
        )
        return odd or closed

    with contextlib.suppress(OSError):
        for path, found in itertools.islice(untrusted.walk(hub / part, skip), MAX_FILES):
            if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_FILE_BYTES:
                yield f"{part}/{path}", found


def text_of(content: bytes) -> str:
    return printable(content.decode("utf-8-sig", errors="replace"))


def split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """Read `key: value` lines one by one, so that a broken line spoils no other."""
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    fields = {
        key.lower(): one_line(value.lstrip(">|-"), 400).strip("'\"")
        for key, value in _FIELD.findall(match[1])
    }
    return fields, text[match.end() :].lstrip("\n")


def author_in(fields: dict[str, str]) -> str | None:
    return one_line(fields.get("author") or fields.get("creator") or "", 40) or None


def _page(
    hub: Path, path: str, name: str, found: os.stat_result, files: tuple[str, ...] = ()
) -> Iterator[Page]:
    with contextlib.suppress(OSError):
        fields, body = split_front_matter(text_of(untrusted.read(hub, path, MAX_FILE_BYTES).content))
        first_line = next((line for line in body.splitlines() if line.strip("#- \t")), "")
        title = fields.get("title") or fields.get("description") or one_line(first_line.lstrip("# "), 120)
        yield Page(name, title, author_in(fields), found.st_mtime, body, files)


def notes(hub: Path) -> list[Page]:
    """Oldest first."""
    pages = [
        page
        for path, found in files_in(hub, "notes")
        if path.lower().endswith((".md", ".txt", ".markdown"))
        for page in _page(hub, path, path.removeprefix("notes/"), found)
    ]
    return sorted(pages, key=lambda page: (page.time, page.name))


def skills(hub: Path) -> list[Page]:
    files = dict(files_in(hub, "skills"))
    pages: list[Page] = []
    for path, found in files.items():
        folder, _, name = path.rpartition("/")
        if name == "SKILL.md" and folder.count("/") == 1:
            others = tuple(
                other[len(folder) + 1 :]
                for other in files
                if other.startswith(f"{folder}/") and other != path
            )
            pages += _page(hub, path, folder.removeprefix("skills/"), found, others)
    return pages


def add_note(hub: Path, name: str, author: str, text: str) -> str:
    """Write a note, or add to it. Returns its path from the hub."""
    if not _NOTE_NAME.fullmatch(name):
        raise UserError(HOW_TO_ADD)
    path = f"notes/{name.removesuffix('.md')}.md"
    text, now = printable(text).strip(), time.strftime("%Y-%m-%dT%H:%M:%S%z")
    try:
        earlier = untrusted.read(hub, path, MAX_FILE_BYTES).content.rstrip()
        content = earlier + f"\n\n**{author}, {now}**\n\n{text}\n".encode()
    except FileNotFoundError:
        content = f"---\nauthor: {author}\ncreated: {now}\n---\n{text}\n".encode()
    except OSError as error:
        raise UserError(f"Cannot add to {path}: {error.strerror}. Choose another name.") from error
    if len(content) > MAX_FILE_BYTES:
        raise UserError("A note may hold 1 MB. Start another.")
    untrusted.write(hub, path, File(content))
    return path
