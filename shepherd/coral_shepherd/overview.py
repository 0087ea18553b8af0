"""`coral shepherd status`, and the summaries that `wait` prints. Both read only the record."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from coral_plugin.api import Reply, StoredRun, UserError, board_of, one_line
from coral_shepherd import wording
from coral_shepherd.models import models_of
from coral_shepherd.orders import Order, Return, findings_key, orders_of, returns_of, unread

Json = dict[str, Any]


class _Reports:
    def __init__(self, run: StoredRun, ending: Any = None) -> None:
        self._run = run
        self.standing = run.status() | (vars(ending) if ending else {})
        self.orders, self._returns = orders_of(run), returns_of(run)
        self._agents = {agent["name"]: agent for agent in self.standing["agents"]}

    def _state(self, name: str) -> str:
        if name in self._returns:
            return self._returns[name].state
        if name not in self._agents or (self._agents[name]["state"], self.standing["state"]) == (
            "stopped",
            "running",
        ):
            return "queued"
        return "working" if self.standing["state"] == "running" else "stopped"

    def of(self, order: Order) -> Json:
        """Scores come from the record, whatever the agent's summary says."""
        record, name = self._run.record, order.agent
        agent, returned, best = self._agents.get(name, {}), self._returns.get(name), record.best(name)
        origin = record.attempt(agent["extra"]["origin"]) if agent else None
        latest = best or record.latest(name)
        return {
            "agent": name,
            "name": name,
            "branch": name,
            "role": order.role,
            "state": self._state(name),
            "parents": [parent.agent for parent in order.parents],
            "context": order.context,
            "origin": origin and origin.id,
            "origin_score": origin and origin.score,
            "evaluations": agent.get("evaluations", 0),
            "best": best and best.id,
            "score": best and best.score,
            "title": latest and latest.title,
            "direction": latest and latest.direction,
            "result": returned and returned.result,
            "summary": returned.summary if returned else "",
            "error": agent.get("error", ""),
            "cost_usd": agent.get("cost_usd", 0.0),
            "tokens": agent.get("tokens", 0),
        }

    def cut_short(self) -> list[Json]:
        """Agents that were at work when the run ended. They have scores, but no summary."""
        return [self.of(order) for name, order in self.orders.items() if self._state(name) == "stopped"]

    def progress(self) -> Json:
        states = Counter(map(self._state, self.orders))
        budget, best = self._run.settings["shepherd"]["budget"], self.standing["best_attempt"]
        since_best = self.standing["evaluations"] - (best["seq"] if best else 0)
        return {name: value for name, value in self.standing.items() if name != "agents"} | {
            "budget": self.standing["budget"] | {"agents": budget, "at_a_time": self._run.settings["agents"]},
            "spawned": len(self.orders),
            "budget_left": None if budget is None else max(0, budget - len(self.orders)),
            "working": states["working"],
            "queued": states["queued"],
            "since_best": max(0, since_best),
        }


def summaries(run: StoredRun, returns: Sequence[Return], more: int = 0, ending: Any = None) -> Reply:
    """`ending` is for a supervisor that is closing, and has yet to record that."""
    reports = _Reports(run, ending)
    finished = [reports.of(reports.orders[returned.agent]) for returned in returns]
    data = reports.progress() | {"finished": finished, "cut_short": reports.cut_short(), "unread": more}
    return Reply(wording.summaries(data), data)


def status(
    run: StoredRun, reader: str | None, agent: str | None = None, *, everything: bool = False
) -> Reply:
    reports = _Reports(run)
    if agent:
        return _one_agent(run, reports, agent)
    board, waiting = board_of(run), {returned.agent for returned in unread(run, reader)}
    data = reports.progress() | {
        "agents": [reports.of(order) | {"unread": name in waiting} for name, order in reports.orders.items()],
        "models": models_of(run),
        "unread": len(waiting),
        "directions": board["directions"],
        "new": board["new"],
        "labels": board["labels"],
    }
    return Reply(wording.status(data, everything=everything), data)


def _one_agent(run: StoredRun, reports: _Reports, name: str) -> Reply:
    if (order := reports.orders.get(name.strip().lower())) is None:
        raise UserError(
            f"There is no search agent '{one_line(name, 60)}'. `coral shepherd status` lists them."
        )
    data = reports.of(order) | {"findings": run.record.get(findings_key(order.agent), "")}
    return Reply(wording.one_agent(data), data)
