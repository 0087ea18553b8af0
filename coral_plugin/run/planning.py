"""From what the user typed and wrote to a checked plan. Nothing is written here."""

import os
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from coral_plugin.config.endpoint import secret_headers
from coral_plugin.config.section import checked
from coral_plugin.config.settings import Settings, checked_without_plugins
from coral_plugin.config.yaml_file import merged
from coral_plugin.core.errors import UserError
from coral_plugin.core.heartbeats import DEFAULTS
from coral_plugin.core.models import Profile
from coral_plugin.core.records import Tree
from coral_plugin.core.task import Task
from coral_plugin.core.text import one_line
from coral_plugin.evolve import early_stopping
from coral_plugin.evolve.config_file import ConfigFile, ModelFlags, read_config
from coral_plugin.grading.pool import default_size
from coral_plugin.judge.choosing import check_choice_is_users, check_consent, check_judges, with_judges
from coral_plugin.judge.forms import form_for
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.registry import Plugins, pick
from coral_plugin.run.profiles import choose_profiles
from coral_plugin.sandbox import landlock, ulimits
from coral_plugin.sandbox.environment import logins
from coral_plugin.store.run import StoredRun
from coral_plugin.tasks.finding import openevolve_project, task_project
from coral_plugin.tasks.project import Project, copies_of
from coral_plugin.tasks.wanted_agents import with_agents_chosen

_KEPT_FROM_CONFIG = ("checkpoint_interval", "checkpoint_on_improvement", "language", *early_stopping.KEYS)
_FIXED_FOR_A_RUN = ("strategy", "seed", "data", "files")


@dataclass(frozen=True)
class Request:
    """The options of `openevolve run`."""

    program: str | None = None
    evaluator: str | None = None
    task: str | None = None
    config: str | None = None
    output: str | None = None
    checkpoint: str | None = None
    model_flags: ModelFlags = field(default_factory=ModelFlags)
    overrides: dict[str, Any] = field(default_factory=dict)
    """Settings from flags and `--set`."""
    log_level: str | None = None
    logger_prefix: str | None = None
    from_runs: Sequence[str] = ()
    hidden: Sequence[str] = ()
    """Paths to hide, beside those that the settings name."""
    stops_early: bool = True
    """Whether the config's early stopping applies."""


def read_request(request: Request) -> tuple[Project, ConfigFile, Settings, Plugins]:
    if bool(request.task) == bool(request.program) or bool(request.program) != bool(request.evaluator):
        raise UserError(
            "Give either PROGRAM and EVALUATOR, or --task NAME. `coral tasks` lists the built-in tasks."
        )
    config = read_config(request.config)
    theirs = {"iterations": config.written.get("max_iterations"), "seed": config.written.get("random_seed")}
    layers = [
        (str(config.path), "coral", merged(theirs, config.section("coral"))),
        ("The options", "", request.overrides),
    ]
    named = [name for layer in layers for name in checked_without_plugins(layer[2], *layer[:2]).plugins]
    names = list(dict.fromkeys(str(Path(name).resolve()) if name.endswith(".py") else name for name in named))
    plugins = Plugins(["coral", *names])
    for source, prefix, data in layers:
        checked(plugins.settings_type, data, source, prefix)
    if request.task:
        project = task_project(request.task, plugins)
    else:
        project = openevolve_project(request.program or "", request.evaluator or "", config)
    checked(plugins.settings_type, project.settings, f"{request.task}'s task.yaml", "coral")
    has_models = bool(config.models(request.model_flags)[1])
    project, chosen = with_agents_chosen(project, [layer[2] for layer in layers], has_models)
    settings = _combined([project.settings, *chosen, {"plugins": names}], plugins)
    check_choice_is_users(project.settings, [layer[2] for layer in layers], has_models)
    if request.hidden:
        copies = [copy for path in request.hidden for copy in copies_of(Path(path))]
        settings = settings.model_copy(update={"hide": list(dict.fromkeys([*settings.hide, *copies]))})
    if settings.seed is None:
        settings = settings.model_copy(update={"seed": random.randrange(1 << 31)})
    return project, config, settings, plugins


def _combined(layers: Sequence[dict[str, Any]], plugins: Plugins) -> Settings:
    data: dict[str, Any] = {}
    for layer in layers:
        layer = {key: value for key, value in layer.items() if value is not None}
        if ("agents" in layer or "runtime" in layer) and "team" not in layer and data.get("team"):
            data = data | {"team": _reshaped(data["team"], layer)}
        data = merged(data, layer)
    settings = checked(plugins.settings_type, data, "The settings")
    built_in = {heartbeat.name: heartbeat for heartbeat in DEFAULTS}
    for heartbeat in settings.heartbeats or []:
        if not heartbeat.prompt and heartbeat.name not in built_in:
            raise UserError(
                f"The heartbeat '{heartbeat.name}' needs a `prompt`. Only {', '.join(built_in)} have their own."
            )
    return settings


