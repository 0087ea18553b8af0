"""One request to an endpoint, which can be given up at any moment."""

import asyncio
import contextlib
import functools
import threading
import warnings
from typing import Any, cast

import httpx2
from pydantic_ai import exceptions, models
from pydantic_ai.direct import model_request
from pydantic_ai.messages import InstructionPart, ModelResponse

from coral_plugin.config.endpoint import secret_headers
from coral_plugin.core.models import Model
from coral_plugin.core.records import Usage
from coral_plugin.core.text import one_line
from coral_plugin.core.usage import BYTES_PER_TOKEN, abandoned_reply, lost_reply
from coral_plugin.runtimes.endpoint import library, translation
from coral_plugin.runtimes.endpoint.address import Address
from coral_plugin.runtimes.endpoint.dialect import Terms
from coral_plugin.runtimes.endpoint.exchange import Protocol, Reply, Request
from coral_plugin.runtimes.endpoint.faults import Fault, Kind, kind_of, message_in, words_in
from coral_plugin.runtimes.endpoint.parameters import edited, output_limit_in
from coral_plugin.runtimes.endpoint.wire import Wire, error_in, stated_cost, stated_tokens
from coral_plugin.sandbox.environment import Redactor
from coral_plugin.sandbox.freezes import awake

# A request in flight is paid for, so after a stop it gets a moment to bring its true usage.
_LAST_CHANCE_SECONDS = 1.0
_CONNECT_SECONDS = 10.0
_POLL_SECONDS = 0.05
_GATEWAY_ERRORS = (502, 504, 520, 524)
_SECONDS_TO_GENERATE = 10.0
"""A gateway that fails after this long has probably had the model working."""
_KINDS: dict[type[Exception], Kind] = {
    exceptions.ModelContextWindowExceededError: "too_long",
    exceptions.ModelAuthenticationError: "denied",
    exceptions.ModelNotFoundError: "denied",
    exceptions.ModelQuotaExceededError: "no_credit",
    exceptions.ModelRateLimitError: "busy",
    exceptions.ModelUnavailableError: "busy",
    exceptions.ModelRequestRejectedError: "refused",
}


