"""Runs any command under a keeper: `python -m coral_plugin.sandbox.wrap POLICY COMMAND...`."""

import json
import os
import signal
import sys
from collections.abc import Sequence

from coral_plugin.sandbox.confine import can_mount
from coral_plugin.sandbox.keeper import keep
from coral_plugin.sandbox.policy import Policy

STOP_GRACE_SECONDS = 1.5
NOT_FOUND = 127


def wrapped(argv: Sequence[str], policy: Policy) -> list[str]:
    """A command that runs `argv` confined, with the same input, output and exit status.

    SIGTERM to it, or the death of its parent, ends the whole tree by SIGINT, SIGTERM and then SIGKILL.
    """
    # -E and -P, because the working folder and PYTHONPATH may hold files that the agent wrote.
    return [sys.executable, "-E", "-P", "-m", __name__, json.dumps(vars(policy)), *argv]


def main() -> int:
    policy, argv = Policy.from_json(json.loads(sys.argv[1])), sys.argv[2:]
    can_mount()
    ending = keep(lambda: become(argv), policy, handed_over=[0], grace=STOP_GRACE_SECONDS, check_every=1.0)
    if ending.limit:
        print(limit_message(ending.limit, policy), file=sys.stderr)
    return ending.status if ending.status >= 0 else 128 - ending.status


def become(argv: Sequence[str]) -> int:
    """Replace this process with the command. Returns only if it cannot be started."""
    # Python ignores these two, and a command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execvp(argv[0], list(argv))
    except OSError as error:
        os.write(2, f"Cannot run {argv[0]}: {error.strerror}\n".encode())
        return NOT_FOUND


def limit_message(limit: str, policy: Policy) -> str:
    if limit == "memory":
        return f"Ended for using more than {policy.memory_mb:,} MB of memory (limits.memory_mb)."
    return f"Ended for running more than {policy.processes:,} processes (limits.processes)."


if __name__ == "__main__":
    sys.exit(main())
