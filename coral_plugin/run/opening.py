"""Takes a run folder for writing, and begins a new run in it."""

import contextlib
import fcntl
import secrets
import time
from collections.abc import Iterator
from pathlib import Path

from coral_plugin import mailbox, prompts
from coral_plugin.core.errors import UserError
from coral_plugin.core.records import SEED_AGENT, Attempt, File, Tree
from coral_plugin.core.scores import merit
from coral_plugin.grading.job import brief_for
from coral_plugin.grading.leases import Leases, leases_for
from coral_plugin.grading.measuring import Measured
from coral_plugin.grading.pin import Digests, Pin, digests_of
from coral_plugin.grading.pool import Executor, LocalPool, default_size
from coral_plugin.grading.referee import Referee
from coral_plugin.judge.judged import with_judge
from coral_plugin.judge.purse import Purse
from coral_plugin.plugins.plan import Plan
from coral_plugin.sandbox import strays
from coral_plugin.sandbox.scratch import remove_abandoned_scratch
from coral_plugin.store import untrusted, workspace
from coral_plugin.store.code import Code
from coral_plugin.store.layout import RunFolder
from coral_plugin.store.out_of_sight import hide_run
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.budget import NOTHING_SPENT
from coral_plugin.supervisor.evaluations import with_grade


@contextlib.contextmanager
def sole_writer(folder: RunFolder) -> Iterator[tuple[RecordWriter, Code]]:
    """Hold the run for this process alone. The system lets go of it when the process dies, however it dies."""
    folder.private.mkdir(parents=True, exist_ok=True)
    with (folder.private / "writer").open("ab") as claim, folder.lock.open("ab") as presence:
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"{folder.path} is already running. `coral stop --run FOLDER` stops it."
            ) from None
        # Readers test this second lock, so that looking at a run never makes it seem taken.
        fcntl.flock(presence, fcntl.LOCK_SH)
        for stale in folder.owner_mail.glob(f"*{mailbox.REQUEST}"):
            stale.unlink()
        remove_abandoned_scratch()
        with (
            strays.marking(folder.path),
            contextlib.closing(RecordWriter.create(folder.record)) as record,
            contextlib.closing(Code.create(folder.code)) as code,
        ):
            yield record, code


def executor_for(
    plan: Plan,
    secret: int,
    folder: RunFolder | None = None,
    *,
    base: Tree | None = None,
    pin: Digests | None = None,
    leases: Leases | None = None,
    purse: Purse | None = None,
) -> Executor:
    """Frozen files are taken from `base`. `pin` is what the grader must be, or else what it is now.

    A judge, if the run has one, is paid from the `purse`.
    """
    grader, rules = plan.task.grader, plan.settings.grader
    pinned = Pin(grader, digests_of(grader) if pin is None else pin)
    pool = _pool_for(plan, secret, folder, leases or leases_for(plan.settings))
    referee = Referee(pool, rules, plan.frozen, base, pinned)
    return with_judge(referee, plan, purse, folder, base)


def _pool_for(plan: Plan, secret: int, folder: RunFolder | None, leases: Leases) -> Executor:
    records = [folder.path] if folder else []
    # A hidden folder around the run holds other runs, as in a comparison.
    records += [Path(path) for path in plan.settings.hide if folder and folder.path.is_relative_to(path)]
    brief = brief_for(plan.task, plan.settings, secret, records, plan.hidden)
    if address := plan.settings.cluster:
        from coral_plugin.cluster.pool import ClusterPool

        settings = plan.settings
        return ClusterPool(
            brief,
            address,
            settings.cluster_tls,
            settings.grader.resources,
            private=plan.hidden,
            keys=plan.keys,
            patience=settings.cluster_wait,
        )
    return LocalPool(brief, plan.task.grader.workers or default_size(len(plan.profiles)), leases)


def new_secret() -> int:
    return secrets.randbits(63)


def begin(plan: Plan, record: RecordWriter, code: Code, seed: Tree, title: str, graded: Measured) -> None:
    """Record the seed. Until the caller's transaction commits, the folder holds no run."""
    grade, extra = graded.grade, graded.card
    tree = code.add_tree(seed)
    commit = code.commit(tree, None, SEED_AGENT, "The seed\n")
    code.point("heads/seed", commit)
    attempt = Attempt(commit, 0, SEED_AGENT, title, None, "pending", submitted=time.time(), extra=extra)
    record.add_attempt(attempt, tree)
    attempt = with_grade(attempt, grade, 0.0)
    record.finish_attempt(
        attempt, None if grade.score is None else merit(grade.score, plan.task.direction), grade.picture
    )
    record.put("started", time.time())
    record.put("spent", NOTHING_SPENT)
    record.put("progress", {"state": "running", "reason": "", "elapsed": 0.0, "time": time.time()})


def store_plan(plan: Plan, record: RecordWriter, folder: RunFolder) -> None:
    """As a run starts and each time it resumes, so a run of an earlier release is hidden from git too."""
    hide_run(folder)
    record.put("folder", str(folder.path))
    record.put("task", plan.task.to_json())
    record.put("settings", plan.settings.to_json())
    record.put("openevolve", plan.openevolve)
    earlier = record.get("protection", {})
    confined = plan.can_confine and earlier.get("confined", True)
    record.put("protection", earlier | {"grader": plan.task.grader.protection, "confined": confined})


def starter_skills(plan: Plan) -> Tree:
    """One skill on how to write a skill, and those that the user gave."""
    if not plan.settings.sharing.skills:
        return {}
    files = {"skills/write-a-skill/SKILL.md": File(prompts.render("write_a_skill").encode() + b"\n")}
    for folder in map(Path, plan.settings.skills):
        if not (folder / "SKILL.md").is_file():
            raise UserError(f"skills: {folder} has no SKILL.md.")
        tree = workspace.snapshot(folder, "", max_mb=20, max_files=1000, own=True)
        files |= {f"skills/{folder.name}/{name}": file for name, file in tree.items()}
    return files


def stock_hub(folder: RunFolder, files: Tree) -> None:
    folder.hub.mkdir(exist_ok=True)
    for name, file in files.items():
        untrusted.write(folder.hub, name, file)
