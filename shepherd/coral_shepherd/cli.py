"""`coral shepherd`, as a person or an interactive Shepherd runs it."""

import os
import shlex
import sys
import time
from argparse import Namespace
from dataclasses import replace

from coral_plugin import api
from coral_plugin.api import Command, CoralError, Reply, UserError
from coral_shepherd import grammar

_STOP_SECONDS = 60.0


def _open(run: str | None) -> "api.StoredRun":
    stored = api.StoredRun.open(run)
    if (strategy := stored.settings["strategy"]) != "shepherd":
        with stored:
            raise UserError(
                f"{stored.folder.path} is a run of the {strategy} strategy. Start one with `coral shepherd start`."
            )
    return stored


def _detach(argv: list[str], chosen: Namespace) -> Reply:
    from coral_shepherd.overview import status

    budget = [] if chosen.budget is None else ["--set", f"shepherd.budget={chosen.budget or 0}"]
    folder = api.in_background([*argv, *chosen.others, *budget, "--set", "shepherd.led_by=user"])
    try:
        with _open(str(folder)) as run:
            reply = status(run, None)
    except UserError:
        # --checkpoint has resumed a run of another strategy, which must not go on spending unseen.
        api.ask_run(folder, ["stop"])
        raise
    place = shlex.quote(str(folder))
    return replace(
        reply, text=f"{reply.text}\n\nNext: coral shepherd spawn --role explorer --from seed --run {place}"
    )


def _start(chosen: Namespace) -> Reply:
    return _detach(
        ["run", "--strategy", "shepherd", *(["--output", chosen.run] if chosen.run else [])], chosen
    )


def _resume(chosen: Namespace) -> Reply:
    with _open(chosen.run) as run:
        folder = str(run.folder.path)
    return _detach(["resume", "--run", folder], chosen)


def _ask(chosen: Namespace) -> Reply | None:
    """Pass the command to the supervisor. None if the run is not going on."""
    with _open(chosen.run) as run:
        folder = run.folder.path
    return api.ask_run(folder, ["shepherd", *chosen.words, *["--json"] * chosen.json])


def _spawn(chosen: Namespace) -> Reply:
    if chosen.context == "-":
        chosen.context = sys.stdin.buffer.read(8 * grammar.LONGEST_CONTEXT).decode("utf-8-sig", "replace")
        chosen.words.append(f"--context={grammar.context_of(chosen)}")
    if reply := _ask(chosen):
        return reply
    with _open(chosen.run) as run:
        standing = run.status()
    reason = f" ({standing['reason']})" if standing["reason"] else ""
    raise CoralError(f"The run is {standing['state']}{reason}. `coral shepherd resume` continues it.")


def _wait(chosen: Namespace) -> Reply:
    from coral_shepherd.orders import unread
    from coral_shepherd.overview import summaries

    if reply := _ask(chosen):
        return reply
    with _open(chosen.run) as run:
        return summaries(run, unread(run, None))


def _status(chosen: Namespace) -> Reply:
    from coral_shepherd.overview import status

    if reply := _ask(chosen):
        return reply
    with _open(chosen.run) as run:
        return status(run, None, chosen.agent, everything=chosen.all)


def _stop(chosen: Namespace) -> Reply:
    with _open(chosen.run) as run:
        folder = run.folder
    api.ask_run(folder.path, ["shepherd", "stop"])
    deadline = time.monotonic() + _STOP_SECONDS
    while folder.is_live():
        if time.monotonic() > deadline:
            raise CoralError(
                f"The run has not stopped in {_STOP_SECONDS:g} s. Killing its process loses nothing."
            )
        time.sleep(0.02)
    return _status(
        Namespace(run=os.fspath(folder.path), words=["status"], json=chosen.json, agent=None, all=False)
    )


_HANDLERS = {
    "start": _start,
    "spawn": _spawn,
    "wait": _wait,
    "status": _status,
    "stop": _stop,
    "resume": _resume,
}


def _shepherd(options: Namespace) -> Reply:
    name, chosen = grammar.parse(options, _HANDLERS)
    chosen.words, options.json = options.words, chosen.json
    return _HANDLERS[name](chosen)


COMMAND = Command("shepherd", grammar.HELP, "local", _shepherd, grammar.options)
