"""One request to the supervisor, and its answer."""

import base64
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from coral_plugin.core.commands import Command, HelpWanted, Parser, Reply
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.records import Agent
from coral_plugin.core.text import one_line, printable, suggestion, table
from coral_plugin.views.viewer import Viewer

if TYPE_CHECKING:
    from coral_plugin.supervisor.supervisor import Supervisor

_LOOKS = (
    "test",
    "log",
    "show",
    "diff",
    "notes",
    "skills",
    "checkout",
    "revert",
    "board",
    "direction",
    "tree",
)
"""Commands whose use the trajectory statistics count."""


class Call:
    def __init__(
        self,
        run: "Supervisor",
        sender: str | None,
        request: str,
        wait: float | None,
        send: Callable[[dict[str, Any]], None],
    ) -> None:
        self.run, self.sender, self.request = run, sender, request
        self.wait = wait
        """How long the sender's shell lets it wait, if it has a limit."""
        self.as_json = False
        self.answered = False
        self._send = send

    @property
    def agent(self) -> Agent:
        assert self.sender is not None
        return self.run.team.agent(self.sender)

    @property
    def viewer(self) -> Viewer:
        if self.sender is None:
            return Viewer(self.run.stored)
        return Viewer(self.run.stored, self.agent, self.run.strategy.access(self.agent))

    def answer(self, reply: Reply) -> None:
        """Only the first answer counts."""
        files = {path: base64.b64encode(content).decode() for path, content in reply.files.items()}
        self._finish(reply.output(self.as_json), "", reply.status, files)

    def refuse(self, error: CoralError) -> None:
        self._finish("", f"coral: {printable(str(error))}\n", error.exit_status, {})

    def _finish(self, stdout: str, stderr: str, status: int, files: dict[str, str]) -> None:
        if not self.answered:
            self.answered = True
            self._send({"stdout": stdout, "stderr": stderr, "status": status, "files": files})


class Dispatcher:
    def __init__(self) -> None:
        self._parsers: dict[Command, Parser] = {}

    def dispatch(self, call: Call, argv: list[str]) -> None:
        try:
            if reply := self._handle(call, argv):
                call.answer(reply)
        except HelpWanted as wanted:
            call.answer(Reply(str(wanted)))
        except CoralError as error:
            call.refuse(error)

    def _handle(self, call: Call, argv: list[str]) -> Reply | None:
        run = call.run
        commands = {
            command.name: command for command in run.strategy.commands(call.agent if call.sender else None)
        }
        if not argv or argv[0] in ("-h", "--help", "help"):
            listing = table([[f"  {command.name}", command.help] for command in commands.values()])
            return Reply(f"usage: coral COMMAND [--help] [--json]\n\n{listing}")
        name = argv[0]
        if name not in commands:
            hint = suggestion(name[:40], list(commands))
            raise UserError(f"'{one_line(name, 40)}' is not a command that you have in this run. {hint}")
        command = commands[name]
        if command not in self._parsers:
            self._parsers[command] = command.parser()
        options = self._parsers[command].parse_args(argv[1:])
        call.as_json = options.json
        reply = command.handle(call.viewer if command.kind == "view" else call, options)
        if call.sender and name in _LOOKS:
            words = [run.redact(one_line(word, 80)) for word in argv[1:6]]
            run.record.add_fact("command", call.sender, name=name, words=words)
        return reply
