"""Any program as an agent."""

import contextlib
import io
import os
import signal
import subprocess
import tempfile
import threading
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from coral_plugin.core.errors import UserError
from coral_plugin.core.models import Profile
from coral_plugin.runtimes.base import Ended, Event, Launch, Runtime, Said, Session
from coral_plugin.runtimes.kept_output import KeptOutput
from coral_plugin.sandbox.strays import end_strays

_LONGEST_LINE = 8192


class ProcessSession(Session):
    """A confined process that reads `stdin` and whose output is what it says."""

    def __init__(self, argv: Sequence[str], launch: Launch, stdin: str = "") -> None:
        self._argv, self._launch, self._stdin = argv, launch, stdin
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def events(self) -> Iterator[Event]:
        if (process := self._open()) is None:
            yield Ended("finished")
            return
        assert process.stdout is not None
        output = io.BufferedReader(KeptOutput(process))
        last_lines: deque[str] = deque(maxlen=12)
        try:
            while line := output.readline(_LONGEST_LINE):
                if text := line.decode(errors="replace").rstrip():
                    last_lines.append(text)
                    yield Said(text)
            if process.wait() == -signal.SIGKILL:
                end_strays(CORAL_AGENT=self._launch.agent)
        finally:
            self.stop()
            process.stdout.close()
            status = process.wait()
        words = "\n".join(last_lines)
        yield (
            Ended("finished", words)
            if status == 0
            else Ended("failed", f"exit status {status}: {words}".rstrip(": "))
        )

    def _open(self) -> "subprocess.Popen[bytes] | None":
        launch = self._launch
        # A file, since a program that never reads its prompt would block a pipe.
        with self._lock, tempfile.TemporaryFile() as stdin:
            if self._stopped:
                return None
            stdin.write(self._stdin.encode())
            stdin.seek(0)
            self._process = subprocess.Popen(
                launch.confine(self._argv),
                cwd=launch.workspace,
                env=launch.env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            return self._process

    def stop(self) -> None:
        with self._lock, contextlib.suppress(ProcessLookupError):
            self._stopped = True
            if self._process:
                self._process.terminate()


class ProcessRuntime(Runtime):
    """An agent that is one confined process. It gets its instructions and its prompt on standard input."""

    uses_model = False
    shows_tools = False
    counts_all_spend = False
    confined = True
    network: ClassVar[bool] = False
    """It needs the network whatever the run's settings, as a model's client does."""

    @abstractmethod
    def command(self, launch: Launch) -> Sequence[str]: ...

    def environment(self, launch: Launch) -> dict[str, str]:
        """Without secrets, unless this is overridden."""
        return launch.env

    def start(self, launch: Launch) -> Session:
        policy = replace(launch.policy, network=self.network or launch.policy.network)
        prompt = f"{launch.instructions}\n\n{launch.prompt}\n"
        return ProcessSession(
            self.command(launch), replace(launch, env=self.environment(launch), policy=policy), prompt
        )


class CommandRuntime(ProcessRuntime):
    """The user's program may well be a model's client, so it keeps its keys and the network."""

    name = "command"
    network = True

    def check(self, profile: Profile) -> None:
        if not profile.command:
            raise UserError("The command runtime needs a program to run. Give it with --agent-command.")

    def command(self, launch: Launch) -> Sequence[str]:
        return ["sh", "-c", launch.profile.command or ""]

    def environment(self, launch: Launch) -> dict[str, str]:
        return {**os.environ, **launch.env}
