"""An attempt of a stored run, made ready to be graded again as the run graded it."""

import contextlib
from collections.abc import Callable, Iterator

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import JUDGED_BY, Attempt, Tree
from coral_plugin.explain.experiment import Conditions
from coral_plugin.explain.gradings import Gradings
from coral_plugin.explain.hunks import Selection
from coral_plugin.explain.progress import tell
from coral_plugin.explain.solution import inherits
from coral_plugin.grading.pool import default_size
from coral_plugin.plugins.plan import Plan
from coral_plugin.run import one_grader
from coral_plugin.run.opening import executor_for
from coral_plugin.run.planning import plan_to_resume
from coral_plugin.store.run import StoredRun

_MOST_SENT_TO_A_CLUSTER = 32


def plan_to_grade(run: StoredRun, attempt: Attempt, *, is_local: bool) -> Plan:
    """With no model and no key. Raises if fresh scores could not stand beside the recorded ones."""
    if any(JUDGED_BY in each.extra for each in (attempt, run.record.attempt(0))):
        raise UserError(
            "A model judges this run's scores, and `coral explain` and `coral export --minimal` use no model. "
            "`coral diff seed best` shows the changes, and `coral export` exports them all."
        )
    plan = plan_to_resume(run, {"runtime": "external"} | ({"cluster": ""} if is_local else {}))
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
    if address := plan.settings.cluster:
        tell(f"Grading on the run's cluster, {address}. With --local, this machine does it.")
    secret, pin = run.record.get("secret"), one_grader.pin_of(plan, run)
    with contextlib.closing(executor_for(plan, secret, run.folder, base=run.base(), pin=pin)) as executor:
        workers = plan.task.grader.workers or default_size(len(plan.profiles))
        yield Gradings(
            executor=executor,
            program=program,
            side_by_side=_MOST_SENT_TO_A_CLUSTER if address else workers,
            redact=plan.redactor().grade,
        )
