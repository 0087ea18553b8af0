"""The Shepherd's picture in words. It is paid for in tokens at every look, so it does not grow with the run."""

from typing import Any

from coral_plugin.api import format_score, one_line, table
from coral_shepherd import models

Json = dict[str, Any]
_SHORT_ID = 8
_LEADERS = _LATEST = _DIRECTIONS = 8
_MOST_OUT = 24
_LONGEST_SUMMARY = 2000


def _quoted(text: str) -> list[str]:
    """An agent's own words, marked so that no line of them can pass for the supervisor's."""
    return [f"| {line}" for line in text.splitlines()]


def _of(used: int, limit: int | None, things: str) -> str:
    return f"{used} {things}" if limit is None else f"{used} of {limit} {things}"


def _progress(data: Json) -> list[str]:
    budget, best = data["budget"], data["best_attempt"]
    cost = "Cost unknown" if data["cost_usd"] is None else f"Cost ${data['cost_usd']:.2f}"
    cost += "" if budget["max_cost"] is None else f" of ${budget['max_cost']:.2f}"
    time = _of(round(data["elapsed"] / 60), budget["max_time"] and round(budget["max_time"] / 60), "minutes")
    lines = [
        f"{_of(data['spawned'], budget['agents'], 'search agents')} spawned: {data['working']} working "
        f"({budget['at_a_time']} at most), {data['queued']} queued. "
        f"{_of(data['evaluations'], budget['iterations'], 'evaluations')}. {cost}. {time}.",
        f"Best {format_score(best['score'])} by {best['agent']} ({best['id'][:_SHORT_ID]}), "
        f"{data['since_best']} evaluations ago. Seed {format_score(data['seed_score'])}. "
        f"{'Higher' if data['direction'] == 'maximize' else 'Lower'} is better."
        if best
        else "No attempt has a score, nor has the seed.",
    ]
    if data["state"] != "running":
        reason = f" ({one_line(data['reason'], 300)})" if data["reason"] else ""
        lines.append(f"The run is {data['state']}{reason}. `coral shepherd resume` continues it.")
    return lines


def _report(report: Json, limit: int | None = None) -> list[str]:
    result = (
        f"best {format_score(report['score'])} ({report['best'][:_SHORT_ID]})"
        if report["best"]
        else "no score"
    )
    summary = report["summary"]
    if limit and len(summary) > limit:
        summary = f"{summary[:limit]}\n[`coral shepherd status {report['agent']}` has the rest]"
    lines = [
        f"{report['agent']} ({report['role']} from {', '.join(report['parents'])}) {report['state']}: {result} "
        f"in {report['evaluations']} evaluations, from {format_score(report['origin_score'])}."
        + (f" Direction: {report['direction']}." if report["direction"] else ""),
        *_quoted(summary or report["title"] or ""),
    ]
    return lines + _quoted(one_line(f"Error: {report['error']}", 400) if report["error"] else "")


def one_agent(report: Json) -> str:
    lines = _report(report)
    for heading, text in (
        ("Its context:", report["context"]),
        ("Its lineage's findings:", report["findings"]),
    ):
        lines += ["", heading, *_quoted(text)] if text else []
    return "\n".join(lines)


def summaries(data: Json) -> str:
    blocks = ["\n".join(_report(report, _LONGEST_SUMMARY)) for report in data["finished"] + data["cut_short"]]
    if data["unread"]:
        blocks.append(f"{data['unread']} more have returned: wait again.")
    if not blocks:
        is_out = data["state"] == "running" and data["working"] + data["queued"]
        blocks.append("None has returned yet: wait again." if is_out else "There is nothing to wait for.")
    return "\n\n".join([*blocks, "\n".join(_progress(data))])


def _by_score(rows: list[Json], key: str, direction: str) -> list[Json]:
    scored = (row for row in rows if row[key] is not None)
    return sorted(scored, key=lambda row: row[key], reverse=direction == "maximize")


def _directions(data: Json, everything: bool) -> list[str]:
    rows = sorted(data["directions"], key=lambda row: row["rank"])
    if not rows:
        return []
    leaders = _by_score(rows, "best", data["direction"])[: _DIRECTIONS // 2]
    shown = [row for place, row in enumerate(rows) if everything or place < _DIRECTIONS or row in leaders]
    cells = [
        [one_line(row["name"], 40), str(row["evaluations"]), format_score(row["best"])]
        + [f"#{row['best_seq']}" if row["best_seq"] else "-"]
        + [f"{row[name]:.3g}" for name in ("credit", "yield", "potential", "wanted")]
        for row in shown
    ]
    new = ["NEW", "", "", "", "", *(f"{data['new'][name]:.3g}" for name in ("yield", "potential", "wanted"))]
    heading = ["direction", "evals", "best", "at", "credit", "yield", "potential", "wanted"]
    lines = ["", table([heading, *cells, new])]
    if len(shown) < len(rows):
        lines.append(f"{len(rows) - len(shown)} more directions: add --all.")
    if data["labels"]["verifier"] == "claim":
        lines.append("With no verifier, each Explorer's idea counts as a direction.")
    return lines


def _agents(data: Json, everything: bool) -> list[str]:
    agents = data["agents"]
    if not agents:
        return []
    out = [agent for agent in agents if agent["state"] not in ("done", "failed")]
    notable = [
        *out[:_MOST_OUT],
        *_by_score(agents, "score", data["direction"])[:_LEADERS],
        *agents[-_LATEST:],
    ]
    names = {agent["agent"] for agent in (agents if everything else notable)}
    cells = [
        [
            *(
                agent["agent"],
                agent["role"],
                ",".join(agent["parents"]),
                agent["state"],
                str(agent["evaluations"]),
            ),
            *(format_score(agent["score"]), one_line(agent["direction"] or "-", 24)),
            one_line(agent["summary"] or agent["error"] or agent["title"] or "", 120),
        ]
        for agent in agents
        if agent["agent"] in names
    ]
    lines = [
        "",
        table([["agent", "role", "from", "state", "evals", "best", "direction", "in its words"], *cells]),
    ]
    if len(names) < len(agents):
        lines.append(f"{len(agents) - len(names)} more agents: add --all.")
    if data["unread"]:
        lines.append(f"Unread summaries: {data['unread']}. `coral shepherd wait` gives them.")
    return lines


def status(data: Json, *, everything: bool) -> str:
    heading = [f"{one_line(data['task'])}, in {data['folder']}", *models.in_words(data["models"])]
    return "\n".join([*heading, *_progress(data), *_directions(data, everything), *_agents(data, everything)])