class Client:
    """For one thread. It is asynchronous inside because only then does giving up close the connection."""

    def __init__(self, model: Model, stopped: threading.Event) -> None:
        # It warns of each parameter that it leaves out for a model, and the terminal belongs to the live view.
        warnings.filterwarnings("ignore", module=r"pydantic_ai|anthropic|coral_plugin\.runtimes\.endpoint")
        self._model, self._stopped = model, stopped
        self._where = Address.of(model).where
        self._redact = Redactor([(model.api_key or "").strip(), *secret_headers(model.headers)])
        self._runner, self._wire = asyncio.Runner(), Wire()
        self._connections: dict[Protocol, models.Model] = {}

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._wire.aclose())

    def likely_protocols(self, request: Request) -> list[Protocol]:
        return library.likely_protocols(self._model, request)

    def connection(self, protocol: Protocol) -> models.Model:
        if protocol not in self._connections:
            self._connections[protocol] = library.connect(self._model, protocol, self._wire)
        return self._connections[protocol]

    def listed_models(self, protocol: Protocol) -> object:
        """The server's own list, or None if it gives none."""
        self._wire.reset(lambda body: body, dict(self._model.headers))
        sdk = cast(Any, self.connection(protocol)).client

        async def fetch() -> None:
            await sdk.models.list(timeout=_CONNECT_SECONDS)

        with contextlib.suppress(Exception):
            self._runner.run(fetch())
        return self._wire.answer

    def complete(self, request: Request, terms: Terms, seconds: float, longest_reply: int) -> Reply:
        """Raises Fault. `longest_reply` is the guide to what a reply that never arrives has cost."""
        model, wire, began = self._model, self._wire, awake()
        name = model.name or ""
        wire.reset(
            functools.partial(edited, changes=terms.changes, extra=model.extra_body), dict(model.headers)
        )
        try:
            response = self._runner.run(self._send_within(request, terms.protocol, seconds))
            if wire.is_hollow:
                raise ValueError("There is no reply in it")
            return translation.from_library(response, request, terms.protocol, self._usage(response, request))
        except Exception as error:
            # The library and the SDKs under it raise errors of many types on a reply that they cannot read.
            fault = self._fault(error, seconds)
        is_gateway_error = wire.status in _GATEWAY_ERRORS or wire.is_hollow
        is_late = is_gateway_error and awake() - began > _SECONDS_TO_GENERATE
        prompt, output = stated_tokens(wire.answer)
        if wire.is_hollow and (prompt or output):
            # As an estimate, since a request that is counted exactly is the sign that an outage is over.
            fault.billed = Usage(name, input_tokens=prompt, output_tokens=output, estimated=True)
        elif fault.kind == "lost" and self._stopped.is_set():
            fault.billed = abandoned_reply(name, request.size, longest_reply=longest_reply)
        elif fault.kind == "lost" or is_late:
            limit = output_limit_in(wire.sent)
            fault.billed = lost_reply(name, request.size, max_tokens=limit, longest_reply=longest_reply)
        fault.sent = wire.sent
        raise fault

    async def _send_within(self, request: Request, protocol: Protocol, seconds: float) -> ModelResponse:
        sending = asyncio.ensure_future(self._send(request, protocol, seconds))
        deadline = awake() + seconds
        while not sending.done() and awake() < deadline:
            await asyncio.wait([sending], timeout=_POLL_SECONDS)
            if self._stopped.is_set():
                deadline = min(deadline, awake() + _LAST_CHANCE_SECONDS)
        if not sending.cancel():
            return sending.result()
        await asyncio.wait([sending])
        raise TimeoutError

    async def _send(self, request: Request, protocol: Protocol, seconds: float) -> ModelResponse:
        connection, system = self.connection(protocol), translation.system_prompt(request, protocol)
        tools = [] if protocol == "text" else list(map(translation.tool_definition, request.tools))
        timeout = httpx2.Timeout(None, connect=min(_CONNECT_SECONDS, seconds / 2))
        return await model_request(
            connection,
            translation.to_library(request.messages, protocol, self._model.name or "", connection.system),
            model_settings=library.settings_for(self._model, protocol, request, timeout),
            model_request_parameters=models.ModelRequestParameters(
                function_tools=tools, instruction_parts=[InstructionPart(system)] if system else []
            ),
            instrument=False,
        )

    def _usage(self, response: ModelResponse, request: Request) -> Usage:
        """A count that is missing or zero is estimated, so that no request is free."""
        counted = response.usage
        prompt = counted.input_tokens or request.size
        read, written = counted.cache_read_tokens, counted.cache_write_tokens
        return Usage(
            self._model.name or "",
            input_tokens=max(0, prompt - read - written),
            output_tokens=counted.output_tokens or len(self._wire.received) // BYTES_PER_TOKEN,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cost_usd=stated_cost(self._wire.answer),
            estimated=not (counted.input_tokens and counted.output_tokens),
        )

    def _fault(self, error: Exception, seconds: float) -> Fault:
        wire, where = self._wire, self._where
        cause = self._quote(str(_root_of(error)) or type(error).__name__)
        if isinstance(error, TimeoutError):
            return Fault("lost", f"{where} did not answer within {seconds:g} seconds (llm.timeout).")
        if wire.status is not None and wire.status >= 300:
            return self._refusal(wire.status, error)
        if not wire.sent:
            return Fault("refused", f"The request for {where} cannot be built: {cause}.")
        if wire.status is None and getattr(error, "phase", None) in ("pool", "connect", "write"):
            return Fault("unreachable", f"Cannot reach {where}: {cause}. Check api_base.")
        if isinstance(error, exceptions.ModelConnectionError):
            return Fault("lost", f"{where} hung up before its reply was complete: {cause}.")
        if wire.is_hollow:
            reason = error_in(wire.answer) or wire.answer
            words = words_in(reason)
            said = f"{where} answered without a reply: {self._quote(message_in(reason))}."
            return Fault(kind_of(500, words, "down", retry_after=0.0), said, words)
        if isinstance(wire.answer, dict):
            return Fault("lost", f"{where} gave a reply that cannot be read: {cause}.")
        text = wire.received.decode(errors="replace").strip()
        # An empty body, or the start of one, is a reply that was cut. A web page is not the model's.
        kind: Kind = "lost" if not text or text.startswith(("{", "data:", "event:")) else "down"
        return Fault(kind, f"{where} did not answer in JSON. Check api_base. It said: {self._quote(text)}")

    def _refusal(self, status: int, error: Exception) -> Fault:
        model = self._model
        body = self._wire.answer or self._wire.received.decode(errors="replace")
        words, retry_after = words_in(body), getattr(error, "retry_after", None) or 0.0
        otherwise: Kind = "denied" if status in (405, 501) else "down"
        usual = next((kind for category, kind in _KINDS.items() if isinstance(error, category)), otherwise)
        kind = kind_of(status, words, usual, retry_after)
        said = f"{self._where} answered {status}: {self._quote(message_in(body))}."
        if kind == "no_credit":
            said += " Add credit to the account."
        elif kind == "denied" and status in (401, 403):
            said += f" Check the API key ({model.key_variable or 'llm.api_key or OPENAI_API_KEY'})."
        elif kind == "denied":
            said += f" Check the model's name ({model.name}) and api_base."
        elif kind == "refused" and any(name in words for name in model.extra_body):
            said += " Check endpoint.extra_body."
        return Fault(kind, said, words, retry_after=retry_after)

    def _quote(self, text: str) -> str:
        return one_line(self._redact(text), 300).rstrip(".")


def _root_of(error: BaseException) -> BaseException:
    return _root_of(error.__cause__) if error.__cause__ and str(error.__cause__) else error
