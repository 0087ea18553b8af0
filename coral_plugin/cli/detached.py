"""The process that `in_background` starts: `python -m coral_plugin.cli.detached PIPE run|resume OPTIONS`."""

import contextlib
import json
import os
import sqlite3
import sys

from coral_plugin.cli.progress import PlainLines
from coral_plugin.cli.run import RESUME
from coral_plugin.cli.run_options import add_run_options, overrides_from, request_from
from coral_plugin.core.commands import Parser
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.plugins.run import Ending
from coral_plugin.run import launch
from coral_plugin.store.layout import find_run
from coral_plugin.supervisor.faults import describe_fault


class _Herald(PlainLines):
    """Tells whoever started us, once, how the start went."""

    def __init__(self, pipe: int) -> None:
        super().__init__(sys.stdout)
        self._pipe: int | None = pipe
        self._is_ending = False
        os.set_inheritable(pipe, False)

    def ending(self) -> None:
        self._is_ending = True

    def tick(self) -> None:
        # The first tick comes when the strategy has started and the limits have been checked.
        if self._pipe is not None and not self._is_ending:
            with (self._run.folder.private / "output.log").open("ab") as log:
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(log.fileno(), stream.fileno())
            self.announce(folder=str(self._run.folder.path))

    def announce(self, **outcome: object) -> None:
        if self._pipe is not None:
            pipe, self._pipe = self._pipe, None
            with contextlib.suppress(BrokenPipeError), open(pipe, "w") as news:
                print(json.dumps(outcome), file=news)


def _supervise(action: str, argv: list[str], herald: _Herald) -> Ending:
    if action == "resume":
        options = RESUME.parse(argv)
        overrides = overrides_from(options)
        return launch.resume(
            find_run(options.run), herald, overrides, more=options.more, said=options.instruction
        )
    parser = Parser(prog="openevolve run --plugin coral")
    add_run_options(parser)
    return launch.start(request_from(parser.parse_intermixed_args(argv)), herald)[0]


def main() -> None:
    pipe, action, *argv = sys.argv[1:]
    herald = _Herald(int(pipe))
    try:
        ending = _supervise(action, argv, herald)
        herald.told(f"The run {ending.state}: {ending.reason}.")
        herald.announce(error="It ended at once, so there is nothing to command.")
    except CoralError as error:
        herald.announce(error=str(error), status=error.exit_status)
    except OSError as error:
        herald.announce(error=str(error), status=UserError.exit_status if error.filename else None)
    except sqlite3.OperationalError as error:
        herald.announce(error=describe_fault(error))


if __name__ == "__main__":
    main()
