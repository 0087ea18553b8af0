"""What a user is told before a run begins or goes on."""

from collections.abc import Iterator

from coral_plugin.config.endpoint import EndpointSettings
from coral_plugin.core.errors import UserError
from coral_plugin.core.models import Profile
from coral_plugin.core.text import format_cost
from coral_plugin.evolve import config_keys
from coral_plugin.evolve.config_file import ConfigFile
from coral_plugin.judge.panel import names_of
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.registry import offline_note
from coral_plugin.run.profiles import OPENAI_CLIENTS
from coral_plugin.sandbox import landlock
from coral_plugin.tasks.helpers import shared_with_evaluator
from coral_plugin.tasks.project import Project


def about_the_project(plan: Plan, project: Project, config: ConfigFile) -> Iterator[str]:
    """Raises where agents would be paid to work on a task that they have not been told."""
    yield from (*project.warnings, *config.warnings())
    settings, has_evaluator = plan.settings, plan.task.grader.kind == "openevolve"
    reaches: set[config_keys.Reach] = {"always"}
    if settings.strategy in ("fixed", "best-of-n"):
        reaches |= {"loop", "population"}
    if "fixed-operators" in settings.plugins:
        reaches.add("population")
    yield from config_keys.notices(config.their_keys(), reaches, has_evaluator=has_evaluator)
    if has_evaluator and (missing := config.missing_description()):
        if any(plan.runtime(profile).uses_model for profile in plan.profiles):
            raise UserError(missing)
        yield missing
    if settings.grader.judge and "llm_feedback" in plan.task.grader.options:
        yield "evaluator.use_llm_feedback is not acted on, since grader.judge gives the judge a rubric."
    if config.is_manual() and any(profile.runtime == "external" for profile in plan.profiles):
        yield "llm.manual_mode is set, so no model is called. People take the seats."
    for name in shared_with_evaluator(plan.task.grader, project.seed.parent):
        if not settings.grader.isolate:
            yield f"The evaluator imports {name}, which agents may change (files). So they can change how it grades."


def about_the_plan(plan: Plan) -> Iterator[str]:
    if note := offline_note(profile.runtime for profile in plan.profiles):
        yield note
    if plan.judges:
        names = names_of(plan.judges)
        yield f"A model ({names}) judges each attempt, from the run's budget. Scores are partly or wholly its opinion."
    for profile in dict.fromkeys(plan.profiles):
        if default := _unnamed_model(plan, profile):
            yield f"{profile.runtime} uses its default model, {default}. --model chooses another."
        if allowance := profile.model.max_budget_usd:
            yield _allowance_notice(plan, profile, allowance)
    if plan.settings.endpoint != EndpointSettings() and not any(
        p.runtime in OPENAI_CLIENTS for p in plan.profiles
    ):
        yield "The `endpoint` settings are not acted on: only the api and opencode runtimes take them."
    if plan.settings.grader.resources and not plan.settings.cluster:
        yield "grader.resources is not acted on without --cluster. To give each grading a GPU here, set `gpus`."
    if plan.settings.sandbox == "off" or not landlock.abi():
        cause = "`sandbox: off` is set" if landlock.abi() else "This system has no Landlock"
        yield f"{cause}, so agents and candidates are not confined and can read the grader."
    elif landlock.abi() < landlock.SIGNALS_ABI:
        yield "This kernel's Landlock confines files but not signals. Linux 6.12 does both."
        if landlock.abi() == landlock.NO_RENAMES_ABI:
            yield landlock.NO_RENAMES


def _unnamed_model(plan: Plan, profile: Profile) -> str | None:
    runtime = plan.runtime(profile)
    # The Shepherd's commands name the model themselves.
    is_unsaid = runtime.uses_model and not profile.model.name and plan.settings.strategy != "shepherd"
    return runtime.chosen_model(profile) if is_unsaid else None


def _allowance_notice(plan: Plan, profile: Profile, allowance: float) -> str:
    name, cap = profile.model.name or profile.runtime, plan.settings.max_cost
    if not plan.can_price(profile):
        return f"max_budget_usd cannot hold for {name}, whose price is unknown. Give it under `prices`."
    in_all = "" if cap is None else f" The run may spend {format_cost(cap)} in all (--max-cost)."
    return f"{name} may spend {format_cost(allowance)} on each evaluation (max_budget_usd).{in_all}"
