"""The board in words: the table, what its figures mean, and what it advises."""

import shlex
from typing import Any

from coral_plugin.api.core import Agent, StoredRun, format_score, one_line, table
from coral_plugin.board.directions import NEW
from coral_plugin.board.rule import by_need
from coral_plugin.board.standing import Standing
from coral_plugin.core.records import SHORT_ID

Json = dict[str, Any]

NO_BOARD = "This run has no board. Once it has ended, `coral relabel` has a model give it one."
_HEADING = ["direction", "attempts", "best", "credit", "yield", "potential", "wanted", "claimed", "mechanism"]
MEANINGS = {
    "projection": (
        "Credit is what a direction has gained since its first score, and yield its recent gain per attempt. "
        "Potential is how far ahead of today's leader (+) or behind it (-) it would end at that pace."
    ),
    "paper": (
        "Credit is what a direction has gained, as a share of the best score, and yield its recent credit per "
        "attempt. Potential is yield plus a bonus for being little tried."
    ),
}


def figure(value: float, rule: str) -> str:
    """The paper's figures are shares, which shrink as a run converges. The others are in the score's units."""
    if rule == "paper":
        return f"{value:.4f}" if value == 0 or 0.001 <= value < 1000 else f"{value:.2e}"
    return f"{value:.0f}" if 1000 <= abs(value) < 1e10 else f"{value:.4g}"


def potential(value: float, rule: str) -> str:
    return f"+{figure(value, rule)}" if rule == "projection" and value > 0 else figure(value, rule)


def _row(row: Json, rule: str) -> list[str]:
    if "name" not in row:
        pace = figure(row["yield"], rule) if rule == "paper" else ""
        untried = "one that nobody has tried"
        return [NEW, "", "", "", pace, potential(row["potential"], rule), str(row["wanted"]), "", untried]
    notes = [
        "on trial" if row["on_trial"] else "",
        f"{row['findings']} finding{'' if row['findings'] == 1 else 's'}" if row["findings"] else "",
        "provisional" if row["provisional"] else "",
    ]
    remark = f"({', '.join(filter(None, notes))}) " if any(notes) else ""
    return [
        row["name"],
        str(row["evaluations"]),
        format_score(row["best"]),
        figure(row["credit"], rule),
        figure(row["yield"], rule),
        potential(row["potential"], rule),
        str(row["wanted"]),
        str(row["claimed"]),
        remark + one_line(row["mechanism"], 60),
    ]


def describe(board: Json, page: int | None, *, for_agent: bool = False) -> str:
    """Directions by rank. Past `page` of them, only those that are claimed or hold the run's best."""
    ranked, best = sorted(board["directions"], key=lambda row: row["rank"]), board["best"]
    shown = [
        row
        for place, row in enumerate(ranked)
        if page is None or place < page or row["claimed"] or (best and row["name"] == best["direction"])
    ]
    rows = sorted([*shown, board["new"]], key=lambda row: row["rank"])
    lines = [table([_HEADING, *(_row(row, board["rule"]) for row in rows)])]
    if len(shown) < len(ranked):
        lines.append(f"And {len(ranked) - len(shown)} with less potential, which --all shows.")
    lines += ["", *([_meaning(board, shown)] if shown else []), _best_line(board)]
    if not for_agent and board["hhi"] is not None:
        lines.append(
            f"Concentration (HHI) is {board['hhi']:.2f}. At 1, all recent attempts are on one direction."
        )
    return "\n".join([*lines, *_claim_lines(shown), *([] if for_agent else [_label_line(board["labels"])])])


def _meaning(board: Json, shown: list[Json]) -> str:
    trial = " One on trial is too young to judge." if any(row["on_trial"] for row in shown) else ""
    return f"{MEANINGS[board['rule']]}{trial} Wanted is how many agents should be there."


def _best_line(board: Json) -> str:
    after = f"after {board['evaluations']:,} evaluation{'' if board['evaluations'] == 1 else 's'}"
    if not (best := board["best"]):
        return f"No attempt has a score {after}."
    where = f" on '{best['direction']}'" if best["direction"] else ""
    who = f"#{best['seq']} {best['id'][:SHORT_ID]} by {best['agent']}{where}" if best["seq"] else "the seed"
    return f"The run's best {after}: {format_score(best['score'])} ({who})."


def _claim_lines(rows: list[Json]) -> list[str]:
    return [
        f"{claim['agent']} has '{row['name']}' ({one_line(claim['method'], 100)})."
        for row in rows
        for claim in row["claims"]
    ]


def _label_line(labels: Json) -> str:
    if labels["verifier"] == "claim":
        source = "Labels are taken on trust; no verifier checks them"
    elif labels["model"]:
        source = f"Labels are a model's ({one_line(labels['model'], 60)})"
    else:
        source = f"Labels are the {labels['verifier']} verifier's"
    kinds = ["pending", "unverified", "unlabelled", *([] if labels["verifier"] == "claim" else ["trusted"])]
    gaps = [f"{labels[kind]:,} {kind}" for kind in kinds if labels[kind]]
    return f"{source}, but for {', '.join(gaps)}." if gaps else f"{source}."


def _whereabouts(run: StoredRun, standing: Standing) -> dict[str, str]:
    """Each agent's direction. One that is between claims is taken to be staying on its line."""
    places = {}
    for agent in run.record.agents():
        latest = None if agent.state in ("done", "failed", "stopped") else run.record.latest(agent.name)
        if place := standing.claims.get(agent.name) or latest:
            places[agent.name] = place.direction
    return {name: direction for name, direction in places.items() if direction}


def advice(run: StoredRun, standing: Standing, agent: Agent) -> str:
    """Where this agent is most wanted, given where the others are."""
    places, settings = _whereabouts(run, standing), run.settings["board"]
    own = places.pop(agent.name, None)
    seats = settings["seats"] if agent.evaluations else settings["first_round_seats"]
    choice = by_need(standing.outlooks, list(places.values()), seats)[0]
    if choice is None:
        return "Advice for you: open a new direction, with `coral claim --new NAME --method TEXT`."
    if choice == own:
        return f"Advice for you: stay on '{own}'."
    name = shlex.quote(choice)
    return f"Advice for you: join '{choice}'. Read `coral direction {name}`, then `coral claim {name} --method TEXT`."
