"""The run's git repository.

Objects are built from bytes that we have read ourselves. No git program ever looks at a workspace, so an
agent's config, hooks and attributes have nothing to act on.
"""

import difflib
import functools
import os
import re
import stat
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from dulwich.errors import FileFormatException, NotTreeError
from dulwich.file import GitFile
from dulwich.object_store import tree_lookup_path
from dulwich.objects import Blob, Commit
from dulwich.objects import Tree as GitTree
from dulwich.repo import Repo

from coral_plugin.core.errors import CoralError
from coral_plugin.core.records import File, Tree

_FILE, _EXECUTABLE = 0o100644, 0o100755
_COMMIT_ID = re.compile(r"[0-9a-f]{40}")
_SOUND_REF = re.compile(rb"[0-9a-f]{40}|ref: ")
_PIECE = 4 << 20
_FOLDERS_REMEMBERED = 4096
_LONGEST_LINE_SHOWN = 400
_LONGEST_DIFFED = 2 << 20
_MOST_LINES_DIFFED = 5000
"""difflib takes quadratic time or worse, and an agent's diff runs on the supervisor's thread."""

Entry = tuple[str, bool]
"""A file's blob, and whether it is executable."""


class MissingObject(CoralError, KeyError):
    """A KeyError too, since that is what a plugin catches when it asks for an unknown commit."""

    # KeyError's own would put the message in quotes.
    __str__ = CoralError.__str__


