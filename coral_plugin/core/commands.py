"""What a `coral` command is, whoever runs it."""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import printable

ATTEMPT_HELP = "an id or its start, its number, seed or best"


@dataclass(frozen=True)
class Reply:
    text: str = ""
    data: Any = None
    """What `--json` prints instead of the text."""
    status: int = 0
    files: dict[str, bytes] = field(default_factory=dict)
    """For the caller to save, with its own rights, under the paths that it gave."""

    def output(self, as_json: bool) -> str:
        if as_json and self.data is not None:
            return json.dumps(self.data, indent=2, allow_nan=False) + "\n"
        return printable(self.text).rstrip("\n") + "\n" if self.text else ""


class HelpWanted(Exception):
    """Carries the text of `--help`."""


class Parser(argparse.ArgumentParser):
    """Raises where argparse would print and exit, since the supervisor parses agents' commands too."""

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")

    def print_help(self, file: Any = None) -> None:
        raise HelpWanted(self.format_help())


@dataclass(frozen=True)
class Command:
    """`handle` gets the parsed options, after a first argument that depends on `kind`:

    - `view`: a Viewer. It only reads, and works on a live or a finished run.
    - `action`: a Call. It runs in the supervisor, and may return None and answer the call later.
    - `local`: none. It runs in a person's own process.
    """

    name: str
    help: str
    kind: Literal["view", "action", "local"]
    handle: Callable[..., Reply | None]
    options: Callable[[argparse.ArgumentParser], Any] | None = None
    takes_run: bool = True

    def parser(self) -> Parser:
        parser = Parser(prog=f"coral {self.name}", description=self.help)
        if self.options:
            self.options(parser)
        if self.takes_run:
            parser.add_argument(
                "--run", metavar="FOLDER", help="the run folder (default: the one found here)"
            )
        parser.add_argument("--json", action="store_true", help="print JSON")
        return parser

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        return self.parser().parse_args(argv)


def whole_number(text: str) -> int:
    """An argparse type for counts, which SQLite holds in 64 bits."""
    if not text.isascii() or not text.isdigit() or len(text) > 15:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)
