import json
from http.client import HTTPConnection

import pytest

from coral_plugin.runtimes.relay import Relay
from coral_plugin.runtimes.replies import read_reply

QUESTION = json.dumps({"model": "dearest", "messages": [{"role": "user", "content": "Well?"}]})


def post(answer, body=QUESTION, token=None):
    """The status and text that a client gets, and what reached the relay's owner."""
    delivered = []

    def deliver(asked):
        delivered.append(asked)
        asked.answer.set_result(answer)

    with Relay(deliver) as relay:
        connection = HTTPConnection(*relay.server_address)
        connection.request(
            "POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {token or relay.token}"}
        )
        with connection.getresponse() as response:
            return response.status, response.read().decode(), delivered


def test_a_reply_is_streamed_with_its_calls_as_they_were_made():
    call = {"id": "c", "function": {"name": "edit", "arguments": '{"path": "a"}'}, "extra_content": "signed"}
    body = {
        "choices": [{"message": {"tool_calls": [call]}}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 2},
    }
    status, text, (asked,) = post(read_reply(body, {"model": "m"}))
    chunk = json.loads(text.splitlines()[0].removeprefix("data: "))
    assert (status, asked.messages[0]["content"], chunk["usage"]) == (200, "Well?", body["usage"])
    assert chunk["choices"][0]["delta"]["tool_calls"] == [{**call, "index": 0, "type": "function"}]


def test_a_refusal_keeps_its_words():
    assert post("too long")[:2] == (400, '{"error": {"message": "too long"}}')


@pytest.mark.parametrize(
    ("body", "token", "status"), [("", "wrong", 401), ("{", None, 400), ('{"messages": [1]}', None, 400)]
)
def test_strangers_and_nonsense_cost_nothing(body, token, status):
    assert post("unused", body, token)[::2] == (status, [])
