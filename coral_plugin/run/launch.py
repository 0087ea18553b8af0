"""Starts and resumes runs."""

import contextlib
import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import format_cost, one_line
from coral_plugin.evolve.checkpoints import Exporter, last_checkpoint, read_checkpoint
from coral_plugin.evolve.early_stopping import EarlyStopping
from coral_plugin.grading.leases import Leases, leases_for
from coral_plugin.grading.pin import digests_of
from coral_plugin.grading.pool import Executor
from coral_plugin.inherit.beginning import Beginning, beginning_of, from_checkpoint, keep_project_seed
from coral_plugin.inherit.earlier_runs import EARLIER_RUNS
from coral_plugin.inherit.starts import choose
from coral_plugin.judge.choosing import check_same_judges
from coral_plugin.judge.purse import Purse
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.run import Ending
from coral_plugin.run import one_grader, opening
from coral_plugin.run.audit import audit_best
from coral_plugin.run.isolation_check import require_isolation
from coral_plugin.run.notices import about_the_plan, about_the_project
from coral_plugin.run.one_grader import Written
from coral_plugin.run.planning import (
    Request,
    check_plan,
    plan_for,
    plan_to_resume,
    read_request,
)
from coral_plugin.run.regrade import regrade, with_new_grader
from coral_plugin.sandbox import ulimits
from coral_plugin.sandbox.scratch import remove_tree
from coral_plugin.store import artifacts
from coral_plugin.store.code import Code
from coral_plugin.store.layout import DEFAULT_OUTPUT, RunFolder, is_run
from coral_plugin.store.record import Record
from coral_plugin.store.run import StoredRun
from coral_plugin.store.upkeep import Upkeep
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.lifecycle import Observer
from coral_plugin.supervisor.log_file import LogFile
from coral_plugin.supervisor.supervisor import Supervisor
from coral_plugin.tracking.following import Following

_OURS = ("private", "hub", "agents")
_STOCK = ("best", "checkpoints")


@ulimits.raised()
def start(request: Request, watcher: Observer) -> tuple[Ending, RunFolder]:
    """Every check comes before the first write, and a seed that cannot be graded leaves nothing behind."""
    project, config, settings, plugins = read_request(request)
    plan = plan_for(project, config, settings, plugins, request.model_flags)
    if not request.stops_early and plan.openevolve.pop("early_stopping_patience", None) is not None:
        watcher.told("early_stopping_patience is not acted on, since every arm must spend the same budget.")
    beside = Path(request.program).expanduser().parent if request.program else Path()
    folder = RunFolder(Path(request.output or beside / DEFAULT_OUTPUT).expanduser().resolve())
    continues = bool(request.checkpoint and Path(request.checkpoint).resolve().is_relative_to(folder.path))
    checkpoint = read_checkpoint(request.checkpoint) if request.checkpoint else None
    if checkpoint and request.from_runs:
        raise UserError("--checkpoint and --from both say where to start. Give one of them.")
    if continues and holds_run(folder):
        limits = {key: getattr(settings, key) for key in ("max_cost", "max_time", "target_score")}
        kept = {
            key: value
            for key, value in (request.overrides | limits).items()
            if key not in ("iterations", "strategy", "seed")
        }
        return resume(folder, watcher, kept, more=settings.iterations, openevolve=plan.openevolve), folder
    _check_output(folder, plan, continues)
    check_plan(plan)
    beginning = beginning_of(plan, project, config, request.from_runs)
    if checkpoint:
        beginning = from_checkpoint(beginning, plan, checkpoint)
        first = max(checkpoint.iteration, last_checkpoint(folder.path))
        plan = replace(plan, openevolve=plan.openevolve | {"first_iteration": first})
    for warning in [*about_the_project(plan, project, config), *beginning.notices, *about_the_plan(plan)]:
        watcher.told(warning)
    if checkpoint and first > checkpoint.iteration:
        watcher.told(
            f"The later checkpoints in {folder.path} are kept, so new ones are numbered from {first + 1}."
        )
    places = {} if plan.task.grader.built_in else {"seed_path": project.seed, "task_path": request.task}
    leases, purse = leases_for(settings), Purse(plan)
    opened = _new_run(plan, folder, beginning, Written(project, config), leases, purse, watcher)
    level, prefix = config.written.get("log_level"), config.written.get("logger_prefix")
    with (
        purse.telling_the_unrecorded(watcher.told),
        _logging(folder, request.log_level or level, request.logger_prefix or prefix),
        opened as (record, code, executor),
    ):
        for key, path in places.items():
            if path:
                record.put(key, str(Path(path).expanduser().resolve()))
        run = StoredRun(folder, record, code)
        return _supervise(plan, run, record, executor, leases, purse, watcher), folder