class Code:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._repo = Repo(path)
        # dulwich's types tell ids from other bytes, which our ids as text cannot follow.
        self._objects: Any = self._repo.object_store
        self._files: WeakValueDictionary[Entry, File] = WeakValueDictionary()
        """The stored files that are in memory anyway. Trees share them, so an unchanged file costs next to nothing."""
        self._last_read: Tree = {}
        self._add_folder = functools.lru_cache(_FOLDERS_REMEMBERED)(self._store_folder)
        self._folder = functools.lru_cache(_FOLDERS_REMEMBERED)(self._read_folder)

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
            for name in ("HEAD", "config"):
                with (draft / name).open("rb") as file:
                    os.fsync(file.fileno())
            draft.rename(path)
        # A writer that was killed leaves these, and they would block the same object for ever.
        for stale in [*path.glob("objects/*/*.lock"), *path.glob("refs/*/*.lock"), *path.glob("*.lock")]:
            stale.unlink()
        return cls(path)

    def close(self) -> None:
        self._repo.close()

    def add_blob(self, content: bytes) -> str:
        return self._add_file(File(content))[0]

    def shared(self, file: File) -> File:
        """An equal file that is in memory already, or else this one."""
        return self._files.get((file.digest, file.executable), file)

    def _add_file(self, file: File) -> Entry:
        if (entry := (file.digest, file.executable)) not in self._files:
            if len(file.content) > _PIECE:
                self._add_in_pieces(file)
            elif file.digest.encode() not in self._objects:
                self._objects.add_object(Blob.from_string(file.content))
            self._files[entry] = file
        return entry

    def _add_in_pieces(self, file: File) -> None:
        """dulwich would hold several copies of it at once."""
        path = self._path / "objects" / file.digest[:2] / file.digest[2:]
        if path.exists() or self._objects.contains_packed(file.digest.encode()):
            return
        path.parent.mkdir(exist_ok=True)
        packer, content = zlib.compressobj(1), memoryview(file.content)
        with GitFile(path, "wb") as stored:
            stored.write(packer.compress(b"blob %d\0" % len(content)))
            for start in range(0, len(content), _PIECE):
                stored.write(packer.compress(content[start : start + _PIECE]))
            stored.write(packer.flush())

    def add_tree(self, tree: Tree) -> str:
        return self.add_listing({name: self._add_file(file) for name, file in tree.items()})

    def add_listing(self, listing: dict[str, Entry]) -> str:
        folders: dict[str, list[tuple[str, int, str]]] = {"": []}
        for path, (blob, executable) in listing.items():
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder, []).append((name, _EXECUTABLE if executable else _FILE, blob))
            while folder and (folder := folder.rpartition("/")[0]) not in folders:
                folders[folder] = []
        # A folder sorts before all that is inside it, so this stores the innermost first.
        for folder in sorted(folders, reverse=True)[:-1]:
            parent, _, name = folder.rpartition("/")
            folders[parent].append((name, stat.S_IFDIR, self._add_folder(tuple(folders[folder]))))
        return self._add_folder(tuple(folders[""]))

    def _store_folder(self, entries: tuple[tuple[str, int, str], ...]) -> str:
        folder: Any = GitTree()
        for name, mode, target in entries:
            folder.add(os.fsencode(name), mode, target.encode())
        self._objects.add_object(folder)
        return str(folder.id.decode())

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
        path, draft = self._path / "refs" / ref, self._path / "next-ref"
        with draft.open("w") as file:
            print(commit, file=file, flush=True)
            # Or a power cut could leave the ref empty, which git takes for a corrupt repository.
            os.fsync(file.fileno())
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)

    def mend_refs(self, wanted: dict[str, str]) -> None:
        """Point those of the `wanted` refs that are missing or damaged, and leave no other ref damaged."""
        sound = {name.decode().removeprefix("refs/") for name in self._repo.refs.get_packed_refs()}
        for path in list(self._path.glob("refs/*/*")):
            ref = f"{path.parent.name}/{path.name}"
            if path.is_dir() or _SOUND_REF.match(path.read_bytes()):
                sound.add(ref)
                continue
            path.unlink()
            sound.discard(ref)
            if _COMMIT_ID.fullmatch(path.name) and path.name.encode() in self._objects:
                self.point(ref, path.name)
        for ref in wanted.keys() - sound:
            self.point(ref, wanted[ref])

    def _object(self, name: bytes) -> Any:
        try:
            return self._objects[name]
        except (KeyError, FileFormatException, zlib.error):
            raise MissingObject(
                f"The object {name.decode()} in {self._path} is missing or damaged. Restore it from a copy."
            ) from None

    def blob(self, blob: str) -> bytes:
        return bytes(self._object(blob.encode()).data)

    def text(self, commit: str, name: str) -> str:
        """One file, without reading the rest. Empty if the commit has none of that name."""
        try:
            mode, blob = tree_lookup_path(self._object, self._object(commit.encode()).tree, os.fsencode(name))
        except (KeyError, NotTreeError):
            return ""
        return self.blob(blob.decode()).decode("utf-8-sig", errors="replace") if stat.S_ISREG(mode) else ""

    def listing(self, commit: str) -> dict[str, Entry]:
        """The commit's files, without reading any."""
        return dict(self._entries(self._object(commit.encode()).tree, ""))

    def _entries(self, folder: bytes, prefix: str) -> Iterator[tuple[str, Entry]]:
        for name, mode, target in self._folder(folder):
            if stat.S_ISDIR(mode):
                yield from self._entries(target.encode(), f"{prefix}{name}/")
            else:
                yield prefix + name, (target, bool(mode & stat.S_IXUSR))

    def _read_folder(self, folder: bytes) -> list[tuple[str, int, str]]:
        return [
            (os.fsdecode(name), mode, target.decode()) for name, mode, target in self._object(folder).items()
        ]

    def read(self, commit: str) -> Tree:
        tree = {}
        for name, entry in self.listing(commit).items():
            if (file := self._files.get(entry)) is None:
                file = self._files[entry] = File(self.blob(entry[0]), entry[1])
            tree[name] = file
        self._last_read = tree.copy()  # Keeps its files in memory for the next, which will be much the same.
        return tree


def _cut(line: str) -> str:
    extra = len(line) - _LONGEST_LINE_SHOWN
    return line if extra <= 0 else f"{line[:_LONGEST_LINE_SHOWN]} [{extra:,} more characters]"


def diff(old: Tree, new: Tree, *, cuts_long_lines: bool = False) -> str:
    """A unified diff of two trees. Markdown comes last, so that long notes cannot bury the code."""
    parts: list[str] = []
    for name in sorted(old.keys() | new.keys(), key=lambda name: (name.endswith(".md"), name)):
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
        lines = list(difflib.unified_diff(was, now, *labels, lineterm=""))
        parts += (
            (map(_cut, lines) if cuts_long_lines else lines)
            if lines
            else [f"Only line ends differ in {name}"]
        )
    return "\n".join(parts)
