"""The user's git repository, to which an export adds one commit and one branch."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, BinaryIO

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import File, Tree
from coral_plugin.core.text import one_line
from coral_plugin.inherit import merging

if TYPE_CHECKING:
    from git import Git

_BOM = b"\xef\xbb\xbf"
_NO_GIT = "`coral export` needs git. Install it, or copy from the run's best/ folder."


class Repository:
    """Works on an index of its own, so the user's work tree, index and HEAD stay as they are.

    It uses GitPython's commands, not its objects. Those read only SHA-1 repositories and skip the user's filters,
    `IndexFile.from_tree` moves the user's index aside, and `create_head` overwrites a packed branch.
    """

    def __init__(self, root: Path, index: Path) -> None:
        self.root, self._git = root, _git_in(root)
        self._git.update_environment(GIT_INDEX_FILE=str(index))
        self.head = self._git.rev_parse("HEAD^{commit}", quiet=True, verify=True, with_exceptions=False)
        self._algorithm = self._git.rev_parse(show_object_format=True)
        listing = self._git.ls_tree(self.head, r=True, z=True) if self.head else ""
        entries = (entry.partition("\t") for entry in listing.split("\0") if entry)
        described = {path: about.split() for about, _, path in entries}
        self.blobs = {path: blob for path, (_, _, blob) in described.items()}
        self._modes = {path: mode for path, (mode, _, _) in described.items()}

    def ids_of(self, tree: Tree) -> dict[str, str]:
        """What git would call each file."""
        return {
            name: hashlib.new(self._algorithm, b"blob %d\0%b" % (len(file.content), file.content)).hexdigest()
            for name, file in tree.items()
        }

    def holds(self, path: str, file: File | None) -> bool:
        """Whether HEAD has this content. A checkout can differ from what git stores, as with CRLF or LFS."""
        if file is None or not self.is_plain_file(path):
            return file is None and path not in self.blobs
        return self.blobs[path] == self.ids_of({path: file})[path] or self.blobs[path] == self._id(path, file)

    def _id(self, path: str, file: File, *, store: bool = False) -> str:
        """As `git add` would: through the path's filters, but a file that was committed with CRLF keeps it."""
        stored = self._content(path) if b"\r\n" in file.content and self.is_plain_file(path) else b""
        is_verbatim = b"\r\n" in stored and stored == self.checked_out(path).content
        with _as_input(file.content) as stream:
            return self._git.hash_object(
                "--no-filters" if is_verbatim else f"--path={path}", w=store, stdin=True, istream=stream
            )

    def as_saved(self, path: str, content: bytes) -> bytes:
        """A run takes a program's byte-order mark and CRLF away. With them back, the diff shows real changes."""
        old = self._content(path)
        if b"\0" in old + content:
            return content
        if b"\r" not in content and 0 < old.count(b"\r\n") == old.count(b"\n"):
            content = content.replace(b"\n", b"\r\n")
        return _BOM + content.removeprefix(_BOM) if old.startswith(_BOM) else content

    def _content(self, path: str) -> bytes:
        """Empty where HEAD has no such file."""
        if path not in self.blobs:
            return b""
        return self._git.cat_file(
            "blob",
            self.blobs[path],
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            with_exceptions=False,
        )

    def checked_out(self, path: str) -> File:
        """HEAD's file, as a checkout would write it."""
        return File(self._as_checked_out(path, self.blobs[path]), self.is_executable(path))

    def _as_checked_out(self, path: str, blob: str) -> bytes:
        return self._git.cat_file(
            blob, filters=True, path=path, stdout_as_string=False, strip_newline_in_stdout=False
        )

    def is_executable(self, path: str) -> bool:
        return self._modes[path] == "100755"

    def is_submodule(self, path: str) -> bool:
        return self._modes.get(path) == "160000"

    def entry_above(self, path: str) -> str | None:
        """The submodule, link or file that HEAD has where this path needs a folder."""
        return next((str(up) for up in PurePosixPath(path).parents if str(up) in self.blobs), None)

    def is_plain_file(self, path: str) -> bool:
        return self._modes.get(path, "").startswith("100")

    def once_held(self, path: str, file: File) -> bool:
        """Whether HEAD's history has this version of the file."""
        blobs = {self.ids_of({path: file})[path], self._id(path, file)}
        wanted = (f"--find-object={blob}" for blob in blobs)
        found = ("-1", "--format=%H", "--no-show-signature", *wanted, self.head)
        return bool(self._git.log(*found, "--", f":(literal){path}", with_exceptions=False))

    def merged(self, path: str, base: File, changed: File) -> File | None:
        """HEAD's file with the edits that lead from `base` to `changed`. None if they conflict with its own."""
        blobs = [self.blobs[path], *(self._id(path, file, store=True) for file in (base, changed))]
        head, before, after = (File(self._as_checked_out(path, blob), changed.executable) for blob in blobs)
        return merging.merged(before, head, after)

    def ignores(self, path: str) -> bool:
        return bool(self._git.check_ignore("--no-index", "--", f"./{path}", with_exceptions=False))

    def kept_out(self, paths: Iterable[str]) -> set[str]:
        """Those that HEAD lacks and the user has told git to ignore.

        A whole path in `info/exclude` does not count, since `coral init --hide-from-git` puts a benchmark there.
        """
        new = [path for path in paths if path not in self.blobs and not self.entry_above(path)]
        with _as_input(b"".join(os.fsencode(f"./{path}\0") for path in new)) as stream:
            fields = self._git.check_ignore(
                "--no-index", "--verbose", "--stdin", "-z", istream=stream, with_exceptions=False
            ).split("\0")
        return {
            path.removeprefix("./")
            for source, pattern, path in zip(fields[0::4], fields[2::4], fields[3::4], strict=False)
            if not pattern.startswith("!")
            and not (source.endswith("info/exclude") and pattern.replace("\\", "") == path.removeprefix("."))
        }

    def commit(self, changes: dict[str, File | None], author: str, message: str) -> str:
        self._git.read_tree(self.head or "--empty")
        entries = b"".join(self._index_entry(path, file) for path, file in changes.items())
        with _as_input(entries) as stream:
            self._git.update_index("-z", "--index-info", istream=stream)
        # Git passes over a name that some file system would take for `.git`, and does not fail.
        taken = set(self._git.ls_files(z=True).split("\0"))
        if refused := [path for path, file in changes.items() if file and path not in taken]:
            raise UserError(
                f"git does not allow a file named {one_line(refused[0])}, so nothing was exported."
            )
        tree = self._git.write_tree()
        person = {"NAME": author, "EMAIL": f"{author}@coral.invalid"}
        names = {
            f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in person.items()
        }
        with _as_input(message.encode()) as stream:
            return self._git.commit_tree(tree, p=self.head or None, istream=stream, env=names)

    def _index_entry(self, path: str, file: File | None) -> bytes:
        """Stores the file. The mode 0 removes a path."""
        blob = self._id(path, file or File(b""), store=True)
        mode = "0" if file is None else "100755" if file.executable else "100644"
        return os.fsencode(f"{mode} {blob}\t{path}\0")

    def is_empty(self, commit: str) -> bool:
        return not self._git.diff_tree(commit, root=True, no_commit_id=True, name_only=True)

    def patch(self, commit: str) -> bytes:
        """In the form that both `git am` and `git apply` take, whatever the user's settings for diffs."""
        return self._git.diff_tree(
            *("--pretty=email", "--patch-with-stat", "--binary", "--root", commit),
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )

    def check_new_branch(self, name: str) -> None:
        ref = f"refs/heads/{name}"
        normalized = self._git.check_ref_format(ref, normalize=True, with_exceptions=False)
        if name.startswith("-") or name == "HEAD" or normalized != ref:
            raise UserError(f"'{one_line(name)}' cannot be a branch's name. Choose another with --branch.")
        # The current branch has no ref until its first commit.
        is_current = self._git.symbolic_ref("HEAD", quiet=True, with_exceptions=False) == ref
        if is_current or self._git.show_ref(ref, verify=True, with_exceptions=False):
            raise UserError(f"{self.root} has a branch {name} already. Choose another with --branch.")

    def add_branch(self, name: str, commit: str) -> None:
        """The empty old value makes git refuse a branch that has appeared since the check."""
        self._git.update_ref(f"refs/heads/{name}", commit, "", m="coral export")