def _reshaped(team: list[dict[str, Any]], layer: dict[str, Any]) -> list[dict[str, Any]]:
    """`--agents` and `--runtime` win over a team from a file, so that `--runtime tuner` never spends money."""
    members = [member | {"count": 1} for member in team for _ in range(int(member.get("count") or 1))]
    members = [members[seat % len(members)] for seat in range(int(layer.get("agents", len(members))))]
    return [{"persona": member.get("persona")} for member in members] if "runtime" in layer else members


def plan_for(
    project: Project, config: ConfigFile, settings: Settings, plugins: Plugins, flags: ModelFlags
) -> Plan:
    theirs = {key: config.written[key] for key in _KEPT_FROM_CONFIG if key in config.written}
    theirs |= {
        "config": config.path and str(config.path),
        "flags": vars(flags),
        "database": config.population(),
    }
    return _plan(project.task_under(settings), settings, config, plugins, theirs)


def plan_to_resume(
    run: StoredRun, overrides: dict[str, Any], openevolve: dict[str, Any] | None = None
) -> Plan:
    """The stored task and settings. Only the models are read again from the config, since keys are not stored."""
    named = checked_without_plugins(overrides, "The options").plugins if "plugins" in overrides else None
    plugins = Plugins(["coral", *(run.settings["plugins"] if named is None else named)])
    checked(plugins.settings_type, overrides, "The options")
    for key in _FIXED_FOR_A_RUN:
        if key in overrides:
            raise UserError(
                f"{key} cannot change within a run. Start a new one, with --from RUN to keep the best."
            )
    settings = _combined([stored_settings(run, plugins), overrides], plugins)
    theirs = run.record.get("openevolve") | (openevolve or {})
    theirs["config"] = theirs["config"] and found_again(run, theirs["config"])
    task = stored_task(run, plugins)
    changed = settings.grader
    timeout = task.grader.timeout if changed.timeout is None else changed.timeout or None
    task = replace(
        task, grader=replace(task.grader, timeout=timeout, workers=changed.workers or task.grader.workers)
    )
    needs_models = (
        settings.runtime is None or pick(plugins.runtimes(), settings.runtime, "runtime").uses_model
    )
    needs_models |= form_for(task, settings.grader.judge) is not None
    path = (
        theirs["config"] if theirs["config"] and (needs_models or Path(theirs["config"]).exists()) else None
    )
    return _plan(task, settings, read_config(path), plugins, theirs)


def stored_settings(run: StoredRun, plugins: Plugins) -> dict[str, Any]:
    """Less the sections of plugins that have since been uninstalled or left out."""
    known = plugins.settings_type.model_fields
    kept = {key: value for key, value in run.settings.items() if key in known or not isinstance(value, dict)}
    if "board" in kept:
        # A run that names no rule was stored when the paper's was the only one.
        kept["board"] = {"rule": "paper"} | kept["board"]
    return kept


def stored_task(run: StoredRun, plugins: Plugins) -> Task:
    """A run's task, with a built-in grader found wherever it is installed now."""
    task, grader = run.task, run.task.grader
    if grader.built_in:
        old = Path(grader.working_folder)
        found = task_project(old.name, plugins).task.grader
        moved: dict[str, Any] = {
            "path": found.path,
            "public": found.public,
            "working_folder": found.working_folder,
        }
        task = replace(
            task, grader=replace(grader, hidden=list(dict.fromkeys(grader.hidden + found.hidden)), **moved)
        )
    elif grader.kind != "task-grader":
        lists = {"hidden": grader.hidden, "public": grader.public}
        moved = {key: [found_again(run, path) for path in paths] for key, paths in lists.items()}
        moved |= {key: found_again(run, getattr(grader, key)) for key in ("path", "working_folder")}
        task = replace(task, grader=replace(grader, **moved))
    if data := {name: found_again(run, path) for name, path in grader.data.items()}:
        if lost := [path for path in data.values() if not os.path.exists(path)]:
            raise UserError(f"The run's data {lost[0]} is gone. Put it back there to go on.")
        task = replace(task, grader=replace(task.grader, options=task.grader.options | {"data": data}))
    if not Path(task.grader.path).exists():
        raise UserError(f"The run's grader {task.grader.path} is gone. Put it back there to go on.")
    home = task.grader.working_folder
    if grader.kind == "openevolve" and not Path(home).is_dir():
        raise UserError(f"The run's evaluator works in {home}, which is gone. Make it again to go on.")
    return task


