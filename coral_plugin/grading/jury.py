"""Runs a task's own judging program, such as a contest's checker or interactor."""

import copy
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from coral_plugin.grading.candidate import Candidate, Output
from coral_plugin.grading.failures import CandidateFailure, TimedOut
from coral_plugin.sandbox.freezes import awake
from coral_plugin.sandbox.scratch import remove_tree

_KEPT_BYTES = 1 << 20


@dataclass(frozen=True)
class Ruling:
    status: int | None
    """The exit status, or minus the signal. None if the jury was ended for passing a limit."""
    stdout: str
    stderr: str


class Jury:
    """Starts `argv` in a new folder that holds only `files`, and that no candidate can see.

    It reads what a candidate wrote, so it is confined as a candidate is. Its stack may take all its memory.
    If `interactive`, its standard input and output wait for the command given to `talk`.
    """

    def __init__(
        self,
        candidate: Candidate,
        argv: Sequence[str],
        files: Mapping[str, bytes | Path],
        memory_mb: int,
        interactive: bool = False,
    ) -> None:
        self._candidate = candidate
        self._folder = Path(tempfile.mkdtemp(prefix="", dir=candidate._surroundings.scratch))
        for name, content in files.items():
            if isinstance(content, Path):
                shutil.copy(content, self._folder / name)
            else:
                (self._folder / name).write_bytes(content)
        # Named pipes join the two directly. A relay through this process would be charged to the clock.
        self._pipes = [self._folder / ".to_jury", self._folder / ".to_candidate"] if interactive else []
        for pipe in self._pipes:
            os.mkfifo(pipe)
        streams = "<.to_jury >.to_candidate" if interactive else "</dev/null >.stdout"
        # With SIGPIPE, a last word to a candidate that has finished would kill it or not, by chance.
        script = f'trap "" PIPE; ulimit -S -s {memory_mb * 1024} 2>/dev/null; exec "$@" {streams} 2>.stderr'
        own = copy.copy(candidate)
        own.folder, own._started = self._folder, []
        self._watched = own._launch({"argv": ["sh", "-c", script, "sh", *argv]}, b"", True, memory_mb)

    def talk(
        self,
        argv: Sequence[str],
        timeout: float | None = None,
        memory_mb: int | None = None,
        output_mb: int | None = None,
    ) -> Output:
        """As `Candidate.run`, with the command's standard input and output joined to the jury's."""
        joined = copy.copy(self._candidate)
        around = joined._surroundings
        joined._surroundings = replace(around, policy=around.policy.writing(self._pipes))
        # Opening a named pipe waits for its other end, so both sides open the two in one order.
        script = 'exec >"$1" <"$2"; shift 2; exec "$@"'
        command = ["sh", "-c", script, "sh", *map(str, self._pipes), *argv]
        return joined.run(command, timeout=timeout, memory_mb=memory_mb, output_mb=output_mb)

    def ruling(self, timeout: float) -> Ruling:
        """Waits for the jury to end. What it printed may quote hidden data.

        Raises TimedOut only if the whole grading's time runs out.
        """
        try:
            self._watched.wait(timeout)
        except CandidateFailure:
            if awake() >= self._watched.deadline:
                raise TimedOut("The grading ran past the task's limit (grader.timeout).") from None
            return Ruling(status=None, stdout="", stderr="")
        assert self._watched.process.ending is not None
        return Ruling(self._watched.process.ending.status, self._printed(".stdout"), self._printed(".stderr"))

    def _printed(self, name: str) -> str:
        path = self._folder / name
        if path.is_symlink() or not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(_KEPT_BYTES).decode(errors="replace")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._watched.process.close()
        remove_tree(self._folder)
