"""The run's git repository.

Objects are built from bytes that we have read ourselves. No git program ever looks at a workspace, so an
agent's config, hooks and attributes have nothing to act on.
"""

import difflib
import os
import stat
import time
from pathlib import Path
from typing import Any

from dulwich.errors import NotTreeError
from dulwich.index import commit_tree
from dulwich.object_store import iter_tree_contents, tree_lookup_path
from dulwich.objects import Blob, Commit
from dulwich.repo import Repo

from coral_plugin.core.records import File, Tree

_FILE, _EXECUTABLE = 0o100644, 0o100755
_LONGEST_DIFFED = 2 << 20
_MOST_LINES_DIFFED = 5000
"""difflib takes quadratic time or worse, and an agent's diff runs on the supervisor's thread."""


class Code:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._repo = Repo(path)
        # dulwich's types tell ids from other bytes, which our ids as text cannot follow.
        self._objects: Any = self._repo.object_store

    @classmethod
    def create(cls, path: Path) -> "Code":
        """Open it for writing, as the only writer."""
        if not path.exists():
            draft = path.with_name(f"code-{os.urandom(4).hex()}")
            with Repo.init_bare(draft, mkdir=True, default_branch=b"seed") as repo:
                config = repo.get_config()
                config.set(b"core", b"fsyncObjectFiles", True)
                config.set(b"gc", b"auto", b"0")
                config.write_to_path()
            draft.rename(path)
        # A writer that was killed leaves these, and they would block the same object for ever.
        for stale in [*path.glob("objects/*/*.lock"), *path.glob("*.lock")]:
            stale.unlink()
        return cls(path)

    def close(self) -> None:
        self._repo.close()

    def add_blob(self, content: bytes) -> str:
        blob = Blob.from_string(content)
        if blob.id not in self._objects:
            self._objects.add_object(blob)
        return blob.id.decode()

    def add_tree(self, tree: Tree) -> str:
        return self.add_listing(
            {name: (self.add_blob(file.content), file.executable) for name, file in tree.items()}
        )

    def add_listing(self, listing: dict[str, tuple[str, bool]]) -> str:
        """A tree from each file's blob and whether it is executable."""
        entries: Any = [
            (os.fsencode(name), blob.encode(), _EXECUTABLE if executable else _FILE)
            for name, (blob, executable) in listing.items()
        ]
        return commit_tree(self._objects, entries).decode()

    def commit(self, tree: str, parent: str | None, author: str, message: str) -> str:
        commit: Any = Commit()
        commit.tree = tree.encode()
        commit.parents = [parent.encode()] if parent else []
        commit.author = commit.committer = f"{author} <{author}@coral.invalid>".encode()
        commit.author_time = commit.commit_time = int(time.time())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = message.encode()
        self._objects.add_object(commit)
        return str(commit.id.decode())

    def point(self, ref: str, commit: str) -> None:
        """Move `refs/REF`. Written directly, since dulwich would read every packed ref first."""
        path = self._path / "refs" / ref
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path / "next-ref"
        draft.write_text(commit + "\n")
        draft.replace(path)

    def blob(self, blob: str) -> bytes:
        return bytes(self._objects[blob.encode()].data)

    def text(self, commit: str, name: str) -> str:
        """One file, without reading the rest. Empty if the commit has none of that name."""
        try:
            mode, blob = tree_lookup_path(
                self._objects.__getitem__, self._objects[commit.encode()].tree, os.fsencode(name)
            )
        except (KeyError, NotTreeError):
            return ""
        return self.blob(blob.decode()).decode("utf-8-sig", errors="replace") if stat.S_ISREG(mode) else ""

    def read(self, commit: str) -> Tree:
        entries: Any = iter_tree_contents(self._objects, self._objects[commit.encode()].tree)
        return {
            os.fsdecode(entry.path): File(self._objects[entry.sha].data, bool(entry.mode & stat.S_IXUSR))
            for entry in entries
        }


def diff(old: Tree, new: Tree) -> str:
    """A unified diff of two trees."""
    parts: list[str] = []
    for name in sorted(old.keys() | new.keys()):
        before, after = (tree[name].content if name in tree else b"" for tree in (old, new))
        if before == after and (name in old) == (name in new):
            continue
        labels = (f"a/{name}" if name in old else "/dev/null", f"b/{name}" if name in new else "/dev/null")
        too_long = max(len(before), len(after)) > _LONGEST_DIFFED
        too_long |= min(before.count(b"\n"), after.count(b"\n")) > _MOST_LINES_DIFFED
        if b"\0" in before + after or too_long or before == after:
            parts.append(f"Files {labels[0]} and {labels[1]} differ")
            continue
        was, now = (content.decode(errors="replace").splitlines() for content in (before, after))
        parts += list(difflib.unified_diff(was, now, *labels, lineterm="")) or [
            f"Only line ends differ in {name}"
        ]
    return "\n".join(parts)
