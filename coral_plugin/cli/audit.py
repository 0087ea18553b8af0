"""`coral audit`."""

import contextlib
from argparse import ArgumentParser, Namespace

from coral_plugin.core.commands import Command, Reply, whole_number
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.records import Attempt
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import table
from coral_plugin.run.audit import audit, remember, under_isolation
from coral_plugin.run.audit_verdict import Finding
from coral_plugin.run.one_grader import with_stored_frozen_files
from coral_plugin.run.opening import sole_writer
from coral_plugin.run.planning import plan_to_resume
from coral_plugin.store.run import StoredRun
from coral_plugin.views.attempts import headline


def _options(parser: ArgumentParser) -> None:
    parser.add_argument("attempts", nargs="*", metavar="ID", help="attempts to audit (default: the top ones)")
    parser.add_argument("--top", "-n", type=whole_number, default=3, metavar="N", help="attempts (default 3)")
    parser.add_argument(
        "--repeats", type=whole_number, default=5, metavar="N", help="gradings each (default 5)"
    )
    parser.add_argument(
        "--held-out", metavar="PATH", help="an evaluator or task folder that agents never saw"
    )


def _chosen(run: StoredRun, options: Namespace) -> list[Attempt]:
    attempts = [run.record.attempt(name) for name in options.attempts] or run.record.ranked(options.top)
    if not attempts:
        raise CoralError("No attempt has a score, so there is nothing to audit.")
    for attempt in attempts:
        if attempt.score is None:
            raise UserError(f"{headline(attempt)} has no score to audit.")
    return list({attempt.id: attempt for attempt in attempts}.values())


def _audit(options: Namespace) -> Reply:
    if not options.top or not options.repeats:
        raise UserError("--top and --repeats must be 1 or more.")
    overrides = {"runtime": "external"} | (
        {"grader": {"held_out": options.held_out}} if options.held_out else {}
    )
    with StoredRun.open(options.run) as run:
        chosen, seed = _chosen(run, options), run.record.attempt(0)
        plan = with_stored_frozen_files(plan_to_resume(run, overrides), run.base())
        attempts = chosen if seed in chosen or seed.score is None else [*chosen, seed]
        findings = [
            (attempt, under_isolation(plan, run, attempt, finding))
            for attempt, finding in zip(attempts, audit(plan, run, attempts, options.repeats), strict=True)
        ]
    # A live run's supervisor is its only writer, so then the findings are only printed.
    with contextlib.suppress(UserError, PermissionError), sole_writer(run.folder) as (record, _):
        for attempt, finding in findings:
            remember(record, attempt, finding)
    rows = [
        [
            str(attempt.seq),
            attempt.short_id,
            format_score(attempt.score),
            format_score(finding.score) + (f" ± {finding.error:.2g}" if finding.error else ""),
            format_score(finding.held_out),
            finding.gain_in_words() or "-",
            _verdict(finding),
        ]
        for attempt, finding in findings
    ]
    cards = {
        attempt.seq: {"id": attempt.id, "seq": attempt.seq, "recorded": attempt.score} | vars(found)
        for attempt, found in findings
    }
    data = [cards[attempt.seq] | {"seed": cards.get(0)} for attempt in chosen]
    return Reply(
        table([["#", "id", "recorded", "afresh", "held out", "gain over the seed", "verdict"], *rows]), data
    )


def _verdict(finding: Finding) -> str:
    verdict = "holds up" if finding.holds else f"does not hold up: {finding.reason}"
    return f"{verdict}; {finding.remark}" if finding.remark else verdict


COMMAND = Command(
    "audit", "Grade attempts afresh beside the seed, and say whether they hold up.", "local", _audit, _options
)
