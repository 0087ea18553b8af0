"""Holds a judge's calls to the cost cap, and books them in the run's budget."""

import contextlib
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace

from coral_plugin.core.errors import CoralError
from coral_plugin.core.records import Grade, Usage
from coral_plugin.core.text import format_cost, one_line
from coral_plugin.core.usage import total
from coral_plugin.grading.job import Job
from coral_plugin.grading.pool import Executor
from coral_plugin.plugins.plan import Plan
from coral_plugin.store.record import Record
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.budget import NOTHING_SPENT, Budget, with_usage
from coral_plugin.supervisor.lifecycle import Lifecycle, Observer

SPENDER = "judge"


class Unaffordable(CoralError):
    """The call was not made, since it could pass the cost cap."""


class Purse(Observer):
    """The seed is judged before there is a budget, so what is spent waits here until there is one."""

    def __init__(self, plan: Plan, so_far: Record | None = None) -> None:
        self._plan = plan
        self._spent_before: float = so_far.get("spent")["usd"] if so_far else 0.0
        self._unbooked: deque[Usage] = deque()
        self._live: tuple[Budget, Lifecycle] | None = None
        self._lock = threading.Condition()
        self._in_flight: list[float] = []
        """The most that each call under way may cost."""
        earlier = so_far.spend() if so_far and plan.judges else ()
        self._dearest = max(
            (usage.cost_usd or 0.0 for spender, _, usage in earlier if spender == SPENDER), default=0.0
        )

    def hand_to(self, budget: Budget, life: Lifecycle) -> None:
        self._live = budget, life

    def closed(self) -> None:
        self._book()
        self._live = None

    def _left(self) -> float:
        unbooked = sum(usage.cost_usd or 0.0 for usage in self._unbooked)
        if self._live:
            return (self._live[0].dollars_left or 0.0) - unbooked
        return (self._plan.settings.max_cost or 0.0) - self._spent_before - unbooked

    @contextlib.contextmanager
    def room_for(self, likely: Usage, longest: Usage) -> Iterator[None]:
        """Calls run together only while the cap would hold the `longest` reply of each, so only one can pass it.

        A call that runs alone needs room for what is `likely`, and for the dearest call so far.
        """
        if (cap := self._plan.settings.max_cost) is None:
            yield
            return
        expected, most = self._plan.cost_of(likely), self._plan.cost_of(longest)
        with self._lock:
            most = math.inf if most is None else max(most, self._dearest)
            self._lock.wait_for(lambda: not self._in_flight or most + sum(self._in_flight) <= self._left())
            left = self._left()
            if max(expected or 0.0, self._dearest) > left or (left <= 0 and expected != 0):
                raise Unaffordable(f"the cost cap of {format_cost(cap)} leaves too little for the judge")
            self._in_flight.append(most)
        try:
            yield
        finally:
            with self._lock:
                self._in_flight.remove(most)
                self._lock.notify_all()

    def pay(self, usage: Usage) -> None:
        """From a judge's thread. It never waits for the supervisor, which may be waiting for that thread."""
        usage = replace(usage, cost_usd=self._plan.cost_of(usage))
        with self._lock:
            self._dearest = max(self._dearest, usage.cost_usd or 0.0)
            self._unbooked.append(usage)
        if self._live:
            self._live[1].call_soon(self._book)

    def _book(self) -> None:
        while self._live and self._unbooked:
            with self._lock:
                self._live[0].spend(SPENDER, self._unbooked.popleft())

    def book_in(self, record: RecordWriter) -> None:
        """Where a stored run has no budget yet. From the record's own thread."""
        while self._unbooked:
            with self._lock, record.transaction():
                usage = self._unbooked.popleft()
                spent = with_usage(NOTHING_SPENT | record.get("spent"), usage)
                record.add_spend(SPENDER, replace(usage, model=one_line(usage.model)))
                record.put("spent", spent)
                self._spent_before = spent["usd"]

    @contextlib.contextmanager
    def telling_the_unrecorded(self, tell: Callable[[str], None]) -> Iterator[None]:
        """What no run has booked is told at the end. An error carries it, since that may be all that is shown."""
        try:
            yield
        except CoralError as error:
            if bill := self._take_bill():
                error.args = (f"{str(error).rstrip('.')}. {bill}",)
            raise
        finally:
            if bill := self._take_bill():
                tell(bill)

    def _take_bill(self) -> str:
        if not self._unbooked:
            return ""
        used = total(self._unbooked)
        self._unbooked.clear()
        price = "at an unknown price" if used.cost_usd is None else f"for {format_cost(used.cost_usd)}"
        return f"The judge used {'about ' if used.estimated else ''}{used.tokens:,} tokens, {price}."

    def say_it_waits(self, cause: str) -> bool:
        """False where no run is going on, since then somebody is waiting for the command to end."""
        if self._live:
            life = self._live[1]
            life.call_soon(life.tell_once, f"Attempts wait for the judge: {cause}")
        return self._live is not None

    def end_the_run(self, refusal: Unaffordable) -> bool:
        """False where no run is going on. What waits for the judge stays pending, for a resume."""
        if self._live:
            life = self._live[1]
            life.call_soon(life.finish, "finished", str(refusal))
        return self._live is not None


class Booking:
    """An Executor over another, for a regrade, which may end in any way before the run goes on."""

    def __init__(self, executor: Executor, purse: Purse, record: RecordWriter) -> None:
        self._executor, self._purse, self._record = executor, purse, record

    def submit(self, job: Job) -> Future[Grade]:
        self._purse.book_in(self._record)
        return self._executor.submit(job)

    def close(self) -> None:
        try:
            self._executor.close()
        finally:
            self._purse.book_in(self._record)
