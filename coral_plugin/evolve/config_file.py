"""Reads an OpenEvolve config: with its own loader for its keys, and ours for the rest."""

import copy
import os
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from coral_plugin.config.endpoint import VARIABLE
from coral_plugin.config.relative_paths import anchored
from coral_plugin.config.yaml_file import read_yaml
from coral_plugin.core.errors import UserError
from coral_plugin.core.models import Model
from coral_plugin.core.text import one_line
from coral_plugin.evolve.templates import is_name, template, template_folder

_CAN_BE_OFF = {
    "temperature": "temperature",
    "top_p": "top_p",
    "max_tokens": "max_tokens",
    "random_seed": "seed",
}
"""The config's keys that null turns off, and the parameters that they stand for."""
_SHARED_MODEL_KEYS = (
    *("provider", "api_base", "api_key", "temperature", "top_p", "max_tokens"),
    *("timeout", "reasoning_effort", "max_budget_usd"),
)
_POPULATION_KEYS = (
    *("population_size", "archive_size", "num_islands", "feature_dimensions", "feature_bins"),
    *(
        "elite_selection_ratio",
        "exploration_ratio",
        "exploitation_ratio",
        "migration_interval",
        "migration_rate",
    ),
)


@dataclass(frozen=True)
class ModelFlags:
    api_base: str | None = None
    primary_model: str | None = None
    secondary_model: str | None = None


@dataclass(frozen=True)
class ConfigFile:
    """The keys as written, so that a default of OpenEvolve's is never taken for the user's choice."""

    path: Path | None = None
    written: dict[str, Any] = field(default_factory=dict)
    turned_off: dict[str | None, frozenset[str]] = field(default_factory=dict)
    """The parameters that are set to null for each model by name, and under None for all."""

    def section(self, name: str) -> dict[str, Any]:
        section = self.written.get(name) or {}
        if not isinstance(section, dict):
            raise UserError(f"{self.path}: '{name}' should be a section of `key: value` lines.")
        return section

    def population(self) -> dict[str, Any]:
        return {key: value for key, value in self.section("database").items() if key in _POPULATION_KEYS}

    def their_keys(self) -> dict[str, Any]:
        """All but our own section, however it is spelt."""
        return {key: value for key, value in self.written.items() if not _resembles_coral(key)}

    def warnings(self) -> list[str]:
        found = [
            f"{self.path}: the section '{key}' is not read. Did you mean 'coral'?"
            for key in self.written
            if key != "coral" and _resembles_coral(key)
        ]
        given = self.section("prompt").get("template_dir")
        if given and not self.templates() and not self.missing_description():
            found.append(f"{self.path}: prompt.template_dir names {given}, which is not a folder.")
        return found

    def templates(self) -> Path | None:
        return template_folder(self.path, self.section("prompt").get("template_dir"))

    def description(self) -> str:
        """The task's description is the system message, which may name a template."""
        message = self._system_message()
        if (text := template(self.templates(), message)) is not None:
            return text
        return "" if message == "system_message" or self.missing_description() else message

    def missing_description(self) -> str:
        """Empty, unless the task is described in a template that cannot be found."""
        given, folder = self.section("prompt").get("template_dir"), self.templates()
        message = self._system_message()
        if not is_name(message) or template(folder, message) is not None:
            return ""
        if given and not folder:
            return (
                f"{self.path}: prompt.template_dir names {given}, which is not a folder beside the config, so the "
                f"task's description in the template '{message}' cannot be read. Mend the path."
            )
        if message == "system_message" or not (given or "_" in message):
            return ""
        return (
            f"{self.path}: prompt.system_message names the template '{message}', and there is no {message}.txt in "
            f"{folder or 'a prompt.template_dir'}. Add it, or write the task's description there."
        )

    def _system_message(self) -> str:
        return str(self.section("prompt").get("system_message", "system_message")).strip()

    def further_programs(self) -> list[str]:
        listed = self.section("database").get("island_initial_programs", [])
        home = self.path.parent if self.path else Path()
        return list(dict.fromkeys(str(home / Path(path).expanduser()) for path in listed if path))

    def is_manual(self) -> bool:
        llm = self.section("llm")
        return any(holder.get("manual_mode") for holder in (llm, *llm.get("models", [])))

    def models(self, flags: ModelFlags) -> tuple[Model, list[Model]]:
        """The `llm:` section's shared settings, and the models that it names, as OpenEvolve resolves them."""
        llm = self.section("llm") | {key: value for key, value in vars(flags).items() if value}
        listed = [] if flags.primary_model or flags.secondary_model else list(llm.get("models", []))
        for rank, weight in (("primary", 1.0), ("secondary", 0.2)):
            if llm.get(f"{rank}_model"):
                listed.append(
                    {"name": llm[f"{rank}_model"], "weight": llm.get(f"{rank}_model_weight", weight)}
                )
        return self._model(llm, {}), self._listed(llm, listed, flags)

    def evaluator_models(self, flags: ModelFlags) -> list[Model]:
        """Those that are named apart from the agents'. As in OpenEvolve, a flag that names a model replaces them."""
        llm = self.section("llm")
        listed = [] if flags.primary_model or flags.secondary_model else llm.get("evaluator_models", [])
        return self._listed(llm, listed, flags)

    def _listed(self, llm: dict[str, Any], listed: list[dict[str, Any]], flags: ModelFlags) -> list[Model]:
        forced = {"api_base": flags.api_base} if flags.api_base else {}
        models = [
            self._model(llm, entry | forced)
            for entry in listed
            if entry.get("name") and entry.get("weight", 1) > 0
        ]
        return sorted(models, key=lambda model: -model.weight)

    def _model(self, llm: dict[str, Any], entry: dict[str, Any]) -> Model:
        name, shared_off = entry.get("name"), self.turned_off.get(None, frozenset())
        own = {_CAN_BE_OFF[key] for key in entry if key in _CAN_BE_OFF}
        turned_off = self.turned_off.get(name, frozenset()) | (shared_off - own)
        values: dict[str, Any] = {
            key: entry.get(key, llm.get(key)) for key in _SHARED_MODEL_KEYS if key not in turned_off
        }
        if variable := VARIABLE.fullmatch(values["api_key"] or ""):
            values |= {"key_variable": variable[1], "api_key": os.environ.get(variable[1])}
        values["is_manual"] = bool(entry.get("manual_mode", llm.get("manual_mode")))
        return Model(name=name, weight=entry.get("weight", 1.0), turned_off=turned_off, **values)


