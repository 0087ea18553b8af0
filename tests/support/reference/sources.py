"""What the parts of the reference share."""

import pkgutil
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path

import pluggy

from coral_plugin.plugins import hooks

ROOT = Path(__file__).parents[3]


def own_hooks() -> pluggy.HookRelay:
    """The hooks of the plugins that we ship, whatever else is installed."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    for home in project["entry-points"][hooks.GROUP].values():
        plugin = pkgutil.resolve_name(home)
        manager.register(plugin() if isinstance(plugin, type) else plugin)
    return manager.hook


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])
