import email.utils
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace

import psutil
import pytest

from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.models import Model, Profile
from coral_plugin.core.records import Usage
from coral_plugin.runtimes import api, retries
from coral_plugin.runtimes.api import ApiRuntime
from coral_plugin.runtimes.base import Ended, Fork, Ran, Retrying, Said, Spent
from coral_plugin.runtimes.endpoint import BASH_TOOL, Endpoint, Fault, request_for
from coral_plugin.runtimes.shell import run_command
from support.api_turns import api_launch, launch_in, model_at, only
from support.model_server import (
    KEY,
    Call,
    Fail,
    Hang,
    ModelServer,
    Say,
    Shell,
    Tokens,
    in_order,
    scrub,
    steps,
)
from support.runs import wait_until


@pytest.fixture
def server(monkeypatch, tmp_path):
    scrub(monkeypatch, tmp_path / "user")
    monkeypatch.setattr(retries, "FIRST_WAIT_SECONDS", 0.001)
    with ModelServer() as server:
        yield server


@pytest.fixture
def turn(tmp_path, server):
    def run(script, folder=tmp_path, **changes):
        server.script = script
        return list(ApiRuntime().start(api_launch(folder, server, **changes)).events())

    return run


@pytest.fixture
def no_shell(monkeypatch):
    """For tests of many steps, where starting real shells would only take time."""
    monkeypatch.setattr(api, "run_command", lambda command, *_: command * 600)


def test_a_turn(turn, server):
    events = turn(steps(Shell("echo $CORAL_WAIT; exit 3", "Looking.", Tokens(70, 5, cache_read=30))))
    assert events[1:] == [
        Spent(Usage("scripted", 70, 5, 30)),
        Said("Looking."),
        Ran("bash", "echo $CORAL_WAIT; exit 3", "480\n[Exit status 3]"),
        Spent(Usage("scripted", 100, 10)),
        Said("done"),
        Ended("finished", "done"),
    ]
    last = server.requests[-1]
    assert (last.key, list(last.tools), last.prompts) == (KEY, ["bash"], ["Begin."])
    assert last.system.startswith("THE RULES") and last.results == ["480\n[Exit status 3]"]


@pytest.mark.parametrize("name", ["gpt-4o", "o3-mini", "GPT-5", "gpt-oss-20b"])
@pytest.mark.parametrize("extras", [{}, {"top_p": 0.9, "reasoning_effort": "low"}])
def test_parameters_are_those_of_openevolve(server, name, extras):
    import asyncio

    from openevolve.config import LLMModelConfig
    from openevolve.llm.openai import OpenAILLM

    settings = {"name": name, "temperature": 0.7, "max_tokens": 99, **extras}
    config = LLMModelConfig(
        api_base=server.api_base, api_key=KEY, retries=0, random_seed=5, timeout=60, **settings
    )
    asyncio.run(OpenAILLM(config).generate_with_context("system", []))
    theirs = server.requests[0].body
    assert request_for(model_at(server, **settings), theirs["messages"], seed=5) == theirs


def test_google_gets_no_seed():
    model = Model("gemini", api_base="https://generativelanguage.googleapis.com/v1beta/openai")
    assert "seed" not in request_for(model, [], seed=5)


@pytest.mark.parametrize(
    ("name", "host", "marked"),
    [
        ("anthropic/x", "openrouter.ai", True),
        ("google/x", "openrouter.ai", False),
        ("anthropic/x", "localhost", False),
    ],
)
def test_caching_is_asked_for_where_it_must_be(name, host, marked):
    messages = [{"role": "user", "content": "one"}, {"role": "tool", "content": "two"}]
    sent = request_for(Model(name, api_base=f"https://{host}/api/v1"), messages, [BASH_TOOL])["messages"]
    assert ["cache_control" in str(message) for message in sent] == [False, marked]
    assert messages[-1]["content"] == "two"


def test_malformed_calls_are_explained_and_not_sent_back(turn, server):
    events = turn(
        steps(Call("bash", '{"command": "l'), Call("python", {"command": "ls"}), Call("bash", {"command": 1}))
    )
    assert events[-1] == Ended("finished", "done")
    assert all("Nothing was run" in output for output in server.requests[-1].results)
    assert server.requests[-1].texts("call") == ['{"command": ""}'] * 3