def _resembles_coral(key: object) -> bool:
    return bool(get_close_matches(str(key).lower(), ["coral"], cutoff=0.75))


def read_config(path: str | None) -> ConfigFile:
    if path is None:
        return ConfigFile()
    file = Path(path).expanduser().resolve()
    written = read_yaml(file, last_key_wins=True)
    theirs = checked_keys(written, str(file))
    ours = written.get("coral")
    coral = anchored(ours, file.parent) if isinstance(ours, dict) else ours
    return ConfigFile(file, theirs | {"coral": coral}, _turned_off(written))


def checked_keys(written: dict[str, Any], source: str) -> dict[str, Any]:
    """OpenEvolve's keys that have a value. Raises where its loader would."""
    theirs: dict[str, Any] = _without_empty({key: value for key, value in written.items() if key != "coral"})
    for name in ("llm", "prompt", "database", "evaluator"):
        if not isinstance(theirs.get(name, {}), dict):
            raise UserError(f"{source}: '{name}' should be a section of `key: value` lines.")
    if theirs:
        _check_as_openevolve_does(theirs, source)
    return theirs


def _turned_off(written: dict[str, Any]) -> dict[str | None, frozenset[str]]:
    def nulls(section: dict[str, Any]) -> frozenset[str]:
        return frozenset(name for key, name in _CAN_BE_OFF.items() if section.get(key, "") is None)

    llm = written.get("llm") or {}
    by_model = {entry.get("name"): nulls(entry) for entry in llm.get("models") or []}
    return by_model | {None: nulls({"random_seed": written.get("random_seed", "")} | llm)}


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty(inner) for key, inner in value.items() if inner is not None}
    return [_without_empty(inner) for inner in value] if isinstance(value, list) else value


def _check_as_openevolve_does(written: dict[str, Any], source: str) -> None:
    from openevolve.config import Config

    trial = copy.deepcopy(written)
    try:
        # It refuses a key variable that is unset, even where no model is needed.
        llm = trial.get("llm", {})
        for holder in (llm, *llm.get("models", []), *llm.get("evaluator_models", [])):
            if "api_key" in holder and isinstance(holder["api_key"], str):
                del holder["api_key"]
        Config.from_dict(trial)
    except Exception as error:
        raise UserError(f"{source}: {one_line(str(error), 300)}") from error