@contextlib.contextmanager
def opened(root: Path) -> Iterator[Repository]:
    """A git command that fails meanwhile becomes one line, in git's own words."""
    from git import GitCommandError

    with tempfile.TemporaryDirectory() as scratch:
        try:
            yield Repository(root, index=Path(scratch, "index"))
        except GitCommandError as error:
            reason = error.stderr.strip().removeprefix("stderr: '").removesuffix("'")
            raise UserError(f"git failed in {root}: {one_line(reason)}") from error


def _git_in(folder: Path) -> "Git":
    # GitPython runs git as it is imported. With no git the import fails, unless GIT_PYTHON_REFRESH silences it.
    try:
        import git
    except ModuleNotFoundError:
        raise  # GitPython itself is missing, which installing git would not mend.
    except ImportError:
        raise UserError(_NO_GIT) from None
    if not git.GIT_OK:
        raise UserError(_NO_GIT)
    # `Git(folder)` would run in the working folder, which may be another repository, if `folder` is missing.
    commands = git.Git()
    commands.set_persistent_git_options(C=str(folder))
    return commands


@contextlib.contextmanager
def _as_input(content: bytes) -> Iterator[BinaryIO]:
    """GitPython takes a command's input only as a real file."""
    with tempfile.TemporaryFile() as stream:
        stream.write(content)
        stream.seek(0)
        yield stream


def root_around(folder: Path) -> Path | None:
    _, top, complaint = _git_in(folder).rev_parse(
        show_toplevel=True, with_extended_output=True, with_exceptions=False
    )
    # The name of that setting is the one part of git's message that is never translated.
    if "safe.directory" in complaint:
        raise UserError(f"git refuses {folder}, which another user owns: {one_line(complaint, 400)}")
    return Path(top) if top else None


@contextlib.contextmanager
def holding_only(seed: Tree) -> Iterator[Repository]:
    """A repository that is thrown away afterwards, for making a patch of a project that has none."""
    with tempfile.TemporaryDirectory() as folder:
        _git_in(Path(folder)).init(quiet=True)
        with opened(Path(folder)) as empty:
            commit = empty.commit(dict(seed), "seed", "The seed\n")
            _git_in(Path(folder)).update_ref("HEAD", commit)
        with opened(Path(folder)) as repository:
            yield repository
