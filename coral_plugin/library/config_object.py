"""Writes OpenEvolve's `Config` object as a config file would have it: only what was set, and no key."""

import dataclasses
import math
import os
from pathlib import Path
from typing import Any

from coral_plugin.config.endpoint import VARIABLE
from coral_plugin.config.relative_paths import anchored
from coral_plugin.config.yaml_file import read_yaml
from coral_plugin.core.errors import UserError
from coral_plugin.evolve.config_file import checked_keys, read_config
from coral_plugin.evolve.config_keys import MODEL_LISTS
from coral_plugin.library.arguments import as_plain

_SHORTHANDS = ("primary_model", "primary_model_weight", "secondary_model", "secondary_model_weight")


def is_path(config: object) -> bool:
    return isinstance(config, str | os.PathLike)


def has_description(config: Any) -> bool:
    if is_path(config):
        return bool(read_config(os.fspath(config)).description())
    prompt = as_written(config).get("prompt") or {}
    return bool(prompt.get("system_message") or prompt.get("template_dir"))


def as_written(config: Any) -> dict[str, Any]:
    """With its paths in full, since the file will lie elsewhere."""
    if is_path(config):
        file = Path(config).expanduser().resolve()
        read_config(str(file))
        return _anchored(read_yaml(file, last_key_wins=True), file.parent)
    written = (
        as_plain("config", config or {}) if config is None or isinstance(config, dict) else _set_in(config)
    )
    checked_keys(written, "config")
    return _anchored(written, Path.cwd())


def _set_in(config: Any) -> dict[str, Any]:
    from openevolve.config import Config

    if not isinstance(config, Config):
        raise UserError(f"config must be a path, a dict or OpenEvolve's Config, not {type(config).__name__}.")
    written = _changed(config, Config())
    _tidy_models(written.get("llm", {}), config)
    database = written.get("database", {})
    if database.get("random_seed") == config.random_seed:
        database.pop("random_seed", None)  # OpenEvolve's loader copied it there.
    return written


def _changed(section: Any, default: Any) -> dict[str, Any]:
    fields = dataclasses.fields(section)
    # An attribute that is no field gets the notice of an unknown key. Its value is left out, as it may be a secret.
    written: dict[str, Any] = dict.fromkeys(
        sorted(vars(section).keys() - {field.name for field in fields}), True
    )
    for field in fields:
        value, usual = getattr(section, field.name), getattr(default, field.name)
        if field.name in ("init_client", "novelty_llm") and value is not None:
            raise UserError(
                f"The config's {field.name} is a Python object, which agents cannot use. Reach the model by "
                "its api_base, or write a runtime (docs/plugins.md)."
            )
        if field.name in MODEL_LISTS:
            value = [_changed(model, type(model)()) for model in value]
        elif dataclasses.is_dataclass(value):
            value, usual = _changed(value, usual), {}
        value = as_plain(f"The config's {field.name}", value)
        # Only OpenEvolve's loader checks types, so a Config may hold `3.5 * size` for a count.
        if field.type in (int, int | None) and isinstance(value, float) and math.isfinite(value):
            value = math.ceil(value)
        if value != usual:
            written[field.name] = value
    return written


def _tidy_models(llm: dict[str, Any], config: Any) -> None:
    """A Config has copied its shared values into each model, and its shorthands into the list."""
    if llm.get("models"):
        for name in _SHORTHANDS:
            llm.pop(name, None)
    if llm.get("evaluator_models") == llm.get("models"):
        llm.pop("evaluator_models", None)
    for model in (model for name in MODEL_LISTS for model in llm.get(name, [])):
        for key, value in list(model.items()):
            is_copied = key != "name" and key != "weight" and value == getattr(config.llm, key, None)
            if is_copied or (key == "system_message" and value == config.prompt.system_message):
                del model[key]


def _anchored(written: dict[str, Any], folder: Path) -> dict[str, Any]:
    prompt, database = written.get("prompt"), written.get("database")
    if isinstance(prompt, dict) and prompt.get("template_dir"):
        prompt["template_dir"] = str(folder / prompt["template_dir"])
    if isinstance(database, dict) and (programs := database.get("island_initial_programs")):
        database["island_initial_programs"] = [path and str(folder / path) for path in programs]
    if isinstance(written.get("coral"), dict):
        written["coral"] = anchored(written["coral"], folder)
    return written


def keys_to_variables(written: dict[str, Any]) -> dict[str, str]:
    """Puts `${NAME}` in each key's place, and returns those variables. One that already holds the key is used."""
    llm = written.get("llm") or {}
    variables: dict[str, str] = {}
    for holder in (llm, *(model for name in MODEL_LISTS for model in llm.get(name) or [])):
        key = holder.get("api_key")
        if key and isinstance(key, str) and not VARIABLE.fullmatch(key):
            holding = (
                name
                for name, value in (variables | dict(os.environ)).items()
                if value == key and "KEY" in name
            )
            name = next(holding, f"OPENEVOLVE_API_KEY_{len(variables) + 1}")
            variables[name], holder["api_key"] = key, f"${{{name}}}"
    return variables
