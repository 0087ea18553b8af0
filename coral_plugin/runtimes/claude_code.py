"""Claude Code as an agent.

This is the program that claude-agent-sdk ships, driven by the SDK's own protocol. The SDK's client would
pass on our whole environment and start the program outside any confinement.
"""

import json
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from coral_plugin.core.models import Profile
from coral_plugin.core.records import Usage
from coral_plugin.runtimes import claude_conversation, claude_setup
from coral_plugin.runtimes.base import Ended, Event, Launch, Opened, Question, Ran, Retrying, Said, Spent
from coral_plugin.runtimes.claude_faults import failure, was_delivered
from coral_plugin.runtimes.claude_login import find_login
from coral_plugin.runtimes.claude_meter import Meter, priced_name, with_counts
from coral_plugin.runtimes.claude_skills import mirror_skills
from coral_plugin.runtimes.json_process import Invocation, Json
from coral_plugin.runtimes.program_answer import Answering
from coral_plugin.runtimes.program_faults import Fault
from coral_plugin.runtimes.program_runtime import ProgramRuntime
from coral_plugin.runtimes.program_session import AFRESH, EARLIER, ProgramSession

# The program waits for our answer to each. PostToolBatch comes just before its next request.
_HOOKS = ("PreToolUse", "PostToolBatch")
_TOTALS = "totals"
_LONGEST_RETRY_MILLISECONDS = 60_000
_INQUIRY_SECONDS = 20.0
_NO_REPLY = ("connection_failed", "request_timeout")


