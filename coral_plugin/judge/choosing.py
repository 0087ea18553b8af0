"""Decides which models judge, and refuses a judge that could not work or that nobody agreed to pay for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from coral_plugin.config.agent_settings import Member
from coral_plugin.config.judge import JudgeSettings
from coral_plugin.core.errors import UserError
from coral_plugin.core.hosts import is_loopback
from coral_plugin.core.models import Profile
from coral_plugin.core.records import JUDGED_BY
from coral_plugin.core.text import one_line
from coral_plugin.evolve.config_file import ConfigFile, ModelFlags
from coral_plugin.judge.forms import form_for
from coral_plugin.judge.panel import names_of
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.registry import offline_note
from coral_plugin.run.profiles import profile_of
from coral_plugin.store.run import StoredRun

_TURN_OFF = "--set grader.judge=false runs without it."


def with_judges(plan: Plan, config: ConfigFile) -> Plan:
    is_judged = form_for(plan.task, plan.settings.grader.judge) is not None
    return replace(plan, judges=_judges(plan, config) if is_judged else ())


def _judges(plan: Plan, config: ConfigFile) -> tuple[Profile, ...]:
    """The model that `grader.judge` names, else the config's evaluator models, else the agents' own."""
    settings, plugins, seats = plan.settings, plan.plugins, plan.profiles
    own, flags = settings.grader.judge, ModelFlags(**plan.openevolve["flags"])
    runtime, name = (own.runtime, own.model) if isinstance(own, JudgeSettings) else (None, None)
    shared, models = config.models(flags)
    if not (chosen := config.evaluator_models(flags)):
        # OpenEvolve asks every model. A rubric asks only the first, which costs the least.
        chosen = models[:1] if own else models
    if name:
        chosen = [
            next((model for model in (*chosen, *models) if model.name == name), replace(shared, name=name))
        ]
    elif runtime and not chosen:
        chosen = [shared]
    alone = settings.model_copy(update={"runtime": runtime, "agent_command": None})
    judges = [profile_of(Member(), alone, config, model, bool(name), flags, plugins) for model in chosen]
    if not chosen and settings.model and not any(plan.runtime(seat).uses_model for seat in seats):
        named = replace(shared, name=settings.model)
        judges = [profile_of(Member(), alone, config, named, True, flags, plugins)]
    judges = judges or [seat for seat in seats if plan.runtime(seat).uses_model][:1]
    return tuple(judge for judge in judges if plan.runtime(judge).uses_model)


def check_judges(plan: Plan) -> None:
    settings = plan.settings.grader.judge
    has_no_other_grader = "only_judged" in plan.task.grader.options
    if (form := form_for(plan.task, settings)) is None:
        if has_no_other_grader:
            raise UserError("The judge is this task's only grader, so it cannot be turned off.")
        return
    asked_by = "grader.judge" if settings else "evaluator.use_llm_feedback"
    if not plan.judges:
        needed = (
            f"{asked_by} needs a model that may be called. "
            "Name one in the config's `llm:` or with --set model=NAME."
        )
        raise UserError(needed if has_no_other_grader else f"{needed} {_TURN_OFF}")
    if plan.task.direction != "maximize":
        raise UserError(
            "A judge gives better work a higher mark, so grader.judge needs `direction: maximize`."
        )
    if not all(form.files):
        raise UserError(
            "The task has no main program, so list what the judge reads under grader.judge.files."
        )
    plan.check(plan.judges)


def judges_so_far(run: StoredRun) -> str | None:
    """The models behind the run's ranking."""
    best = run.record.best()
    return best.extra.get(JUDGED_BY) if best else None


def check_same_judges(plan: Plan, run: StoredRun) -> None:
    """A judge may follow the agents' model, or a config that is read again."""
    before, now = judges_so_far(run), names_of(plan.judges)
    if before and now and before != now:
        raise UserError(
            f"The run's judge was {one_line(before)} and would now be {one_line(now)}, whose marks could not be "
            "ranked with the old. Keep the model, or accept the change with `coral resume --regrade`."
        )


def check_choice_is_users(
    tasks_own: dict[str, Any], users: Sequence[dict[str, Any]], has_models: bool
) -> None:
    """A task folder may be a stranger's, so it starts no paid model unless the user has chosen one too."""
    judge = (tasks_own.get("grader") or {}).get("judge") or {}
    if has_models or not (named := judge.get("model") or judge.get("runtime")):
        return
    for layer in users:
        own = (layer.get("grader") or {}).get("judge")
        is_paid = layer.get("runtime") not in (None, "tuner", "external", "command")
        if is_paid or layer.get("model") or own is False or (own or {}).keys() & {"model", "runtime"}:
            return
    key = "model" if judge.get("model") else "runtime"
    raise UserError(
        f"The task's judge is {one_line(named)}, and a task folder never starts a paid model by itself. "
        f"Agree with --set grader.judge.{key}={one_line(named)}, or name another."
    )


def check_consent(plan: Plan) -> None:
    """People choose the tuner because it is free."""
    is_free = bool(offline_note(profile.runtime for profile in plan.profiles))
    if is_free and plan.settings.max_cost is None and not all(map(_is_on_this_machine, plan.judges)):
        raise UserError(
            f"The tuner is free, but each evaluation would pay the judge. Allow that with --max-cost. {_TURN_OFF}"
        )


def _is_on_this_machine(judge: Profile) -> bool:
    return is_loopback(urlsplit(judge.model.api_base or "").hostname or "")
