"""Offers `coral explain`."""

from coral_plugin.core.commands import Command
from coral_plugin.plugins.hooks import hookimpl
from coral_plugin.plugins.registry import commands_at

_COMMANDS = {"explain": "coral_plugin.explain.command:COMMAND"}


@hookimpl
def coral_commands(name: str | None) -> list[Command]:
    return commands_at(_COMMANDS, name)
