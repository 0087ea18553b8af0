"""The reference of commands, from their parsers.

It reads argparse's actions, since the layout of `--help` changes with Python's version and the terminal's width.
"""

import argparse
import re
from collections.abc import Iterator
from unittest.mock import Mock, patch

from coral_plugin.board.strategy import BoardStrategy
from coral_plugin.cli.run_options import add_run_options
from coral_plugin.cli.user_commands import COMMANDS, built_in
from coral_plugin.core.commands import Command, Parser
from coral_shepherd import grammar
from coral_shepherd.actions import Actions
from coral_shepherd.ideas import Ideas
from support.agent_commands import AGENT_COMMANDS
from support.reference.sources import own_hooks, table

_ON_EVERY_COMMAND = ("--help", "--json", "--run")
_Row = tuple[str, str]


def run() -> str:
    return table(("Argument", "Meaning"), _run_rows())


def for_people() -> str:
    commands = _peoples_commands()
    links = [(f"[`coral {each.name}`](#coral-{each.name.replace(' ', '-')})", each.help) for each in commands]
    entries = [entry for each in commands for entry in _entries(each.parser(), each.help)]
    return "\n\n".join([table(("Command", "What it does"), links), *entries])


def for_agents() -> str:
    """A command is left out where the page already describes it with all its arguments."""
    common = [command for command in AGENT_COMMANDS if command.name != "claim"]
    with patch("coral_plugin.board.strategy.Labeller"):
        on_a_board = BoardStrategy(Mock(agent_commands=common)).commands(Mock())
    search_agents = [Ideas(Mock(), Mock(), Mock()).claim, Actions(*[Mock()] * 6).done]
    people = _peoples_commands()
    shared = {each.name for each in (*common, *on_a_board) if _is_described(each, people)}
    links = ", ".join(f"[`{name}`](#coral-{name})" for name in sorted(shared))
    entries, described = [f"Agents share these commands with people: {links}."], people
    for where, commands in (("", common), (" on a board", on_a_board), (" under a Shepherd", search_agents)):
        for command in commands:
            if not _is_described(command, described):
                described.append(command)
                heading_end = " for agents" if command.name in COMMANDS else where
                entries += _entries(command.parser(), command.help, heading_end)
    return "\n\n".join(entries)


def _is_described(command: Command, described: list[Command]) -> bool:
    rows = set(_rows(command.parser()))
    return any(rows <= set(_rows(each.parser())) for each in described if each.name == command.name)


def _peoples_commands() -> list[Command]:
    offered = [command for commands in own_hooks().coral_commands(name=None) for command in commands]
    return sorted([*map(built_in, COMMANDS), *offered], key=lambda command: command.name)


def _run_rows() -> list[_Row]:
    parser = Parser()
    add_run_options(parser)
    return _rows(parser)


def _entries(parser: argparse.ArgumentParser, about: str, where: str = "") -> Iterator[str]:
    """A command's section, and then those of its subcommands."""
    subcommands = list(_subcommands(parser))
    yield f"### `{parser.prog}`{where}"
    yield _markdown(about if subcommands else f"{about} {parser.epilog or ''}".strip())
    if subcommands:
        for inner, inner_about in subcommands:
            yield from _entries(inner, inner_about)
        return
    rows = _rows(parser)
    # `resume` and `compare` share most of their options with a run.
    if len(shared := [row for row in rows if row in _run_rows()]) > 5:
        rows = [row for row in rows if row not in shared]
        names = [re.match(r"`([^ `]+)", spelling)[1] for spelling, _ in shared]
        rows.append((", ".join(f"`{name}`" for name in names), "as for [`openevolve run`](#openevolve-run)"))
    if rows:
        yield table(("Argument", "Meaning"), rows)


def _subcommands(parser: argparse.ArgumentParser) -> Iterator[tuple[argparse.ArgumentParser, str]]:
    if parser.prog == "coral shepherd":
        for name, (about, options) in grammar._SUBCOMMANDS.items():
            yield Command(f"shepherd {name}", about, "local", print, options).parser(), about
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                inner = action.choices[choice.dest]
                inner.prog = f"{parser.prog} {choice.dest}"
                yield inner, inner.description or choice.help or ""


def _rows(parser: argparse.ArgumentParser) -> list[_Row]:
    actions = [
        action
        for action in parser._actions
        if action.help != argparse.SUPPRESS and not set(action.option_strings) & set(_ON_EVERY_COMMAND)
    ]
    actions.sort(key=lambda action: bool(action.option_strings))
    return [(_spelling(action), _meaning(action)) for action in actions]


def _spelling(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    value = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(action.nargs, value)
    flags = sorted(action.option_strings, key=lambda flag: not flag.startswith("--")) or [""]
    return ", ".join(f"`{each.strip()}`" for each in (f"{flags[0]} {value}", *flags[1:]))


def _meaning(action: argparse.Action) -> str:
    text = _markdown((action.help or "").replace("%%", "%"))
    is_required = action.required and action.option_strings
    is_repeated = isinstance(action, argparse._AppendAction) and not action.nargs and "repeated" not in text
    return text + ("; required" if is_required else "") + ("; it may be repeated" if is_repeated else "")


def _markdown(text: str) -> str:
    """Flags and quoted patterns become code, which keeps Markdown from reading their dashes and backslashes."""
    code_or_bare = r"`[^`]*`|(?<![\w-])(--[a-z][\w-]*|'[^']*\\[^']*')"
    return re.sub(code_or_bare, lambda found: f"`{found[1]}`" if found[1] else found[0], text)
