"""The hub's notes and skills as JSON documents."""

import functools
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import clip, one_line
from coral_plugin.dashboard.files import whole_file
from coral_plugin.dashboard.markdown import LONGEST_PAGE, rendered
from coral_plugin.dashboard.privacy import Censor
from coral_plugin.store import knowledge, untrusted
from coral_plugin.store.run import StoredRun

MOST_KNOWLEDGE = 4_000_000
"""Characters of notes and skills, newest first."""
_INHERITED = "notes/inherited/"

Document = dict[str, Any]


class HubDocuments:
    def __init__(self, run: StoredRun, censor: Censor) -> None:
        self._run, self._censor = run, censor

    def knowledge(self) -> Document:
        pages, left_out = self._pages
        return {"pages": list(pages.values()), "left_out": left_out}

    def page(self, path: str) -> Document:
        if (page := self._pages[0].get(path)) is None:
            raise _not_in_the_hub(path)
        is_plain = path.startswith("notes/") and path.lower().endswith(".txt")
        return {"body": [["pre", page["text"]]] if is_plain else rendered(page["text"])}

    def skill_file(self, path: str) -> Document:
        """Only a file that its skill lists is read, so a path cannot lead anywhere else."""
        *skill, name = path.split("/", 2)
        if name not in self._pages[0].get("/".join(skill), {}).get("files", ()):
            raise _not_in_the_hub(path)
        try:
            file = untrusted.read(self._run.folder.hub, path, knowledge.MAX_FILE_BYTES)
        except OSError:
            return {"problem": str(_not_in_the_hub(path))}
        return whole_file(name, file.content, self._censor)

    @functools.cached_property
    def _pages(self) -> tuple[dict[str, Document], int]:
        """Skills, then notes, by their paths from the hub; and how many did not fit."""
        hub = self._run.folder.hub
        writers = {revision.path: revision.author for revision in self._run.record.revisions()}
        found = [("skills", page) for page in knowledge.skills(hub)]
        found += [("notes", page) for page in reversed(knowledge.notes(hub))]
        pages, room = {}, MOST_KNOWLEDGE
        for part, page in found:
            path, text = f"{part}/{page.name}", clip(self._censor(page.body), LONGEST_PAGE)
            if (room := room - len(text)) < 0:
                break
            card = {
                "path": path,
                "title": page.title,
                "author": page.author or writers.get(path) or writers.get(f"{path}/SKILL.md"),
                "time": page.time,
                "files": page.files,
                "inherited": path.startswith(_INHERITED),
            }
            pages[self._censor(path)] = self._censor.document(card) | {"text": text}
        return pages, len(found) - len(pages)


def _not_in_the_hub(path: str) -> UserError:
    return UserError(f"The hub has no '{one_line(path)}'. An agent may have removed it.")
