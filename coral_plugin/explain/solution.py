"""Which attempt a person means, and how its files differ from the seed's."""

from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.records import Attempt
from coral_plugin.core.text import one_line
from coral_plugin.explain.hunks import Diff
from coral_plugin.inherit.earlier_runs import PROJECT_SEED, project_files_of
from coral_plugin.inherit.knowledge import FINDINGS
from coral_plugin.store.run import StoredRun


def chosen_attempt(run: StoredRun, name: str) -> Attempt:
    if name == "best" and not run.record.best():
        raise CoralError("Nothing improved: no attempt has a score.")
    attempt = run.record.attempt(name)
    if note := attempt.extra.get("rejected"):
        raise UserError(
            f"{attempt.short_id} was rejected: {one_line(note['reason'])}. "
            f"`coral reject {attempt.short_id} --undo` takes that back."
        )
    return attempt


def inherits(run: StoredRun) -> bool:
    """Whether the run began from something better than the project's own files, as with `--from`."""
    return bool(run.record.get(PROJECT_SEED))


def diff_from_seed(run: StoredRun, attempt: Attempt) -> Diff:
    """Of the files as they were graded, with frozen ones put back, and without a lineage's findings.

    The seed here is the project's own files, since a user's repository lacks inherited changes too.
    """
    seed, result = run.frozen.as_graded(project_files_of(run), run.base()), run.as_graded(attempt)
    if run.settings["strategy"] == "shepherd" and FINDINGS not in seed:
        result.pop(FINDINGS, None)
    return Diff(seed, result)
