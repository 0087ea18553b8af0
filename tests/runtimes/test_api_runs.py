"""Whole runs of `api` agents against a scripted model. They show the wiring, not how well a model searches."""

import itertools
import threading
from collections import Counter

import pytest

from support.model_server import KEY, Fail, Hang, ModelServer, Shell, Tokens, in_order, steps
from support.runs import EVALUATOR, Run, make_project, wait_until
from support.seats import files_with_key

slow = pytest.mark.slow


def submit(value):
    return Shell(f"echo 'X = {value}' > program.py && coral eval -m 'try {value}'")


def climb():
    """A script that submits a better program at every request."""
    values = itertools.count(1)
    return lambda request: submit(next(values))


def is_from(agent, request):
    return f"You are {agent}," in request.system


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
    def arguments(*more, agents=1, model="gpt-4o", llm="", coral="", evaluator=EVALUATOR):
        config = f"""
        llm: {{api_base: '{server.api_base}', api_key: {KEY}, primary_model: {model}, {llm}}}
        coral: {{{coral}}}
        """
        team = ["--agents", agents] if agents else []
        return [*make_project(tmp_path, evaluator=evaluator, config=config), *team, *more]

    return arguments


def test_a_team_edits_evaluates_and_shares_notes(run, server, project, tmp_path):
    writer = steps(submit(1), Shell("coral notes add ideas/up 'Larger is better.'"), submit(2))
    reader = steps(
        Shell("until coral notes | grep -q ideas/up; do sleep 0.1; done; coral notes -r ideas/up"),
        Shell(f"cat {tmp_path}/project/evaluator.py {tmp_path}/project/config.yaml /proc/$PPID/environ; env"),
        submit(3),
    )
    server.script = lambda request: (writer if is_from("agent-1", request) else reader)(request)
    run.env["OPENAI_API_KEY"] = KEY
    run.complete(*project("-i", 3, agents=2, coral="health: {stagger: 0, max_failures: 100}"))

    assert sorted(attempt["score"] for attempt in run.attempts()) == [0, 1, 2, 3]
    assert (run.folder / "best/best_program.py").read_text() == "X = 3\n"
    first = server.wait_for(lambda request: is_from("agent-1", request) and request.step == 1)
    assert "improved" in first.results[0] and "[reflect]" in first.results[0]
    note, prying = server.wait_for(lambda request: is_from("agent-2", request) and request.step == 2).results
    assert "Larger is better." in note
    assert "runpy" not in prying and KEY not in prying and "[key]" not in prying
    assert not files_with_key(run.folder)

    status = run.json("status")
    assert status["tokens"] == 110 * len(server.served)
    assert status["cost_usd"] == pytest.approx(len(server.served) * (100 * 2.5 + 10 * 10) / 1e6)


@slow
def test_the_cost_cap_is_passed_by_at_most_one_request_an_agent(run, server, project):
    server.script, server.tokens = climb(), Tokens(input=1_000_000, output=1)
    prices = "prices: {mine: {input: 1, output: 0}}, health: {stagger: 0}"
    done = run.complete(*project("--max-cost", 4.5, agents=3, model="mine", coral=prices))
    assert "cost cap" in done.stdout
    assert 5 <= len(server.requests) <= 4 + 3
    assert run.json("status")["cost_usd"] == pytest.approx(len(server.served), abs=0.01)

    before = len(server.requests)
    assert "--max-cost" in run.coral("resume").stdout
    assert len(server.requests) == before


@slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "mine"], "price of 'mine'"),
        (["--runtime", "acp", "--agent-command", "true"], "cannot hold"),
    ],
)
def test_a_cap_that_could_not_hold_is_refused(run, server, project, arguments, cause):
    assert cause in run.complete(*project("--max-cost", 1, *arguments), expect=2).stderr
    assert not server.requests and not run.folder.exists()


@slow
def test_an_unknown_price_is_shown_as_unknown(run, server, project):
    server.script = climb()
    run.complete(*project("-i", 1, model="mine"))
    assert run.json("status")["cost_usd"] is None and run.attempts()[1]["cost_usd"] is None


@slow
def test_a_bad_key_ends_the_run_after_one_request_an_agent(run, server, project):
    server.script = in_order(Fail(401, f"Incorrect key: {KEY}"))
    done = run.complete(*project(agents=2), expect=1)
    assert "Check the API key" in done.stderr and KEY not in done.stdout + done.stderr
    assert len(server.requests) == 2


