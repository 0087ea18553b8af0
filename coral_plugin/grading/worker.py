"""A checker in a process of its own, so that it can be killed and replaced."""

import contextlib
import math
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from coral_plugin.core.errors import CoralError
from coral_plugin.core.frozen import differing
from coral_plugin.core.records import Grade, Tree
from coral_plugin.core.text import one_line
from coral_plugin.grading.failures import SetupError, WorkerLost
from coral_plugin.grading.job import Brief, Job
from coral_plugin.grading.loading import time_allowed
from coral_plugin.sandbox import environment, freezes
from coral_plugin.sandbox.scratch import new_scratch, remove_tree

TRIES = 5
_TRIES_THROUGH_FREEZES = 4
CHECKING_SECONDS = 15.0
"""Allowed for the check itself, after the candidate has used all its time."""


class Worker:
    """Grades one job at a time. It starts its process when first needed, and again if that dies."""

    def __init__(self, brief: Brief, gpu: str | None = None) -> None:
        """With a `gpu`, that is the only one that the grader and its candidates see."""
        self._brief = brief
        self._visible = {} if gpu is None else {environment.VISIBLE_GPUS: gpu}
        self._sent: Tree = {}
        """The last tree that the process was given. It is told only what differs from that."""
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled = False

    def grade(self, job: Job) -> Grade:
        """Raises CoralError when the fault is ours or the grader's, never the candidate's."""
        # The grader's own timers, and any score that depends on time, have counted a freeze.
        with freezes.watching():
            for _ in range(_TRIES_THROUGH_FREEZES):
                frozen = freezes.seconds_frozen()
                grade = self._grade_through_deaths(job)
                if freezes.seconds_frozen() == frozen:
                    break
        return grade

    def _grade_through_deaths(self, job: Job) -> Grade:
        warmed = False
        for _ in range(TRIES):
            try:
                self.warm()
                warmed = True
                grade = self._ask(job)
                # A cleaner of the temporary folder may have taken the candidate's files from under it.
                if self._scratch.is_dir():
                    return grade
            except (EOFError, ConnectionError):
                pass
            self.close()
        if not warmed:
            raise SetupError(f"The grader's process died while loading {self._brief.task.grader.path}.")
        return Grade(
            "crashed", feedback=f"The grading process died {TRIES} times in a row on this candidate."
        )

    def warm(self) -> None:
        if self._cancelled:
            raise CoralError("Grading was stopped.")
        if self._process is not None:
            return
        grader = self._brief.task.grader
        passed = {
            name: os.environ[name]
            for name in ("HOME", "XDG_CACHE_HOME", *self._brief.passed_env)
            if name in os.environ
        }
        ours, theirs = socket.socketpair()
        self._scratch, self._sent = new_scratch(), {}
        self._connection = Connection(ours.detach())
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(self._scratch)],
                pass_fds=[theirs.fileno()],
                env=(environment.minimal() | passed if grader.built_in else dict(os.environ)) | self._visible,
                cwd=grader.working_folder if os.path.isdir(grader.working_folder) else None,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        if self._cancelled:
            self._process.kill()
        self._connection.send(self._brief)
        self._receive()

    def _ask(self, job: Job) -> Grade:
        allowed = time_allowed(self._brief.task.grader)
        changed = differing(job.tree, self._sent)
        added = {name: job.tree[name] for name in changed if name in job.tree}
        self._connection.send((replace(job, tree=added), changed))
        self._sent = dict(job.tree)
        if not self._answers_within(allowed + min(allowed, CHECKING_SECONDS) + 2 if allowed else math.inf):
            self.close()
            return Grade(
                "timeout",
                feedback=f"Checking the result ran past the limit of {allowed:g} s.",
                seconds=allowed or 0,
            )
        grade: Grade = self._receive()
        return grade

    def _answers_within(self, seconds: float) -> bool:
        deadline = freezes.awake() + seconds
        while (left := deadline - freezes.awake()) > 0:
            if self._connection.poll(min(left, 60.0)):
                return True
        return False

    def _receive(self) -> Any:
        answer = self._connection.recv()
        if isinstance(answer, CoralError):
            self.close()
            raise answer
        return answer

    def cancel(self) -> None:
        """From another thread: end the job in hand, and take no more."""
        self._cancelled = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if self._process is None:
            return
        self._connection.close()
        try:
            # A worker that leaves by itself waits for its template, so no process outlives this call.
            self._process.wait(1.0)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process = None
        remove_tree(self._scratch)


def _serve(connection: Connection, scratch: Path) -> None:
    from coral_plugin.grading.checker import Checker

    brief: Brief = connection.recv()
    try:
        checker = Checker(brief, scratch)
    except CoralError as error:
        return connection.send(error)
    except Exception as error:
        cause = one_line("".join(traceback.format_exception_only(error)), 400)
        return connection.send(SetupError(f"The grader {brief.task.grader.path} failed to load: {cause}"))
    threading.Thread(target=_leave_with_parent, args=(os.getppid(), scratch), daemon=True).start()
    connection.send(None)
    with contextlib.closing(checker), freezes.watching():
        tree: Tree = {}
        while True:
            job, changed = connection.recv()
            for name in changed:
                tree.pop(name, None)
            tree |= job.tree
            try:
                connection.send(checker.grade(replace(job, tree=tree)))
            except CoralError as error:
                connection.send(error)
            except OSError as error:
                if not scratch.is_dir():
                    return None  # Our successor gets a new one.
                connection.send(CoralError(f"Grading cannot go on: {error}."))


def _leave_with_parent(parent: int, scratch: Path) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    remove_tree(scratch)
    os._exit(1)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError, WorkerLost):
        _serve(Connection(int(sys.argv[1])), Path(sys.argv[2]))
    remove_tree(Path(sys.argv[2]))
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    os._exit(0)