@pytest.mark.parametrize("reply", [Say(""), Call("bash", "{")])
def test_a_model_that_only_babbles_fails_soon(turn, server, reply):
    assert turn(in_order(reply))[-1].outcome == "failed"
    assert len(server.requests) == api.MOST_BAD_REPLIES


@pytest.mark.parametrize(
    ("fail", "outcome", "requests", "words"),
    [
        (Fail(401, f"bad key {KEY}"), "fatal", 1, "bad key [key]. Check the API key"),
        (Fail(404), "fatal", 1, "model's name (scripted)"),
        (Fail(400, "tools are not supported"), "fatal", 1, "tools are not supported"),
        (Fail(429, code="insufficient_quota"), "fatal", 1, "Add credit"),
        (Fail(429), "busy", 4, "429"),
        (Fail(529), "busy", 4, "529"),
        (Fail(500), "failed", 2, "500"),
        (Fail(200, "upstream broke"), "failed", 2, "upstream broke"),
    ],
)
def test_lasting_faults(turn, server, fail, outcome, requests, words):
    events = turn(in_order(fail))
    assert (events[-1].outcome, len(server.requests)) == (outcome, requests)
    assert words in events[-1].message
    assert not only(Spent, events)


def test_an_outage_after_good_replies_will_pass(turn, no_shell):
    assert turn(steps(Shell("a"), Fail(502)))[-1].outcome == "busy"


@pytest.mark.parametrize(("page", "billed"), [("<html>Welcome</html>", 0), ('{"choices": [{"mess', 2)])
def test_a_reply_that_is_not_json(turn, server, monkeypatch, page, billed):
    handler = server._http.RequestHandlerClass
    monkeypatch.setattr(handler, "_serve", lambda self, *_: self._send(200, page))
    events = turn(steps())
    assert events[-1].outcome == "failed" and "Check api_base" in events[-1].message
    assert len(only(Spent, events)) == billed


def test_a_turn_cannot_go_on_for_ever(turn, server, no_shell, monkeypatch):
    monkeypatch.setattr(api, "MOST_STEPS", 3)
    assert turn(in_order(Shell("a")))[-1] == Ended("finished")
    assert len(server.requests) == 3