@ulimits.raised()
def resume(
    folder: RunFolder,
    watcher: Observer,
    overrides: dict[str, Any],
    *,
    more: int | None = None,
    said: str = "",
    openevolve: dict[str, Any] | None = None,
    accepts_new_grader: bool = False,
) -> Ending:
    """`more` evaluations replace what is left of the budget, and `openevolve` the config and model flags."""
    with StoredRun.open(folder.path) as run:
        if more is not None:
            overrides = overrides | {"iterations": run.record.submitted_count() + more}
        plan = plan_to_resume(run, overrides, openevolve)
        written = one_grader.read_again(plan, run) if accepts_new_grader else None
        if written:
            plan = with_new_grader(plan, run, written, overrides)
        else:
            one_grader.check_unchanged(plan, run)
            check_same_judges(plan, run)
    check_plan(plan)
    with opening.sole_writer(folder) as (record, code), _logging(folder):
        for notice in about_the_plan(plan):
            watcher.told(notice)
        if plan.settings.max_cost is not None and not (spent := record.get("spent"))["complete"]:
            watcher.told(
                f"Some earlier spend is unknown. The cap counts only the {format_cost(spent['usd'])} known."
            )
        purse = Purse(plan, record)
        if written:
            regrade(plan, StoredRun(folder, record, code), record, written, purse, watcher.told)
        with record.transaction():
            opening.store_plan(plan, record, folder)
            record.add_fact("resume")
        # Only now, since it keeps the settings that it is opened with.
        run = StoredRun(folder, record, code)
        leases, base = leases_for(plan.settings), run.base() if plan.frozen else None
        pin = one_grader.pin_of(plan, run)
        executor = opening.executor_for(
            plan, record.get("secret"), folder, base=base, pin=pin, leases=leases, purse=purse
        )
        with contextlib.closing(executor):
            return _supervise(plan, run, record, executor, leases, purse, watcher, said)


def holds_run(folder: RunFolder) -> bool:
    """False too for what a start that was killed before its seed had a result left behind."""
    if not is_run(folder.path):
        return False
    with contextlib.closing(Record.open(folder.record)) as record:
        return record.get("task") is not None


def _check_output(folder: RunFolder, plan: Plan, continues: bool) -> None:
    path = folder.path
    if path.exists() and not path.is_dir():
        raise UserError(f"The output {path} is a file. Choose another --output.")
    if holds_run(folder) or folder.is_live():
        raise UserError(
            f"{path} holds another run. Choose another --output, or continue it: coral resume --run {path}"
        )
    if not continues and any((path / name).exists() for name in _STOCK):
        raise UserError(
            f"{path} holds another run. Choose another --output, or start from it with --checkpoint."
        )
    if not (folder.private / "writer").exists() and (
        taken := [name for name in _OURS if (path / name).exists()]
    ):
        raise UserError(f"{path} already has a '{taken[0]}' of its own. Choose an empty folder for --output.")
    if Path(plan.task.grader.path).resolve().is_relative_to(path) or Path(
        os.__file__
    ).resolve().is_relative_to(path):
        raise UserError(
            f"The output {path} holds the grader, and a run folder is hidden from it. Choose a folder inside."
        )