class ClaudeCodeSession(ProgramSession):
    folder_name = "claude-code"

    def __init__(self, launch: Launch, *, tools: bool = True) -> None:
        super().__init__(launch, tools=tools)
        self.meter = Meter(self.requests)
        self._calls: dict[str, Json] = {}
        self._error = ""
        self._opened = self._is_summing_up = False
        self._limit: Json = {}
        """The subscription's limit, as last reported."""
        self._retry_after_totals: Retrying | None = None

    def prepare(self, scratch: Path) -> Invocation:
        launch = self.launch
        self._login = find_login(launch.profile.model)
        self.keys.update(self._login.secrets)
        plain = claude_setup.invocation(launch, self._login, scratch, self.conversations, tools=self.tools)
        self._file_policy = launch.policy.reading([scratch, self.conversations]).hiding(self._login.private)
        self._skills = scratch / "config" / "skills"
        self._mirror_skills()
        earlier = self.earlier_session()
        self._continued = bool(earlier) and self._is_saved(str(earlier))
        self._lost = bool(earlier) and not self._continued
        self._id = launch.resume if launch.resume and self._continued else str(uuid.uuid4())
        choice = [f"--resume={earlier}"] if self._continued else []
        if self._continued:
            counts = claude_conversation.last_counts(self._file_of(str(earlier)))
            self.requests.learn_from(with_counts(Usage(), counts))
        if self._id != earlier:
            choice += [f"--session-id={self._id}", *(["--fork-session"] if self._continued else [])]
        if self._is_a_fork():
            # Or else the program would send the parent's system prompt again, with its name, role and folder.
            choice.append("--system-prompt-snapshot=off")
        return replace(plain, argv=[*plain.argv, *choice])

    def _is_a_fork(self) -> bool:
        """Only a fork's first turn is told so."""
        mark = self.conversations / "forked"
        if self.launch.fork:
            mark.touch()
        return mark.exists()

    def _file_of(self, session: str) -> Path:
        return self.conversations / claude_setup.PROJECT / f"{session}.jsonl"

    def _is_saved(self, session: str) -> bool:
        path = self._file_of(session)
        return path.is_file() and b'"type":"user"' in path.read_bytes()

    def _mirror_skills(self) -> None:
        if self.launch.skills:
            mirror_skills(self.launch.skills, self._skills)

    def begin(self) -> Iterator[Event]:
        if self._lost:
            yield AFRESH
        hooks = {name: [{"hookCallbackIds": [name], "timeout": 3600}] for name in _HOOKS}
        self._request("initialize", {"subtype": "initialize", "hooks": hooks})
        self._ask_totals()
        self.tell(str(uuid.uuid4()), self.opening(self._continued))
        self.listen()

    def tell(self, name: str, text: str) -> None:
        # `client_composed` keeps a leading slash or an @path as plain text.
        message = {"role": "user", "content": text}
        self.send({"type": "user", "uuid": name, "message": message, "client_composed": True})

    def _request(self, name: str, request: Json) -> None:
        self.send({"type": "control_request", "request_id": name, "request": request})

    def _ask_totals(self, then_release: str = "") -> None:
        name = f"{_TOTALS} {uuid.uuid4()} {then_release}"
        self._request(name, {"subtype": "get_usage", "skip_behaviors": True})

    def _answer(self, name: str, answer: Json) -> None:
        response = {"subtype": "success", "request_id": name, "response": answer}
        self.send({"type": "control_response", "response": response})

    def handle(self, message: Json) -> Iterator[Event]:
        match message:
            case {"type": "stream_event", "event": event}:
                self.meter.watch(event)
                if event.get("delta", {}).get("stop_reason") == "tool_use" or self.meter.has_broken_stream:
                    self._ask_totals()
            case {"type": "system", "subtype": "init"} if not self._opened:
                self._opened = True
                self.requests.model = priced_name(message.get("model", ""))
                self.heard(EARLIER)
                yield Opened(self._id)
            case {"type": "system", "subtype": "status", "status": "requesting" | "compacting"}:
                self._is_summing_up = message["status"] == "compacting"
                self.requests.expect()
            case {"type": "system", "subtype": "compact_boundary", "compact_metadata": {"post_tokens": left}}:
                self.requests.learn_from(Usage(input_tokens=left))
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                self._limit = limit
            case {"type": "assistant", "error": str()}:
                yield from self._give_up(message)
            case {"type": "user", "isReplay": True}:
                self.heard(message.get("uuid"))
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                yield from self._read(message["type"], blocks)
            case {"type": "control_request", "request_id": name, "request": request}:
                self._serve(name, request)
            case {"type": "control_response", "response": {"request_id": str(name)} as response} if (
                name.startswith(_TOTALS)
            ):
                yield from self._count(response, held=name.split(" ")[2])
            case {"type": "system", "subtype": "api_retry"}:
                yield from self._retry(message)
            case {"type": "result"}:
                yield from map(Spent, self.meter.advance(message.get("modelUsage") or {}))
                self._conclude(message)

    def _read(self, role: str, blocks: list[Json]) -> Iterator[Event]:
        if role == "assistant":
            # The totals hold a reply that came without a stream.
            self.requests.settle()
        for block in blocks:
            match block:
                case {"type": "text", "text": text} if role == "assistant" and text.strip():
                    yield Said(text)
                case {"type": "tool_use", "id": name}:
                    self._calls[name] = block
                case {"type": "tool_result", "tool_use_id": name} if name in self._calls:
                    call = self._calls.pop(name)
                    yield Ran(call["name"], _summary(call["input"]), _text(block.get("content")))

    def _serve(self, name: str, request: Json) -> None:
        match request:
            case {"callback_id": "PreToolUse", "input": {"tool_name": tool, "tool_input": given}}:
                decision = claude_setup.before_tool(tool, given, self._file_policy, self.launch.workspace)
                self._answer(name, {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}})
            case {"subtype": "can_use_tool", "tool_name": tool, "input": given}:
                reason = claude_setup.refusal(tool, given, self._file_policy, self.launch.workspace)
                allowed = {"behavior": "allow", "updatedInput": given}
                self._answer(name, {"behavior": "deny", "message": reason} if reason else allowed)
            case {"callback_id": "PostToolBatch"}:
                self._mirror_skills()
                self._ask_totals(then_release=name)
            case _:
                refusal = {"subtype": "error", "request_id": name, "error": "Nobody is here to answer."}
                self.send({"type": "control_response", "response": refusal})

    def _count(self, response: Json, held: str) -> Iterator[Event]:
        match response:
            case {"response": {"session": {"model_usage": totals}}}:
                yield from map(Spent, self.meter.advance(totals))
            case _:
                self.ending = Ended(
                    "failed", f"Claude Code would not say what it spent: {response.get('error')}"
                )
        if retrying := self._retry_after_totals:
            self._retry_after_totals = None
            yield retrying
        # By now the budget has been checked, so the next request goes out only if there is some left.
        if held and not self.stopped and not self.ending:
            self._answer(held, {})

    def _retry(self, message: Json) -> Iterator[Event]:
        ending = self._meaning_of(message)
        is_unanswered = self.requests.is_expected
        if self._ends_turn(ending, message):
            self.ending = ending
            self.requests.settle()
        else:
            self.requests.expect(after=message.get("retry_delay_ms", 0) / 1000)
        if message.get("error_status"):
            self.meter.excuse_broken_stream()
        elif is_unanswered:
            yield from self._count_unanswered(message)
        if self.meter.has_broken_stream:
            # Whoever decides whether to allow the retry must know the cost so far.
            self._retry_after_totals = Retrying(ending.message)
        elif not self.ending:
            yield Retrying(ending.message)

    def _meaning_of(self, retry: Json) -> Fault:
        status, error = retry.get("error_status"), retry.get("error", "")
        limit = {} if self._limit.get("isUsingOverage") else retry.get("usage_limit") or {}
        words = f"The model answered {status or 'nothing'} ({'usage limit' if limit else error})."
        return failure(status, error, words, resets_at=limit.get("resets_at"))

    def _ends_turn(self, ending: Fault, retry: Json) -> bool:
        attempt = retry.get("attempt", 1)
        if ending.cause == "access":
            # A token that has run out is renewed before the second try.
            renewable = self._login.subscription or "apiKeyHelper" in self._login.settings
            return not (renewable and attempt == 1)
        # It would wait out a rate limit for ever, and the run could not tell that from work.
        is_too_many = attempt > retry.get("max_retries", attempt)
        is_too_long = retry.get("retry_delay_ms", 0) > _LONGEST_RETRY_MILLISECONDS
        return ending.cause == "limit" and bool(ending.until or is_too_many or is_too_long)

    def _count_unanswered(self, retry: Json) -> Iterator[Event]:
        entry = claude_conversation.retry_entry(self._file_of(self._id), retry)
        connection = entry.get("error", {}).get("connection") or {}
        if was_delivered(connection.get("code")):
            estimate = self.requests.estimate()
            # We do not see a summary stream. Once it has begun, the totals hold its input.
            if self._is_summing_up and entry.get("source") == "connection_retry":
                estimate = replace(estimate, input_tokens=0)
            yield Spent(self.meter.priced(estimate))

    def _give_up(self, message: Json) -> Iterator[Event]:
        """The program does not try this request again."""
        self._error = message["error"]
        is_unanswered = self.requests.is_expected and message.get("api_error") in _NO_REPLY
        self.requests.settle()
        if message.get("api_error_status"):
            self.meter.excuse_broken_stream()
        elif is_unanswered and was_delivered((message.get("api_error_params") or {}).get("connection_code")):
            yield Spent(self.meter.priced(self.requests.estimate()))

    def _conclude(self, result: Json) -> None:
        words = result.get("result") or " ".join(result.get("errors") or ())
        if self.stopped:
            return
        self.requests.settle()
        if result.get("is_error"):
            is_reached = self._limit.get("status") == "rejected" and not self._limit.get("isUsingOverage")
            resets_at = self._limit.get("resetsAt") if is_reached else None
            self.ending = failure(result.get("api_error_status"), self._error, words, resets_at=resets_at)
        elif self.close_inbox():
            self.listen()  # The program takes up a late message by itself.
        else:
            self.ending = Ended("finished", words)

    def last_usage(self) -> Iterator[Event]:
        yield from map(Spent, self.meter.remainder())


