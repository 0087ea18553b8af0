"""Our own agent: a model, one `bash` tool and a loop."""

import random
import threading
from collections.abc import Generator, Iterator
from itertools import count

from coral_plugin.core.models import Profile
from coral_plugin.core.records import Usage
from coral_plugin.prompts import render
from coral_plugin.runtimes import conversation
from coral_plugin.runtimes.base import (
    Ended,
    Event,
    Launch,
    Opened,
    Ran,
    Retrying,
    Runtime,
    Said,
    Session,
    Spent,
)
from coral_plugin.runtimes.conversation import Message, estimate_tokens, for_request, result, trimmed, user
from coral_plugin.runtimes.endpoint import Endpoint, Fault, check_model, request_for
from coral_plugin.runtimes.replies import Call, Reply, unanswered_usage
from coral_plugin.runtimes.shell import run_command
from coral_plugin.sandbox.environment import Redactor, secret_values

COMMAND_SECONDS = 600.0
REQUEST_SECONDS = 600.0
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 600.0
RETRIES = 3
MOST_OUTPUT = 20_000
MOST_BAD_REPLIES = 5
# The supervisor sees whether an agent is getting anywhere only when a turn ends.
MOST_STEPS = 200


class ApiSession(Session):
    def __init__(self, launch: Launch) -> None:
        self._launch, self._model = launch, launch.profile.model
        self._redact = Redactor([(self._model.api_key or "").strip(), *secret_values()])
        self._system = render("api_system", instructions=launch.instructions, seconds=int(COMMAND_SECONDS))
        self._room = max(launch.context_tokens - estimate_tokens(self._system), launch.context_tokens // 2)
        self._seconds = self._model.timeout or REQUEST_SECONDS
        self._id = conversation.new_session()
        self._messages: list[Message] = []
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._inbox: list[str] = []
        self._listening = True

    def stop(self) -> None:
        self._stopped.set()

    def steer(self, text: str) -> bool:
        with self._lock:
            if accepted := self._listening and not self._stopped.is_set():
                self._inbox.append(text)
            return accepted

    def events(self) -> Iterator[Event]:
        try:
            yield from self._open()
            with Endpoint(self._model, self._stopped) as endpoint:
                ending = yield from self._work(endpoint)
            # A message that came too late for this turn is there for the next.
            self._read_inbox(last=True)
        except OSError as error:
            ending = Ended("failed", f"The agent's folders cannot be used: {error}")
        finally:
            self._listening = False
        yield ending

    def _open(self) -> Iterator[Event]:
        launch = self._launch
        earlier: list[Message] | None = []
        if launch.resume:
            if (earlier := conversation.load(launch.home, launch.resume)) is not None:
                self._id = launch.resume
        elif launch.fork:
            earlier = conversation.load(launch.fork.home, launch.fork.session)
        launch.home.mkdir(parents=True, exist_ok=True)
        self._add(*earlier or [], user(launch.prompt))
        yield Opened(self._id)
        if earlier is None:
            yield Retrying("The earlier conversation cannot be read, so this one starts afresh.")

    def _work(self, endpoint: Endpoint) -> Generator[Event, None, Ended]:
        bad_replies = 0
        for _ in range(MOST_STEPS):
            self._read_inbox()
            reply = yield from self._request(endpoint)
            if isinstance(reply, Ended):
                return reply
            yield from self._act(reply)
            if reply.text and not reply.calls and not reply.cut_off:
                if not self._inbox:
                    return Ended("finished", self._redact(reply.text))
            elif any(call.command for call in reply.calls):
                bad_replies = 0
            elif (bad_replies := bad_replies + 1) == MOST_BAD_REPLIES:
                mend = "Raise llm.max_tokens." if reply.cut_off else "Check it with `coral doctor`."
                return Ended(
                    "failed", f"{self._model.name} gave {bad_replies} useless replies in a row. {mend}"
                )
        return Ended("finished")

    def _act(self, reply: Reply) -> Iterator[Event]:
        if reply.message:
            self._add(reply.message)
        if reply.text:
            yield Said(self._redact(reply.text))
        for call in reply.calls:
            output = self._run(call, reply.cut_off)
            self._add(result(call.id, output))
            yield Ran(call.tool, self._redact(call.command or call.arguments), output)
        if not reply.calls and (reply.cut_off or not reply.text):
            self._add(user(render("api_bad_reply", cut_off=reply.cut_off)))

    def _run(self, call: Call, cut_off: bool) -> str:
        if self._stopped.is_set():
            return "[Not run: you were stopped first]"
        if call.command is None:
            return render("api_bad_reply", cut_off=cut_off)
        limit = min(MOST_OUTPUT, self._room)
        return self._redact(run_command(call.command, self._launch, COMMAND_SECONDS, limit, self._stopped))

    def _request(self, endpoint: Endpoint) -> Generator[Event, None, Reply | Ended]:
        """The model's next reply, or how the turn ends for want of one."""
        room, failures = self._room, count()
        while not self._stopped.is_set():
            messages = trimmed(self._messages, room)
            request = request_for(
                self._model, for_request(self._system, messages), tools=True, seed=self._launch.seed
            )
            try:
                reply = endpoint.complete(request, self._seconds)
            except Fault as fault:
                if fault.kind == "unanswered":
                    # OpenEvolve's default of a minute is too short for a model that thinks.
                    self._seconds = max(self._seconds, min(2 * self._seconds, REQUEST_SECONDS))
                    yield Spent(unanswered_usage(request))
                # Every server has its own words for a context that is too long, so just try a shorter one.
                half = estimate_tokens(messages) // 2
                if fault.kind == "refused" and trimmed(self._messages, half) != messages:
                    room = half
                    yield Retrying(f"{fault} Trying a shorter context.")
                elif ending := (yield from self._wait_out(fault, next(failures))):
                    return ending
            else:
                self._messages = messages
                self._room = max(room, min(self._room, MOST_OUTPUT // 4))
                yield Spent(reply.usage)
                return reply
        return Ended("finished")

    def _wait_out(self, fault: Fault, failures: int) -> Generator[Event, None, Ended | None]:
        if self._stopped.is_set():
            return Ended("finished")
        if fault.kind in ("fatal", "refused"):
            return Ended("fatal", str(fault))
        # An endpoint that has worked will be back. One that never has is more likely a mistake.
        will_pass = fault.kind == "busy" or any(message["role"] == "assistant" for message in self._messages)
        if failures >= (RETRIES if will_pass else 1):
            self._stopped.wait(min(fault.retry_after, LONGEST_WAIT_SECONDS))
            return Ended("busy" if will_pass else "failed", str(fault))
        backoff = FIRST_WAIT_SECONDS * 2**failures * random.uniform(0.5, 1)
        seconds = min(fault.retry_after + backoff, LONGEST_WAIT_SECONDS)
        yield Retrying(f"{fault} Trying again in {seconds:.0f} s.")
        self._stopped.wait(seconds)
        return None

    def _read_inbox(self, *, last: bool = False) -> None:
        with self._lock:
            texts, self._inbox, self._listening = self._inbox, [], not last
        if texts:
            self._add(*map(user, texts))

    def _add(self, *messages: Message) -> None:
        self._messages += messages
        conversation.save(self._launch.home, self._id, self._messages, self._redact)


class ApiRuntime(Runtime):
    name = "api"
    can_fork = True

    def check(self, profile: Profile) -> None:
        check_model(profile.model)

    def start(self, launch: Launch) -> Session:
        return ApiSession(launch)

    def ask(self, profile: Profile, system: str, prompt: str, timeout: float) -> tuple[str, Usage]:
        request = request_for(profile.model, for_request(system, [user(prompt)]), tools=False)
        with Endpoint(profile.model) as endpoint:
            reply = endpoint.complete(request, timeout)
        return reply.text, reply.usage
