"""Runs one shell command for an agent: confined, for a limited time, and with bounded output."""

import subprocess
import tempfile
import threading

from coral_plugin.runtimes.base import Launch
from coral_plugin.runtimes.kept_output import KeptOutput
from coral_plugin.sandbox.freezes import awake

# An argument holds at most 128 kB, and a script read from stdin would be eaten by its own commands.
_BASH = ["bash", "-c", 'eval "$(cat)"']
_POLL_SECONDS = 0.05


def patient_environment(launch: Launch, seconds: float) -> dict[str, str]:
    """The environment for a shell that allows `seconds`, in which `coral` stops waiting in good time."""
    return {**launch.env, "CORAL_WAIT": str(max(1, int(seconds * 0.8)))}


def run_command(command: str, launch: Launch, seconds: float, limit: int, stopped: threading.Event) -> str:
    """What the command printed, cut to about `limit` bytes, and how it ended unless that was well."""
    with tempfile.TemporaryFile() as script:
        script.write(command.encode(errors="replace"))
        script.seek(0)
        process = subprocess.Popen(
            launch.confine(_BASH),
            cwd=launch.workspace,
            env=patient_environment(launch, seconds),
            stdin=script,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    output = _Ends(limit)
    with process:
        try:
            complete = _read(process, output, awake() + seconds, stopped)
        except BaseException:
            process.terminate()
            raise
        if not complete:
            process.terminate()
    if complete:
        ending = f"[Exit status {process.returncode}]" if process.returncode else ""
    else:
        ending = "[Interrupted]" if stopped.is_set() else f"[Ended at the limit of {seconds:g} seconds]"
    return f"{output.text().rstrip()}\n{ending}".strip("\n") or "[No output]"


class _Ends:
    """The start and the end of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._kept = b""
        self._left_out = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if (excess := len(self._kept) - 2 * self._half) > 0:
            self._kept = self._kept[: self._half] + self._kept[-self._half :]
            self._left_out += excess

    def text(self) -> str:
        gap = f"\n[{self._left_out:,} bytes left out]\n".encode() if self._left_out else b""
        return (self._kept[: self._half] + gap + self._kept[self._half :]).decode(errors="replace")


def _read(
    keeper: "subprocess.Popen[bytes]", output: _Ends, deadline: float, stopped: threading.Event
) -> bool:
    """Whether the command came to its own end."""
    pipe = KeptOutput(keeper)
    while awake() < deadline and not stopped.is_set():
        if (chunk := pipe.take(_POLL_SECONDS)) == b"":
            return True
        output.add(chunk or b"")
    return False
