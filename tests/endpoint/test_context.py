"""Only a context that is really too long shortens a conversation."""

import itertools
import json
import random

import pytest

from coral_plugin.runtimes.base import Ended, Fork, Noticed
from coral_plugin.runtimes.endpoint import window
from support.api_turns import only
from support.model_server import Shell, in_order, steps
from support.providers import Refusal, chat_reply, model_named

DONE = Ended("finished", "done")
LINE = "some output of a test\n"
RULES = "Work on the task and write down what you learn. " * 60


def tokens_in(request):
    return len(request.text) // 4


@pytest.fixture
def talkative(provider):
    provider.output = lambda command: f"{command}\n{LINE * 150}"
    return provider


def numbered_steps(count):
    return in_order(*(Shell(f"step {number}") for number in range(count)), "done")


@pytest.mark.slow
@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(400, {"error": {"message": "Too much.", "code": "context_length_exceeded"}}),
        Refusal(400, "This model's maximum context length is 8000 tokens. However, you requested 9000."),
        Refusal(
            400, "request (9000 tokens) exceeds the available context size (8000 tokens), try increasing it"
        ),
        Refusal(400, "prompt is too long: 9000 tokens > 8000 maximum"),
        Refusal(400, "The input token count (9000) exceeds the maximum number of tokens allowed (8000)."),
        Refusal(429, "Request too large for gpt-4.1 on tokens per min (TPM): Limit 8000, Requested 9000."),
        Refusal(413, "Payload Too Large"),
        Refusal(400, "in words that nobody has reported"),
    ],
    ids=["openai", "vllm", "llama.cpp", "anthropic", "gemini", "tokens a minute", "proxy", "unknown"],
)
def test_a_refused_length_is_learnt_once_for_the_whole_team(talkative, refusal):
    def within_the_window(script):
        def answer(request):
            if "This is a test" in request.text:
                return Shell("true")
            return refusal if tokens_in(request) > 8000 else script(request)

        return answer

    events = talkative.turn(within_the_window(numbered_steps(25)))
    assert events[-1] == DONE and len(talkative.commands) == 25
    assert len({request.text for request in talkative.requests if tokens_in(request) > 8000}) == 1
    assert "shorter context" in only(Noticed, events)[-1].text
    talkative.requests.clear()
    assert talkative.turn(within_the_window(numbered_steps(25)))[-1] == DONE
    assert max(map(tokens_in, talkative.requests)) <= 8000


def test_a_daily_limit_on_tokens_is_no_limit_on_the_context(talkative):
    talkative.turn(in_order(*[Shell("a")] * 6, Refusal(400, "Daily token limit reached"), "done"))
    assert talkative.requests[-1].step == 6


def test_an_endpoint_that_fails_at_random_shortens_nothing(provider):
    chance = random.Random(1)
    provider.output = lambda command: LINE * 5
    provider.answer = lambda _: Refusal(500) if provider.commands and chance.random() < 0.7 else Shell("a")
    opened = provider.turn()[0]
    while len(provider.commands) < 40:
        assert provider.turn(resume=opened.session)[-1].outcome == "busy"
    assert max(request.step for request in provider.requests) == len(provider.commands)


def test_a_length_that_was_refused_long_ago_is_tried_again(talkative, monkeypatch):
    monkeypatch.setattr(window, "_ANSWERS_PER_REFUSAL", 5)
    talkative.turn(in_order(*[Shell("a")] * 4, Refusal(413), *[Shell("a")] * 20, "done"))
    assert talkative.requests[5].step < 4 and talkative.requests[-1].step > 12


def test_a_context_that_cannot_hold_the_instructions_is_named(provider):
    ending = provider.turn(in_order(Refusal(400, "maximum context length is 100 tokens")))[-1]
    assert ending.outcome == "fatal" and "instructions alone" in ending.message


def cut_to_the_end(request):
    return min(tokens_in(request), 4096)


