"""A run's state in words."""

from collections.abc import Sequence
from typing import Any

from coral_plugin.core.records import SHORT_ID
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import format_cost, format_duration, format_moment, one_line, table


def budget_line(status: dict[str, Any]) -> str:
    budget = status["budget"]
    time = format_duration(status["elapsed"])
    cost = format_cost(status["cost_usd"]) if status["cost_usd"] is not None else "cost unknown"
    if status["cost_usd"] is None and status["known_cost_usd"]:
        cost = f"at least {format_cost(status['known_cost_usd'])}"
    if budget["max_cost"] is not None:
        cost += f" of {format_cost(budget['max_cost'])}"
    if status["estimated_cost_usd"]:
        cost += f" ({format_cost(status['estimated_cost_usd'])} estimated)"
    parts = [
        f"{status['evaluations']:,} of {budget['iterations']:,} evaluations",
        status["pending"] and f"{status['pending']} pending",
        time if budget["max_time"] is None else f"{time} of {format_duration(budget['max_time'])}",
        cost,
        status["tokens"] and f"{status['tokens']:,} tokens",
    ]
    return ", ".join(filter(None, parts))


def best_line(status: dict[str, Any]) -> str:
    if not (best := status["best_attempt"]):
        return "No attempt has a score."
    better = "higher" if status["direction"] == "maximize" else "lower"
    error = f" ± {best['score_error']:.2g}" if best.get("score_error") else ""
    judged = ", judged by a model" if best.get("judged_by") else ""
    return (
        f"Best {format_score(best['score'])}{error}{judged} "
        f"(seed {format_score(status['seed_score'])}, {better} is better): "
        f"#{best['seq']} {best['id'][:SHORT_ID]} by {best['agent']}"
    )


def reasons_for_finishing(status: dict[str, Any]) -> list[str]:
    retired = [agent for agent in status["agents"] if agent["extra"].get("retired")]
    return [f"{agent['name']} is done: {one_line(agent['extra']['retired'], 300)}" for agent in retired]


def agent_rows(status: dict[str, Any]) -> list[list[str]]:
    rows = [
        [
            agent["name"],
            one_line(" ".join(filter(None, [agent["runtime"], agent["model"]])), 40),
            agent["state"],
            str(agent["evaluations"]),
            format_score(agent["best"]),
            format_cost(agent["cost_usd"]),
            _trouble(agent),
        ]
        for agent in status["agents"]
    ]
    return [["agent", "runtime", "state", "evaluations", "best", "cost", ""], *rows]


def _trouble(agent: dict[str, Any]) -> str:
    if agent["waiting_until"]:
        return f"usage limit, until {format_moment(agent['waiting_until'])}"
    return one_line(agent["error"], 70)


def describe(status: dict[str, Any], about_the_best: Sequence[str] = ()) -> str:
    reason = f" ({one_line(status['reason'], 300)})" if status["reason"] else ""
    lines = [f"{one_line(status['task'])}, {status['strategy']}: {status['state']}{reason}"]
    if status["waiting_until"]:
        lines.append(f"Waiting for a usage limit to reset, until {format_moment(status['waiting_until'])}.")
    lines += [budget_line(status), best_line(status), *about_the_best, "", table(agent_rows(status))]
    lines += reasons_for_finishing(status)
    by_runtime = (status["protection"] or {}).get("runtimes", {})
    if unconfined := [name for name, is_confined in by_runtime.items() if not is_confined]:
        lines.append(f"\nNot confined: the agents of {' and '.join(unconfined)}.")
    if status["state"] in ("interrupted", "stopped"):
        lines.append("\n`coral resume` continues it.")
    return "\n".join(lines)