def found_again(run: StoredRun, path: str) -> str:
    """A project is often moved with its run folder inside, and then its files are where they were from there."""
    here = run.folder.path
    beside = os.path.normpath(here / os.path.relpath(path, run.record.get("folder", str(here))))
    return beside if not os.path.exists(path) and os.path.exists(beside) else path


def _plan(
    task: Task, settings: Settings, config: ConfigFile, plugins: Plugins, theirs: dict[str, Any]
) -> Plan:
    flags = ModelFlags(**theirs["flags"])
    profiles = choose_profiles(settings, config, flags, plugins)
    strategy = pick(plugins.strategies(), settings.strategy, "strategy")
    settings = settings.model_copy(update={"strategy": strategy.name, "agents": len(profiles)})
    # Every installed task's grader, since tasks share code.
    homes = {
        folder.parent if folder.parent.name == "coral_graders" else folder
        for folder in plugins.tasks().values()
    }
    held_out = copies_of(Path(settings.grader.held_out)) if settings.grader.held_out else []
    hidden = tuple(
        str(path)
        for path in (*sorted(homes), config.path, settings.cluster_tls, *logins(), *held_out)
        if path
    )

    def choose(runtime: str | None, model: str | None) -> Profile:
        alone = {"runtime": runtime, "model": model or settings.model, "agent_command": None}
        one_seat = settings.model_copy(update=alone | {"agents": 1, "team": []})
        return choose_profiles(one_seat, config, flags, plugins)[0]

    shared, models = config.models(flags)
    models += config.evaluator_models(flags)
    headers = secret_headers(settings.endpoint.headers_to_send({}))
    keys = frozenset(filter(None, [*(model.api_key for model in (shared, *models)), *headers]))
    plan = Plan(task, settings, profiles, plugins, hidden, theirs, choose, keys)
    return _held_to_allowances(with_judges(plan, config))


def _held_to_allowances(plan: Plan) -> Plan:
    """Under `max_budget_usd`, OpenEvolve spends at most that much on each iteration. So must a run with no cap."""
    paying = [profile for profile in plan.profiles if plan.runtime(profile).uses_model]
    allowances = [profile.model.max_budget_usd for profile in paying if profile.model.max_budget_usd]
    if plan.settings.max_cost is not None or not paying or len(allowances) < len(paying):
        return plan
    if not all(map(plan.can_price, paying)):
        return plan
    cap = plan.settings.iterations * max(allowances)
    return replace(plan, settings=plan.settings.model_copy(update={"max_cost": cap}))


def check_plan(plan: Plan) -> None:
    pick(plan.plugins.strategies(), plan.settings.strategy, "strategy").check(plan)
    check_sandbox(plan.settings)
    seats = len(plan.profiles)
    ulimits.require_room(agents=seats, workers=plan.task.grader.workers or default_size(seats))
    check_judges(plan)
    check_consent(plan)
    grader = plan.settings.grader
    commands = [grader.test_command, *grader.gates, *(profile.command for profile in plan.profiles)]
    if any(plan.redactor()(command) != command for command in commands if command):
        raise UserError(
            "A command in the settings holds a key, which the run would store. "
            "Write '$NAME' in single quotes, and list NAME under allow.agent_env."
        )
    for runtime in map(plan.runtime, plan.profiles):
        plan.check_confined(runtime)
        if runtime.offline and not plan.task.program:
            raise UserError(
                f"The {runtime.name} needs one main file. Set task.program in task.yaml, or choose a --runtime."
            )


def check_editable(plan: Plan, seed: Tree) -> None:
    """A mistyped path would have every attempt graded as the seed, all night."""
    editable, program = plan.settings.grader.editable, plan.task.program
    if editable and all(name in plan.frozen for name in (*seed, *filter(None, [program]))):
        raise UserError(
            f"grader.editable ({one_line(', '.join(editable), 200)}) leaves no file of the seed for agents to "
            "change. Give paths counted from the seed's top."
        )


def check_sandbox(settings: Settings) -> None:
    if settings.sandbox == "require" and landlock.abi() < landlock.SIGNALS_ABI:
        have = f"has only level {landlock.abi()} of" if landlock.abi() else "lacks"
        raise UserError(
            f"`sandbox: require` is set, and this system {have} Landlock. Use Linux 6.12 or later, or `sandbox: auto`."
        )
