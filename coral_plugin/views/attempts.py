"""`coral log`, `show` and `diff`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from coral_plugin.core.commands import ATTEMPT_HELP, Command, Reply, whole_number
from coral_plugin.core.errors import UserError
from coral_plugin.core.records import JUDGED_BY, SHORT_ID, Attempt, Tree
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import clip, one_line, printable, suggestion, table
from coral_plugin.store.viewer import Viewer

PAGE = 20
LONGEST_FOR_AGENTS = 60_000


_IN_WORDS = ("rejected", "outdated", "built_on_rejected", "score_interval", "timings")
"""The keys of a card that `outcome` puts into sentences."""


def status_in_words(attempt: Attempt) -> str:
    if attempt.status != "baseline" or not attempt.seq:
        return attempt.status
    return "no clear change" if "score_interval" in attempt.extra else "tied"


def headline(attempt: Attempt) -> str:
    score = "" if attempt.score is None else f" {format_score(attempt.score)}"
    judged = " (judged by a model)" if score and JUDGED_BY in attempt.extra else ""
    return f"#{attempt.seq} {attempt.short_id} {status_in_words(attempt)}{score}{judged}"


def _qualifications(attempt: Attempt) -> Iterator[str]:
    extra = attempt.extra
    if note := extra.get("rejected"):
        scored = "" if note.get("score") is None else f" It had scored {format_score(note['score'])}."
        yield f"Rejected by the person running this search: {note['reason'].rstrip('.')}.{scored}"
    elif rejected := extra.get("built_on_rejected"):
        yield f"It builds on {rejected[:SHORT_ID]}, which was rejected."
    if old := extra.get("outdated"):
        yield f"An earlier grader gave it {format_score(old['score'])}."
    if attempt.score is not None and (interval := extra.get("score_interval")):
        low, high = interval
        yield f"On the seed's scale it lies between {low:.5g} and {high:.5g}, from {extra['timings']} gradings."


def _pairs(values: dict[str, Any]) -> str:
    shown = {name: f"{value:.7g}" if isinstance(value, float) else value for name, value in values.items()}
    return ", ".join(
        f"{name}={one_line(str(value), 200)}" for name, value in shown.items() if value is not None
    )


def outcome(attempt: Attempt) -> str:
    """The metrics and the feedback. Metrics that are text are in the feedback already, marked as data."""
    numbers = {name: value for name, value in attempt.metrics.items() if not isinstance(value, str)}
    metrics = f"Metrics: {_pairs(numbers)}" if numbers else ""
    return "\n".join(filter(None, [*_qualifications(attempt), metrics, attempt.feedback]))


def card(attempt: Attempt) -> str:
    origin = f", from {attempt.parent[:SHORT_ID]}" if attempt.parent else ""
    if attempt.inspired_by:
        origin += f", inspired by {' '.join(source[:SHORT_ID] for source in attempt.inspired_by)}"
    lines = [
        f"{headline(attempt)} by {attempt.agent}{origin}",
        attempt.title,
        _pairs({key: value for key, value in attempt.extra.items() if key not in _IN_WORDS}),
        outcome(attempt),
    ]
    return "\n".join(filter(None, lines))


def _log_options(parser: ArgumentParser) -> None:
    parser.add_argument("-n", type=whole_number, metavar="N", help=f"how many (default {PAGE})")
    parser.add_argument("--all", action="store_true", help="every attempt, failures included")
    parser.add_argument("--recent", action="store_true", help="newest first, failures included")
    parser.add_argument("--agent", metavar="NAME", help="only this agent's")
    parser.add_argument(
        "--search", "-s", default="", metavar="TEXT", help="only with this in the title or feedback"
    )
    parser.add_argument(
        "--metric", action="append", default=[], metavar="NAME", help="add a column for a metric"
    )
    parser.add_argument("--sort", metavar="NAME", help="order by a metric, lowest first")
    parser.add_argument("--descending", action="store_true", help="with --sort, highest first")


def _log(viewer: Viewer, options: Namespace) -> Reply:
    record = viewer.run.record
    if options.agent and options.agent not in (names := ["seed", *(agent.name for agent in record.agents())]):
        raise UserError(f"There is no agent '{one_line(options.agent)}'. {suggestion(options.agent, names)}")
    if options.descending and not options.sort:
        raise UserError("--descending needs --sort NAME.")
    limit = options.n if options.n is not None or options.all else PAGE
    attempts = record.ranked(
        None if options.sort else limit,
        recent=options.recent,
        failures=options.all or options.recent or bool(options.search),
        agent=options.agent,
        search=printable(options.search),
        seen_by=viewer.agent.name if viewer.agent else None,
        own_only=not viewer.access.attempts,
    )
    metrics = list(dict.fromkeys(filter(None, [options.sort, *options.metric])))
    _check_metrics(metrics, [*attempts, record.attempt(0)])
    if options.sort:
        attempts = _sorted_by(options.sort, attempts, descending=options.descending)[:limit]
    rows = [
        [
            *(str(a.seq), a.short_id, format_score(a.score)),
            *(_metric_text(a.metrics.get(name)) for name in metrics),
            *(status_in_words(a), a.agent, one_line(a.title, 90)),
        ]
        for a in attempts
    ]
    heading = ["#", "id", "score", *map(one_line, metrics), "status", "agent", "title"]
    text = table([heading, *rows]) if rows else "No attempt matches."
    return Reply(text, [attempt.to_json() for attempt in attempts])


def _check_metrics(names: list[str], attempts: list[Attempt]) -> None:
    known = list(dict.fromkeys(name for attempt in attempts for name in attempt.metrics)) if names else []
    for name in names:
        if name not in known:
            raise UserError(
                f"None of these attempts has a metric '{one_line(name)}'. {suggestion(name, known)}"
            )


def _sorted_by(metric: str, attempts: list[Attempt], *, descending: bool) -> list[Attempt]:
    """Those that have no number for it come last."""
    having = [attempt for attempt in attempts if isinstance(attempt.metrics.get(metric), int | float)]
    lacking = [attempt for attempt in attempts if not isinstance(attempt.metrics.get(metric), int | float)]
    return sorted(having, key=lambda attempt: attempt.metrics[metric], reverse=descending) + lacking


def _metric_text(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.7g}" if isinstance(value, float) else one_line(str(value), 40)


def _show_options(parser: ArgumentParser) -> None:
    parser.add_argument("attempt", metavar="ID", help=ATTEMPT_HELP)
    parser.add_argument("--diff", action="store_true", help="add what it changed from its parent")
    parser.add_argument(
        "--file", nargs="?", const="", metavar="PATH", help="print one of its files (default: the program)"
    )
    parser.add_argument(
        "--artifacts",
        action="store_true",
        help="what its grading printed and kept; --file then names one of those",
    )
    parser.add_argument("--save", metavar="FILE", help="with --artifacts and --file, save that one")
    parser.add_argument("--picture", metavar="FILE", help="save the task's drawing of it, as .svg or .png")


def _show(viewer: Viewer, options: Namespace) -> Reply:
    run, attempt = viewer.run, viewer.attempt(options.attempt)
    if options.artifacts:
        from coral_plugin.views.artifacts import show_artifacts

        return show_artifacts(viewer, attempt, options.file, options.save)
    if options.save:
        raise UserError("--save goes with --artifacts and --file NAME.")
    text, data, files = card(attempt), attempt.to_json(), {}
    if options.file is not None:
        tree, name = run.code.read(attempt.id), options.file or run.task.program
        if name not in tree:
            raise UserError(
                f"{attempt.short_id} has no file '{one_line(name)}'. {suggestion(name, list(tree)[:30])}"
            )
        text = data["source"] = tree[name].content.decode("utf-8-sig", errors="replace")
    if options.diff:
        parent = run.record.attempt(attempt.parent) if attempt.parent else None
        base = parent if parent is None or viewer.can_see(parent) else run.record.attempt(0)
        data["diff"] = _diff_text(viewer, run.code.read(base.id) if base else {}, run.code.read(attempt.id))
        text += f"\n\n{data['diff']}"
    if options.picture:
        from coral_plugin.views.picture_file import picture_file

        files[options.picture] = picture_file(run.record.picture(attempt.seq), options.picture)
        text += f"\nSaved {options.picture}."
    return Reply(text, data, files=files)


def _diff_text(viewer: Viewer, old: Tree, new: Tree) -> str:
    from coral_plugin.store.code import diff

    text = diff(old, new, cuts_long_lines=bool(viewer.agent))
    return clip(text, LONGEST_FOR_AGENTS) if viewer.agent else text


def _diff_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "old", nargs="?", metavar="ID", help="default: what you build on; for a person, the seed"
    )
    parser.add_argument(
        "new", nargs="?", metavar="ID", help="default: your workspace; for a person, the best"
    )


def _diff(viewer: Viewer, options: Namespace) -> Reply:
    run, agent = viewer.run, viewer.agent
    old = run.code.read(viewer.attempt(options.old or (agent and agent.head) or "seed").id)
    if agent and not options.new:
        from coral_plugin.store.workspace import snapshot

        limits = run.settings["limits"]
        folder = run.folder.workspace(agent.name)
        new = snapshot(
            folder,
            run.task.program,
            max_mb=limits["workspace_mb"],
            max_files=limits["workspace_files"],
            left_out=run.task.grader.data,
        )
    else:
        new = run.code.read(viewer.attempt(options.new or "best").id)
    text = _diff_text(viewer, old, new)
    return Reply(text or "No changes.", {"diff": text})


LOG = Command("log", "List attempts, best first.", "view", _log, _log_options)
SHOW = Command("show", "Show one attempt.", "view", _show, _show_options)
DIFF = Command(
    "diff", "Show what differs between two attempts, or in your workspace.", "view", _diff, _diff_options
)
