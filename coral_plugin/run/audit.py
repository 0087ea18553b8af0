"""Grades a run's attempts afresh: in turns with the seed, with its held-out grader, and under isolation."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from coral_plugin.core.errors import CoralError
from coral_plugin.core.records import Attempt, Tree
from coral_plugin.core.scores import reaches
from coral_plugin.core.task import GraderSpec
from coral_plugin.grading.isolation.grader import PROOF_OF_USE
from coral_plugin.grading.job import Job, Mode
from coral_plugin.plugins.plan import Plan
from coral_plugin.run.audit_verdict import Finding, beside_isolated, beside_parent, judge, latest_finding
from coral_plugin.run.isolation_check import compare, isolated, may_be_isolated, with_grader_settings
from coral_plugin.run.opening import executor_for
from coral_plugin.store.run import StoredRun
from coral_plugin.store.writer import RecordWriter
from coral_plugin.tasks.task_folder import load_task_folder

_CLOSING_PAIRS = 10


def held_out_grader(plan: Plan) -> tuple[GraderSpec, Mode] | None:
    """The one that `grader.held_out` names, or else the task's own."""
    grader = plan.task.grader
    if named := plan.settings.grader.held_out:
        path = Path(named)
        if path.is_dir():
            return load_task_folder(path).task.grader, "grade"
        if grader.kind != "openevolve":
            grader = GraderSpec("openevolve", named, grader.timeout, working_folder=grader.working_folder)
        return replace(grader, path=named, public=[str(path.parent), *grader.public]), "grade"
    if grader.kind == "run-then-check" and re.search(rb"def held_out\b", Path(grader.path).read_bytes()):
        return grader, "held_out"
    return None


def audit(plan: Plan, run: StoredRun, attempts: Sequence[Attempt], repeats: int) -> list[Finding]:
    """One finding for each attempt. They are graded in turns with the seed, `repeats` times."""
    record, goal = run.record, plan.task.direction
    seed = record.attempt(0)
    field = list({attempt.id: attempt for attempt in (*attempts, seed)}.values())
    turns = [attempt for turn in range(repeats) for attempt in (reversed(field) if turn % 2 else field)]
    fresh = _scores(plan, run, turns, "grade")
    parents = {attempt.id: _scored_parent(run, attempt) for attempt in attempts}
    unseen = _held_out_scores(plan, run, [*field, *filter(None, parents.values())])
    findings = []
    for attempt in attempts:
        held_out = (unseen[attempt.id], unseen[seed.id]) if unseen else None
        finding = judge(
            attempt.score or 0.0,
            seed.score,
            fresh[attempt.id],
            goal,
            held_out,
            seed_afresh=fresh[seed.id] if attempt.seq else (),
            is_paired=plan.settings.grader.paired,
        )
        if (parent := parents[attempt.id]) and unseen:
            finding = beside_parent(finding, parent.seq, unseen[parent.id], goal)
        findings.append(finding)
    return findings


def _scored_parent(run: StoredRun, attempt: Attempt) -> Attempt | None:
    while attempt.parent:
        if (attempt := run.record.attempt(attempt.parent)).score is not None:
            return attempt
    return None


def _held_out_scores(plan: Plan, run: StoredRun, attempts: Sequence[Attempt]) -> dict[str, float | None]:
    if not (held_out := held_out_grader(plan)):
        return {}
    # Without `held_out`, so that the held-out grader is not hidden from itself. It may give other metrics.
    is_evaluator = held_out[0].kind == plan.task.grader.kind == "openevolve"
    isolate = plan.settings.grader.isolate and is_evaluator
    unbound = with_grader_settings(
        plan, held_out=None, gates=[], constraints={}, isolate=isolate, judge=False
    )
    other = replace(unbound, task=replace(plan.task, grader=held_out[0]))
    distinct = list({attempt.id: attempt for attempt in attempts}.values())
    return {name: scores[0] for name, scores in _scores(other, run, distinct, held_out[1]).items()}


def _scores(
    plan: Plan, run: StoredRun, attempts: Sequence[Attempt], mode: Mode
) -> dict[str, list[float | None]]:
    """By id. Gates and constraints are applied at each attempt's first grading."""
    scores: dict[str, list[float | None]] = defaultdict(list)
    if not attempts:
        return scores
    trees: dict[str, Tree] = {}
    futures = []
    with contextlib.closing(executor_for(plan, run.record.get("secret"), run.folder)) as executor:
        for attempt in attempts:
            if not (again := attempt.id in trees):
                trees[attempt.id] = run.as_graded(attempt)
            futures.append(executor.submit(Job(trees[attempt.id], mode, again=again)))
            if plan.settings.grader.paired:
                futures[-1].result()
        for attempt, future in zip(attempts, futures, strict=True):
            scores[attempt.id].append(future.result().score)
    return scores


def under_isolation(plan: Plan, run: StoredRun, attempt: Attempt, finding: Finding) -> Finding:
    """The finding, with what the attempt scores when it cannot reach the evaluator, where that can be had."""
    if (
        plan.settings.grader.isolate
        or not may_be_isolated(plan.task)
        or attempt.score is None
        or not attempt.seq
    ):
        return finding
    tree, secret = run.as_graded(attempt), run.record.get("secret")
    with contextlib.closing(executor_for(isolated(plan, on=True), secret, run.folder)) as executor:
        score = executor.submit(Job(tree, wanted=frozenset({PROOF_OF_USE}), again=True)).result().score
    if score is not None and reaches(score, attempt.score, plan.task.direction):
        return replace(finding, isolated=score)
    # It may be noise, or an evaluator that isolation does not serve.
    seed = run.record.attempt(0)
    if compare(plan, run.as_graded(seed), secret, run.folder).reason:
        return finding
    both_ways = compare(plan, tree, secret, run.folder)
    plain, apart = ([grade.score for grade in side] for side in (both_ways.plain, both_ways.isolated))
    return beside_isolated(
        finding, plain, apart, seed.score, plan.task.direction, differs=bool(both_ways.reason)
    )


def is_checked_at_the_end(plan: Plan) -> bool:
    rules = plan.settings.grader
    can_isolate = may_be_isolated(plan.task) and not rules.isolate
    return rules.paired or rules.repeats > 1 or can_isolate or held_out_grader(plan) is not None


def audit_best(plan: Plan, run: StoredRun, record: RecordWriter, tell: Callable[[str], None]) -> None:
    """The check at the end of a run."""
    best, rules = record.best(), plan.settings.grader
    if not best or not best.seq or latest_finding(run, best) or not is_checked_at_the_end(plan):
        return
    repeats = _CLOSING_PAIRS if rules.paired else rules.repeats if rules.repeats > 1 else 0
    tell("Checking that the best holds up. Ctrl-C skips this.")
    try:
        remember(record, best, under_isolation(plan, run, best, audit(plan, run, [best], repeats)[0]))
    except (CoralError, KeyboardInterrupt) as error:
        tell(f"The best was not checked, so run `coral audit`. {error}")


def remember(record: RecordWriter, attempt: Attempt, finding: Finding) -> None:
    """As a fact, which no command of an agent's shows."""
    record.add_fact("audit", None, attempt.seq, **vars(finding))
