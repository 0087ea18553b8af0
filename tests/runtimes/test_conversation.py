import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coral_plugin.runtimes import conversation
from coral_plugin.runtimes.conversation import estimate_tokens, result, trimmed, user
from coral_plugin.runtimes.replies import read_reply

SESSION = "a" * 32
REQUEST = {"model": "m", "messages": [user("x" * 3000)]}


def step(name, size=10):
    call = {"id": name, "type": "function", "function": {"name": "bash", "arguments": "{}"}}
    return [{"role": "assistant", "content": None, "tool_calls": [call]}, result(name, "x" * size)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 1500)), max_size=60))
def test_a_trim_fits_and_keeps_the_prompts_and_whole_steps(shape):
    messages = [user("first")]
    for index, (told, size) in enumerate(shape):
        messages += [user("y" * size)] if told else step(f"call-{index}", size)
    messages += [user("last"), *step("newest")]
    kept = trimmed(messages, 2000)
    assert estimate_tokens(kept) <= 2000
    assert kept[0] == messages[0] and kept[-3:] == messages[-3:]
    calls = [call["id"] for message in kept for call in message.get("tool_calls", ())]
    assert calls == [message["tool_call_id"] for message in kept if message["role"] == "tool"]


def test_a_call_that_was_cut_short_gets_a_result(tmp_path):
    conversation.save(tmp_path, SESSION, [user("go"), step("one")[0]], str)
    assert conversation.load(tmp_path, SESSION)[-1]["tool_call_id"] == "one"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        "[1]",
        "[" * 100_000,
        '[{"role": "system", "content": "x"}]',
        '[{"role": "user"}]',
        '[{"role": "assistant", "content": "", "tool_calls": [3]}]',
        '[{"role": "user", "content": "", "tool_calls": 3}]',
    ],
    ids=lambda text: text[:30],
)
def test_a_damaged_file_is_no_conversation(tmp_path, text):
    (tmp_path / f"{SESSION}.json").write_text(text)
    assert conversation.load(tmp_path, SESSION) is None


def test_links_and_pipes_are_not_followed(tmp_path):
    home, private = tmp_path / "home", tmp_path / "private.json"
    home.mkdir()
    private.write_text(original := json.dumps([user("hidden")]))
    (home / f"{SESSION}.json").symlink_to(private)
    os.mkfifo(home / f"{'b' * 32}.json")
    assert [conversation.load(home, name) for name in (SESSION, "b" * 32, "../private")] == [None] * 3

    conversation.save(home, SESSION, [user("mine")], str)
    assert private.read_text() == original
    (tmp_path / "link").symlink_to(home)
    assert conversation.load(home, SESSION) == [user("mine")]
    assert conversation.load(tmp_path / "link", SESSION) is None


def usage_of(**usage):
    return read_reply({"choices": [{"message": {"content": "y" * 300}}], "usage": usage}, REQUEST).usage


@pytest.mark.parametrize(
    "usage", [{}, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": -5, "cost": 0}]
)
def test_a_reply_without_usage_is_not_free(usage):
    counted = usage_of(**usage)
    assert counted.input_tokens >= 1000 and counted.output_tokens >= 100 and counted.cost_usd is None


def test_usage_as_providers_report_it():
    assert usage_of(prompt_tokens=10, completion_tokens=5, total_tokens=115).output_tokens == 105
    cached = usage_of(prompt_tokens=10, completion_tokens=5, prompt_cache_hit_tokens=8)
    assert (cached.input_tokens, cached.cache_read_tokens) == (2, 8)
    assert usage_of(cost=0.25).cost_usd == 0.25
    assert usage_of(cost=0.25, is_byok=True).cost_usd is None


def test_calls_get_ids_of_their_own_and_keep_their_signatures():
    call = {
        "id": "0",
        "function": {"name": "bash", "arguments": {"command": "ls"}},
        "extra_content": "signed",
    }
    reply = read_reply({"choices": [{"message": {"tool_calls": [call, call]}}]}, REQUEST)
    assert [call.command for call in reply.calls] == ["ls", "ls"]
    assert len({call.id for call in reply.calls}) == 2
    assert reply.message["tool_calls"][0]["extra_content"] == "signed"


ANYTHING = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(["", "bash", "\ud800", '{"command": "ls"}']),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "command"]), inner),
    max_leaves=3,
)


def bent(**fields):
    return st.fixed_dictionaries(fields) | ANYTHING


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    message=bent(
        content=ANYTHING,
        tool_calls=st.lists(bent(id=ANYTHING, function=bent(name=ANYTHING, arguments=ANYTHING)), max_size=2),
    ),
    usage=bent(
        prompt_tokens=ANYTHING, total_tokens=ANYTHING, prompt_tokens_details=bent(cached_tokens=ANYTHING)
    ),
)
def test_any_reply_has_a_cost_and_can_be_sent_back(message, usage):
    reply = read_reply({"choices": [{"message": message}], "usage": usage}, REQUEST)
    assert reply.usage.tokens > 0 and reply.usage.input_tokens >= 0
    json.dumps(reply.message, ensure_ascii=False).encode()
    for call in (reply.message or {}).get("tool_calls", ()):
        assert isinstance(json.loads(call["function"]["arguments"])["command"], str)
