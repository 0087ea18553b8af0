"""For `coral export --minimal`: the changes that are needed, and one more grading of them as they go out."""

from dataclasses import replace

from coral_plugin.core.errors import CoralError
from coral_plugin.core.frozen import differing
from coral_plugin.core.records import Attempt, Tree
from coral_plugin.core.text import one_line
from coral_plugin.explain import stored
from coral_plugin.explain.account import gain_data
from coral_plugin.explain.experiment import gain_of
from coral_plugin.explain.explaining import conditions_of, explain, gradings_for, plan_to_grade
from coral_plugin.explain.hunks import Diff
from coral_plugin.explain.progress import tell
from coral_plugin.explain.wording import Data, gain_in_words
from coral_plugin.store.run import StoredRun


def explanation_to_follow(run: StoredRun, attempt: Attempt, diff: Diff, *, is_local: bool) -> Data:
    """The one that the user has read, if there is one."""
    data = (
        stored.of_diff(run, attempt.seq, diff.fingerprint())
        or explain(run, attempt, diff, is_local=is_local).data
    )
    if not data["minimal"]["changes"]:
        raise CoralError(
            f"Nothing improved: graded afresh, #{attempt.seq} scores {gain_in_words(data)}, so no change is "
            "needed. Without --minimal, `coral export` exports it all the same."
        )
    if not data["complete"]:
        tell(f"The search for the needed changes was cut short. `coral explain {attempt.seq}` may drop more.")
    return data


def graded_as_exported(
    run: StoredRun, attempt: Attempt, seed: Tree, before: Tree, after: Tree, *, is_noisy: bool, is_local: bool
) -> Data:
    """The gain from the commit's parent to the commit. Raises if it fails a gate or gains nothing."""
    plan, exported = plan_to_grade(run, attempt, is_local=is_local), frozenset({0})
    conditions = replace(conditions_of(plan, run), is_noisy=is_noisy)
    if moved := differing(before, seed):
        conditions = replace(conditions, seed_score=None)
    tell("Grading the changes once more, as they are exported.")
    with gradings_for(plan, run, lambda selection: after if selection else before) as gradings:
        comparer = conditions.comparer(gradings, exported)
        gain = gain_of(exported, comparer)
    mend = (
        f"That commit differs from the run's seed in {one_line(', '.join(moved), 200)}. Commit any work that "
        "the run had uncommitted, or export without --minimal and mend the branch."
        if moved
        else "`coral explain --fresh` measures them again."
    )
    if gain is None:
        failure = comparer.outcome(exported).failure
        raise CoralError(
            f"On top of your last commit the changes get no score, so nothing was exported. {mend} {failure}"
        )
    if gain.over_seed and not gain.over_seed.leans_better:
        result = gain_in_words(gain_data(gain), "that commit")
        raise CoralError(
            f"On top of your last commit the changes score {result}, so nothing was exported. {mend}"
        )
    return gain_data(gain)
