"""The `openevolve` command: stock OpenEvolve, and a host for plugins."""

import sys

from coral_plugin import client
from coral_plugin.cli.last_resort import plainly
from coral_plugin.cli.user_commands import reporting
from coral_plugin.core.commands import HelpWanted, Parser
from coral_plugin.core.errors import UserError
from coral_plugin.plugins.registry import Plugins

_USAGE = """\
usage: openevolve run PROGRAM EVALUATOR [OPTIONS]                 stock OpenEvolve
       openevolve run PROGRAM EVALUATOR --plugin coral [OPTIONS]  autonomous agents
       openevolve run --plugin coral --task NAME [OPTIONS]        the same, on a task
       openevolve coral COMMAND                                   the `coral` command

`openevolve run --plugin coral --help` lists the options.
"""


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    client.fill_closed_streams()
    return plainly("openevolve", lambda: reporting("openevolve", lambda: _main(words)))


def _main(argv: list[str]) -> int:
    if not argv or argv[0] in ("-h", "--help"):
        raise HelpWanted(_USAGE)
    name, rest = argv[0], argv[1:]
    if name == "run":
        return _run(rest)
    command, rest = ("coral", argv) if name == "--version" else (name, rest)
    status: int | None = Plugins().ask_all("openevolve_command", name=command, argv=rest)
    if status is None:
        raise UserError(f"There is no command '{name}'. Use `openevolve run` or `openevolve coral`.")
    return status


def _run(argv: list[str]) -> int:
    parser = Parser(prog="openevolve run", add_help=False, allow_abbrev=False)
    parser.add_argument("--plugin", action="append", default=[])
    chosen = parser.parse_known_args(argv)[0].plugin
    if not chosen:
        from openevolve.cli import main as stock

        sys.argv = ["openevolve run", *argv]
        return int(stock())
    status: int | None = Plugins(chosen).ask_chosen("openevolve_run", argv=argv)
    if status is None:
        raise UserError(f"The plugin '{chosen[0]}' does not run a search by itself. Add --plugin coral.")
    return status