def drop_whole_messages(request):
    sizes = [len(message.text) // 4 for message in reversed(request.messages)]
    return max(count for count in itertools.accumulate([len(request.system) // 4, *sizes]) if count <= 4096)


@pytest.mark.parametrize("counted", [cut_to_the_end, drop_whole_messages])
def test_a_server_that_truncates_silently_is_found_out(talkative, counted):
    def answer(request):
        usage = {"prompt_tokens": counted(request), "completion_tokens": 10}
        return chat_reply("a", usage) if len(talkative.requests) < 30 else "done"

    events = talkative.turn(answer, instructions=RULES)
    assert [tokens_in(request) <= 4096 for request in talkative.requests[10:]] == [True] * 20
    assert any("context of about 4,096 tokens" in notice.text for notice in only(Noticed, events))


@pytest.mark.parametrize("counting", ["constant", "frugal", "only what is new"])
def test_odd_counts_are_not_taken_for_truncation(provider, counting):
    provider.output = lambda command: LINE * (500 if len(provider.commands) % 3 == 0 else 1)
    sizes = [0]

    def answer(request):
        sizes.append(tokens_in(request))
        count = {"constant": 1000, "frugal": int(sizes[-1] * 0.85), "only what is new": sizes[-1] - sizes[-2]}
        usage = {"prompt_tokens": count[counting], "completion_tokens": 10}
        return chat_reply("a", usage) if request.step < 20 else "done"

    assert provider.turn(answer, instructions=RULES)[-1] == DONE and len(provider.requests) == 21


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["chat", "responses", "anthropic"])
def test_a_trim_is_announced_and_the_prefix_stays_until_the_next(talkative, protocol):
    recaps = (f"Recap {number}." for number in itertools.count(1))
    model = model_named(protocol=protocol)
    talkative.turn(numbered_steps(40), model, context_tokens=12_000, recap=lambda _: next(recaps))
    pairs = list(itertools.pairwise(request.messages for request in talkative.requests))
    trims = [after for before, after in pairs if after[: len(before)] != before]
    assert 3 <= len(trims) <= 6 and max(len(request.text) for request in talkative.requests) < 12_000 * 3
    for number, messages in enumerate(trims, 1):
        assert messages[0].text == "Begin." and sum("Recap" in message.text for message in messages) == 1
        assert "oldest steps were dropped" in messages[-1].text and f"Recap {number}." in messages[-1].text


def test_no_user_message_follows_a_result_directly(talkative):
    opened = talkative.turn(in_order(Shell("a"), Refusal(503)))[0]
    talkative.turn(in_order("done"), resume=opened.session, prompt="Try hexagons.")
    roles = [message["role"] for message in talkative.requests[-1].body["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]


FORMAT_1_CONVERSATION = [
    {"role": "user", "content": "Begin."},
    {
        "role": "assistant",
        "content": None,
        "reasoning_content": "MY PLAN",
        "tool_calls": [
            {
                "id": "call_1",
                "type": "function",
                "function": {"name": "bash", "arguments": '{"command": "cat clue"}'},
                "extra_content": {"google": {"thought_signature": "SIGNED"}},
            }
        ],
    },
    {"role": "tool", "tool_call_id": "call_1", "content": "the clue"},
    {"role": "assistant", "content": "That is all."},
]


@pytest.mark.parametrize("protocol", ["chat", "responses", "anthropic", "text"])
@pytest.mark.parametrize("way", ["resume", "fork"])
def test_a_conversation_stored_by_the_first_release_goes_on(provider, tmp_path, protocol, way):
    session, home = "a" * 32, tmp_path / "home"
    home.mkdir()
    (home / f"{session}.json").write_text(json.dumps(FORMAT_1_CONVERSATION))
    earlier = {"resume": session} if way == "resume" else {"fork": Fork(session, home)}
    assert provider.turn(steps(), model_named(protocol=protocol), prompt="Go on.", **earlier)[-1] == DONE
    (request,) = provider.requests
    assert all(words in request.text for words in ("cat clue", "the clue", "That is all.", "Go on."))
    assert all(words in json.dumps(request.body) for words in ("MY PLAN", "SIGNED")) == (protocol == "chat")


def test_an_edited_conversation_cannot_make_us_send_a_file(provider, tmp_path):
    opened = provider.turn(steps(Shell("a")))[0]
    path = tmp_path / "home" / f"{opened.session}.json"
    messages = json.loads(path.read_text())
    picture = {"kind": "image-url", "url": "http://localhost:9/secret", "force_download": True}
    messages[1]["native"]["parts"].append({"part_kind": "user-prompt", "content": [picture]})
    path.write_text(json.dumps(messages))
    provider.turn(in_order("done"), resume=opened.session)
    assert "secret" not in json.dumps([request.body for request in provider.requests])
