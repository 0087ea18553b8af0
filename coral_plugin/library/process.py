"""The process of a library call. Its job is one line of standard input, which stays open while the caller lives."""

import json
import os
import select
import signal
import sys
import threading
from argparse import Namespace
from typing import Any

from coral_plugin.cli.progress import PlainLines, watcher_for
from coral_plugin.cli.run_options import add_run_options, request_from
from coral_plugin.core.commands import Parser
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.records import Attempt
from coral_plugin.run import launch
from coral_plugin.run.summary import about_the_best, how_the_run_ended
from coral_plugin.store.run import StoredRun
from coral_plugin.views.status import best_line, budget_line

_WATCH_SECONDS = 0.2


class _OnlyGains(PlainLines):
    def graded(self, attempt: Attempt, is_best: bool) -> None:
        if is_best:
            super().graded(attempt, is_best)


def _run(job: dict[str, Any]) -> dict[str, Any]:
    parser = Parser(prog="run_evolution")
    add_run_options(parser)
    request = request_from(parser.parse_intermixed_args(job["argv"], Namespace(hidden=job["hidden"])))
    watcher = _OnlyGains(sys.stdout) if job["brief"] else watcher_for(sys.stdout)
    ending, folder = launch.start(request, watcher)
    with StoredRun.open(folder.path) as run:
        status = run.status()
        lines = [how_the_run_ended(ending), budget_line(status), best_line(status)]
        PlainLines(sys.stdout).told("\n".join([*lines, *about_the_best(run)]))
    return vars(ending)


def _compare(job: dict[str, Any]) -> dict[str, Any]:
    from coral_plugin.compare.command import COMMAND

    options = COMMAND.parse(job["argv"])
    options.hidden = job["hidden"]
    reply = COMMAND.handle(options)
    assert reply is not None
    return {"data": reply.data, "text": reply.text.strip()}


def _stop_with_caller(caller: int) -> None:
    """A notebook's kernel may be restarted, and a run that nobody watches would go on spending."""
    # A fork of the caller, such as a pool's worker, may outlive it and hold standard input open.
    while os.getppid() == caller and not select.select([0], [], [], _WATCH_SECONDS)[0]:
        pass
    os.kill(os.getpid(), signal.SIGINT)


def main() -> None:
    os.set_inheritable(outcome := int(sys.argv[1]), False)
    # A caller that was started in the background has handed down "ignore".
    signal.signal(signal.SIGINT, signal.default_int_handler)
    job = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_stop_with_caller, args=[job["caller"]], daemon=True).start()
    try:
        ended = _run(job) if job["command"] == "run" else _compare(job)
    except CoralError as error:
        ended = {"error": str(error), "is_users": isinstance(error, UserError)}
    except OSError as error:
        ended = {"error": str(error), "is_users": error.filename is not None}
    except KeyboardInterrupt:
        return
    with open(outcome, "w") as file:
        json.dump(ended, file, default=str)


if __name__ == "__main__":
    main()
