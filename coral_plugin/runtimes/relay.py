"""A Chat Completions endpoint on loopback that hands each request to us.

A program that uses it never holds the key, and cannot make a request that the budget does not see.
"""

import contextlib
import json
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from coral_plugin.runtimes.replies import Reply

_LARGEST_REQUEST = 32 << 20


@dataclass(frozen=True)
class Asked:
    messages: list[dict[str, Any]]
    tools: object
    answer: Future[Reply | str] = field(default_factory=Future)
    """The model's reply, or why there is none."""


class Relay(ThreadingHTTPServer):
    def __init__(self, deliver: Callable[[Asked], None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.deliver = deliver
        self.token = secrets.token_hex(16)
        self.api_base = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        given = self.headers.get("Authorization", "").encode()
        if not secrets.compare_digest(given, f"Bearer {self.server.token}".encode()):
            self._refuse(401, "This endpoint belongs to one agent of a run.")
        elif (asked := self._read()) is None:
            self._refuse(400, "This is not a Chat Completions request.")
        else:
            self.server.deliver(asked)
            if isinstance(reply := asked.answer.result(), str):
                self._refuse(400, reply)
            else:
                self._send(200, "text/event-stream", f"data: {json.dumps(_chunk(reply))}\n\ndata: [DONE]\n\n")

    def _read(self) -> Asked | None:
        try:
            length = int(self.headers.get("Content-Length", ""))
            body = json.loads(self.rfile.read(length)) if 0 < length <= _LARGEST_REQUEST else None
        except (ValueError, RecursionError):
            return None
        match body:
            case {"messages": list(messages), **rest} if all(isinstance(each, dict) for each in messages):
                return Asked(messages, rest.get("tools"))
        return None

    def _refuse(self, status: int, reason: str) -> None:
        self._send(status, "application/json", json.dumps({"error": {"message": reason}}))

    def _send(self, status: int, kind: str, text: str) -> None:
        content = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        """The terminal belongs to the live view."""


def _chunk(reply: Reply) -> dict[str, Any]:
    """The whole reply as a stream of one piece."""
    # A call's other fields may hold a signature that the provider wants back.
    calls = [
        {
            **(raw if isinstance(raw, dict) else {}),
            "index": index,
            "id": call.id,
            "type": "function",
            "function": {"name": call.tool, "arguments": call.arguments},
        }
        for index, (call, raw) in enumerate(
            zip(reply.calls, reply.original.get("tool_calls") or (), strict=False)
        )
    ]
    delta = {**reply.original, "role": "assistant", "content": reply.text, "tool_calls": calls}
    finish = "length" if reply.cut_off else "tool_calls" if calls else "stop"
    output = reply.usage.output_tokens
    return {
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
        "usage": {"prompt_tokens": reply.usage.tokens - output, "completion_tokens": output},
    }
