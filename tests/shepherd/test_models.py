"""Real agent programs against a scripted model. This proves the wiring, and nothing about search quality."""

import json
import re
import shlex
import subprocess
from importlib.util import find_spec

import pytest

from coral_plugin.runtimes import claude_setup
from support.loopback_only import ran_without_network
from support.model_server import ModelServer, Say, Shell, scrubbed_environment
from support.runs import make_project, wait_until
from support.shepherd import leading

pytestmark = pytest.mark.slow
needs_claude = pytest.mark.skipif(not find_spec("claude_agent_sdk"), reason="Claude Code is not installed")

QUICK = ("--set", "health.stagger=0")
API = ("--runtime", "api", "--model", "scripted", "--set", "prices={scripted: {input: 1000, output: 1000}}")
CLAUDE = ("--runtime", "claude-code", "--model", "claude-sonnet-4-5")
CODEX = ("--runtime", "codex", "--model", "gpt-5.5")
PLAN = (
    "coral shepherd spawn --role explorer --from seed",
    "coral shepherd spawn --role explorer --from seed",
    "coral shepherd wait --all",
    "coral shepherd spawn --role optimizer --from agent-1",
    "coral shepherd spawn --role explorer --from agent-1",
    "coral shepherd wait --all",
    "coral shepherd status",
    "coral shepherd stop",
)


def speaker(request):
    """A fork's request holds its parent's brief too, so the highest number is its own."""
    if "You label attempts" in request.text:
        return "verifier"
    names = re.findall(r"You are (agent-\d), an", request.text)
    return max(names) if names else "shepherd"


def model_for(plan):
    def answer(request):
        name = speaker(request)
        if name == "verifier":
            return json.dumps({"verdict": "new", "direction": "bigger constant", "mechanism": "Raises X."})
        if name == "shepherd":
            return Shell(plan[request.step]) if request.step < len(plan) else Say("The search is over.")
        if f"thought-of-{name}" in request.text:
            return Say(f"Summary of {name}")
        look = "cat ../agent-1/program.py" if name != "agent-1" else "true"
        work = f"{look}; echo 'X = {name[-1]} # code-of-{name}' > program.py; coral eval -m raise"
        return Shell(work, text=f"thought-of-{name}")

    return answer


def check_the_search(server, run):
    asked = {}
    for request in server.requests:
        asked.setdefault(speaker(request), []).append(request)
    optimizer, child, rival = asked["agent-3"][0], asked["agent-4"][0], asked["agent-2"][-1]
    assert "thought-of-agent-1" in optimizer.text and "Summary of agent-1" in optimizer.texts("assistant")
    assert "You are an Optimizer" in optimizer.text and "thought-of-agent-2" not in optimizer.text
    # Codex holds a conversation's first instructions in its history, where they cannot be replaced.
    if optimizer.protocol != "responses":
        assert "You are agent-3, an Optimizer" in optimizer.system and "an Explorer" not in optimizer.system
    assert "The conversation so far was agent-1's" in optimizer.prompts[-1]
    assert "thought-of" not in child.text and "Summary of" not in child.text
    assert "code-of-agent-1" not in rival.text and "improved 2" in rival.results[-1]
    assert "| Summary of agent-3" in asked["shepherd"][-1].text

    status = run.json("shepherd", "status")
    agents = status["agents"]
    assert [(agent["role"], agent["origin_score"], agent["score"]) for agent in agents] == [
        ("explorer", 0, 1),
        ("explorer", 0, 2),
        ("optimizer", 1, 3),
        ("explorer", 1, 4),
    ]
    # Each made two requests of the same size, so a fork that paid for its parent's would stand out.
    assert [agent["tokens"] for agent in agents] == [220] * 4
    assert agents[0]["cost_usd"] > 0
    assert [agent["cost_usd"] for agent in agents] == [pytest.approx(agents[0]["cost_usd"])] * 4
    assert [row["name"] for row in status["directions"]] == ["bigger constant"]
    return status, asked


