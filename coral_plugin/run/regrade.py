"""`coral resume --regrade`: takes a changed grader, and starts the ranking again from the seed and the leaders."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from coral_plugin.config.section import checked
from coral_plugin.config.settings import GraderSettings
from coral_plugin.config.yaml_file import merged
from coral_plugin.core.frozen import differing
from coral_plugin.core.records import SEED_AGENT, Attempt, Tree
from coral_plugin.core.scores import beats, merit, same_but_for_rounding
from coral_plugin.grading.measuring import Measured, Method, carry_out
from coral_plugin.grading.pin import digests_of
from coral_plugin.grading.pool import Executor
from coral_plugin.judge.choosing import with_judges
from coral_plugin.judge.purse import Booking, Purse
from coral_plugin.plugins.plan import Plan
from coral_plugin.run import one_grader, opening
from coral_plugin.run.isolation_check import require_isolation
from coral_plugin.run.one_grader import RULES, Written
from coral_plugin.run.planning import check_editable
from coral_plugin.run.seed_check import grade_seed
from coral_plugin.store import untrusted
from coral_plugin.store.revisions import OUTDATED, REJECTED, Revisions
from coral_plugin.store.run import StoredRun
from coral_plugin.store.writer import RecordWriter
from coral_plugin.tasks.finding import seed_of
from coral_plugin.tasks.project import is_path
from coral_plugin.views.attempts import headline

_LEADERS, _MOST_TRIED = 5, 20
"""The old leaders may all be cheats that the new grader fails, so it goes on down the ranking."""


def with_new_grader(plan: Plan, run: StoredRun, written: Written, overrides: dict[str, Any]) -> Plan:
    """A rule that the files now give otherwise replaces the run's. One that a flag gave at the start stands."""
    before, now = run.record.get("grader_meaning", {}).get("rules", {}), one_grader.as_json(written.rules())
    rules = dict(run.settings["grader"])
    # The run's task has these paths in full, while the settings have them as typed, perhaps in another folder.
    stored_args = run.task.grader.args
    rules["args"] = {
        key: stored_args[key] if is_path(key, value) else value for key, value in rules["args"].items()
    }
    for name in RULES:
        if before.get(name) != now.get(name):
            rules[name] = now.get(name)
    rules = {
        name: value
        for name, value in merged(rules, overrides.get("grader") or {}).items()
        if value is not None
    }
    settings = plan.settings.model_copy(
        update={"grader": checked(GraderSettings, rules, "The settings", "grader")}
    )
    settings = settings.model_copy(update={"data": list(plan.task.grader.data.values())})
    return with_judges(
        replace(plan, settings=settings, task=written.project.task_under(settings)), written.config
    )


def regrade(
    plan: Plan,
    run: StoredRun,
    record: RecordWriter,
    written: Written,
    purse: Purse,
    tell: Callable[[str], None],
) -> None:
    """No score is written until every grading is done, so an interruption leaves the ranking as it was."""
    old_base, secret, pin = run.base(), record.get("secret"), digests_of(plan.task.grader)
    is_read_again = plan.frozen and plan.task.grader.kind != "openevolve"
    base = seed_of(written.project, plan) if is_read_again else old_base
    check_editable(plan, base)
    plan.check_holds_no_key(base)
    seed = run.code.read(record.attempt(0).id)
    require_isolation(plan, seed, secret, run.folder)
    tell("Grading the seed and the leaders with the new grader.")
    executor = opening.executor_for(plan, secret, run.folder, base=base, pin=pin, purse=purse)
    with contextlib.closing(executor := Booking(executor, purse, record)):
        results = [_with_result(record.attempt(0), grade_seed(plan, executor, seed))]
        results += _leaders_again(plan, run, executor, results[0])
    with record.transaction(durable=True):
        Revisions(record, plan.task.direction).regrade(results)
        one_grader.remember(record, plan, pin, written)
        opening.store_plan(plan, record, run.folder)
        if base != old_base:
            commit = run.code.commit(
                run.code.add_tree(base), None, SEED_AGENT, "The frozen files at a regrade\n"
            )
            run.code.point(f"bases/{commit}", commit)
            record.put("base", commit)
    _hand_out(
        run, {name: base[name] for name in differing(base, old_base) if name in base and name in plan.frozen}
    )
    for attempt in results:
        tell(f"  {headline(record.attempt(attempt.seq))}")
    if outdated := sum(attempt.status == "outdated" for attempt in record.finished()):
        tell(f"{outdated:,} more had scores from the old grader, and are now `outdated`.")


def _leaders_again(plan: Plan, run: StoredRun, executor: Executor, seed: Attempt) -> list[Attempt]:
    method, goal = Method(plan.settings.grader, plan.task.direction), plan.task.direction
    results: list[Attempt] = []
    best = seed if seed.score is not None else None
    for attempt in _leaders(run)[:_MOST_TRIED]:
        tree = run.code.read(attempt.id)
        if method.rules.paired and seed.score is not None:
            # Each meets the seed, so that none takes first place by a tie with a later attempt.
            measurement = method.in_turns(tree, seed, run.code.read(seed.id), ())
        else:
            measurement = method.alone(tree)
        measured = carry_out(measurement, executor)
        result = _with_result(attempt, replace(measured, grade=plan.redactor().grade(measured.grade)))
        if best and best.score and result.score and same_but_for_rounding(result.score, best.score):
            result = replace(result, score=best.score)
        if beats(result.score, best.score if best else None, goal):
            best = result
        results.append(result)
        if sum(each.score is not None for each in results) >= _LEADERS:
            break
    return results


def _leaders(run: StoredRun) -> list[Attempt]:
    """The present ranking, and then the rankings of earlier graders, the latest first."""
    goal = run.task.direction
    earlier = [attempt for attempt in run.record.finished() if attempt.status == "outdated"]
    earlier.sort(
        key=lambda a: (a.extra[OUTDATED]["grader"], merit(a.extra[OUTDATED]["score"], goal)), reverse=True
    )
    ranked = [*run.record.ranked(_MOST_TRIED + 1), *earlier]
    return [attempt for attempt in ranked if attempt.seq and REJECTED not in attempt.extra]


def _with_result(attempt: Attempt, measured: Measured) -> Attempt:
    grade = measured.grade
    return replace(
        attempt,
        status="baseline" if grade.status == "scored" else grade.status,
        score=grade.score,
        metrics=grade.metrics,
        feedback=grade.feedback,
        extra=measured.card,
    )


def _hand_out(run: StoredRun, files: Tree) -> None:
    """So that agents test against the benchmark that now grades them."""
    for agent in run.record.agents():
        if (workspace := run.folder.workspace(agent.name)).is_dir():
            for name, file in files.items():
                untrusted.write(workspace, name, file)
