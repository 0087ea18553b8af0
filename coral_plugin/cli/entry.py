"""The installed `coral` command. In an agent's workspace it is the thin client, and elsewhere a person's tool."""

import sys

from coral_plugin import client, mailbox

_FOR_PEOPLE = ("status", "stop", "say", "join", "ui", "report", "stats", "tasks", "export", "explain")


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    client.fill_closed_streams()
    folder = client.own_mailbox()
    names_a_run = any(word == "--run" or word.startswith("--run=") for word in argv)
    if folder and not names_a_run and mailbox.is_served(folder) and not _is_for_people(argv):
        return client.run(folder, argv)
    from coral_plugin.cli.last_resort import plainly
    from coral_plugin.cli.user_commands import run

    return plainly("coral", lambda: run(argv))


def _is_for_people(argv: list[str]) -> bool:
    """Whoever has joined a run works in a workspace, and may still want these."""
    return "--watch" in argv or (bool(argv) and argv[0] in _FOR_PEOPLE)
