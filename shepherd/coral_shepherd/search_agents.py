"""The search agents: the budget, the queue, their seats and their return."""

from collections.abc import Sequence

from coral_plugin.api import Agent, Attempt, CoralError, Profile, Run, UserError
from coral_shepherd.findings import FINDINGS, passed_on, text_of
from coral_shepherd.orders import (
    EXPLORER,
    OPTIMIZER,
    RETURN,
    SPAWN,
    Order,
    Parent,
    Return,
    findings_key,
    is_rejected,
    orders_of,
    result_of,
    returns_of,
)
from coral_shepherd.settings import ShepherdSettings

REFERENCES = ".coral/references"


class SearchAgents:
    """An order is open from its spawn until its agent has left and its last attempt has a result."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.orders = orders_of(run.stored)
        self.returns = returns_of(run.stored)
        self.open = {name: order for name, order in self.orders.items() if name not in self.returns}
        self.barren = 0
        """How many agents in a row have returned without an evaluation."""
        self._known = {agent.name for agent in run.agents()}

    @property
    def budget_left(self) -> float:
        budget = self._run.settings.of(ShepherdSettings).budget
        return float("inf") if budget is None else max(0, budget - len(self.orders))

    @property
    def evaluations_unpromised(self) -> int:
        """What is left of the run's evaluations if every open order uses all of its own."""
        return self._run.budget.evaluations_left - sum(map(self.evaluations_left, self.open))

    def evaluations_left(self, name: str) -> int:
        made = self._run.agent(name).evaluations + self._is_pending(name) if name in self._known else 0
        return max(0, self.orders[name].evaluations - made)

    def at_work(self) -> set[str]:
        return {agent.name for agent in self._run.agents(seated=True)} & self.open.keys()

    def optimizer_of(self, agent: str) -> str | None:
        live = (order for order in self.open.values() if order.role == OPTIMIZER)
        return next((order.agent for order in live if order.parents[0].agent == agent), None)

    def spawn(
        self, role: str, parents: Sequence[Parent], context: str = "", request: str | None = None
    ) -> Order:
        run, settings = self._run, self._run.settings.of(ShepherdSettings)
        run.budget.require_evaluation()
        if not self.budget_left:
            raise CoralError(
                f"The budget of {settings.budget} search agents is spent. Run `coral shepherd wait` for those "
                "still out, then `coral shepherd stop`."
            )
        if role == OPTIMIZER and (rival := self.optimizer_of(parents[0].agent)):
            raise UserError(
                f"{parents[0].agent} has a live Optimizer already, {rival}. Spawn `--from {rival}` to follow "
                "it, or choose another parent."
            )
        allowed = settings.explorer_evaluations if role == EXPLORER else settings.optimizer_evaluations
        name = f"agent-{len(self.orders) + 1}"
        order = Order(name, role, tuple(dict.fromkeys(parents)), run.redact(context), allowed, request)
        with run.state.transaction():
            run.state.add_fact(SPAWN, name, **order.to_json())
        self.orders[name] = self.open[name] = order
        # Where the parent has yet to return, seating moves the branch to its result.
        run.branch(name, self._attempt(parents[0]))
        return order

    def fill_seats(self) -> None:
        run, at_work = self._run, self.at_work()
        for name, order in list(self.open.items()):
            if run.ending or not run.budget.evaluations_left or len(at_work) >= len(run.plan.profiles):
                return
            if name not in at_work and not self._has_left(name) and not order.needs & self.open.keys():
                self._seat(order)
                at_work.add(name)

    def _seat(self, order: Order) -> None:
        run, name = self._run, order.agent
        first, *others = map(self._attempt, order.parents)
        agent = run.seat(
            name,
            self.profile(order),
            role=order.role,
            parent=first,
            references=others,
            fork=order.forks,
            comes_back=False,
        )
        self._known.add(name)
        for parent, attempt in zip(order.parents[1:], others, strict=True):
            files = {path: file.content for path, file in run.stored.code.read(attempt.id).items()}
            for path, content in (files | self._findings_file(parent)).items():
                run.write_file(name, f"{REFERENCES}/{attempt.short_id}/{path}", content)
        if not agent.extra.get("started"):
            for path, content in self._findings_file(order.parents[0]).items():
                run.write_file(name, path, content)
            run.state.remember(name, started=True)
        self.limit_closing(name)

    def profile(self, order: Order) -> Profile:
        """The team's members take turns. A fork stays with the runtime and model that hold its conversation."""
        while order.forks:
            order = self.orders[order.forks]
        profiles = self._run.plan.profiles
        return profiles[(int(order.agent.removeprefix("agent-")) - 1) % len(profiles)]

    def can_fork(self, order: Order) -> bool:
        return bool(order.forks) and self._run.plan.runtime(self.profile(order)).can_fork

    def _attempt(self, parent: Parent) -> Attempt:
        """A result that has been rejected gives way to the agent's next best, or else to what it was built on."""
        stored, returned = self._run.stored, self.returns.get(parent.agent)
        attempt = stored.record.attempt(parent.attempt or (returned.result if returned else 0))
        if is_rejected(attempt) and not parent.attempt:
            attempt = result_of(stored, self._run.agent(parent.agent))
        while is_rejected(attempt) and attempt.parent:
            attempt = stored.record.attempt(attempt.parent)
        return attempt

    def _findings(self, parent: Parent) -> str:
        """An agent's last findings, since it writes of an attempt only after it has submitted it."""
        run = self._run
        if parent.agent in self.returns:
            return str(run.state.get(findings_key(parent.agent), ""))
        file = run.stored.code.read(self._attempt(parent).id).get(FINDINGS)
        return text_of(file.content if file else None)

    def _findings_file(self, parent: Parent) -> dict[str, bytes]:
        return {FINDINGS: text.encode()} if (text := self._findings(parent)) else {}

    def limit_closing(self, name: str) -> None:
        """An agent with no evaluation left must not go on spending."""
        run = self._run
        if name in self.open and not self.evaluations_left(name) and not self._is_pending(name):
            run.later(run.settings.of(ShepherdSettings).closing_time, lambda: self._dismiss_if_at_work(name))

    def _dismiss_if_at_work(self, name: str) -> None:
        if name in self.at_work():
            self._run.dismiss(name)

    def keep_summary(self, name: str, summary: str) -> None:
        """From here on the agent counts as having left, even if the run is killed."""
        if "summary" not in self._run.agent(name).extra:
            self._run.state.remember(name, summary=summary)

    def _has_left(self, name: str) -> bool:
        agent = self._run.agent(name) if name in self._known else None
        return bool(agent and ("summary" in agent.extra or agent.state in ("done", "failed")))

    def _is_pending(self, name: str) -> bool:
        latest = self._run.stored.record.latest(name)
        return bool(latest and latest.status == "pending")

    def collect(self) -> None:
        """Close the orders that are complete."""
        for name in sorted(self.open.keys() - self.at_work()):
            if self._has_left(name) and not self._is_pending(name):
                self._close(self._run.agent(name))

    def _close(self, agent: Agent) -> None:
        run, name = self._run, agent.name
        written = run.redact(text_of(run.read_file(name, FINDINGS)))
        findings = passed_on(self._findings(self.open[name].parents[0]), written)
        state = "failed" if agent.state == "failed" else "done"
        summary, result = agent.extra.get("summary", ""), result_of(run.stored, agent).id
        with run.state.transaction():
            run.state.put(findings_key(name), findings)
            run.dismiss(name, error=agent.error if state == "failed" else "")
            fact = run.state.add_fact(RETURN, name, state=state, summary=summary, result=result)
        self.returns[name] = Return(fact, name, state, summary, result)
        del self.open[name]
        self.barren = 0 if agent.evaluations else self.barren + 1
