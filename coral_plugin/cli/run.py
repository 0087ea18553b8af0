"""`openevolve run --plugin coral` and `coral resume`."""

import os
import shlex
import sqlite3
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from coral_plugin import client
from coral_plugin.cli.outlet import Outlet
from coral_plugin.cli.progress import watcher_for
from coral_plugin.cli.run_options import add_adjustable_options, add_run_options, overrides_from, request_from
from coral_plugin.core.commands import Command, Parser, Reply, whole_number
from coral_plugin.core.errors import CoralError
from coral_plugin.plugins.registry import offline_note
from coral_plugin.plugins.run import Ending
from coral_plugin.run import launch
from coral_plugin.run.summary import about_the_best, cautions, how_the_run_ended
from coral_plugin.store.layout import RunFolder, find_run
from coral_plugin.store.run import StoredRun
from coral_plugin.supervisor.faults import describe_fault, is_machine_fault
from coral_plugin.views.status import best_line, budget_line, reasons_for_finishing

_LAST_WORDS_SECONDS = 5.0


def run(argv: list[str]) -> int:
    parser = Parser(prog="openevolve run --plugin coral", description="Hand a search to autonomous agents.")
    add_run_options(parser)
    request = request_from(parser.parse_intermixed_args(argv))
    return _close(*launch.start(request, watcher_for(sys.stdout)), as_json=False)


def _close(ending: Ending, folder: RunFolder, *, as_json: bool) -> int:
    """Say how the run ended, as far as the disk and the terminal allow, and give the exit status."""
    try:
        summary = _summary(ending, folder)
    except (CoralError, OSError, sqlite3.Error):
        summary = Reply(f"\n{how_the_run_ended(ending)}", vars(ending))
    output = Outlet(sys.stdout, _LAST_WORDS_SECONDS)
    output.write(summary.output(as_json))
    complaint = ending.reason if ending.state == "failed" else ""
    if output.error and not isinstance(output.error, BrokenPipeError):
        complaint = f"{client.cannot_write(output.error)} {how_the_run_ended(ending)}"
    if output.is_stalled and not complaint:
        _complain(f"Nothing reads standard output. {how_the_run_ended(ending)}")
    if complaint:
        _complain(complaint)
    return 1 if complaint else 0


def _complain(text: str) -> None:
    Outlet(sys.stderr).write(Reply(f"coral: {text}").output(False))


def _summary(ending: Ending, folder: RunFolder) -> Reply:
    with StoredRun.open(folder.path) as stored:
        status = stored.status() | vars(ending)
        lines = [f"\n{how_the_run_ended(ending)}", budget_line(status), best_line(status)]
        lines += [*about_the_best(stored), *reasons_for_finishing(status)]
        status["cautions"] = cautions(stored)
    place = _short(folder.path)
    if note := offline_note(agent["runtime"] for agent in status["agents"]):
        lines.append(note)
    for best in sorted(folder.path.glob("best/workspace")) or sorted(folder.path.glob("best/best_program.*")):
        lines.append(f"The best program is {_short(best)}")
    lines.append(f"Look further: coral log --run {place}, or coral ui --run {place}")
    lines.append(f"Go on: coral resume --run {place}{_what_resume_needs(status)}")
    return Reply("\n".join(lines), status)


def _what_resume_needs(status: dict) -> str:
    budget = status["budget"]
    used_up = {
        " --set shepherd.budget=N": "shepherd.budget" in status["reason"],
        " --iterations N": status["evaluations"] >= budget["iterations"],
        # A judge ends the run while a little is still left.
        " --max-cost USD": "cost cap" in status["reason"]
        or (budget["max_cost"] and status["known_cost_usd"] >= budget["max_cost"]),
        " --max-time TIME": budget["max_time"] is not None and status["elapsed"] >= budget["max_time"],
    }
    return "".join(flag for flag, reached in used_up.items() if reached)


def _short(path: Path) -> str:
    return shlex.quote(os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path))


def _instruction(text: str) -> str:
    """Elsewhere `-i` is the number of evaluations, and that habit must not send agents a number."""
    if text.isdigit():
        raise ArgumentTypeError(
            f"this is a message to the agents. For more evaluations, use --iterations {text}"
        )
    return text


def _resume_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--instruction",
        "-i",
        default="",
        type=_instruction,
        metavar="TEXT",
        help="say this to every agent first",
    )
    parser.add_argument(
        "--iterations", dest="more", type=whole_number, metavar="N", help="run N more evaluations"
    )
    parser.add_argument(
        "--regrade",
        action="store_true",
        help="accept a changed grader, and grade the seed and the leaders again",
    )
    add_adjustable_options(parser)


def _resume(options: Namespace) -> Reply:
    folder = find_run(options.run)
    watcher = watcher_for(sys.stderr if options.json else sys.stdout)
    try:
        ending = launch.resume(
            folder,
            watcher,
            overrides_from(options),
            more=options.more,
            said=options.instruction,
            accepts_new_grader=options.regrade,
        )
    except (OSError, sqlite3.Error) as error:
        if is_machine_fault(error):
            raise CoralError(f"The run cannot resume: {describe_fault(error, folder.path)}.") from error
        raise
    return Reply(status=_close(ending, folder, as_json=options.json))


RESUME = Command(
    "resume",
    "Continue a run that has stopped, was killed or has finished.",
    "local",
    _resume,
    _resume_options,
)
