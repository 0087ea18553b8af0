"""The words of the commands by which a run's owner steers it. The supervisor gives each its handler."""

from argparse import ArgumentParser

from coral_plugin.core.commands import Command
from coral_plugin.core.errors import CoralError


def _needs_supervisor(*_: object) -> None:
    raise CoralError("Only a run that is going can take this command.")


def _say_options(parser: ArgumentParser) -> None:
    parser.add_argument("text", nargs="+", metavar="TEXT", help="the message")
    parser.add_argument("--agent", metavar="NAME", help="only this agent (default: all)")


def _join_options(parser: ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="NAME", help="take up this seat again")


SAY = Command("say", "Send a message to running agents.", "action", _needs_supervisor, _say_options)
JOIN = Command(
    "join",
    "Take a seat in a run, with a workspace and the instructions.",
    "action",
    _needs_supervisor,
    _join_options,
)
