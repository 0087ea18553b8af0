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
from coral_plugin.runtimes import claude_setup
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
from coral_plugin.runtimes.claude_login import MEND, find_login
from coral_plugin.runtimes.claude_meter import Meter
from coral_plugin.runtimes.claude_skills import mirror_skills
from coral_plugin.runtimes.json_process import Invocation, Json
from coral_plugin.runtimes.program_session import AFRESH, EARLIER, ProgramSession, ask_once

# The program waits for our answer to each. PostToolBatch comes just before its next request.
_HOOKS = ("PreToolUse", "PostToolBatch")
_TOTALS = "totals"


class ClaudeCodeSession(ProgramSession):
    folder_name = "claude-code"

    def __init__(self, launch: Launch, *, tools: bool = True) -> None:
        super().__init__(launch, tools=tools)
        self.meter = Meter()
        self._calls: dict[str, Json] = {}
        self._error = ""
        self._opened = False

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
        if self._id != earlier:
            choice += [f"--session-id={self._id}", *(["--fork-session"] if self._continued else [])]
        return replace(plain, argv=[*plain.argv, *choice])

    def _is_saved(self, session: str) -> bool:
        path = self.conversations / claude_setup.PROJECT / f"{session}.jsonl"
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
                if event.get("delta", {}).get("stop_reason") == "tool_use":
                    self._ask_totals()
            case {"type": "system", "subtype": "init"} if not self._opened:
                self._opened = True
                self.heard(EARLIER)
                yield Opened(self._id)
            case {"type": "assistant", "error": str(error)}:
                self._error = error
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
        # By now the budget has been checked, so the next request goes out only if there is some left.
        if held and not self.stopped and not self.ending:
            self._answer(held, {})

    def _retry(self, message: Json) -> Iterator[Event]:
        status, error = message.get("error_status"), message.get("error", "")
        # A token that has run out is renewed before the second try.
        renewable = self._login.subscription or "apiKeyHelper" in self._login.settings
        ending = _failure(status, error, f"The model answered {status or 'nothing'} ({error}).")
        if ending.outcome == "fatal" and not (renewable and message.get("attempt") == 1):
            self.ending = ending
        else:
            yield Retrying(ending.message)

    def _conclude(self, result: Json) -> None:
        words = result.get("result") or " ".join(result.get("errors") or ())
        if self.stopped:
            return
        if result.get("is_error"):
            self.ending = _failure(result.get("api_error_status"), self._error, words)
        elif self.close_inbox():
            self.listen()  # The program takes up a late message by itself.
        else:
            self.ending = Ended("finished", words)

    def last_usage(self) -> Iterator[Event]:
        yield from map(Spent, self.meter.remainder())


def _failure(status: int | None, error: str, words: str) -> Ended:
    if status in (401, 403) or error == "authentication_failed":
        return Ended("fatal", f"{words} {MEND}")
    if status in (402, 404) or error in ("billing_error", "model_not_found"):
        return Ended("fatal", words)
    return Ended(
        "busy" if status in (429, 503, 529) or error in ("rate_limit", "overloaded") else "failed", words
    )


def _summary(given: Json) -> str:
    main = next(
        (given[name] for name in ("command", "file_path", "skill", "query", "url") if name in given), None
    )
    return main if isinstance(main, str) else json.dumps(given)


def _text(content: str | list[Json] | None) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


class ClaudeCodeRuntime(Runtime):
    name = "claude-code"
    can_fork = True
    reports_cost = True

    def check(self, profile: Profile) -> None:
        claude_setup.program()
        find_login(profile.model)

    def start(self, launch: Launch) -> Session:
        return ClaudeCodeSession(launch)

    def ask(self, profile: Profile, system: str, prompt: str, timeout: float) -> tuple[str, Usage]:
        return ask_once(ClaudeCodeSession, profile, system, prompt, timeout)