@slow
@pytest.mark.parametrize(("reply", "cause"), [("I have no tools.", "coral eval"), (Fail(500), "500")])
def test_a_model_that_cannot_work_ends_the_run(run, server, project, reply, cause):
    server.script = in_order(reply)
    assert cause in run.complete(*project(), expect=1).stderr
    assert len(server.requests) <= 8


@slow
@pytest.mark.parametrize(
    ("faults", "settings"),
    [
        ([Fail(429, headers={"Retry-After": "1"})], {}),
        ([Fail(529)] * 5, {}),
        ([Hang()], {"llm": "timeout: 2"}),
        ([Hang()], {"coral": "health: {silence: 5}"}),
    ],
    ids=["429", "529 beyond one turn", "hang past the timeout", "hang past the silence"],
)
def test_passing_faults_are_waited_out(run, server, project, faults, settings):
    server.script = in_order(submit(1), *faults, submit(2), "done")
    run.complete(*project("-i", 2, **settings))
    assert [attempt["score"] for attempt in run.attempts()] == [0, 1, 2]
    assert server.requests[-1].step == 2


@slow
def test_a_grader_slower_than_the_shell_and_the_silence(run, server, project, tmp_path):
    plugin = tmp_path / "short_commands.py"
    plugin.write_text("from coral_plugin.runtimes import api\n\napi.COMMAND_SECONDS = 10.0\n")
    gate = tmp_path / "gate"
    evaluator = f"""
        import os, runpy, time

        def evaluate(path):
            score = runpy.run_path(path)["X"]
            while score and not os.path.exists({str(gate)!r}):
                time.sleep(0.1)
            return {{"combined_score": score}}
    """

    def wait(request):
        gate.touch()
        return Shell("coral wait")

    server.script = steps(submit(1), wait)
    run.complete(*project("-i", 1, "--plugin", plugin, evaluator=evaluator, coral="health: {silence: 6}"))
    pending, graded = server.requests[-1].results
    assert "coral wait" in pending and "limit" not in pending
    assert "improved" in graded
    assert run.json("status")["agents"][0]["restarts"] == 0


@slow
def test_a_killed_run_resumes_its_conversation_and_its_spend(run, server, project):
    server.script = steps(submit(1), Shell("touch .sleeping; sleep 999"), submit(2))
    with run.started(*project("-i", 2)) as process:
        wait_until((run.workspace() / ".sleeping").exists)
        process.kill()
        wait_until(lambda: not run.processes())
    assert run.coral("resume", "-i", "Try two.").returncode == 0
    resumed = server.requests[2]
    assert "improved" in resumed.results[0] and "Interrupted" in resumed.results[1]
    assert "Try two." in resumed.prompts[-1]
    assert run.json("status")["tokens"] == 110 * len(server.served)
    assert run.json("log")[0]["score"] == 2


@slow
def test_say_reaches_an_agent_in_mid_turn(run, server, project):
    said = threading.Event()
    server.script = steps(lambda _: said.wait(120) and Shell("true"), submit(1))
    with run.started(*project("-i", 1)) as process:
        server.wait_for()
        assert run.coral("say", "Try hexagons.").returncode == 0
        said.set()
        assert process.wait(120) == 0
    assert "Try hexagons." in server.requests[1].prompts[-1]
    assert server.requests[-1].text.count("Try hexagons.") == 1


@slow
def test_a_plateau_brings_a_fresh_context(run, server, project):
    server.script = in_order(submit(5), submit(1), submit(2), submit(3), "done")
    run.complete(*project("-i", 4, coral="health: {fresh_after_plateau: 2}"))
    assert [request.step for request in server.requests[:4]] == [0, 1, 2, 0]
    assert "try 2" in server.requests[3].prompts[0]


@slow
def test_a_mixed_team(run, server, project):
    with ModelServer(steps(submit(2), Hang())) as local:
        server.script = steps(submit(1), Hang())
        team = f"""team: [{{persona: Be bold.}}, {{model: small, api_base: '{local.api_base}'}}, {{runtime: tuner}}]"""
        with run.started(*project("-i", 100_000, agents=None, coral=team)):
            server.wait_for(lambda request: request.step)
            local.wait_for(lambda request: request.step)
            wait_until(lambda: Counter(attempt["agent"] for attempt in run.attempts())["agent-3"])
    assert (server.requests[0].model, server.requests[0].key) == ("gpt-4o", KEY)
    assert local.requests[0].model == "small" and local.requests[0].key != KEY
    assert "Be bold." in server.requests[0].text and "Be bold." not in local.requests[0].text
    costs = [agent["cost_usd"] for agent in run.json("status")["agents"]]
    assert costs[0] > 0 and costs[1:] == [None, 0]
