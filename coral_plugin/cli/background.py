"""Runs that go on after the command that started them has returned."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from coral_plugin import mailbox
from coral_plugin.core.commands import Reply
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.store.layout import find_run


def in_background(argv: list[str]) -> Path:
    """Start `run OPTIONS` (those of `openevolve run`) or `resume OPTIONS` in a session of its own.

    Returns the run's folder once it takes commands, and raises whatever kept it from that. What it had to
    say until then goes to standard error.
    """
    reading, writing = os.pipe()
    # A file, since graders inherit it and would die writing to a pipe that we had closed.
    with tempfile.TemporaryFile("a+b") as output, open(reading, "rb") as news:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "coral_plugin.cli.detached", str(writing), *argv],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[writing],
            start_new_session=True,
        )
        os.close(writing)
        try:
            outcome = json.loads(news.readline() or "{}")
        except KeyboardInterrupt:
            process.terminate()
            raise
        if "folder" not in outcome:
            process.wait()
        output.seek(0)
        with contextlib.suppress(OSError):
            shutil.copyfileobj(output, sys.stderr.buffer)
            sys.stderr.flush()
    if "folder" not in outcome:
        raise _error(outcome.get("status"), outcome.get("error", "The run ended before it had started."))
    return Path(outcome["folder"])


def ask_run(run: str | os.PathLike[str] | None, argv: list[str]) -> Reply | None:
    """Have a run's supervisor carry out a command for its owner. None if it is not running, or ends first."""
    folder = find_run(run)
    while folder.is_live():
        try:
            answer = mailbox.send(str(folder.owner_mail), argv)
        except mailbox.Undeliverable as error:
            if folder.takes_commands():
                raise UserError(str(error)) from error
            time.sleep(0.05)  # It is still starting, or already closing.
            continue
        if answer["stderr"]:
            raise _error(answer["status"], answer["stderr"].removeprefix("coral: ").strip())
        return Reply(answer["stdout"], status=answer["status"])
    return None


def _error(status: int | None, message: str) -> CoralError:
    return (UserError if status == UserError.exit_status else CoralError)(message)
