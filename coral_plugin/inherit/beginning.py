"""Gathers all that a new run begins with. Nothing is graded or written here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import SEED_AGENT, File, Tree
from coral_plugin.evolve.checkpoints import Checkpoint, inherited_files
from coral_plugin.evolve.config_file import ConfigFile
from coral_plugin.inherit.earlier_runs import PROJECT_SEED, read_earlier_runs
from coral_plugin.inherit.starts import Start, Starts
from coral_plugin.plugins.plan import Plan
from coral_plugin.run.opening import starter_skills
from coral_plugin.run.planning import check_editable
from coral_plugin.store.code import Code
from coral_plugin.store.layout import is_run
from coral_plugin.store.writer import RecordWriter
from coral_plugin.tasks.finding import existing_file, seed_of
from coral_plugin.tasks.program_file import program_file
from coral_plugin.tasks.project import Project


@dataclass(frozen=True)
class Beginning:
    starts: Starts
    hub_files: Tree
    notices: list[str]
    earlier_runs: list[str]


def beginning_of(plan: Plan, project: Project, config: ConfigFile, from_runs: Sequence[str]) -> Beginning:
    own = seed_of(project, plan)
    check_editable(plan, own)
    inheritance = read_earlier_runs(from_runs, plan, project.seed, own)
    further = [_further(plan, own, path, number) for number, path in enumerate(config.further_programs(), 1)]
    for tree in (own, *(start.tree for starts in (further, *inheritance.leaders) for start in starts)):
        plan.check_holds_no_key(tree)
    hub_files = inheritance.hub_files | starter_skills(plan)
    return Beginning(
        Starts(own, further, inheritance.leaders), hub_files, inheritance.notices, inheritance.names
    )


def _further(plan: Plan, own: Tree, path: str, number: int) -> Start:
    file = existing_file(path, "program in database.island_initial_programs")
    program = program_file(file, plan.settings.limits.workspace_mb)
    return Start(f"start-{number}", f"the starting program {file.name}", _with_program(plan, own, program))


def _with_program(plan: Plan, tree: Tree, program: File) -> Tree:
    if not plan.task.program:
        raise UserError(
            "OpenEvolve's programs are one file, and this task names none. Set task.program in task.yaml."
        )
    return tree | {plan.task.program: program}


def from_checkpoint(beginning: Beginning, plan: Plan, checkpoint: Checkpoint) -> Beginning:
    """As in OpenEvolve, the checkpoint takes the place of every starting program."""
    program = File(checkpoint.programs[0]["code"].encode(errors="replace"))
    seed = _with_program(plan, beginning.starts.own, program)
    plan.check_holds_no_key(seed)
    notices = list(beginning.notices)
    if beginning.starts.further:
        notices.append(
            "database.island_initial_programs is not acted on, since the run starts from a checkpoint."
        )
    if is_run(run := checkpoint.folder.parent.parent):
        notices.append(
            f"A checkpoint holds only {plan.task.program}, and none of that run's other files, notes or skills. "
            f"To keep those, start with --from {run} in its place."
        )
    elif len(seed) > 1:
        notices.append(
            f"A checkpoint holds only {plan.task.program}, so the other files are the seed's. "
            "--from RUN starts from the whole workspace of one of this plugin's runs."
        )
    hub_files = beginning.hub_files | inherited_files(checkpoint, Path(plan.task.program).suffix)
    return replace(beginning, starts=Starts(seed), hub_files=hub_files, notices=notices)


def keep_project_seed(record: RecordWriter, code: Code, own: Tree) -> None:
    """An export, and the next `--from`, need to know which changes are the search's."""
    commit = code.commit(code.add_tree(own), None, SEED_AGENT, "The project's own files\n")
    code.point(f"bases/{commit}", commit)
    record.put(PROJECT_SEED, commit)
