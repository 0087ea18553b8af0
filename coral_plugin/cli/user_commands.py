"""Runs a person's `coral` command. Each is imported only when it is asked for."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path

from coral_plugin import client
from coral_plugin.core.commands import Command, HelpWanted, Reply
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.text import one_line, printable, suggestion, table

COMMANDS = {
    "doctor": "cli.doctor:COMMAND",
    "status": "cli.status:STATUS",
    "runs": "cli.status:RUNS",
    "log": "views.attempts:LOG",
    "show": "views.attempts:SHOW",
    "diff": "views.attempts:DIFF",
    "notes": "views.knowledge:NOTES",
    "notes add": "cli.add_note:COMMAND",
    "skills": "cli.skills:COMMAND",
    "join": "core.steering:JOIN",
    "say": "core.steering:SAY",
    "stop": "cli.status:STOP",
    "resume": "cli.run:RESUME",
    "audit": "cli.audit:COMMAND",
    "reject": "cli.reject:COMMAND",
    "export": "cli.export:COMMAND",
}
"""These start without loading any plugin. Each feature offers its own through the `coral_commands` hook."""
_FOR_AGENTS = (
    "eval",
    "wait",
    "test",
    "checkout",
    "revert",
    "heartbeat",
    "claim",
    "insight",
    "done",
)


def built_in(name: str) -> Command:
    module, attribute = COMMANDS[name].split(":")
    command: Command = getattr(importlib.import_module(f"coral_plugin.{module}"), attribute)
    return command


def all_commands() -> dict[str, Command]:
    from coral_plugin.plugins.registry import Plugins

    return {name: built_in(name) for name in COMMANDS} | Plugins().commands()


def run(argv: list[str]) -> int:
    return reporting("coral", lambda: _run(argv))


def reporting(program: str, work: Callable[[], int]) -> int:
    """Turn what a user can mend into one line and an exit status."""
    try:
        return work()
    except HelpWanted as wanted:
        client.write(str(wanted))
        return 0
    except CoralError as error:
        client.write("", f"{program}: {printable(str(error))}\n")
        return error.exit_status
    except OSError as error:
        client.write("", f"{program}: {one_line(str(error), 400)}\n")
        return 1 if error.filename is None else 2
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130


def _run(argv: list[str]) -> int:
    if not argv or argv[0] in ("-h", "--help", "help"):
        listing = table([[f"  {command.name}", command.help] for command in all_commands().values()])
        raise HelpWanted(
            f"usage: coral COMMAND [--help]\n\n{listing}\n\nStart a run with `openevolve run --plugin coral`.\n"
        )
    if argv[0] == "--version":
        from importlib.metadata import version

        raise HelpWanted(f"openevolve-coral {version('openevolve-coral')}\n")
    words = 2 if argv[:2] == ["notes", "add"] else 1
    command = _find(" ".join(argv[:words]))
    options = command.parse(argv[words:])
    if command.kind == "action":
        return send_to_run(options.run, argv)
    reply = (command.handle(options) if command.kind == "local" else view(command, options)) or Reply()
    for path, content in reply.files.items():
        Path(path).write_bytes(content)
    client.write(reply.output(options.json))
    return reply.status


def _find(name: str) -> Command:
    is_agents_note = name == "notes add" and client.own_mailbox()
    if name in COMMANDS and not is_agents_note:
        return built_in(name)
    if name in _FOR_AGENTS or is_agents_note:
        if client.own_mailbox():
            raise CoralError(
                "The run is not going on, so stop work. `coral resume` continues it, with nothing lost."
            )
        raise UserError(
            f"`coral {name}` works in an agent's workspace. `coral join --run FOLDER` gives you one."
        )
    from coral_plugin.plugins.registry import Plugins

    if name not in (offered := Plugins().commands(name)):
        raise UserError(f"There is no command '{one_line(name)}'. {suggestion(name, list(all_commands()))}")
    return offered[name]


def view(command: Command, options: object) -> Reply | None:
    """Run a reading command as a person, on the run that `options.run` names."""
    from coral_plugin.store.run import StoredRun
    from coral_plugin.store.viewer import Viewer

    with StoredRun.open(getattr(options, "run", None)) as stored:
        return command.handle(Viewer(stored), options)


def send_to_run(run: str | None, argv: list[str]) -> int:
    """Have a live run's supervisor carry out a command as its owner, and print the answer."""
    from coral_plugin.store.layout import find_run

    folder = find_run(run)
    if not folder.await_service():
        raise CoralError(f"{folder.path} is not running. `coral resume` continues it.")
    return client.run(str(folder.owner_mail), argv)
