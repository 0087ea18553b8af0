"""Whole runs through a night's faults, against a scripted model. They show the wiring, not how well it searches."""

import itertools
import json
import time

import pytest

from support.model_server import KEY, Cut, Fail, Hang, ModelServer, Say, Shell, Tokens, in_order
from support.runs import Run, make_project, wait_until
from support.seats import files_with_key

slow = pytest.mark.slow
HASTY = """
from coral_plugin.core import health
from coral_plugin.runtimes.endpoint import caller

health.LONGEST_WAIT = caller.FIRST_WAIT_SECONDS = 0.001
"""
LIMITED = """
import os, time
from coral_plugin.api import Ended, Runtime, Session, hookimpl


class Turn(Session):
    def events(self):
        yield Ended("busy", "The weekly limit is reached.", until=time.time() + float(os.environ["RESET_IN"]))

    def stop(self):
        pass


class Limited(Runtime):
    name = "limited"

    def start(self, launch):
        return Turn()


@hookimpl
def coral_runtimes():
    return [Limited()]
"""


def submit(value):
    return Shell(f"echo 'X = {value}' > program.py && coral eval -m 'try {value}'")


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def run(tmp_path):
    run = Run(tmp_path / "out")
    yield run
    assert not run.processes()


@pytest.fixture
def project(tmp_path, server):
    (tmp_path / "hasty.py").write_text(HASTY)

    def arguments(*more, llm="", coral="", top=""):
        config = f"""
        llm: {{api_base: '{server.api_base}', api_key: {KEY}, primary_model: mine, {llm}}}
        coral: {{agents: 1, prices: {{mine: {{input: 1, output: 10}}}}, {coral}}}
        {top}
        """
        return [*make_project(tmp_path, config=config), "--plugin", tmp_path / "hasty.py", *more]

    return arguments


@slow
@pytest.mark.parametrize("status", [401, 404])
def test_a_long_outage_spends_no_slot_of_the_shepherd(run, server, project, status):
    server.script = in_order(submit(1), *[Fail(status)] * 150, submit(2), "I found two.")
    settings = "shepherd: {led_by: policy, budget: 1, explorer_evaluations: 2}, board: {verifier: claim}"
    run.complete(*project("--strategy", "shepherd", coral=settings))
    (agent,) = run.json("status")["agents"]
    assert (agent["state"], agent["evaluations"]) == ("done", 2) and agent["restarts"] > 30
    assert server.requests[-1].step == 2 and len(server.requests[-1].text) < 2 * len(server.requests[1].text)


@slow
def test_an_outage_that_never_ends_and_a_resume_with_a_bad_key_lose_no_agent(run, server, project):
    server.script = in_order(submit(1), Fail(401))
    done = run.complete(*project("-i", 2, coral="health: {outage: 1s}"), expect=1)
    assert "health.outage" in done.stderr and "Check the API key" in done.stderr
    resumed = run.coral("resume", "--set", "health.outage=1h")
    assert resumed.returncode == 1 and "before the resume" in resumed.stderr
    assert run.json("status")["agents"][0]["state"] == "stopped"
    server.script = in_order(submit(2), "done")
    assert run.coral("resume").returncode == 0 and run.json("log")[0]["score"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["coral", pytest.param("fixed", marks=slow)])
def test_replies_that_never_arrive_count_against_the_cap(run, server, project, strategy):
    server.script = in_order(Hang())
    done = run.complete(
        *project("--strategy", strategy, "--max-cost", 0.15, llm="timeout: 1, max_tokens: 10000")
    )
    status = run.json("status")
    assert len(server.requests) == 2 and "cost cap" in status["reason"]
    assert 0.2 < status["estimated_cost_usd"] == status["cost_usd"] < 0.21
    assert "estimated)" in done.stdout


@slow
@pytest.mark.parametrize(("price", "requests"), [(10, 1 + 40), (0, 1 + 50 + 2)])
def test_an_outage_that_bills_each_try_is_not_waited_out(run, server, project, price, requests):
    server.script = in_order(submit(1), *[Cut()] * 50, submit(2), "done")
    prices = f"prices={{mine: {{input: {price}, output: {price}}}}}"
    done = run.complete(*project("-i", 2, "--set", prices), expect=1 if price else 0)
    assert ("paid for 40 requests in a row" in done.stderr) == bool(price)
    assert len(server.requests) == requests
    assert run.json("status")["agents"][0]["state"] == "stopped"


