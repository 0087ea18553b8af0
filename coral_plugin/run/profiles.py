"""Decides each agent's runtime and model."""

import os
from dataclasses import replace
from typing import Any

from coral_plugin.config.agent_settings import MAX_AGENTS, Member
from coral_plugin.config.endpoint import EndpointSettings
from coral_plugin.config.settings import Settings
from coral_plugin.core.errors import UserError
from coral_plugin.core.models import Model, Profile
from coral_plugin.evolve.config_file import ConfigFile, ModelFlags
from coral_plugin.plugins.registry import Plugins, pick
from coral_plugin.runtimes.tuner import TunerRuntime

OPENAI_CLIENTS = ("api", "opencode")
_RUNTIME_OF_PROVIDER = {
    None: "api",
    "openai": "api",
    "claude_code": "claude-code",
    "codex_app_server": "codex",
    "codex": "codex",
}


def choose_profiles(
    settings: Settings, config: ConfigFile, flags: ModelFlags, plugins: Plugins
) -> tuple[Profile, ...]:
    """One for each seat. The config's models share the seats in proportion to their weights."""
    members = [member for member in settings.team for _ in range(member.count)] or [
        Member()
    ] * settings.agents
    if len(members) > MAX_AGENTS:
        raise UserError(f"The team has {len(members)} agents, and the limit is {MAX_AGENTS}.")
    shared, models = config.models(flags)
    seats = dict.fromkeys(models, 0)
    profiles = []
    for member in members:
        name = member.model or settings.model
        if name:
            model = next((known for known in models if known.name == name), replace(shared, name=name))
        elif models:
            model = max(seats, key=lambda known: known.weight / (2 * seats[known] + 1))
            seats[model] += 1
        else:
            model = shared
        profiles.append(profile_of(member, settings, config, model, bool(name), flags, plugins))
    return tuple(profiles)


def profile_of(
    member: Member,
    settings: Settings,
    config: ConfigFile,
    model: Model,
    named: bool,
    flags: ModelFlags,
    plugins: Plugins,
) -> Profile:
    """`named` says that the user chose this model by name, whatever runtime it is for."""
    profile = _profile(member, settings, model, named, flags, plugins)
    if profile.runtime not in OPENAI_CLIENTS:
        return profile
    if member.endpoint:
        return _speaking(profile, member.endpoint, _written_for(member, config))
    # Headers may hold keys, so the run's do not go to a member's own address.
    has_own_address = profile.model.api_base != model.api_base and bool(member.api_base)
    return profile if has_own_address else _speaking(profile, settings.endpoint, config.section("coral"))


def _speaking(profile: Profile, endpoint: EndpointSettings, written: dict[str, Any]) -> Profile:
    headers = endpoint.headers_to_send((written.get("endpoint") or {}).get("headers") or {})
    model = replace(
        profile.model, protocol=endpoint.protocol, extra_body=endpoint.extra_body, headers=headers
    )
    return replace(profile, model=model)


def _written_for(member: Member, config: ConfigFile) -> dict[str, Any]:
    """The entry of the config's `team` that a stored member came from."""
    for entry in config.section("coral").get("team") or []:
        if (entry.get("api_base"), entry.get("model")) == (member.api_base, member.model):
            return dict(entry)
    return {}


def _profile(
    member: Member, settings: Settings, model: Model, named: bool, flags: ModelFlags, plugins: Plugins
) -> Profile:
    command = member.agent_command or settings.agent_command
    configured = _RUNTIME_OF_PROVIDER.get(model.provider)
    name = member.runtime or settings.runtime or ("command" if command else None)
    if name is None and model.is_manual:
        name = "external"
    if name is None and (model.name or configured not in ("api", None)):
        if configured is None:
            raise UserError(
                f"llm.provider '{model.provider}' has no agent runtime. Choose one with --runtime."
            )
        name = configured
    runtime = pick(plugins.runtimes(), name or TunerRuntime.name, "runtime")
    if runtime.uses_model and model.is_manual:
        raise UserError(
            f"llm.manual_mode asks for no calls to a model, and the {runtime.name} runtime would make them. "
            "Take one of the two out."
        )
    if not runtime.uses_model:
        model = Model()
    elif ("api" if runtime.name in OPENAI_CLIENTS else runtime.name) != configured:
        # The config's endpoint and key belong to another kind of client, and must not be sent to this one's.
        name = model.name if named else flags.primary_model
        model = Model(name=name, api_base=flags.api_base, max_budget_usd=model.max_budget_usd)
    elif runtime.name == "claude-code":
        # OpenEvolve's own provider ignores these too, so a config may keep them for its other models.
        model = replace(model, api_base=flags.api_base, api_key=None, key_variable=None)
    return Profile(runtime.name, _with_endpoint(model, member, runtime.name), member.persona, command)


def _with_endpoint(model: Model, member: Member, runtime: str) -> Model:
    if member.api_base and member.api_base != model.api_base:
        # A key goes only to the endpoint that it was given for. A local server needs none.
        model = replace(
            model,
            api_base=member.api_base,
            api_key="none" if runtime in OPENAI_CLIENTS else None,
            key_variable=None,
        )
    if member.api_key_env:
        return replace(model, key_variable=member.api_key_env, api_key=os.environ.get(member.api_key_env))
    if runtime not in OPENAI_CLIENTS:
        return model
    key = model.api_key if model.api_key or model.key_variable else os.environ.get("OPENAI_API_KEY")
    return replace(model, api_key=key, api_base=model.api_base or os.environ.get("OPENAI_API_BASE"))
