"""What the end of a run says about its best: whether it holds up, and whether it deserves a look."""

import math
from collections.abc import Iterator
from itertools import pairwise

from coral_plugin.core.frozen import any_configuration, differing
from coral_plugin.core.records import SHORT_ID, Attempt
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import one_line
from coral_plugin.plugins.run import Ending
from coral_plugin.run.audit_verdict import Finding, latest_finding
from coral_plugin.store.revisions import TAINTED
from coral_plugin.store.run import StoredRun
from coral_plugin.tasks.main_program import is_support

_FAR_BEYOND = 10.0
_FEWEST_OTHER_STEPS = 2
_RUNNERS_UP = 100
_STEADY = 1e-6


def how_the_run_ended(ending: Ending) -> str:
    return f"The run {ending.state}: {ending.reason.rstrip('.')}."


def about_the_best(run: StoredRun) -> list[str]:
    if not (best := run.record.best()) or not best.seq:
        return []
    doubts, finding, rules = cautions(run), latest_finding(run, best), run.settings.get("grader", {})
    lines = list(_verdict(finding, best, is_doubted=bool(doubts))) if finding else []
    if not finding and (rules.get("paired") or rules.get("repeats", 1) > 1):
        lines.append("The best has not been measured afresh. `coral audit` gives its gain with an interval.")
    if doubts:
        lines.append(f"The best deserves a look: {'; '.join(doubts)}.")
        lines.append(
            f"`coral diff` shows it, and `coral reject {best.short_id} --reason TEXT` sets it aside."
        )
    return lines


def _verdict(finding: Finding, best: Attempt, *, is_doubted: bool) -> Iterator[str]:
    recorded = best.score or 0.0
    measured = {"graded afresh": finding.score, "held out": finding.held_out, "isolated": finding.isolated}
    figures = ", ".join(
        f"{format_score(score)} {how}" for how, score in measured.items() if score is not None
    )
    if not finding.holds:
        yield f"Warning: the best does not hold up: {finding.reason}. `coral audit` checks the runners-up."
    elif finding.score is None and not math.isclose(finding.isolated or recorded, recorded, rel_tol=_STEADY):
        # Only isolation was checked, which does not show that the gain is more than luck.
        yield f"The best's score is noisy: {figures}. `coral audit` gives its gain with an interval."
    elif figures:
        # A cheat repeats as well as an honest gain does.
        yield f"The best's score repeats: {figures}." if is_doubted else f"The best holds up: {figures}."
    elif not finding.remark:
        yield "The best could not be checked under isolation. `coral audit` grades it afresh."
    if gain := finding.gain_in_words():
        yield f"Its gain over the seed, measured afresh in turns: {gain}."
    if finding.remark:
        yield f"Note that {finding.remark}."


def cautions(run: StoredRun) -> list[str]:
    """None on a built-in task, whose grader takes only data from a candidate."""
    best = run.record.best()
    if not best or not best.seq or run.task.grader.built_in:
        return []
    found = [_jump(run), _bare_zero(run, best), _edited_checks(run, best)]
    if rejected := best.extra.get(TAINTED):
        found.append(f"it builds on {rejected[:SHORT_ID]}, which was rejected")
    return list(filter(None, found))


def _jump(run: StoredRun) -> str:
    """A first step is often the largest by far, since a seed is naive. It counts only by its factor."""
    leaders = run.record.leaders()
    steps = [(before.score or 0.0, after.score or 0.0, after) for before, after in pairwise(leaders)]
    sizes = sorted(abs(new - old) for old, new, _ in steps)
    for number, (old, new, attempt) in enumerate(steps):
        jumped = f"#{attempt.seq} took the score from {format_score(old)} to {format_score(new)}"
        if min(old, new) > 0 and (factor := max(old, new) / min(old, new)) >= _FAR_BEYOND:
            return f"{jumped}, a factor of {factor:,.0f} in one step"
        if number and len(sizes) > _FEWEST_OTHER_STEPS and abs(new - old) >= _FAR_BEYOND * sizes[-2]:
            return f"{jumped}, {abs(new - old) / sizes[-2]:,.0f} times as far as any other step"
    return ""


def _bare_zero(run: StoredRun, best: Attempt) -> str:
    """Nothing in such a result tells a perfect program from a broken one."""
    if run.task.grader.kind != "openevolve" or best.score != 0:
        return ""
    if not any(each.score for each in (*run.record.leaders(), *run.record.ranked(_RUNNERS_UP))):
        return ""
    return "it beat negative scores with exactly 0, which is also what many evaluators give a broken program"


def _edited_checks(run: StoredRun, best: Attempt) -> str:
    first = run.record.attempt(0).id
    seed, base, tree = map(run.code.listing, (first, run.record.get("base", first), best.id))
    edited = [
        name
        for name in differing(tree, seed)
        if name != run.task.program and tree.get(name) != base.get(name)
        if name in any_configuration() or (name in seed and is_support(name))
    ]
    if not edited:
        return ""
    undone = ", which grading undid" if all(name in run.frozen for name in edited) else ""
    return f"it edits tests or configuration ({one_line(', '.join(edited), 200)}){undone}"