@contextlib.contextmanager
def _new_run(
    plan: Plan,
    folder: RunFolder,
    beginning: Beginning,
    written: Written,
    leases: Leases,
    purse: Purse,
    watcher: Observer,
) -> Iterator[tuple[RecordWriter, Code, Executor]]:
    outermost_new = next(
        (path for path in reversed([folder.path, *folder.path.parents]) if not path.exists()), None
    )
    secret, unused = opening.new_secret(), False
    try:
        with opening.sole_writer(folder) as (record, code):
            unused = record.get("task") is None
            if not unused:
                raise UserError(f"{folder.path} holds another run. Choose another --output.")
            pin, own = digests_of(plan.task.grader), beginning.starts.own
            require_isolation(plan, own, secret, folder)
            with contextlib.closing(
                opening.executor_for(plan, secret, folder, base=own, pin=pin, leases=leases, purse=purse)
            ) as executor:
                chosen = choose(plan, executor, beginning.starts, watcher.told)
                opening.stock_hub(folder, beginning.hub_files | chosen.hub_files)
                with record.transaction(durable=True):
                    opening.begin(plan, record, code, chosen.seed, chosen.title, chosen.measured)
                    record.put(EARLIER_RUNS, beginning.earlier_runs)
                    if chosen.seed != own:
                        keep_project_seed(record, code, own)
                    artifacts.keep(folder, 0, artifacts.GRADING, chosen.measured.grade.artifacts)
                    record.put("secret", secret)
                    one_grader.remember(record, plan, pin, written)
                    opening.store_plan(plan, record, folder)
                    purse.book_in(record)
                unused = False
                yield record, code, executor
    finally:
        if unused:
            for path in (folder.private, folder.hub):
                remove_tree(path)
            with contextlib.suppress(OSError):
                for path in [folder.path, *folder.path.parents]:
                    if outermost_new and path.is_relative_to(outermost_new):
                        path.rmdir()


class _Upkeeper(Observer):
    def started(self, plan: Plan, stored: StoredRun) -> None:
        self._upkeep, self._record = Upkeep(stored.folder.code), stored.record

    def tick(self) -> None:
        self._upkeep.tend(self._record.submitted_count())

    def closed(self) -> None:
        if hasattr(self, "_upkeep"):
            self._upkeep.close()


def _supervise(
    plan: Plan,
    run: StoredRun,
    record: RecordWriter,
    executor: Executor,
    leases: Leases,
    purse: Purse,
    watcher: Observer,
    said: str = "",
) -> Ending:
    supervisor = Supervisor(plan, run, record, executor, leases)
    life = supervisor.life
    purse.hand_to(supervisor.budget, life)
    life.observers += [purse, Exporter(), _Upkeeper(), watcher]
    life.observers.append(EarlyStopping(plan.openevolve, plan.task.direction, life))
    life.observers.append(following := Following(watcher.told))
    ending = supervisor.run(said)
    following.finish(ending)
    max_time = plan.settings.max_time
    if ending.state == "finished" and (max_time is None or supervisor.budget.elapsed < max_time):
        audit_best(plan, supervisor.stored, record, watcher.told)
    return ending


@contextlib.contextmanager
def _logging(folder: RunFolder, level: str | None = None, name: str | None = None) -> Iterator[None]:
    """The supervisor's log is `private/supervisor.log`, opened at its first line."""
    handler = LogFile(folder.private / "supervisor.log")
    prefix = one_line(f"{name}.").replace("%", "%%") if name else ""
    handler.setFormatter(logging.Formatter(f"%(asctime)s {prefix}%(name)s %(levelname)s %(message)s"))
    ours = logging.getLogger("coral_plugin")
    ours.setLevel(logging.getLevelNamesMapping().get((level or "").upper(), logging.INFO))
    ours.addHandler(handler)
    try:
        yield
    finally:
        ours.removeHandler(handler)
        handler.close()
