"""`coral board` and `coral direction`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from coral_plugin.api.core import (
    Attempt,
    Command,
    Reply,
    StoredRun,
    UserError,
    Viewer,
    format_score,
    one_line,
    suggestion,
    table,
)
from coral_plugin.board import paper_workings, projection_workings
from coral_plugin.board.directions import NEW
from coral_plugin.board.findings import findings_on
from coral_plugin.board.history import finished_after
from coral_plugin.board.paper_rule import PaperBoard
from coral_plugin.board.projection_rule import ProjectionBoard
from coral_plugin.board.rule import RECENT
from coral_plugin.board.standing import Standing, board_json, direction_row, standing_of
from coral_plugin.board.wording import NO_BOARD, advice, describe, figure, potential
from coral_plugin.core.commands import whole_number

PAGE = 15
_LONGEST_SHOWN = 1000
"""Enough for a whole message or insight."""


def direction_named(standing: Standing, words: list[str]) -> str | None:
    """None for NEW."""
    is_new = standing.labelling and " ".join(words).strip().upper() == NEW
    return None if is_new else _named(standing, words)


def workings_of(run: StoredRun, standing: Standing, name: str | None) -> tuple[str, dict[str, Any]]:
    """How a direction's figures came about, or with None NEW's, as text and as data."""
    if isinstance(board := standing.board, PaperBoard):
        return paper_workings.explain(run, standing, board, name)
    assert isinstance(board, ProjectionBoard)
    return projection_workings.explain(run, standing, board, name)


def _named(standing: Standing, words: list[str]) -> str:
    if not standing.labelling:
        raise UserError(NO_BOARD)
    given = one_line(" ".join(words), 100)
    if (name := standing.directions.find(given) or given) not in standing.outlooks:
        hint = suggestion(given, standing.names[-20:]) if standing.names else "There is none yet."
        raise UserError(f"There is no direction '{given}' on the board. {hint}")
    return name


def board_options(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help=f"every direction (default: the first {PAGE})")
    parser.add_argument("--at", type=whole_number, metavar="N", help="as it stood after N evaluations")
    parser.add_argument(
        "--explain", nargs="+", metavar="NAME", help="how a direction's figures, or NEW's, came about"
    )


def _board(viewer: Viewer, options: Namespace) -> Reply:
    run = viewer.run
    if options.at is not None and options.at > (count := run.record.finished_count()):
        raise UserError(f"The run has had {count:,} evaluations, so --at can be at most {count}.")
    standing = standing_of(run, options.at)
    data = board_json(run, standing)
    if options.explain:
        text, workings = workings_of(run, standing, direction_named(standing, options.explain))
        return Reply(text, data | {"explain": workings})
    if not standing.labelling:
        return Reply(NO_BOARD, data)
    text = describe(data, None if options.all else PAGE, for_agent=bool(viewer.agent))
    if viewer.agent and options.at is None:
        advised = advice(run, standing, viewer.agent)
        return Reply(f"{text}\n{advised}", data | {"advice": advised})
    return Reply(text, data)


def _direction_options(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="+", metavar="NAME", help="a direction on the board")
    parser.add_argument(
        "-n",
        type=whole_number,
        metavar="N",
        help=f"only its best and its last N (default: all, and for an agent {RECENT})",
    )


def _attempts_in(viewer: Viewer, standing: Standing, name: str, limit: int | None) -> list[Attempt]:
    run, tally = viewer.run, standing.board.tallies.get(name)
    if tally is None:
        return []
    if tally.attempts <= RECENT or (limit is not None and limit <= RECENT):
        found = [run.record.attempt(seq) for seq in tally.recent]
    else:
        found = [a for a in finished_after(run, tally.opened) if a.direction == name]
    found = found if limit is None else found[max(0, len(found) - limit) :]
    if tally.best_seq is not None and all(attempt.seq != tally.best_seq for attempt in found):
        found.insert(0, run.record.attempt(tally.best_seq))
    return [attempt for attempt in found if viewer.can_see(attempt)]


def _listing(attempts: list[Attempt], best_seq: int | None, rule: str) -> list[str]:
    rows = [
        [
            str(attempt.seq),
            attempt.short_id,
            attempt.status if attempt.score is None else format_score(attempt.score),
            figure(attempt.credit or 0.0, rule),
            attempt.agent,
            "(best) " * (attempt.seq == best_seq) + one_line(attempt.method or "", 120),
        ]
        for attempt in attempts
    ]
    heading, *lines = table([["#", "id", "score", "credit", "agent", "method"], *rows]).split("\n")
    listed = [heading]
    for line, attempt in zip(lines, attempts, strict=True):
        listed.append(line)
        if attempt.title != attempt.method:
            listed.append(f"    Message: {one_line(attempt.title, _LONGEST_SHOWN)}")
        if attempt.insight:
            listed.append(f"    {one_line(attempt.insight, _LONGEST_SHOWN)}")
    return listed


def _direction(viewer: Viewer, options: Namespace) -> Reply:
    standing = standing_of(viewer.run)
    name = _named(standing, options.name)
    row = direction_row(viewer.run, standing, name)
    limit, rule = RECENT if options.n is None and viewer.agent else options.n, standing.board.rules.rule
    attempts = _attempts_in(viewer, standing, name, limit)
    findings = findings_on(viewer.run, standing.directions, name)
    findings = findings if limit is None else findings[max(0, len(findings) - limit) :]
    lines = [
        f"{name}{' (provisional)' * row['provisional']}: {row['mechanism']}".rstrip(": "),
        f"Attempts {row['evaluations']:,}, best {format_score(row['best'])}, credit {figure(row['credit'], rule)}, "
        f"yield {figure(row['yield'], rule)}, potential {potential(row['potential'], rule)}, "
        f"wanted {row['wanted']}, claimed {row['claimed']}.",
        *(f"{claim['agent']} has it ({claim['method']})." for claim in row["claims"]),
        *(["", *_listing(attempts, row["best_seq"], rule)] if attempts else []),
        *(["", "Findings, with no evaluation behind them:"] if findings else []),
        *(f"  {finding['agent']}: {finding['text']}" for finding in findings),
    ]
    if left_out := row["evaluations"] - len(attempts) + row["findings"] - len(findings):
        lines.append(f"{left_out:,} more are left out. -n N shows the last N.")
    listed = {"attempts": [attempt.to_json() for attempt in attempts], "found": findings}
    return Reply("\n".join(lines), row | listed)


BOARD = Command("board", "Show the directions, and where agents are wanted.", "view", _board, board_options)
DIRECTION = Command(
    "direction",
    "List a direction's attempts, with credit and insights.",
    "view",
    _direction,
    _direction_options,
)
