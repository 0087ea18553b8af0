"""Makes the commit for one attempt."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from coral_plugin.core.records import Attempt, Tree
from coral_plugin.core.scores import beats
from coral_plugin.explain import stored
from coral_plugin.explain.hunks import Diff
from coral_plugin.explain.solution import inherits
from coral_plugin.explain.story import ancestry
from coral_plugin.explain.wording import Data
from coral_plugin.export import minimal
from coral_plugin.export.contents import Contents, before_and_after, commands_of, contents_of, ignored_files
from coral_plugin.export.description import Description
from coral_plugin.export.repository import Repository
from coral_plugin.export.scratch import scratch_files
from coral_plugin.run.audit_verdict import latest_finding
from coral_plugin.store.run import StoredRun


@dataclass(frozen=True)
class Export:
    commit: str
    contents: Contents
    left_out: list[str]
    description: Description


def export(
    run: StoredRun,
    attempt: Attempt,
    diff: Diff,
    repository: Repository,
    place: PurePosixPath,
    *,
    is_minimal: bool,
    is_local: bool,
    with_benchmark: bool,
) -> Export:
    """No branch leads to the commit yet."""
    explanation = stored.of_diff(run, attempt.seq, diff.fingerprint())
    result = diff.result
    if is_minimal:
        explanation = minimal.explanation_to_follow(run, attempt, diff, is_local=is_local)
        result = diff.program(frozenset(explanation["minimal"]["hunks"]))
    needed = _known_to_matter(explanation)
    ignored = ignored_files(repository, place, diff.seed, result) - needed - {run.task.program}
    left_out = scratch_files(diff.seed, result, commands_of(run), needed, ignored)
    result = {name: file for name, file in result.items() if name not in left_out}
    # An edit to one of the user's ignored files, such as their keys, would take the whole file out with it.
    private = {name: file for name, file in diff.seed.items() if name in ignored and file != result[name]}
    result, left_out = result | private, sorted([*left_out, *private])
    contents = contents_of(repository, place, run, diff.seed, result)
    if is_minimal and explanation:
        before, after = before_and_after(repository, place, contents, diff.seed, run.frozen)
        gain: Data | None = minimal.graded_as_exported(
            run, attempt, diff.seed, before, after, is_noisy=explanation["noisy"], is_local=is_local
        )
        method = "Graded as it is in this commit"
    else:
        gain, method = _best_known_gain(run, attempt, explanation)
    benchmark: Tree = contents.benchmark if with_benchmark else {}
    description = Description(
        task=run.task.name,
        goal=run.task.direction,
        line=ancestry(run, attempt),
        gain=gain,
        method=method,
        command=run.task.grader.options.get("command"),
        gates=run.settings["grader"].get("gates", []),
        explanation=explanation,
        is_minimal=is_minimal,
        inherits=inherits(run),
        files=[path for path, file in contents.solution.items() if not repository.holds(path, file)],
        scratch=left_out,
        benchmark=list(benchmark),
    )
    commit = repository.commit({**contents.solution, **benchmark}, attempt.agent, description.message())
    return Export(commit, contents, left_out, description)


def _known_to_matter(explanation: Data | None) -> set[str]:
    changes = explanation["changes"] if explanation else []
    is_settled = bool(explanation and explanation["complete"] and not explanation["fell_back"])
    return {
        name
        for change in changes
        if change["needed"] and (is_settled or change["breaks"] or change["measurable"])
        for name in change["files"]
    }


def _best_known_gain(run: StoredRun, attempt: Attempt, explanation: Data | None) -> tuple[Data | None, str]:
    """A plain export grades nothing. It takes a fresh measurement if one is stored, and else the recorded score."""
    if attempt.score is None:
        return None, ""
    if explanation:
        return explanation, "Graded afresh"
    seed = run.record.attempt(0).score
    gain, interval, method = attempt.score - (seed or 0.0), None, "As the run graded it"
    if seed is not None and (audit := latest_finding(run, attempt)) and audit.gain is not None:
        unit = seed if audit.gain_is_share else 1.0
        gain, method = audit.gain * unit, "Graded afresh"
        ends = [end * unit for end in audit.gain_interval or ()]
        interval = ends if len(set(ends)) > 1 else None
    score = (seed or 0.0) + gain
    improves = all(beats((seed or 0.0) + end, seed, run.task.direction) for end in interval or [gain])
    return {
        "score": score,
        "seed_score": seed,
        "gain": gain,
        "interval": interval,
        "improves": improves,
    }, method
