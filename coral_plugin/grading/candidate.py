"""A submitted program, as a grader sees it."""

import contextlib
import copy
import math
import pickle
import socket
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from coral_plugin.core.text import quote_candidate
from coral_plugin.grading import candidate_process, leavings, wire_format
from coral_plugin.grading.failures import CandidateFailure, Crashed, Invalid, TimedOut, how_it_ended
from coral_plugin.grading.process import Confined, Overflow, Template
from coral_plugin.sandbox.confine import MEGABYTE
from coral_plugin.sandbox.freezes import awake
from coral_plugin.sandbox.policy import Policy
from coral_plugin.sandbox.wrap import limit_message


@dataclass(frozen=True)
class Output:
    stdout: bytes
    stderr: bytes
    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Surroundings:
    """Where and within what limits one grading runs its processes."""

    template: Template
    policy: Policy
    scratch: Path
    timeout: float | None
    output_mb: int
    import_first: Sequence[str] = ()
    working_folder: str | None = None
    own_temporary_folder: bool = True
    env: Mapping[str, str] = field(default_factory=dict)
    own_modules: Sequence[str] = ()
    """Imported from the candidate's folder, wherever else they are found."""


class Candidate:
    """Every process started from here is fresh, confined, and ended with all its children."""

    def __init__(
        self, folder: Path, program: str, wanted: frozenset[str], surroundings: Surroundings
    ) -> None:
        self.folder = folder
        self.program = program
        self.wanted = wanted
        self._surroundings = surroundings
        self._deadline = awake() + (surroundings.timeout or math.inf)
        self._started: list[Confined] = []
        self._answering: list[Confined] = []
        """Those whose standard output is an answer, and not something that they printed."""
        self._artifact_folders: list[Path] = []

    def call(self, function: str | tuple[str, ...], /, *args: Any, **kwargs: Any) -> Any:
        """Import the program in a new process, call one function and return its plain data.

        `function` is a name, a tuple of names to try, or `module:name` for a function in the task's
        `public` folder, which gets the imported program as its first argument.
        """
        with self.start() as session:
            return session.call(function, *args, **kwargs)

    def start(self, *, import_program: bool = True) -> "Session":
        """One process for several calls."""
        if import_program and not (self.folder / self.program).is_file():
            raise Invalid(f"The workspace has no {self.program or 'main program (task.program)'}.")
        program = str(self.folder / self.program) if import_program else None
        session = Session(self._launch({"argv": None, "program": program}, b"", writable=True))
        session.call(candidate_process.LOAD)
        return session

    def run(
        self,
        argv: Sequence[str],
        stdin: bytes = b"",
        timeout: float | None = None,
        memory_mb: int | None = None,
        output_mb: int | None = None,
        writable: bool = False,
    ) -> Output:
        """Run a command in the candidate's folder. Several threads may do so at once."""
        started = awake()
        watched = self._launch({"argv": list(map(str, argv))}, stdin, writable, memory_mb, output_mb)
        process = watched.process
        if self._surroundings.working_folder is None:
            self._answering.append(process)
        try:
            watched.wait(timeout)
        finally:
            process.close()
        assert process.ending is not None
        if memory_mb and process.ending.peak_mb > memory_mb:
            raise Invalid(
                f"The candidate used {process.ending.peak_mb:,.0f} MB of memory; the limit is {memory_mb:,} MB."
            )
        if process.ending.status != 0:
            raise watched.crash()
        return Output(
            bytes(process.stdout),
            bytes(process.stderr),
            awake() - started,
            process.ending.cpu_seconds,
        )

    def _moved(self, folder: Path, **changes: Any) -> "Candidate":
        """The same grading, with its deadline and its cleanup, in another folder or other surroundings."""
        other = copy.copy(self)
        other.folder, other._surroundings = folder, replace(self._surroundings, **changes)
        return other

    @contextlib.contextmanager
    def _hosting(self, server: str, listener: socket.socket, program: Path) -> Iterator["_Watched"]:
        """Run the module `server` beside the block. A limit that it passes outranks the block's own outcome."""
        work = {"argv": None, "program": str(program), "server": server}
        watched = self._launch(work, b"", writable=True, listener=listener)

        def watch() -> None:
            try:
                watched.wait(None)
            finally:
                watched.process.stop()

        with ThreadPoolExecutor(1) as thread:
            watching = thread.submit(watch)
            try:
                yield watched
            finally:
                watched.process.stop()
                watching.result()

    def _launch(
        self,
        work: dict[str, Any],
        stdin: bytes,
        writable: bool,
        memory_mb: int | None = None,
        output_mb: int | None = None,
        listener: socket.socket | None = None,
    ) -> "_Watched":
        around = self._surroundings
        home = tempfile.mkdtemp(prefix="", dir=around.scratch)
        policy = around.policy.writing([home])
        policy = policy.writing([self.folder]) if writable else policy.reading([self.folder])
        policy = replace(policy, memory_mb=memory_mb or policy.memory_mb)
        order: dict[str, Any] = work | {
            "policy": vars(policy),
            "folder": around.working_folder or str(self.folder),
            "env": {**around.env, **({"TMPDIR": home} if around.own_temporary_folder else {})},
            "import_first": list(around.import_first),
            "import_last": [str(self.folder)],
            "own_modules": list(around.own_modules),
        }
        self._artifact_folders.append(artifacts := Path(home, ".artifacts"))
        artifacts.mkdir()
        order["env"][leavings.VARIABLE] = str(artifacts)
        if around.working_folder is None:
            order["env"]["HOME"] = home
        process = Confined(
            around.template, order, stdin, (output_mb or around.output_mb) * MEGABYTE, listener
        )
        self._started.append(process)
        # A limit that the task sets is not one that a setting would change.
        too_much = {
            "output": f"The candidate wrote more than {output_mb or around.output_mb} MB of output"
            + ("." if output_mb else " (limits.output_mb)."),
            "memory": f"The candidate used more than {memory_mb} MB of memory." if memory_mb else "",
        }
        return _Watched(process, policy, too_much, self._deadline, around.timeout)

    def _close(self) -> None:
        for process in self._started:
            process.close()

    def _printed(self) -> bytes:
        streams = ((b"" if each in self._answering else each.stdout, each.stderr) for each in self._started)
        return leavings.printed_text(piece for both in streams for piece in both)

    def _check_peak_memory(self) -> None:
        """A peak too brief for the keeper's checks counts too, or passing the limit would be a matter of luck."""
        policy = self._surroundings.policy
        peaks = [process.ending.peak_mb for process in self._started if process.ending]
        if policy.memory_mb and max(peaks, default=0) > policy.memory_mb:
            raise Invalid(limit_message("memory", policy))


