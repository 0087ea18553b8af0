"""Plans a comparison, and makes its runs one after another."""

import contextlib
import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from coral_plugin.compare.arms import Arm
from coral_plugin.compare.folder import (
    ComparisonPlan,
    PlannedArm,
    folder_for,
    has_plan,
    read_plan,
    run_name,
    write_plan,
)
from coral_plugin.config.yaml_file import merged
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.evolve.config_file import ModelFlags
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.registry import offline_note
from coral_plugin.plugins.run import Ending
from coral_plugin.run import launch
from coral_plugin.run.one_grader import grader_digest
from coral_plugin.run.planning import Request, check_plan, plan_for, read_request
from coral_plugin.store.layout import RunFolder
from coral_plugin.supervisor.faults import describe_fault
from coral_plugin.supervisor.lifecycle import Observer
from coral_plugin.tasks.finding import seed_of

_FREE_TO_CHANGE = {"limits", "cluster", "cluster_tls", "cluster_wait"}


@dataclass(frozen=True)
class Comparison:
    """A comparison whose every arm has been checked. Nothing has been written."""

    folder: Path
    plan: ComparisonPlan
    run_plans: dict[str, Plan]
    """By the arm's name."""


def new_comparison(
    folder: Path, shared: Request, arms: Sequence[Arm], seeds: Sequence[int], target: float | None
) -> Comparison:
    """If the folder holds a comparison, this one must be the same, or add arms or seeds to it."""
    old = read_plan(folder) if has_plan(folder) else None
    if not old and folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise UserError(
            f"{folder} is in use, and is not a comparison. Choose a new or empty folder for --output."
        )
    folders = {arm.name: arm.folder for arm in old.arms} if old else {}
    planned, run_plans = [], {}
    for arm in arms:
        request = replace(shared, overrides=_overrides(shared.overrides, arm.settings), output=None)
        run_plans[arm.name], fingerprint = _checked(arm.name, request)
        folders[arm.name] = folders.get(arm.name) or folder_for(arm.name, set(folders.values()))
        planned.append(PlannedArm(arm.name, folders[arm.name], asdict(request), fingerprint))
    plan = ComparisonPlan(planned, list(seeds), os.getcwd(), target)
    return Comparison(folder, _extending(old, plan, folder) if old else plan, run_plans)


def stored_comparison(folder: Path, target: float | None) -> Comparison:
    """Moves this process to the folder where the comparison was started, since evaluators count on it."""
    old = read_plan(folder)
    os.chdir(old.working_folder)
    checked = {arm.name: _checked(arm.name, _request(arm)) for arm in old.arms}
    plan = replace(
        old, arms=[replace(arm, fingerprint=checked[arm.name][1]) for arm in old.arms], target=target
    )
    return Comparison(
        folder, _extending(old, plan, folder), {name: each[0] for name, each in checked.items()}
    )


def _overrides(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """An arm's settings win, but `--runtime tuner` must never spend money."""
    overrides = merged(shared, own)
    if "plugins" in shared and "plugins" in own:
        overrides["plugins"] = [name for each in (shared, own) for name in _as_list(each["plugins"])]
    if offline_note([runtime := str(shared.get("runtime")).strip().lower()]):
        overrides["runtime"] = runtime
        if overrides.get("team"):
            overrides["team"] = [member | {"runtime": runtime} for member in overrides["team"]]
    return overrides


def _as_list(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []


def _request(arm: PlannedArm) -> Request:
    return replace(Request(**arm.request), model_flags=ModelFlags(**arm.request["model_flags"]))


def _checked(name: str, request: Request) -> tuple[Plan, str]:
    project, config, settings, plugins = read_request(request)
    try:
        plan = plan_for(project, config, settings, plugins, request.model_flags)
        check_plan(plan)
    except UserError as error:
        raise UserError(f"The arm '{name}': {error}") from error
    task, seed = plan.task, seed_of(project, plan)
    # A cap that the plan derived from max_budget_usd is not the user's setting.
    chosen = plan.settings.model_copy(update={"max_cost": settings.max_cost})
    # These follow whatever scripts lie beside the evaluator, which may come and go.
    options = {key: value for key, value in task.grader.options.items() if key != "helpers"}
    common = [
        [task.description, task.direction, task.grader.args, options, grader_digest(task)],
        sorted((path, hashlib.sha256(file.content).hexdigest()) for path, file in seed.items()),
        chosen.model_dump(mode="json", exclude={"seed", *_FREE_TO_CHANGE}, exclude_defaults=True),
        {key: value for key, value in config.written.items() if key not in ("llm", "coral")},
        [repr(profile) for profile in plan.profiles],
        request.checkpoint,
        *request.from_runs,
    ]
    return plan, hashlib.sha256(json.dumps(common, default=str).encode()).hexdigest()


def _extending(old: ComparisonPlan, new: ComparisonPlan, folder: Path) -> ComparisonPlan:
    fingerprints = {arm.name: arm.fingerprint for arm in new.arms}
    mend = f"Choose another --output, or continue it as it was: coral compare --output {folder}"
    if not set(old.seeds) <= set(new.seeds) or any(arm.name not in fingerprints for arm in old.arms):
        names = ", ".join(arm.name for arm in old.arms)
        raise UserError(
            f"{folder} compares {names} on seeds {old.seeds[0]} to {old.seeds[-1]}, and no run is dropped. {mend}"
        )
    for arm in old.arms:
        if fingerprints[arm.name] != arm.fingerprint:
            raise UserError(
                f"The program, grader, model or settings of '{arm.name}' are not those that {folder} began with, "
                "so its runs would not be alike. Put them back, or choose another --output."
            )
    return replace(new, failures=old.failures, target=old.target if new.target is None else new.target)


@contextlib.contextmanager
def taken(folder: Path) -> Iterator[None]:
    """Hold the folder for this process alone."""
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"The comparison in {folder} is already running. `coral compare FOLDER` shows it so far."
            ) from None
        yield
    finally:
        os.close(handle)


def make_run(comparison: Comparison, arm: PlannedArm, seed: int, watcher: Observer) -> Ending:
    """Start or continue one run. Its failure is recorded, and is not the comparison's."""
    name, request = run_name(arm, seed), _request(arm)
    folder = RunFolder(comparison.folder / name)
    settings = comparison.run_plans[arm.name].settings
    hidden = {"hide": [*settings.hide, str(comparison.folder)]}
    try:
        if _checked(arm.name, request)[1] != arm.fingerprint:
            raise UserError("the program, grader or config changed while the comparison ran. Put it back")
        if launch.holds_run(folder):
            ending = launch.resume(folder, watcher, settings.model_dump(include=_FREE_TO_CHANGE) | hidden)
        else:
            overrides = request.overrides | hidden | {"seed": seed}
            request = replace(request, output=str(folder.path), overrides=overrides, stops_early=False)
            ending, _ = launch.start(request, watcher)
    except Exception as error:
        ending = Ending("failed", str(error) if isinstance(error, CoralError) else describe_fault(error))
    if ending.state == "failed":
        stored = read_plan(comparison.folder)
        reason = comparison.run_plans[arm.name].redactor()(ending.reason)
        write_plan(comparison.folder, replace(stored, failures=stored.failures | {name: reason}))
    return ending
