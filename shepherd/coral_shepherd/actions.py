"""The Shepherd's commands as the supervisor carries them out, and a search agent's `coral done`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from coral_plugin.api import Call, Command, CoralError, Reply, Run
from coral_shepherd import grammar
from coral_shepherd.lead_agent import LeadAgent
from coral_shepherd.orders import OPTIMIZER, Order, parent_named
from coral_shepherd.overview import status
from coral_shepherd.search_agents import SearchAgents
from coral_shepherd.waiting import Waiting

_SAVED = "Saved: your summary for the Shepherd, and your evaluated attempts and findings.md on your branch."
_LONGEST_SUMMARY = 4000


def _done_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "summary", nargs="+", metavar="SUMMARY", help="the idea, how it did, and where it is weak"
    )


class Actions:
    def __init__(
        self,
        run: Run,
        searchers: SearchAgents,
        waiting: Waiting,
        lead: LeadAgent,
        advance: Callable[[], None],
        is_stuck: Callable[[], bool],
    ) -> None:
        self._run, self._searchers, self._waiting, self._lead = run, searchers, waiting, lead
        self._advance, self._is_stuck = advance, is_stuck
        self.shepherd = Command("shepherd", grammar.HELP, "action", self._shepherd, grammar.options)
        self.done = Command(
            "done", "End your work, and give the Shepherd your summary.", "action", self._done, _done_options
        )

    def _shepherd(self, call: Call, options: Namespace) -> Reply | None:
        handlers: dict[str, Callable[[Call, Namespace], Reply | None]] = {
            "spawn": self._spawn,
            "wait": self._wait,
            "status": self._status,
            "stop": self._stop,
        }
        try:
            name, chosen = grammar.parse(options, handlers)
            call.as_json = chosen.json
            return handlers[name](call, chosen)
        finally:
            if call.sender:
                self._lead.heard()

    def _spawn(self, call: Call, options: Namespace) -> Reply:
        searchers, request = self._searchers, f"{call.sender}/{call.request}"
        order = next((order for order in searchers.orders.values() if order.request == request), None)
        if order is None:
            if self._is_stuck():
                raise CoralError(
                    f"The last {searchers.barren} search agents made no evaluation, so no more are spawned."
                )
            names = grammar.parent_names(options)
            parents = [parent_named(self._run.stored, name, searchers.orders) for name in names]
            order = searchers.spawn(options.role, parents, grammar.context_of(options), request)
            self._advance()
        return self._spawned(order)

    def _spawned(self, order: Order) -> Reply:
        searchers, name = self._searchers, order.agent
        is_queued = name in searchers.open and name not in searchers.at_work()
        behind = ", ".join(sorted(order.needs & searchers.open.keys()))
        lines = [
            f"{name} ({order.role}) "
            + (f"is queued, for {behind or 'a free seat'}." if is_queued else "has started.")
        ]
        if order.role == OPTIMIZER and not searchers.can_fork(order):
            lines.append("There is no conversation for it to fork, so its context is fresh.")
        left = None if searchers.budget_left == float("inf") else int(searchers.budget_left)
        if left is not None:
            lines.append(f"Search agents left in the budget: {left}.")
        if searchers.evaluations_unpromised < 0:
            lines.append("The run's evaluations may be used up before its own are.")
        state = "queued" if is_queued else "working"
        data = {"agent": name, "branch": name, "role": order.role, "state": state, "budget_left": left}
        return Reply(" ".join(lines), data)

    def _wait(self, call: Call, options: Namespace) -> None:
        self._waiting.add(call, options.timeout, options.all)

    def _status(self, call: Call, options: Namespace) -> Reply:
        self._waiting.settle(call.sender)
        return status(self._run.stored, call.sender, options.agent, everything=options.all)

    def _stop(self, call: Call, _: Namespace) -> Reply:
        run = self._run
        if call.sender:
            run.finish("finished", "the Shepherd ended it", drain=True)
        else:
            run.finish("stopped", "`coral shepherd stop` was run")
        return Reply("Stopping.", {"state": run.ending and run.ending.state})

    def _done(self, call: Call, options: Namespace) -> None:
        name = call.agent.name
        self._searchers.keep_summary(name, self._run.redact(" ".join(options.summary))[:_LONGEST_SUMMARY])
        call.answer(Reply(f"Your work is over. {_SAVED}", {"agent": name}))
        self._run.dismiss(name)
        self._advance()