def test_nobody_listening(turn):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = Model("m", api_key=KEY, api_base=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        ending = turn(steps(), profile=Profile("api", model))[-1]
    assert ending.outcome == "failed" and "Cannot reach 127.0.0.1" in ending.message


def test_retry_after_is_obeyed(turn):
    started = time.monotonic()
    events = turn(in_order(Fail(429, headers={"Retry-After": "0.5"}), "done"))
    assert time.monotonic() - started >= 0.5
    assert len(only(Retrying, events)) == 1 and events[-1].outcome == "finished"


def test_retry_after_may_be_a_date(server):
    date = email.utils.formatdate(time.time() + 1000, usegmt=True)
    server.script = in_order(Fail(429, headers={"Retry-After": date}))
    with Endpoint(model_at(server)) as endpoint, pytest.raises(Fault) as caught:
        endpoint.complete(request_for(model_at(server), []), 60)
    assert 900 < caught.value.retry_after <= 1000


def test_a_request_that_times_out_is_counted_and_repeated(turn, server):
    events = turn(in_order(Hang(), "done"), profile=Profile("api", model_at(server, timeout=2)))
    assert only(Spent, events)[0].usage.input_tokens > 0
    assert events[-1] == Ended("finished", "done")


@pytest.mark.parametrize(
    "reply", [Hang(), Fail(429, headers={"Retry-After": "500"}), Shell("touch up; sleep 999")]
)
def test_stop_interrupts_any_wait(tmp_path, server, reply):
    server.script = in_order(reply)
    session = ApiRuntime().start(api_launch(tmp_path, server))
    before = psutil.Process().children(recursive=True)

    def stop_when_waiting():
        wait_until(
            (tmp_path / "workspace" / "up").exists if isinstance(reply, Shell) else lambda: server.requests
        )
        session.stop()

    threading.Thread(target=stop_when_waiting).start()
    assert list(session.events())[-1] == Ended("finished")
    assert len(server.requests) == 1
    assert set(psutil.Process().children(recursive=True)) <= set(before)


def test_nothing_runs_once_the_budget_is_gone(tmp_path, server):
    server.script = in_order(Shell("touch ran"))
    session = ApiRuntime().start(api_launch(tmp_path, server))
    for event in session.events():
        if isinstance(event, Spent):
            session.stop()
    assert len(server.requests) == 1 and not (tmp_path / "workspace" / "ran").exists()


def test_a_message_during_the_last_reply_is_not_lost(tmp_path, server):
    session = ApiRuntime().start(api_launch(tmp_path, server))
    server.script = in_order(lambda _: f"accepted: {session.steer('Try hexagons.')}", "done")
    assert only(Said, session.events()) == [Said("accepted: True"), Said("done")]
    assert server.requests[-1].prompts[-1] == "Try hexagons."
    assert not session.steer("Too late.")


def test_resume_and_fork(turn, server, tmp_path):
    opened = turn(steps(Shell(f"echo {KEY}")))[0]
    fork = Fork(opened.session, tmp_path / "home")
    assert turn(steps(), tmp_path / "child", fork=fork, prompt="Branch.")[0] != opened
    assert server.requests[-1].prompts == ["Begin.", "Branch."]
    assert turn(steps(), resume=opened.session, prompt="Go on.")[0] == opened
    assert (server.requests[-1].prompts, server.requests[-1].results) == (["Begin.", "Go on."], ["[key]"])
    assert all(KEY not in path.read_text() for path in tmp_path.rglob("*.json"))


def test_a_lost_conversation_starts_afresh(turn):
    events = turn(steps(), resume="0" * 32)
    assert "afresh" in only(Retrying, events)[0].reason and events[-1].outcome == "finished"


def test_the_context_stays_within_its_limit(turn, server, no_shell):
    turn(in_order(*(Shell(f"{n:02}") for n in range(30)), "done"), context_tokens=4000)
    assert max(len(request.text) for request in server.requests) < 4000 * 3
    assert server.requests[-1].prompts == ["Begin."] and server.requests[-1].results[-1].startswith("29")


def test_a_smaller_window_than_was_thought(turn, no_shell):
    script = in_order(*[Shell("abcd")] * 20, "done")
    events = turn(lambda request: Fail(400, "too long") if len(request.text) > 30_000 else script(request))
    assert len(only(Retrying, events)) == 1 and events[-1] == Ended("finished", "done")


def test_a_refusal_that_no_trim_cures_costs_no_history(turn, server, no_shell):
    events = turn(in_order(*[Shell("a")] * 4, Fail(400, "no credit")))
    assert events[-1].outcome == "fatal"
    turn(steps(), resume=events[0].session)
    assert server.requests[-1].step == 4


def test_ask(server):
    profile = Profile("api", model_at(server))
    assert ApiRuntime().ask(profile, "Be brief.", "Well?", 60) == ("done", Usage("scripted", 100, 10))
    assert (server.requests[0].system, server.requests[0].tools) == ("Be brief.", {})
    server.script = in_order(Fail(401))
    with pytest.raises(CoralError, match="401"):
        ApiRuntime().ask(profile, "", "Well?", 60)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"name": None}, "--model"),
        ({"api_key": " "}, "Set OPENAI_API_KEY"),
        ({"api_key": None, "key_variable": "MY_KEY"}, "Set MY_KEY"),
        ({"api_key": "“key”"}, "Copy it again"),
        ({"api_base": "localhost:8000"}, "api_base in full"),
        ({"api_base": "http://localhost:port"}, "api_base in full"),
    ],
)
def test_check(changes, words):
    ApiRuntime().check(Profile("api", model := Model("m", api_key="key\n")))
    with pytest.raises(UserError, match=words):
        ApiRuntime().check(Profile("api", replace(model, **changes)))


def shell(folder, command, seconds=120):
    return run_command(command, launch_in(folder, Profile("api")), seconds, 1000, threading.Event())


def test_long_commands_and_long_output(tmp_path):
    output = shell(tmp_path, f"cat; : {'x' * 200_000}\nprintf '\\xff'; seq 300000; sleep 999 &")
    assert output.startswith("\ufffd1\n2\n") and output.endswith("\n300000")
    assert "bytes left out" in output and len(output) < 1100


def test_a_command_is_ended_at_its_limit(tmp_path):
    assert shell(tmp_path, "sleep 999", 0.3).endswith("[Ended at the limit of 0.3 seconds]")


def test_importing_the_runtimes_loads_no_heavy_library():
    code = (
        "import sys, coral_plugin.runtimes.acp, coral_plugin.runtimes.prices\n"
        "print({'openai', 'genai_prices', 'acp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
