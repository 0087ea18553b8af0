"""`coral grade` and `coral tasks`."""

import contextlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from coral_plugin import client
from coral_plugin.cli.run_options import overrides_from
from coral_plugin.core.commands import Command, Reply
from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Tree
from coral_plugin.core.task import Task
from coral_plugin.core.text import one_line, table
from coral_plugin.grading.job import Job
from coral_plugin.grading.pool import Executor
from coral_plugin.judge.choosing import check_judges
from coral_plugin.judge.purse import Purse
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.registry import Plugins
from coral_plugin.run.opening import executor_for, new_secret
from coral_plugin.run.planning import Request, check_editable, check_sandbox, plan_for, read_request
from coral_plugin.supervisor.submissions import describe_grade
from coral_plugin.tasks.finding import existing_file, seed_of
from coral_plugin.tasks.program_file import program_file
from coral_plugin.tasks.task_folder import load_task_folder
from coral_plugin.views.picture_file import picture_file


def add_grading_options(parser: ArgumentParser, default_task: str | None = None) -> None:
    parser.add_argument(
        "task",
        nargs="?" if default_task else None,
        default=default_task,
        metavar="TASK",
        help="a task's name, a task folder or an OpenEvolve evaluator",
    )
    parser.add_argument(
        "program", nargs="?", metavar="PROGRAM", help="a file, or a whole folder (default: the seed)"
    )
    parser.add_argument("--config", "-c", metavar="FILE", help="an OpenEvolve config")
    parser.add_argument("--evaluator-args", metavar="JSON", help="keyword arguments for evaluate()")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any setting under `coral:`"
    )


@dataclass(frozen=True)
class Subject:
    """What to grade and with what. No agent is involved."""

    plan: Plan
    tree: Tree
    base: Tree
    """Where frozen files are taken from."""
    warnings: list[str]

    @contextlib.contextmanager
    def executor(self) -> Iterator[Executor]:
        purse = Purse(self.plan)
        with (
            purse.telling_the_unrecorded(lambda bill: client.write("", f"{bill}\n")),
            contextlib.closing(
                executor_for(self.plan, new_secret(), base=self.base, purse=purse)
            ) as executor,
        ):
            yield executor


def subject_of(options: Namespace) -> Subject:
    overrides = overrides_from(options) | {"runtime": "external", "strategy": "coral"}
    request = Request(task=options.task, config=options.config, overrides=overrides)
    if options.task.endswith(".py"):
        if not options.program:
            raise UserError("Give the program to grade after the evaluator.")
        request = replace(request, task=None, program=options.program, evaluator=options.task)
    project, config, settings, plugins = read_request(request)
    plan = plan_for(project, config, settings, plugins, request.model_flags)
    check_sandbox(settings)
    if not getattr(options, "test", False):
        check_judges(plan)
    limits, given = settings.limits, Path(options.program or "").expanduser()
    source = replace(project, seed=given) if options.program and given.is_dir() else project
    tree = base = seed_of(source, plan)
    if plan.frozen and source is not project:
        base = seed_of(project, plan)
    check_editable(plan, base)
    if options.program and request.task and not given.is_dir():
        tree = _with_program(tree, plan.task, existing_file(options.program, "program"), limits.workspace_mb)
    return Subject(plan, tree, base, [*project.warnings, *config.warnings()])


def _with_program(seed: Tree, task: Task, file: Path, max_mb: int) -> Tree:
    if not task.program and file.name not in seed:
        raise UserError(
            f"The task does not say which file {file.name} replaces. Set task.program, or give a folder."
        )
    tree, name = dict(seed), task.program or file.name
    # A built-in task may take its program in more than one language, and tells them apart by the ending.
    if task.grader.built_in and file.suffix not in ("", Path(name).suffix) and file.name not in seed:
        tree.pop(name, None)
        name = str(Path(name).with_suffix(file.suffix))
    return tree | {name: program_file(file, max_mb)}


def _options(parser: ArgumentParser) -> None:
    add_grading_options(parser)
    parser.add_argument("--test", action="store_true", help="run the public check, as `coral test` does")
    parser.add_argument("--trace", metavar="FILE", help="save a trace, where the task makes one")
    parser.add_argument("--picture", metavar="FILE", help="save the task's drawing, as .svg or .png")


def _grade(options: Namespace) -> Reply:
    subject = subject_of(options)
    client.write("", "".join(f"{one_line(warning, 400)}\n" for warning in subject.warnings))
    job = Job(
        subject.tree,
        "test" if options.test or options.trace else "grade",
        frozenset(["trace"] if options.trace else []),
    )
    with subject.executor() as executor:
        grade = subject.plan.redactor().grade(executor.submit(job).result())
    reply = describe_grade(grade, options.trace, "Score" if grade.status == "scored" else "No score")
    if options.picture and grade.status == "scored":
        reply.files[options.picture] = picture_file(grade.picture, options.picture)
    return reply


def _tasks(_: Namespace) -> Reply:
    tasks = {}
    for name, folder in sorted(Plugins().tasks().items()):
        try:
            tasks[name] = load_task_folder(folder).task
        except UserError as error:
            client.write("", f"The task {one_line(name)} is left out. {one_line(str(error), 400)}\n")
    rows = [
        [name, task.direction, one_line(task.description.split("\n\n")[0], 80)]
        for name, task in tasks.items()
    ]
    data = [
        {"name": name}
        | {key: getattr(task, key) for key in ("direction", "description", "program", "references")}
        for name, task in tasks.items()
    ]
    return Reply(table([["task", "direction", "about"], *rows]), data)


COMMAND = Command("grade", "Grade one program, outside any run.", "local", _grade, _options, takes_run=False)
TASKS = Command("tasks", "List the tasks that --task knows by name.", "local", _tasks, takes_run=False)