@dataclass(frozen=True)
class _Watched:
    """Turns the ways in which a process can go wrong into a candidate's failures."""

    process: Confined
    policy: Policy
    too_much: dict[str, str]
    deadline: float
    task_timeout: float | None
    started: float = field(default_factory=awake)

    def wait(self, timeout: float | None, until: Any = lambda: False) -> None:
        own_deadline = awake() + (timeout or math.inf)
        try:
            in_time = self.process.wait(min(own_deadline, self.deadline), until)
        except Overflow:
            raise Invalid(self.too_much["output"]) from None
        if not in_time:
            allowed = timeout if own_deadline < self.deadline else self.task_timeout
            said = f"The candidate ran past the limit of {allowed:g} s on the clock. {self._time_used()}"
            raise TimedOut(f"{said.strip()}\n{self.last_words()}".strip())
        if limit := self.process.ending and self.process.ending.limit:
            raise Invalid(self.too_much.get(limit) or limit_message(limit, self.policy))

    def _time_used(self) -> str:
        seconds = awake() - self.started
        if (ending := self.process.end()) is None:
            return ""
        busy = (
            "It was computing"
            if ending.cpu_seconds > seconds / 2
            else "It was mostly waiting, or the machine was busy"
        )
        return f"{busy}: in {seconds:.1f} s it used {ending.cpu_seconds:.1f} s of processor time."

    def crash(self) -> Crashed:
        assert self.process.ending is not None
        how = how_it_ended(self.process.ending.status)
        return Crashed(f"The candidate {how} before giving a result.\n{self.last_words()}".strip())

    def last_words(self) -> str:
        return quote_candidate((self.process.stderr or self.process.stdout)[-3000:].decode(errors="replace"))


class Session:
    """A running candidate. It survives a call that raises, but no other failure."""

    def __init__(self, watched: _Watched) -> None:
        self._watched = watched
        self.timeout: float | None = None
        """Seconds allowed for each call."""
        self.seconds = 0.0
        """How long the last call took, measured from outside."""
        self.alive = True

    def call(self, function: str | tuple[str, ...], /, *args: Any, **kwargs: Any) -> Any:
        if not self.alive:
            raise Crashed("The candidate's process has already ended.")
        request = wire_format.frame(pickle.dumps((function, args, kwargs)))
        try:
            kind, value = self._ask(request)
        except CandidateFailure:
            self.close()
            raise
        if kind == "raised":
            raise Crashed(f"The candidate raised an error.\n{quote_candidate(str(value))}")
        if kind != "value":
            raise Invalid(f"The candidate's result cannot be used.\n{quote_candidate(str(value))}")
        return value

    def _ask(self, request: bytes) -> tuple[str, Any]:
        process = self._watched.process
        reply = None

        def answered() -> bool:
            nonlocal reply
            reply = reply or wire_format.take_frame(process.replies)
            return reply is not None

        started = time.perf_counter()
        process.send(request)
        self._watched.wait(self.timeout, answered)
        self.seconds = time.perf_counter() - started
        if not answered() or reply is None:
            raise self._watched.crash()
        try:
            kind, value = wire_format.decode(reply)
            return str(kind), value
        except (ValueError, TypeError):
            raise Invalid("The candidate's result is not plain data.") from None

    def close(self) -> None:
        self.alive = False
        self._watched.process.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
