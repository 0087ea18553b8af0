"""The hooks. A plugin is a module or a class in the entry-point group `openevolve`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from coral_plugin.config.section import Section
    from coral_plugin.core.commands import Command
    from coral_plugin.core.records import Attempt
    from coral_plugin.plugins.follower import Follower
    from coral_plugin.plugins.operators import Retrieval, SearchView, Update
    from coral_plugin.runtimes.base import Runtime
    from coral_plugin.store.run import StoredRun

GROUP = "openevolve"
hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec(firstresult=True)
def openevolve_run(argv: list[str]) -> int | None:
    """Take over `openevolve run` and return its exit status. Asked only of plugins named by `--plugin`."""


@hookspec(firstresult=True)
def openevolve_command(name: str, argv: list[str]) -> int | None:
    """Run `openevolve NAME ...` if that command is ours, and return its exit status."""


@hookspec(firstresult=True)
def retrieve(view: "SearchView") -> "Retrieval | None":
    """Choose what an agent works on next: when it starts, and after each of its evaluations.

    Like `update`, it is asked only of plugins named by `--plugin`, last named first. None passes.
    """


@hookspec(firstresult=True)
def update(view: "SearchView", attempt: "Attempt") -> "Update | None":
    """Decide what becomes of an attempt that has just been graded."""


@hookspec
def follow(run: "StoredRun") -> "Follower | None":
    """Follow a run as it starts or resumes. Asked only of plugins named by `--plugin`, on the follower's own thread."""


@hookspec
def coral_strategies() -> Iterable[type[Any]] | None:
    """Subclasses of Strategy, for `--strategy`."""


@hookspec
def coral_runtimes() -> "Iterable[Runtime] | None":
    """Runtimes, for `--runtime`."""


@hookspec
def coral_tasks() -> Iterable[Path] | None:
    """Task folders, which `--task` then knows by their names."""


@hookspec
def coral_verifiers() -> Iterable[type[Any]] | None:
    """Subclasses of Verifier, for `board.verifier`."""


@hookspec
def coral_commands(name: str | None) -> "Iterable[Command] | None":
    """More `coral` commands for people. A plugin may take `name`, and then load only the one that is wanted."""


@hookspec
def coral_settings() -> "Mapping[str, type[Section]] | None":
    """The plugin's own sections of `coral:`, by name. Every field needs a default."""
