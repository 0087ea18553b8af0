"""`coral validate`: is this task fit to leave running overnight?"""

import math
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from coral_plugin.core.commands import Command, Reply
from coral_plugin.core.records import Grade, Tree
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import one_line, table
from coral_plugin.grading.job import Job
from coral_plugin.grading.pool import Executor
from coral_plugin.plugins.plan import Plan
from coral_plugin.run.isolation_check import compare
from coral_plugin.run.opening import new_secret, starter_skills
from coral_plugin.sandbox import landlock
from coral_plugin.tasks.data import hint_for_ignored
from coral_plugin.tasks.grade_command import Subject, add_grading_options, subject_of
from coral_plugin.tasks.planted_fault import with_fault

_ROUNDING = 1e-12


def _options(parser: ArgumentParser) -> None:
    add_grading_options(parser, default_task=".")


def _validate(options: Namespace) -> Reply:
    subject = subject_of(options)
    plan, tree, warnings = subject.plan, subject.tree, subject.warnings
    starter_skills(plan)  # Refuses the skill folders that a run would refuse.
    with subject.executor() as executor:
        grades = grade_twice(subject, executor)
        is_scored = all(grade.score is not None for grade in grades)
        catches = _gates_catch_a_fault(subject, executor) if is_scored else None
    noise, noisy = noise_in(grades)
    errors = list(dict.fromkeys(_errors(plan, grades, noisy)))
    folder = Path(plan.task.grader.options.get("seed", os.devnull))
    if not is_scored and (hint := hint_for_ignored(grades[0].feedback, folder, list(tree))):
        errors.append(hint)
    warnings += _warnings(plan, tree, grades, noisy)
    if catches is False:
        warnings.append(
            "Every gate passed a seed that was broken on purpose, so a broken attempt would pass too."
        )
    wants_isolation = plan.settings.grader.isolate
    is_tried = wants_isolation or (is_scored and plan.task.grader.kind == "openevolve")
    obstacle = compare(plan, tree, new_secret()).reason if is_tried else None
    if wants_isolation and obstacle:
        errors.append(f"grader.isolate cannot be used here. {obstacle}")
    task, confined = plan.task, plan.settings.sandbox != "off" and landlock.abi() > 0
    size = sum(len(file.content) for file in tree.values())
    limit = f"the limit is {task.grader.timeout:g} s" if task.grader.timeout else "there is no limit"
    results = [grade.status if grade.score is None else format_score(grade.score) for grade in grades]
    rows = [
        ["Task", f"{one_line(task.name)} ({task.direction})"],
        [
            "Seed",
            f"{len(tree):,} file{'s' * (len(tree) != 1)}, {size / 1000:,.1f} kB; program: {task.program or 'none'}",
        ],
        ["Score", ", then ".join(results)],
        ["Duration", f"{', then '.join(f'{grade.seconds:.2f} s' for grade in grades)}; {limit}"],
        ["Noise", "unknown" if noise is None else f"they differ by {noise:.3g}" if noisy else "none seen"],
        ["Protection", f"{task.grader.protection}: {_protection(plan, confined)}"],
    ]
    if catches is not None:
        rows.append(
            ["Gates", f"they pass the seed, and {'fail' if catches else 'also pass'} a planted fault"]
        )
    if is_tried:
        possible = "it serves this evaluator" + (
            "" if wants_isolation else "; `--set grader.isolate=true` uses it"
        )
        rows.append(["Isolation", f"not possible. {obstacle}" if obstacle else possible])
    lines = [table(rows), *(f"Warning: {one_line(text, 600)}" for text in warnings)]
    lines += [f"Error: {text}" for text in errors] or ["The task is ready."]
    data = {
        "ok": not errors,
        "task": task.name,
        "direction": task.direction,
        "program": task.program,
        "files": len(tree),
        "bytes": size,
        "status": next((grade.status for grade in grades if grade.score is None), "scored"),
        "scores": [grade.score for grade in grades],
        "seconds": [grade.seconds for grade in grades],
        "noise": noise,
        "protection": task.grader.protection,
        "confined": confined,
        "gates_can_fail": catches,
        "can_isolate": obstacle is None if is_tried else None,
        "why_not_isolated": obstacle,
        "warnings": warnings,
        "errors": errors,
    }
    return Reply("\n".join(lines), data, 1 if errors else 0)


