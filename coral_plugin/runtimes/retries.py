"""Gets a model's reply through rate limits and outages, and reports what each try cost."""

import random
import threading
from collections.abc import Generator
from typing import Any

from coral_plugin.runtimes.base import Ended, Event, Retrying, Spent
from coral_plugin.runtimes.endpoint import Endpoint, Fault
from coral_plugin.runtimes.replies import Reply, unanswered_usage

REQUEST_SECONDS = 600.0
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 600.0
RETRIES = 3


class Retrier:
    def __init__(self, endpoint: Endpoint, seconds: float | None, stopped: threading.Event) -> None:
        self._endpoint, self._stopped = endpoint, stopped
        self._seconds = seconds or REQUEST_SECONDS

    def request(self, request: dict[str, Any]) -> Generator[Event, None, Reply | Ended]:
        """The reply, or how the turn ends for want of one. Raises Fault if this very request is refused."""
        failures = 0
        while not self._stopped.is_set():
            try:
                reply = self._endpoint.complete(request, self._seconds)
            except Fault as fault:
                if fault.kind == "refused":
                    raise
                if fault.kind == "unanswered":
                    # OpenEvolve's default of a minute is too short for a model that thinks.
                    self._seconds = max(self._seconds, min(2 * self._seconds, REQUEST_SECONDS))
                    yield Spent(unanswered_usage(request))
                has_worked = any(message.get("role") == "assistant" for message in request["messages"])
                if ending := (yield from self._wait_out(fault, failures, has_worked)):
                    return ending
                failures += 1
            else:
                yield Spent(reply.usage)
                return reply
        return Ended("finished")

    def _wait_out(
        self, fault: Fault, failures: int, has_worked: bool
    ) -> Generator[Event, None, Ended | None]:
        if self._stopped.is_set():
            return Ended("finished")
        if fault.kind == "fatal":
            return Ended("fatal", str(fault))
        # An endpoint that has worked will be back. One that never has is more likely a mistake.
        will_pass = has_worked or fault.kind == "busy"
        if failures >= (RETRIES if will_pass else 1):
            self._stopped.wait(min(fault.retry_after, LONGEST_WAIT_SECONDS))
            return Ended("busy" if will_pass else "failed", str(fault))
        backoff = FIRST_WAIT_SECONDS * 2**failures * random.uniform(0.5, 1)
        seconds = min(fault.retry_after + backoff, LONGEST_WAIT_SECONDS)
        yield Retrying(f"{fault} Trying again in {seconds:.0f} s.")
        self._stopped.wait(seconds)
        return None