def _summary(given: Json) -> str:
    main = next(
        (given[name] for name in ("command", "file_path", "skill", "query", "url") if name in given), None
    )
    return main if isinstance(main, str) else json.dumps(given)


def _text(content: str | list[Json] | None) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


class _ModelInquiry(ClaudeCodeSession):
    """Asks the program which model it has chosen. With no message to answer, it makes no request."""

    def begin(self) -> Iterator[Event]:
        self._request("settings", {"subtype": "get_settings"})
        return iter(())

    def handle(self, message: Json) -> Iterator[Event]:
        match message:
            case {"response": {"response": {"applied": {"model": str(name)}}}}:
                self.ending = Ended("finished", name)
            case {"type": "control_response"}:
                self.ending = Ended("failed")
        return iter(())


class ClaudeCodeRuntime(ProgramRuntime):
    name = "claude-code"
    reports_cost = True
    session_kind = ClaudeCodeSession
    address_variable = "ANTHROPIC_BASE_URL"

    def check(self, profile: Profile) -> None:
        claude_setup.program()
        find_login(profile.model)

    def chosen_model(self, profile: Profile) -> str | None:
        """The program's default depends on its version, the account and the user's settings."""
        if profile.model.name:
            return profile.model.name
        *_, ending = Answering(_ModelInquiry, profile, Question("", "", _INQUIRY_SECONDS)).events()
        return ending.message if isinstance(ending, Ended) and ending.outcome == "finished" else None
