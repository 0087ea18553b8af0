"""Finds plugins, and what they offer."""

import functools
import importlib.util
import pkgutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pluggy

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line, suggestion
from coral_plugin.plugins import hooks

if TYPE_CHECKING:
    from coral_plugin.config.settings import Settings
    from coral_plugin.core.commands import Command
    from coral_plugin.runtimes.base import Runtime

T = TypeVar("T")


class Plugins:
    """Every installed plugin may offer things. Only those in `chosen` may change how a run searches."""

    def __init__(self, chosen: Sequence[str] = ()) -> None:
        self._manager = pluggy.PluginManager(hooks.GROUP)
        self._manager.add_hookspecs(hooks)
        self._offers: dict[str, dict[str, Any]] = {}
        installed = {point.name: point.load for point in entry_points(group=hooks.GROUP)}
        chosen = list(dict.fromkeys(chosen))
        # pluggy asks the last registered first, so ours go first and the chosen last.
        others = sorted(installed.keys() - set(chosen), key=lambda name: not name.startswith("coral"))
        for name in [*others, *chosen]:
            self._register(
                name, _file_loader(name) if name.endswith(".py") else pick(installed, name, "plugin")
            )
        self._unchosen = [self._manager.get_plugin(name) for name in others]

    def _register(self, name: str, load: Any) -> None:
        try:
            plugin = load()
            self._manager.register(plugin() if isinstance(plugin, type) else plugin, name)
        except Exception as error:
            cause = one_line(f"{type(error).__name__}: {error}", 300)
            raise UserError(f"The plugin '{name}' failed to load ({cause}). Mend or uninstall it.") from error

    def ask_chosen(self, hook: str, **arguments: Any) -> Any:
        return self._manager.subset_hook_caller(hook, self._unchosen)(**arguments)

    def ask_all(self, hook: str, **arguments: Any) -> Any:
        return getattr(self._manager.hook, hook)(**arguments)

    def _offered(self, hook: str) -> dict[str, Any]:
        """Asked once, so that a runtime keeps what it learns of a model for the whole run."""
        if hook not in self._offers:
            offered = reversed(self.ask_all(hook))
            self._offers[hook] = {offer.name: offer for offers in offered for offer in offers}
        return self._offers[hook]

    def strategies(self) -> dict[str, Any]:
        return self._offered("coral_strategies")

    def runtimes(self) -> "dict[str, Runtime]":
        return self._offered("coral_runtimes")

    def tasks(self) -> dict[str, Path]:
        return self._offered("coral_tasks")

    def verifiers(self) -> dict[str, Any]:
        return self._offered("coral_verifiers")

    def commands(self, name: str | None = None) -> "dict[str, Command]":
        """All of them, or at least the one of that name."""
        offered = reversed(self.ask_all("coral_commands", name=name))
        return {command.name: command for commands in offered for command in commands}

    def operators(self, hook: str) -> list[str]:
        """The chosen plugins that take `retrieve` or `update` from the agents."""
        implementations = self._manager.subset_hook_caller(hook, self._unchosen).get_hookimpls()
        return [each.plugin_name for each in implementations if each.plugin_name != "coral"]

    def followers(self) -> dict[str, Any]:
        """Each chosen plugin's `follow`, by the plugin's name, so that one's failure spares the others."""
        implementations = self._manager.subset_hook_caller("follow", self._unchosen).get_hookimpls()
        return {each.plugin_name: each.function for each in implementations}

    @functools.cached_property
    def settings_type(self) -> "type[Settings]":
        """Our settings, with each plugin's section."""
        from pydantic import ValidationError, create_model

        from coral_plugin.config.settings import Settings

        offered = reversed(self.ask_all("coral_settings"))
        sections = {name: kind for offer in offered for name, kind in offer.items()}
        fields: dict[str, Any] = {}
        for name, kind in sorted(sections.items()):
            if hasattr(Settings, name) or name in Settings.model_fields or not name.isidentifier():
                raise UserError(
                    f"A plugin calls its settings '{one_line(name)}', which cannot be used. Rename them."
                )
            try:
                fields[name] = (kind, kind())
            except ValidationError as error:
                raise UserError(f"The plugin settings '{name}' need a default for every field.") from error
        return create_model("Settings", __base__=Settings, **fields)


def commands_at(homes: Mapping[str, str], name: str | None) -> "list[Command]":
    """For a `coral_commands` hook. `homes` has `module:NAME` for each command, and only those wanted are imported."""
    return [pkgutil.resolve_name(home) for known, home in homes.items() if name in (None, known)]


def offline_note(runtimes: Iterable[str]) -> str:
    """What to tell the user of a team that has no model at all, and otherwise nothing."""
    installed = _installed().runtimes()
    notes = {installed[name].offline if name in installed else "" for name in runtimes}
    return "" if "" in notes else " ".join(sorted(notes))


@functools.cache
def _installed() -> Plugins:
    return Plugins()


def pick(offered: dict[str, T], name: str, kind: str) -> T:
    """Names match whatever their case, and whether they are typed with `-` or `_`."""
    for known, offer in offered.items():
        if known.lower().replace("_", "-") == name.strip().lower().replace("_", "-"):
            return offer
    raise UserError(f"There is no {kind} '{one_line(name)}'. {suggestion(name, sorted(offered))}")


def _file_loader(name: str) -> Any:
    if not Path(name).is_file():
        raise UserError(f"The plugin file {name} does not exist.")

    def load() -> Any:
        spec = importlib.util.spec_from_file_location(f"openevolve_plugin_{Path(name).stem}", name)
        assert spec is not None and spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load
