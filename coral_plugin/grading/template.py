"""The warm process that candidates are forked from. It never runs a candidate's code or sees a grader's data."""

import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import sys
from typing import Any

import psutil

from coral_plugin.grading import candidate_process, own_modules
from coral_plugin.sandbox import linux
from coral_plugin.sandbox.confine import can_mount
from coral_plugin.sandbox.keeper import keep
from coral_plugin.sandbox.policy import Policy
from coral_plugin.sandbox.wrap import become

DESCRIPTORS = 5
"""Each request brings the keeper's line, standard input, output and error, and the channel for calls."""


def main() -> None:
    requests = socket.socket(fileno=int(sys.argv[1]))
    can_mount()
    for name in sys.argv[2:]:
        with contextlib.suppress(Exception):  # A candidate that needs it will say what is wrong.
            importlib.import_module(name)
    linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    keepers: set[int] = set()
    signal.signal(signal.SIGCHLD, lambda *_: _reap(keepers))
    gc.freeze()
    requests.sendall(b"+")
    while handles := socket.recv_fds(requests, 1, DESCRIPTORS)[1]:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if (keeper := os.fork()) == 0:
            try:
                requests.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
                _keep(*handles)
            finally:
                os._exit(0)
        keepers.add(keeper)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        for handle in handles:
            os.close(handle)


def _reap(keepers: set[int]) -> None:
    """A keeper that was killed leaves its tree to us."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            clean = ended[0] in keepers and ended[1] == 0
            keepers.discard(ended[0])
            for child in [] if clean else psutil.Process().children():
                if child.pid not in keepers:
                    with contextlib.suppress(psutil.Error):
                        child.kill()


def _keep(line: int, *handles: int) -> None:
    with open(line, "rb", closefd=False) as reader:
        order = json.loads(reader.readline())
    os.chdir(order["folder"])
    ending = keep(
        lambda: _work(order, *handles), Policy.from_json(order["policy"]), lifeline=line, handed_over=handles
    )
    if not ending.interrupted:
        os.write(line, json.dumps(vars(ending)).encode())


def _work(order: dict[str, Any], stdin: int, stdout: int, stderr: int, channel: int) -> int:
    for target, handle in enumerate((stdin, stdout, stderr)):
        os.dup2(handle, target)
        os.close(handle)
    os.environ.update(order["env"])
    own_modules.prefer(order["own_modules"], order["import_last"][0], order["import_first"])
    if order["argv"]:
        os.close(channel)
        return become(order["argv"])
    os.set_inheritable(channel, False)
    sys.argv[:] = [order["program"] or "evaluator"]
    sys.path[:0] = order["import_first"]
    sys.path += order["import_last"]
    if "tempfile" in sys.modules:
        sys.modules["tempfile"].tempdir = None  # type: ignore[attr-defined]
    if "numpy.random" in sys.modules:
        # Every fork would otherwise draw the same "random" numbers.
        sys.modules["numpy.random"].seed()
    server = importlib.import_module(order.get("server", candidate_process.__name__))
    status: int = server.serve(socket.socket(fileno=channel), order["program"])
    return status


if __name__ == "__main__":
    # The checker may have given up while we were warming.
    with contextlib.suppress(ConnectionError):
        main()
