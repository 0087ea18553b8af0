"""Keeps the hub's attempt files current, and the history of its notes and skills."""

import contextlib
import json
import os
import stat
import time
from pathlib import Path

from coral_plugin.core.records import Attempt, File
from coral_plugin.store import knowledge, untrusted
from coral_plugin.store.code import Code
from coral_plugin.store.record import Revision
from coral_plugin.store.writer import RecordWriter

PARTS = ("attempts", "notes", "skills")
_SHARE_OF_TIME = 0.05
_CHEAP_SECONDS = 0.005


class Hub:
    def __init__(self, path: Path, record: RecordWriter, code: Code) -> None:
        self.path, self._record, self._code = path, record, code
        self._blobs = {revision.path: revision.blob for revision in record.revisions()}
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._executable: set[str] = set()
        self._writers: dict[str, str] = {}
        self._next_snapshot = 0.0

    def repair(self) -> None:
        """Write again each attempt file that is missing or damaged, and a notes or skills folder that is gone."""
        self.path.mkdir(exist_ok=True)
        lost = tuple(f"{part}/" for part in PARTS if not (self.path / part).is_dir())
        for part in PARTS:
            os.close(untrusted.open_folder(self.path, part, make=True))
        for path, blob in self._blobs.items():
            if blob and path.startswith(lost):
                untrusted.write(self.path, path, File(self._code.blob(blob)))
        # A file written since the last check may be ours or not, so only those are read.
        checked = self._record.get("hub.checked", 0.0)
        now = time.time()
        with os.scandir(self.path / "attempts") as entries:
            trusted = {
                entry.name for entry in entries if entry.stat(follow_symlinks=False).st_ctime < checked
            }
        for seq, attempt_id in self._record.shared_ids():
            if f"{attempt_id}.json" not in trusted:
                self._mend(self._record.attempt(seq))
        self._record.put("hub.checked", now - 1)

    def _mend(self, attempt: Attempt) -> None:
        card = _card(attempt)
        with contextlib.suppress(OSError):
            if untrusted.read(self.path, _card_path(attempt), len(card.content)).content == card.content:
                return
        self.publish(attempt)

    def publish(self, attempt: Attempt) -> None:
        if attempt.shared and attempt.status != "pending":
            untrusted.write(self.path, _card_path(attempt), _card(attempt))

    def snapshot(self, *, force: bool = False, author: str | None = None) -> None:
        """Record what has changed. In a hub so large that this is slow, it gets a fixed share of the time."""
        started = time.monotonic()
        if not force and started < self._next_snapshot:
            return
        spent = time.thread_time()
        found = {path: info for part in PARTS[1:] for path, info in knowledge.files_in(self.path, part)}
        with self._record.transaction():
            changed = [path for path, info in found.items() if self._note_change(path, info, author)]
            for path in [path for path, blob in self._blobs.items() if blob and path not in found]:
                self._remember(path, None, None)
                self._stamps.pop(path, None)
                changed.append(path)
            if changed:
                self._commit(changed)
        spent = time.thread_time() - spent
        self._next_snapshot = started + (
            spent / _SHARE_OF_TIME if spent > _CHEAP_SECONDS and len(found) > 200 else 0
        )

    def written_by(self, path: str, author: str) -> None:
        """Record a change whose author we know, whatever the file's front matter says."""
        self._writers[path] = author
        self.snapshot()

    def _note_change(self, path: str, info: os.stat_result, author: str | None) -> bool:
        stamp = (info.st_ctime_ns, info.st_size, info.st_ino)
        if self._stamps.get(path) == stamp:
            return False
        try:
            content = untrusted.read(self.path, path, knowledge.MAX_FILE_BYTES).content
        except OSError:
            return False
        self._stamps[path] = stamp
        if info.st_mode & stat.S_IXUSR:
            self._executable.add(path)
        blob = self._code.add_blob(content)
        if blob == self._blobs.get(path):
            return False
        fields, _ = knowledge.split_front_matter(knowledge.text_of(content))
        self._remember(path, blob, self._writers.pop(path, None) or knowledge.author_in(fields) or author)
        return True

    def _remember(self, path: str, blob: str | None, author: str | None) -> None:
        self._blobs[path] = blob
        self._record.add_revision(Revision(path, blob, author, time.time(), self._record.submitted_count()))

    def _commit(self, changed: list[str]) -> None:
        listing = {path: (blob, path in self._executable) for path, blob in self._blobs.items() if blob}
        message = f"Update {changed[0]}" + (f" and {len(changed) - 1} more" if len(changed) > 1 else "")
        commit = self._code.commit(
            self._code.add_listing(listing), self._record.get("hub.head"), "hub", message
        )
        self._record.put("hub.head", commit)
        self._code.point("heads/hub", commit)


def _card_path(attempt: Attempt) -> str:
    return f"attempts/{attempt.id}.json"


def _card(attempt: Attempt) -> File:
    return File(json.dumps(attempt.to_json(), indent=2).encode() + b"\n")
