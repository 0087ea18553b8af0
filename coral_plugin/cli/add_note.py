"""`coral notes add`, for a run's owner."""

import sys
from argparse import ArgumentParser, Namespace

from coral_plugin.core.commands import Command, Reply
from coral_plugin.core.errors import UserError
from coral_plugin.sandbox.environment import Redactor, secret_values
from coral_plugin.store.knowledge import add_note
from coral_plugin.store.run import StoredRun

OWNER = "owner"
_WITHOUT_NOTES = ("board", "shepherd", "fixed", "best-of-n")


def _options(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a plain path, such as hints/units")
    parser.add_argument(
        "text", nargs="+", metavar="TEXT", help="what to write or add; - reads standard input"
    )


def _add(options: Namespace) -> Reply:
    is_piped = options.text == ["-"]
    text = (
        sys.stdin.buffer.read().decode("utf-8-sig", errors="replace") if is_piped else " ".join(options.text)
    )
    if not text.strip():
        raise UserError("The note is empty. Give its text after its name.")
    with StoredRun.open(options.run) as run:
        path = add_note(run.folder.hub, options.name, OWNER, Redactor(secret_values())(text))
        is_read = run.settings["strategy"] not in _WITHOUT_NOTES and run.settings["sharing"]["notes"]
        unread = "" if is_read else " This run's agents read no notes, so use `coral say` to reach them."
        said = f"Saved {run.folder.hub / path}.{unread}"
    return Reply(said, {"name": path.removeprefix("notes/"), "author": OWNER})


COMMAND = Command(
    "notes add",
    "Write a note for the agents, and for runs that start from this one.",
    "local",
    _add,
    _options,
)
