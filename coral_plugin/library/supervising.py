"""Runs the command in a process of its own, and waits for it.

The caller's signal handlers, event loop, threads and limits then stay its own, and two runs share nothing.
"""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from typing import IO, Any

from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.library.display import Display
from coral_plugin.library.project_files import ProjectFiles

_REFRESH_SECONDS = 0.5


def carry_out(
    command: str, argv: list[str], project: ProjectFiles | None, display: Display
) -> dict[str, Any]:
    """How it ended. Raises what the command would have printed as its error."""
    job = {
        "command": command,
        "argv": argv,
        "caller": os.getpid(),
        "hidden": project.hidden if project else [],
        "brief": display.is_brief,
    }
    with tempfile.TemporaryFile() as outcome:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.process", str(outcome.fileno())],
            stdin=subprocess.PIPE,
            stdout=display.terminal or subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[outcome.fileno()],
            env=os.environ | (project.variables if project else {}),
            # A terminal's Ctrl-C then reaches it once, through us.
            start_new_session=True,
        ) as process:
            assert process.stdin is not None
            process.stdin.write(json.dumps(job).encode() + b"\n")
            process.stdin.flush()
            was_interrupted = _wait(process, display)
        outcome.seek(0)
        ended: dict[str, Any] = json.loads(outcome.read() or "{}")
    display.refresh(is_last=True)
    if "error" in ended:
        raise (UserError if ended["is_users"] else CoralError)(ended["error"])
    if not ended and was_interrupted:
        raise KeyboardInterrupt
    if not ended:
        raise CoralError(
            f"The run's process ended with status {process.returncode}. `coral resume` continues what it had "
            f"stored. {display.last_words}".strip()
        )
    return ended


def _wait(process: subprocess.Popen[bytes], display: Display) -> bool:
    """True if it was interrupted. A second interrupt hurries it, as in a terminal."""
    was_interrupted = False
    while True:
        try:
            has_ended = process.poll() is not None
            if process.stdout:
                has_more = _relay(process.stdout, display, 0 if has_ended else _REFRESH_SECONDS)
            else:
                has_more = False
            if has_ended and not has_more:
                return was_interrupted
            if not has_more:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)
            display.refresh()
        except KeyboardInterrupt:
            was_interrupted = True
            process.send_signal(signal.SIGINT)


def _relay(output: IO[bytes], display: Display, seconds: float) -> bool:
    waiting = select.poll()
    waiting.register(output, select.POLLIN)
    said = os.read(output.fileno(), 1 << 16) if waiting.poll(seconds * 1000) else b""
    display.show(said)
    return bool(said)
