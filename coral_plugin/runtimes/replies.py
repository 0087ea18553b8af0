"""Makes sense of a Chat Completions reply, however the server or the model has bent it."""

import json
import math
import uuid
from dataclasses import dataclass, field
from typing import Any

from coral_plugin.core.records import Usage
from coral_plugin.runtimes.conversation import Message, estimate_tokens

# Reasoning that Gemini, DeepSeek and OpenRouter want back with the results of a call.
_ECHOED = ("extra_content", "reasoning_content", "reasoning_details")
_MOST_TOKENS = 10**9


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    arguments: str
    command: str | None
    """None if this is not a proper call of `bash`."""


@dataclass(frozen=True)
class Reply:
    usage: Usage
    text: str = ""
    calls: tuple[Call, ...] = ()
    message: Message | None = None
    """What to add to the conversation, in a form that a server will take back. None if there is nothing."""
    cut_off: bool = False
    original: Message = field(default_factory=dict)
    """The message as the server gave it."""


def read_reply(body: dict[str, Any], request: dict[str, Any]) -> Reply:
    choices = _list(body.get("choices"))
    choice = _dict(choices[0] if choices else None)
    given = _dict(choice.get("message"))
    text = _text(given.get("content"))
    calls: list[Call] = []
    sent_back = []
    for raw in map(_dict, _list(given.get("tool_calls"))):
        calls.append(call := _read_call(raw, taken={call.id for call in calls}))
        # Servers parse the arguments of past calls, and refuse the whole request over a broken one.
        arguments = json.dumps({"command": call.command or ""}, ensure_ascii=False)
        function = {"name": "bash", "arguments": arguments}
        sent_back.append({"id": call.id, "type": "function", "function": function, **_echoed(raw)})
    message = {"role": "assistant", "content": text or None, **_echoed(given)}
    if calls:
        message["tool_calls"] = sent_back
    return Reply(
        _read_usage(_dict(body.get("usage")), request, given),
        text,
        tuple(calls),
        message if text or calls else None,
        choice.get("finish_reason") == "length",
        given,
    )


def unanswered_usage(request: dict[str, Any]) -> Usage:
    """An estimate of the input, which a provider bills whether or not we see the answer."""
    return Usage(request["model"], input_tokens=estimate_tokens([request["messages"], request.get("tools")]))


def _read_call(raw: dict[str, Any], taken: set[str]) -> Call:
    function = _dict(raw.get("function"))
    tool, arguments = _text(function.get("name")), function.get("arguments")
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    try:
        # Not strict, because small models put real newlines inside strings.
        command = _dict(json.loads(written, strict=False)).get("command")
    except (ValueError, RecursionError):
        command = None
    call_id = _text(raw.get("id"))
    if not call_id or call_id in taken:
        call_id = uuid.uuid4().hex[:9]
    return Call(call_id, tool, written, (_text(command) or None) if tool == "bash" else None)


def _read_usage(usage: dict[str, Any], request: dict[str, Any], answer: dict[str, Any]) -> Usage:
    """A count that is missing or zero is estimated, so that no request is free."""
    prompt = _count(usage.get("prompt_tokens")) or unanswered_usage(request).input_tokens
    # Gemini counts thinking only in the total.
    beyond_prompt = _count(usage.get("total_tokens")) - prompt
    output = max(_count(usage.get("completion_tokens")), beyond_prompt) or estimate_tokens(answer)
    details = _dict(usage.get("prompt_tokens_details"))
    read = min(prompt, _count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")))
    written = min(prompt - read, _count(details.get("cache_write_tokens")))
    # OpenRouter says what it charged. With the user's own provider key, that is only its fee.
    cost = None if usage.get("is_byok") else usage.get("cost")
    charged = cost if isinstance(cost, float) and 0 < cost < math.inf else None
    return Usage(request["model"], prompt - read - written, output, read, written, charged)


def _echoed(raw: dict[str, Any]) -> dict[str, Any]:
    return {name: raw[name] for name in _ECHOED if raw.get(name) is not None}


def _text(value: object) -> str:
    if isinstance(value, list):
        value = "".join(_text(_dict(part).get("text")) for part in value)
    # JSON can hold half of a surrogate pair, which no file or request can.
    return value.encode(errors="replace").decode() if isinstance(value, str) and value.strip() else ""


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < _MOST_TOKENS else 0


def _dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
