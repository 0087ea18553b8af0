"""Requests to an OpenAI-compatible endpoint, which can be given up at any moment."""

import asyncio
import email.utils
import json
import threading
import time
from collections.abc import Mapping
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.models import Model
from coral_plugin.core.text import one_line
from coral_plugin.runtimes.conversation import Message
from coral_plugin.runtimes.replies import Reply, read_reply
from coral_plugin.sandbox.environment import Redactor

BASH_TOOL = {
    "type": "function",
    "function": {
        "name": "bash",
        "description": "Run a command in your workspace and get its output.",
        "parameters": {
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"],
        },
    },
}

_REASONING_MODELS = ("o1", "o3", "o4-", "gpt-5", "gpt-oss-120b", "gpt-oss-20b")
_CACHES_ON_REQUEST = "openrouter.ai"
_TAKES_NO_SEED = "generativelanguage.googleapis.com"
# A request in flight is paid for, so after a stop it gets a moment to bring its true usage.
_LAST_CHANCE_SECONDS = 1.0
_CONNECT_SECONDS = 10.0
_POLL_SECONDS = 0.05

Kind = Literal["fatal", "refused", "busy", "down", "unanswered"]


class Fault(CoralError):
    """`refused` is about this request alone. An `unanswered` one was sent, and may be billed."""

    def __init__(self, kind: Kind, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.kind, self.retry_after = kind, retry_after


def check_model(model: Model) -> None:
    if not model.name:
        raise UserError("No model is named. Give --model, or llm.primary_model in the config.")
    key = (model.api_key or "").strip()
    if not key:
        raise UserError(
            f"There is no API key for {model.name}. Set {model.key_variable or 'OPENAI_API_KEY'} "
            "(to any text, if the server needs no key), or use --runtime tuner, which needs no model."
        )
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"The API key for {model.name} holds a character that no key has. Copy it again.")
    if model.api_base and not _host(model.api_base):
        raise UserError(
            f"'{one_line(model.api_base)}' is not an endpoint's address. "
            "Give api_base in full, such as http://localhost:8000/v1."
        )


def request_for(
    model: Model, messages: list[Message], tools: object = None, seed: int | None = None
) -> dict[str, Any]:
    """The parameters that OpenEvolve sends for the same config, so an endpoint that suits it suits us."""
    host = _host(model.api_base or "")
    if tools and host == _CACHES_ON_REQUEST and (model.name or "").startswith("anthropic/"):
        messages = _marked_for_caching(messages)
    request: dict[str, Any] = {"model": model.name, "messages": messages, "stream": False}
    if (model.name or "").lower().startswith(_REASONING_MODELS):
        request |= {"max_completion_tokens": model.max_tokens}
    else:
        request |= {"max_tokens": model.max_tokens, "temperature": model.temperature, "top_p": model.top_p}
    request |= {
        "reasoning_effort": model.reasoning_effort,
        "seed": None if host == _TAKES_NO_SEED else seed,
        "tools": tools or None,
    }
    return {name: value for name, value in request.items() if value is not None}


def _marked_for_caching(messages: list[Message]) -> list[Message]:
    """Without the mark, each step of an Anthropic model pays in full for the whole conversation again."""
    match messages:
        case [*earlier, {"content": str(text)} as last] if text:
            part = {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
            return [*earlier, {**last, "content": [part]}]
    return messages


class Endpoint:
    """For one thread. It is asynchronous inside because only then does giving up close the connection."""

    def __init__(self, model: Model, stopped: threading.Event | None = None) -> None:
        import openai

        key = (model.api_key or "").strip()
        self._model, self._redact = model, Redactor([key])
        self._stopped = stopped or threading.Event()
        self._runner = asyncio.Runner()
        self._client = openai.AsyncOpenAI(api_key=key, base_url=model.api_base, max_retries=0, timeout=None)
        self._where = self._client.base_url.netloc.decode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._client.close())

    def complete(self, request: dict[str, Any], seconds: float) -> Reply:
        text = self._runner.run(self._post_within(request, seconds))
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            kind: Kind = "unanswered" if text.lstrip().startswith(("{", "data:")) else "down"
            raise Fault(
                kind, f"{self._where} did not answer in JSON. Check api_base. It said: {self._quote(text)}"
            )
        # OpenRouter reports a provider's failure with status 200.
        if body.get("error") and not body.get("choices") and not body.get("usage"):
            raise Fault("down", f"{self._where} reported an error: {self._quote(_words(body))}")
        return read_reply(body, request)

    async def _post_within(self, request: dict[str, Any], seconds: float) -> str:
        post = asyncio.ensure_future(self._post(request, seconds))
        deadline = time.monotonic() + seconds
        while not post.done() and time.monotonic() < deadline:
            await asyncio.wait([post], timeout=_POLL_SECONDS)
            if self._stopped.is_set():
                deadline = min(deadline, time.monotonic() + _LAST_CHANCE_SECONDS)
        if not post.cancel():
            return post.result()
        await asyncio.wait([post])
        raise Fault("unanswered", f"{self._where} did not answer within {seconds:g} seconds (llm.timeout).")

    async def _post(self, request: dict[str, Any], seconds: float) -> str:
        import openai

        # Half of a surrogate pair, from any source, could not be sent.
        body = json.loads(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        timeout = openai.Timeout(None, connect=min(_CONNECT_SECONDS, seconds / 2))
        sent = time.monotonic()
        try:
            # The typed call would walk every message of every request, and trusts the shape of the reply.
            answer = await self._client.post(
                "/chat/completions", body=body, cast_to=bytes, options={"timeout": timeout}
            )
        except openai.APIStatusError as error:
            raise self._fault(error.status_code, error.body, error.response.headers) from None
        except openai.APIConnectionError as error:
            cause = self._quote(str(error.__cause__ or "") or error.message).rstrip(".")
            if time.monotonic() - sent > 2 * _CONNECT_SECONDS:
                raise Fault("unanswered", f"{self._where} hung up in mid-request: {cause}.") from None
            raise Fault("down", f"Cannot reach {self._where}: {cause}. Check api_base.") from None
        return answer.decode(errors="replace")

    def _fault(self, status: int, body: object, headers: Mapping[str, str]) -> Fault:
        said = f"{self._where} answered {status}: {self._quote(_words(body)).rstrip('.')}."
        if status in (401, 403):
            return Fault(
                "fatal",
                f"{said} Check the API key ({self._model.key_variable or 'llm.api_key or OPENAI_API_KEY'}).",
            )
        if status == 402 or "insufficient_quota" in str(body):
            return Fault("fatal", f"{said} Add credit to the account.")
        if status in (404, 405):
            return Fault("fatal", f"{said} Check the model's name ({self._model.name}) and api_base.")
        if status in (429, 503, 529):
            return Fault("busy", said, _retry_after(headers.get("retry-after", "")))
        return Fault("down" if status >= 500 or status in (408, 409) else "refused", said)

    def _quote(self, text: str) -> str:
        return one_line(self._redact(text), 300)


def _words(body: object) -> str:
    match body:
        case [inner, *_] | {"error": inner} | {"message": inner} | {"detail": inner}:
            return _words(inner)
    return str(body or "no reason given")


def _retry_after(header: str) -> float:
    """The header holds seconds or a date."""
    if date := email.utils.parsedate_tz(header):
        return max(0.0, email.utils.mktime_tz(date) - time.time())
    try:
        return max(0.0, float(header))
    except ValueError:
        return 0.0


def _host(address: str) -> str | None:
    try:
        parts = urlsplit(address)
        return parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 else None
    except ValueError:
        return None