@needs_claude
def test_claude_code_loads_the_skill_and_leads_a_run(request, tmp_path):
    if ran_without_network(request):
        return
    options = [*make_project(tmp_path), *CLAUDE, *QUICK, "--budget", 4, "--agents", 2, "--output", "out"]
    start = shlex.join(["coral", "shepherd", "start", *map(str, options)])
    with ModelServer(model_for([start, *PLAN])) as server, leading(tmp_path / "out") as run:
        argv = [claude_setup.program(), "-p", "/coral:shepherd raise X with four agents"]
        argv += ["--plugin-dir", request.config.rootpath, "--permission-mode", "dontAsk"]
        environment = scrubbed_environment(tmp_path / "user", server) | run.env
        done = subprocess.run(
            argv, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert "The search is over." in done.stdout, done.stdout + done.stderr
        status, asked = check_the_search(server, run)
        assert "Agree a budget before you spend" in asked["shepherd"][0].text
        assert "raise X with four agents" in asked["shepherd"][0].text
        assert status["state"] == "stopped"
        wait_until(lambda: not run.processes())


@pytest.mark.parametrize(
    "runtime",
    [
        pytest.param(API, id="api"),
        pytest.param(CLAUDE, id="claude-code", marks=needs_claude),
        pytest.param(
            CODEX,
            id="codex",
            marks=pytest.mark.skipif(not find_spec("codex_cli_bin"), reason="Codex is not installed"),
        ),
    ],
)
def test_a_model_leads_unattended_and_every_request_is_counted_once(request, tmp_path, runtime):
    if runtime != API and ran_without_network(request):
        return
    with (
        ModelServer(model_for(PLAN)) as server,
        leading(tmp_path / "out", scrubbed_environment(tmp_path / "user", server)) as run,
    ):
        run.complete(*make_project(tmp_path), "--strategy", "shepherd", *runtime, *QUICK, "--agents", 2)
        status, asked = check_the_search(server, run)
    assert "Never prescribe an idea" in asked["shepherd"][0].text
    assert "Agree a budget" not in asked["shepherd"][0].text
    assert status["state"] == "finished" and status["tokens"] == 110 * len(server.served)


@needs_claude
@pytest.mark.parametrize("their_settings", [{}, {"model": "haiku"}], ids=["none", "haiku"])
def test_start_names_the_default_model_that_agents_then_use(request, tmp_path, their_settings):
    if ran_without_network(request):
        return
    (tmp_path / "user/.claude").mkdir(parents=True)
    (tmp_path / "user/.claude/settings.json").write_text(json.dumps(their_settings))
    with (
        ModelServer(model_for([])) as server,
        leading(tmp_path / "out", scrubbed_environment(tmp_path / "user", server)) as run,
    ):
        started = run.start(*make_project(tmp_path), "--runtime", "claude-code", *QUICK)
        assert not server.requests
        run.spawn("explorer")
        used = server.wait_for(lambda asked: speaker(asked) == "agent-1").model
        stopped = run.coral("shepherd", "stop")
    assert their_settings.get("model", "claude") in used
    for done in (started, stopped):
        assert f"claude-code with its default model, {used}. --model chooses another." in done.stdout


def test_an_idle_interactive_run_asks_no_model(tmp_path):
    with (
        ModelServer(model_for([])) as server,
        leading(tmp_path / "out", scrubbed_environment(tmp_path / "user", server)) as run,
    ):
        run.start(*make_project(tmp_path), *API)
        assert not server.heard_more_than(0, within=2)
        run.spawn("explorer")
        run.returned()
        wait_until(lambda: not run.shepherd("status")["labels"]["pending"])
        assert not server.heard_more_than(3, within=2)
        assert run.shepherd("status")["cost_usd"] == pytest.approx(0.33)


def test_the_cost_cap_holds_the_shepherd_too(tmp_path):
    with (
        ModelServer(lambda request: Shell("coral shepherd status")) as server,
        leading(tmp_path / "out", scrubbed_environment(tmp_path / "user", server)) as run,
    ):
        done = run.complete(*make_project(tmp_path), "--strategy", "shepherd", *API, "--max-cost", 0.3)
    assert "cost cap" in done.stdout and len(server.requests) == 3
