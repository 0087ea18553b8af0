"""Our own agent: a model, one `bash` tool and a loop."""

import shutil
import threading
from collections.abc import Generator, Iterator

from coral_plugin.core.errors import UserError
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
)
from coral_plugin.runtimes.conversation import Message, estimate_tokens, for_request, result, trimmed, user
from coral_plugin.runtimes.endpoint import BASH_TOOL, Endpoint, Fault, check_model, request_for
from coral_plugin.runtimes.replies import Call, Reply
from coral_plugin.runtimes.retries import Retrier
from coral_plugin.runtimes.shell import run_command
from coral_plugin.sandbox.environment import Redactor, secret_values

COMMAND_SECONDS = 600.0
LEAST_ROOM = 4000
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
                ending = yield from self._work(Retrier(endpoint, self._model.timeout, self._stopped))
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

    def _work(self, retrier: Retrier) -> Generator[Event, None, Ended]:
        bad_replies = 0
        for _ in range(MOST_STEPS):
            self._read_inbox()
            reply = yield from self._request(retrier)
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

    def _request(self, retrier: Retrier) -> Generator[Event, None, Reply | Ended]:
        room = self._room
        while True:
            messages = trimmed(self._messages, room)
            sent = for_request(self._system, messages)
            try:
                reply = yield from retrier.request(
                    request_for(self._model, sent, [BASH_TOOL], self._launch.seed)
                )
            except Fault as refusal:
                # Every server has its own words for a context that is too long, so just try a shorter one.
                room = estimate_tokens(messages) // 2
                if trimmed(self._messages, room) == messages:
                    return Ended("fatal", str(refusal))
                yield Retrying(f"{refusal} Trying a shorter context.")
            else:
                if isinstance(reply, Reply):
                    self._messages, self._room = messages, max(room, min(self._room, LEAST_ROOM))
                return reply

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
        if not shutil.which("bash"):
            raise UserError("Agents need bash, which is not on PATH. Install it.")

    def start(self, launch: Launch) -> Session:
        return ApiSession(launch)

    def ask(self, profile: Profile, system: str, prompt: str, timeout: float) -> tuple[str, Usage]:
        request = request_for(profile.model, for_request(system, [user(prompt)]))
        with Endpoint(profile.model) as endpoint:
            reply = endpoint.complete(request, timeout)
        return reply.text, reply.usage
