"""Explains one attempt of a run, and stores the explanation."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import JUDGED_BY, Attempt, Tree
from coral_plugin.core.text import counted, format_duration
from coral_plugin.explain import stored
from coral_plugin.explain.account import results_data
from coral_plugin.explain.experiment import EXACT, NOISY, Conditions, FailsAfresh, run_experiment
from coral_plugin.explain.gradings import Gradings, journal_at
from coral_plugin.explain.hunks import Diff, Selection
from coral_plugin.explain.markdown import as_markdown
from coral_plugin.explain.progress import showing, tell
from coral_plugin.explain.solution import inherits
from coral_plugin.explain.story import Origins, ancestry, story_of
from coral_plugin.grading.pool import default_size
from coral_plugin.plugins.plan import Plan
from coral_plugin.run import one_grader
from coral_plugin.run.opening import executor_for
from coral_plugin.run.planning import plan_to_resume
from coral_plugin.store.run import StoredRun
from coral_plugin.views.attempts import headline

_MOST_SENT_TO_A_CLUSTER = 32


def explain(
    run: StoredRun,
    attempt: Attempt,
    diff: Diff,
    limit: int | None = None,
    *,
    fresh: bool = False,
    is_local: bool = False,
) -> stored.Explanation:
    if attempt.score is None:
        raise UserError(f"{headline(attempt)} has no score to explain.")
    line = ancestry(run, attempt)
    data = {
        "task": run.task.name,
        "attempt": attempt.id,
        "seq": attempt.seq,
        "goal": run.task.direction,
        "recorded_score": attempt.score,
        "gates": run.settings["grader"].get("gates", []),
        "grader_version": stored.grader_version(run),
        "fingerprint": diff.fingerprint(),
        "inherits": inherits(run),
    }
    if diff.hunks:
        data |= _measured(run, plan_to_grade(run, attempt, is_local=is_local), line, diff, limit, fresh)
    else:
        data |= _unchanged(attempt.score)
    data["story"] = story_of(run, line)
    explanation = stored.Explanation(data, as_markdown(data))
    stored.write(run, attempt.seq, explanation)
    return explanation


def _unchanged(score: float) -> dict[str, Any]:
    gain = {"score": score, "seed_score": score, "gain": 0.0, "interval": None, "improves": False}
    minimal: dict[str, Any] = gain | {"changes": [], "files": [], "hunks": []}
    return gain | {
        "noisy": False,
        "complete": True,
        "fell_back": False,
        "changes": [],
        "files": [],
        "minimal": minimal,
        "gradings": 0,
    }


def _measured(
    run: StoredRun, plan: Plan, line: list[Attempt], diff: Diff, limit: int | None, fresh: bool
) -> dict[str, Any]:
    attempt = line[-1]
    conditions = conditions_of(plan, run)
    path = stored.folder_of(run) / f"{attempt.seq}.gradings"
    # Times from a cluster and from this machine are not on one scale.
    where = "cluster" if plan.settings.cluster else "local"
    subject = f"{diff.fingerprint()} {stored.grader_version(run)} {where}"
    first_limit = limit or (NOISY if conditions.is_noisy else EXACT).default_limit(len(diff.hunks))
    with journal_at(path, subject, fresh=fresh) as journal, gradings_for(plan, run, diff.program) as gradings:
        gradings.journal = journal
        tell(_announcement(attempt, diff, conditions, limit))
        if journal.earlier_gradings:
            tell(f"{counted(journal.earlier_gradings, 'grading')} from last time need not be made again.")
        if run.folder.is_live():
            tell("The run is still going on, so its gradings and these may slow each other.")
        try:
            with showing(gradings, lambda: gradings.allowed or first_limit):
                results = run_experiment(diff, gradings, conditions, limit)
        except KeyboardInterrupt:
            tell("Stopped. The same command goes on from here.")
            raise
        except FailsAfresh:
            path.unlink()  # The cause may be mended, and a replay would fail as before.
            raise
    return results_data(results, Origins(run, line, diff)) | {"gradings": gradings.used}


def _announcement(attempt: Attempt, diff: Diff, conditions: Conditions, limit: int | None) -> str:
    exact, noisy = (cost.default_limit(len(diff.hunks)) for cost in (EXACT, NOISY))
    most = limit or (noisy if conditions.is_noisy else exact)
    # An attempt's time covers all the gradings that made its score.
    repeats = attempt.extra.get("timings", 0) // 2 or len(attempt.extra.get("scores", ())) or 1
    duration = format_duration(most * attempt.seconds / repeats)
    otherwise = (
        f", or {noisy} if the grader proves noisy" if not limit and conditions.is_noisy is None else ""
    )
    return (
        f"#{attempt.seq} differs from the seed in {counted(len(diff.hunks), 'hunk')} of "
        f"{counted(len(diff.files), 'file')}. This takes at most {counted(most, 'grading')} "
        f"(about {duration}){otherwise}. None counts against the run's budget."
    )


def plan_to_grade(run: StoredRun, attempt: Attempt, *, is_local: bool) -> Plan:
    """With no model and no key. Raises if fresh scores could not stand beside the recorded ones."""
    if any(JUDGED_BY in each.extra for each in (attempt, run.record.attempt(0))):
        raise UserError(
            "A model judges this run's scores, and `coral explain` and `coral export --minimal` use no model. "
            "`coral diff seed best` shows the changes, and `coral export` exports them all."
        )
    plan = plan_to_resume(run, {"runtime": "external"} | ({"cluster": ""} if is_local else {}))
    plan = one_grader.with_stored_frozen_files(plan, run.base())
    one_grader.check_unchanged(plan, run)
    return plan


def conditions_of(plan: Plan, run: StoredRun) -> Conditions:
    rules = plan.settings.grader
    if rules.paired:
        recorded = run.record.attempt(0).score
        scale = None if inherits(run) else recorded
        return Conditions(
            plan.task.direction, is_noisy=True, by_ratio=(recorded or 0.0) > 0, seed_score=scale
        )
    is_exact = plan.task.grader.deterministic and rules.repeats == 1
    return Conditions(plan.task.direction, is_noisy=False if is_exact else None)


@contextlib.contextmanager
def gradings_for(plan: Plan, run: StoredRun, program: Callable[[Selection], Tree]) -> Iterator[Gradings]:
    """A program is graded as it is given, with no frozen file put back."""
    if address := plan.settings.cluster:
        tell(f"Grading on the run's cluster, {address}. With --local, this machine does it.")
    secret, pin = run.record.get("secret"), one_grader.pin_of(plan, run)
    with contextlib.closing(executor_for(plan, secret, run.folder, pin=pin)) as executor:
        workers = plan.task.grader.workers or default_size(len(plan.profiles))
        yield Gradings(
            executor=executor,
            program=program,
            side_by_side=_MOST_SENT_TO_A_CLUSTER if address else workers,
            redact=plan.redactor().grade,
        )