@slow
def test_a_verifier_whose_replies_are_cut_stops_at_the_cap_that_agents_draw_on_too(run, server, project):
    agent = in_order(Shell(f"coral claim --new up --method higher; {submit(1).command}"), Shell("true"))

    def answer(request):
        time.sleep(0.1)
        return agent(request) if request.tools else Cut()

    server.script, server.tokens = answer, Tokens(input=1, output=1000)
    run.complete(*project("--strategy", "board", "--max-cost", 0.08, llm="max_tokens: 1000"))
    assert any(not request.tools for request in server.requests)
    assert run.json("status")["cost_usd"] < 0.08 + 2 * 0.012


@slow
def test_an_agent_is_held_to_max_budget_usd_between_evaluations(run, server, project):
    server.script, server.tokens = in_order(submit(1), Shell("true")), Tokens(input=100_000, output=1)
    done = run.complete(*project("-i", 100, llm="max_budget_usd: 0.15"), expect=1)
    assert "max_budget_usd" in done.stderr and "The run may spend $15.00 in all" in done.stdout
    assert (
        len(server.requests) == 1 + 2 * 5 and "all that one evaluation may cost" in server.requests[-1].text
    )


@slow
def test_after_a_trim_the_agent_is_told_where_it_stands(run, server, project):
    note = Shell("coral notes add up 'Larger is better.'; echo 'Not mine.' > .coral/notes/other.md")
    server.script = in_order(submit(7), note, submit(3), *[Shell("seq 3000")] * 4, submit(8), "done")
    run.complete(*project("-i", 3, coral="context_tokens: 5000, team: [{}, {runtime: external}]"))
    recap = next(text for text in server.requests[7].prompts if "oldest steps were dropped" in text)
    assert "try 3" in recap and "improved 7. Evaluations left: 1." in recap
    assert "Larger is better." in recap and "Not mine." not in recap


@slow
def test_a_header_with_a_key_is_sent_after_a_resume_and_never_stored(run, server, project):
    secret, values = "a-key-for-the-gateway", itertools.count(1)
    server.script = lambda request: submit(next(values))
    run.complete(*project("-i", 1, coral=f"endpoint: {{headers: {{X-Api-Key: {secret}}}}}"))
    assert (
        run.coral("resume", "--iterations", 1, "--set", "endpoint.headers.X-Token=another-secret").returncode
        == 0
    )
    assert {request.headers["x-api-key"] for request in server.requests} == {secret}
    assert not files_with_key(run.folder, secret) and not files_with_key(run.folder, "another-secret")
    assert "--set endpoint.headers.X-Token=" in run.coral("resume", "--iterations", 1).stderr


@slow
@pytest.mark.parametrize(("strategy", "protocol"), [("fixed", "responses"), ("best-of-n", "anthropic")])
def test_the_fixed_loop_has_the_same_reach(run, server, project, strategy, protocol):
    server.script = in_order("<<<<<<< SEARCH\nX = 0.0\n=======\nX = 2.0\n>>>>>>> REPLACE")
    arguments = ["--strategy", strategy, "-i", 1]
    run.complete(*project(*arguments, llm="temperature: null", coral=f"endpoint: {{protocol: {protocol}}}"))
    assert run.json("log")[0]["score"] == 2 and "temperature" not in server.requests[0].body
    assert server.requests[0].protocol == protocol.replace("anthropic", "messages")


@slow
def test_the_verifier_has_the_same_reach(run, server, project):
    round_ = f"coral claim --new up --method higher; {submit(1).command}; coral insight Higher."
    agent = in_order(Shell(round_), "done")

    def answer(request):
        if request.protocol == "chat":
            return Fail(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
        return agent(request) if request.tools else Say(json.dumps({"verdict": "keep"}))

    server.script = answer
    done = run.complete(*project("--strategy", "board", "-i", 1, "--set", "board.model=other"))
    assert run.attempts()[1]["label"] == "model"
    assert [done.stdout.count(f"{name} at 127.0.0.1") for name in ("mine", "other")] == [1, 1]


def test_waiting_for_a_limit_is_shown_is_not_working_time_and_can_be_stopped(run, tmp_path):
    (tmp_path / "limited.py").write_text(LIMITED)
    run.env["RESET_IN"] = "7200"
    arguments = ["--plugin", tmp_path / "limited.py", "--runtime", "limited", "--agents", 1]
    with run.started(*make_project(tmp_path), *arguments) as process:
        before = wait_until(lambda: (status := run.json("status"))["waiting_until"] and status)
        assert before["waiting_until"] > time.time() + 7000
        assert "Waiting for a usage limit to reset, until 20" in run.coral("status").stdout
        after = run.json("stop")
        assert process.wait(60) == 0
    assert (after["state"], after["waiting_until"]) == ("stopped", None)
    assert after["elapsed"] == pytest.approx(before["elapsed"], abs=0.1)