def grade_twice(subject: Subject, executor: Executor) -> list[Grade]:
    first = executor.submit(Job(subject.tree)).result()
    second = executor.submit(Job(subject.tree, again=first.score is not None)).result()
    return [subject.plan.redactor().grade(grade) for grade in (first, second)]


def noise_in(grades: Sequence[Grade]) -> tuple[float | None, bool]:
    """How far apart the scores are, and whether that is more than rounding."""
    scores = [grade.score for grade in grades if grade.score is not None]
    if len(scores) < len(grades):
        return None, False
    return max(scores) - min(scores), not math.isclose(max(scores), min(scores), rel_tol=_ROUNDING)


def _gates_catch_a_fault(subject: Subject, executor: Executor) -> bool | None:
    """None where there is no gate, or nothing to break."""
    plan = subject.plan
    if not plan.settings.grader.gates:
        return None
    broken, names = with_fault(subject.tree, plan.task.program, plan.frozen)
    return executor.submit(Job(broken, "gates")).result().status != "scored" if names else None


def _errors(plan: Plan, grades: Sequence[Grade], noisy: bool) -> Iterator[str]:
    for grade in grades:
        if grade.score is None:
            yield f"The seed gets no score ({grade.status}). {grade.feedback}"
    if noisy and plan.task.grader.deterministic:
        yield "grader.deterministic is true, but the scores differ. Take it out, or a lucky score would be reused."


def _warnings(plan: Plan, tree: Tree, grades: Sequence[Grade], noisy: bool) -> Iterator[str]:
    task = plan.task
    if noisy and not plan.settings.grader.paired:
        yield (
            "The score is noisy, so a gain may be luck. Set grader.paired to true, which measures each attempt "
            "in turns with the best."
        )
    if task.grader.timeout and any(
        g.score is not None and g.seconds > task.grader.timeout / 2 for g in grades
    ):
        yield "The seed takes over half of grader.timeout, so a busy machine may time it out. Raise the limit."
    if plan.judges:
        yield "A model judges this task. It was asked once for both gradings, so they cannot show its noise."
    if not task.description:
        yield "task.description is empty, so agents are not told what to do."
    if not task.program:
        yield "No one file stands out as the program. The tuner and fixed search need task.program."
    elif task.program not in tree:
        yield f"The seed has no {task.program}, so agents must write it from nothing."
    if "command" in task.grader.options and not (task.grader.options["frozen"] or plan.frozen.editable):
        yield "Candidates can change the benchmark itself. List its files under grader.frozen."
    if plan.frozen.editable and task.program in tree and task.program in plan.frozen:
        yield f"grader.editable leaves out {task.program}, the one file that the tuner and fixed search change."


def _protection(plan: Plan, confined: bool) -> str:
    if not confined:
        return "but nothing is confined here, so agents and candidates can read and change the grader."
    if plan.task.grader.kind == "run-then-check":
        return "a candidate only returns data, and neither it nor its agent can read or change the grader."
    if plan.settings.grader.isolate:
        return "with grader.isolate, a candidate runs in a process of its own and cannot read or patch the evaluator."
    if "command" in plan.task.grader.options:
        return "a candidate runs inside the benchmark and could print a false score, so read the best before use."
    return "agents cannot read the grader, but a candidate runs beside it and could read it or forge a score."


COMMAND = Command(
    "validate",
    "Grade a task's seed twice, and report errors, duration, noise, gates and protection.",
    "local",
    _validate,
    _options,
    takes_run=False,
)
