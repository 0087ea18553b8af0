"""Real OpenEvolve against a scripted model."""

import itertools
import re
import threading
from dataclasses import replace
from importlib.util import find_spec

import pytest
from pytest import approx

from coral_plugin.core.records import Attempt
from coral_plugin.evolve.fixed.job import Merits
from coral_plugin.evolve.fixed.statement import without_commands
from coral_plugin.evolve.fixed.strategy import MOST_UNUSABLE
from coral_plugin.plugins.registry import Plugins
from coral_plugin.tasks.finding import task_project
from support.model_server import KEY, Fail, Hang, ModelServer, scrubbed_environment
from support.runs import Run, command, make_project, script, wait_until

FIXED = ("--strategy", "fixed")
PRICES = ("--set", "prices={scripted: {input: 1000, output: 0}}")
"""Ten cents a request."""


def current_x(request):
    return float(re.search(r"# Current Program\n```\w*\nX = (\S+)", request.prompts[-1])[1])


def edit(request, line):
    return f"Raise it.\n<<<<<<< SEARCH\nX = {current_x(request)}\n=======\n{line}\n>>>>>>> REPLACE\n"


def climber():
    """Each program names its parent's score, and no two score alike."""
    numbers = itertools.count(1)
    return lambda request: edit(request, f"X = {float(next(numbers))}\nFROM = {current_x(request)}")


def project_for(folder, server, more="", **how):
    config = f"llm: {{primary_model: scripted, api_base: '{server.api_base}', api_key: {KEY}}}\n{more}"
    return make_project(folder, config=config, **how)


def check_lineage(run):
    attempts = run.attempts()
    scores = {attempt["id"]: attempt["score"] for attempt in attempts}
    assert [attempt["metrics"]["from"] for attempt in attempts[1:]] == [
        scores[a["parent"]] for a in attempts[1:]
    ]
    return attempts


REPORTS_PARENT = """
import re, runpy

def evaluate(path):
    parents = re.findall(r"FROM = (.*)", open(path).read())
    return {"combined_score": runpy.run_path(path)["X"], "from": float(parents[0]) if parents else 0.0}
"""


@pytest.mark.slow
def test_evaluations_match_the_budget_with_lineage_and_tokens(tmp_path):
    climb, calls = climber(), itertools.count(1)
    replies = {2: "I have no idea.", 3: Fail(500), 7: "Nor now."}
    with ModelServer(lambda request: replies.get(next(calls)) or climb(request)) as server:
        run = Run(tmp_path / "out")
        run.complete(*project_for(tmp_path, server, evaluator=REPORTS_PARENT), *FIXED, "-i", 14, *PRICES)
    attempts, status = check_lineage(run), run.json("status")
    assert len(attempts) == 15
    assert {attempt["parent"] for attempt in attempts[1:]} != {attempts[0]["id"]}
    assert attempts[1]["title"] == "Raise it."
    # Nothing is bought beyond the budget, and the two useless replies are paid for.
    assert len(server.served) == 16
    assert (status["tokens"], status["cost_usd"]) == (16 * 110, approx(1.6))
    assert sum(attempt["tokens"] for attempt in attempts) == status["tokens"]
    assert not any(KEY.encode() in path.read_bytes() for path in run.folder.rglob("*") if path.is_file())
    assert not run.processes()


def test_a_failure_ranks_below_every_score_so_far():
    def fitness(direction, *scores):
        rule = Merits(direction)
        attempts = (Attempt("", 0, "", "", None, "baseline", score) for score in scores)
        return [rule.result(attempt)["metrics"]["combined_score"] for attempt in attempts]

    assert fitness("maximize", 0.5, None) == [0.5, 0]
    assert fitness("minimize", 5, 3, None, 0, None) == [-5, -3, -11, 0, -11]
    no_seed, first = fitness("maximize", None, -5)
    assert no_seed < first


@pytest.mark.slow
def test_the_model_gets_the_request_that_plain_openevolve_sends(tmp_path):
    with ModelServer(climber()) as server:
        config = "random_seed: 3\nprompt: {system_message: Make X large., template_dir: mine}\n"
        project = project_for(tmp_path, server, config)
        (tmp_path / "project/mine").mkdir()
        template = "Mine. {fitness_score} {evolution_history}\n# Current Program\n```py\n{current_program}```"
        (tmp_path / "project/mine/diff_user.txt").write_text(template)
        plain = command("openevolve", "run", *project, "-i", 1, "-o", tmp_path / "plain")
        assert plain.returncode == 0, plain.stderr
        Run(tmp_path / "out").complete(*project, *FIXED, "-i", 1, "--agents", 1)
    theirs, ours = server.requests
    assert ours.body == theirs.body


@pytest.mark.slow
def test_crashes_and_timeouts_count_once(tmp_path):
    lines = iter(
        [
            "X = 1 / 0",
            "import os; os._exit(0)",
            "import time; time.sleep(600)",
            "X = float('nan')",
            "X = -1.0",
        ]
    )
    with ModelServer(lambda request: edit(request, next(lines))) as server:
        run = Run(tmp_path / "out")
        config = "evaluator: {timeout: 5, max_retries: 3}\nearly_stopping_patience: 1"
        done = run.complete(
            *project_for(tmp_path, server, config, program="X = -5.0\n"), *FIXED, "-i", 5, "--agents", 1
        )
    assert [a["status"] for a in run.attempts()[1:]] == [
        "crashed",
        "crashed",
        "timeout",
        "invalid",
        "improved",
    ]
    assert len(server.requests) == 5
    assert "a failure is its result: evaluator.max_retries" in done.stdout


@pytest.mark.slow
def test_an_ensemble_full_rewrites_and_the_evaluators_own_features(tmp_path):
    numbers = itertools.count(1)
    evaluator = REPORTS_PARENT.replace('"from"', '"size": len(parents), "from"')

    def rewrite(request):
        number = next(numbers)
        return f"```python\nX = {number}.0{' / 0' * (number == 2)}\nFROM = {current_x(request)}\n```"

    with ModelServer(rewrite) as server:
        config = "diff_based_evolution: false\ndatabase: {feature_dimensions: [size, score], migration_interval: 2}"
        models = ["--primary-model", "large", "--secondary-model", "small", "--seed", 1]
        run = Run(tmp_path / "out", {"CORAL_SANDBOX_MOUNTS": "0"})
        run.complete(*project_for(tmp_path, server, config, evaluator=evaluator), *models, *FIXED, "-i", 12)
        assert run.json("resume", "--iterations", 8)["evaluations"] == 20
    assert len(server.requests) == 20
    assert {request.model for request in server.requests} == {"large", "small"}
    assert len({request.body["seed"] for request in server.requests}) == 20


@pytest.mark.slow
def test_the_cost_cap_holds_and_a_resume_goes_on(tmp_path):
    with ModelServer(climber()) as server:
        run = Run(tmp_path / "out")
        run.complete(*project_for(tmp_path, server), *FIXED, *PRICES, "--max-cost", 0.35, "--agents", 1)
        assert (len(server.requests), run.json("status")["cost_usd"]) == (4, approx(0.4))
        status = run.json("resume", "--max-cost", 0.65)
    assert (len(server.requests), status["evaluations"]) == (7, 5)


@pytest.mark.slow
def test_a_kill_loses_nothing(tmp_path):
    climb, calls, killed = climber(), itertools.count(1), threading.Event()
    gate = tmp_path / "gate"
    evaluator = f"""{REPORTS_PARENT}
import os, time

def evaluate(path, at_once=evaluate):
    while "X = 9.0" in open(path).read() and not os.path.exists({str(gate)!r}):
        time.sleep(0.05)
    return at_once(path)
"""
    with ModelServer(
        lambda request: climb(request) if next(calls) < 10 or killed.is_set() else Hang()
    ) as server:
        run = Run(tmp_path / "out")
        with run.started(*project_for(tmp_path, server, evaluator=evaluator), *FIXED, "-i", 20) as process:
            wait_until(lambda: len(run.attempts()) == 10 and len(server.requests) > 9)
            process.kill()
        wait_until(lambda: not run.processes())
        before, asked = run.attempts(), len(server.requests)
        assert "pending" in [attempt["status"] for attempt in before]
        killed.set()
        gate.touch()
        assert run.json("resume")["evaluations"] == 20
    attempts = check_lineage(run)
    assert [attempt["id"] for attempt in attempts[:10]] == [attempt["id"] for attempt in before]
    assert len(server.requests) - asked == 11
    assert any("X = 9.0" in request.text for request in server.requests[asked:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "words", "most"),
    [("Hmm.", "gave OpenEvolve no new program", MOST_UNUSABLE), (Fail(401), "API key", 1)],
)
def test_a_useless_model_ends_the_run(tmp_path, reply, words, most):
    with ModelServer(lambda request: reply) as server:
        done = Run(tmp_path / "out").complete(*project_for(tmp_path, server), *FIXED, "--agents", 1, expect=1)
    assert words in done.stderr
    assert len(server.requests) == most


@pytest.mark.slow
def test_a_minimised_built_in_task(tmp_path):
    numbers = itertools.count()

    def comment(request):
        line = "# EVOLVE-BLOCK-START"
        return f"<<<<<<< SEARCH\n{line}\n=======\n{line}\n# {next(numbers)}\n>>>>>>> REPLACE"

    with ModelServer(comment) as server:
        run = Run(tmp_path / "out", {"OPENAI_API_KEY": KEY})
        run.complete(
            "--task", "erdos_min_overlap", "--api-base", server.api_base, "--model", "m", *FIXED, "-i", 2
        )
    seed, *others = run.attempts()
    assert [attempt["score"] is not None for attempt in others] == [True, True]
    assert "Lower scores are better" in server.requests[0].system
    assert f"Fitness: {-seed['score']:.4f}" in server.requests[0].prompts[0]


@pytest.mark.slow
def test_the_tuner_climbs_under_fixed_and_stays_by_the_seed_under_best_of_n(tmp_path):
    project = make_project(tmp_path, 'X = 1.0\nTEXT = """\n=======\n```\n"""\n')
    fixed, control = Run(tmp_path / "fixed"), Run(tmp_path / "control")
    fixed.complete(*project, *FIXED, "-i", 150)
    control.complete(*project, "--strategy", "best-of-n", "-i", 150)
    seed, *tries = control.attempts()
    assert [attempt["parent"] for attempt in tries] == [seed["id"]] * 150
    assert len({attempt["score"] for attempt in tries}) == 150
    # Which of the two ends higher is partly luck, so this checks that gains are built on.
    scores = {attempt["id"]: attempt["score"] for attempt in fixed.attempts()}
    steps = [(scores[attempt["parent"]], attempt["score"]) for attempt in fixed.attempts()[1:]]
    assert any(1 < parent < child for parent, child in steps) and control.json("status")["best"] > 1


@pytest.mark.slow
def test_best_of_n_shows_the_model_only_the_seed(tmp_path):
    with ModelServer(climber()) as server:
        Run(tmp_path / "out").complete(*project_for(tmp_path, server), "--strategy", "best-of-n", "-i", 12)
    assert len(server.requests) == 12
    assert not any("FROM" in request.text for request in server.requests)


@pytest.mark.slow
def test_best_of_n_starts_a_program_afresh_for_each_try(tmp_path):
    code = """
        start, others = PROGRAM.read_text(), len(coral("log"))
        submit(float(NAME[6:]))
        report(start=start, others=others, again=submit(99.0)["exit"])
    """
    run = Run(tmp_path / "out")
    run.complete(
        *make_project(tmp_path), "--strategy", "best-of-n", "-i", 5, *script(tmp_path, code, agents=2)
    )
    seed, *tries = run.attempts()
    assert sorted((attempt["score"], attempt["parent"]) for attempt in tries) == [
        (n, seed["id"]) for n in range(1, 6)
    ]
    assert run.reports("agent-3") == [{"start": "X = 0.0\n", "others": 1, "again": 1}]


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("claude_agent_sdk"), reason="Claude Code is not installed")
def test_the_claude_code_provider(tmp_path):
    climb = climber()
    with ModelServer(lambda request: climb(request) if "Current Program" in request.text else "ok") as server:
        run = Run(tmp_path / "out", scrubbed_environment(tmp_path / "home", server))
        config = "llm: {provider: claude_code, models: [{name: claude-sonnet-4-5}]}"
        run.complete(*make_project(tmp_path, config=config), *FIXED, "-i", 2, "--max-cost", 5, "--agents", 1)
    status = run.json("status")
    assert (status["evaluations"], status["best"]) == (2, 2)
    assert status["tokens"] == 110 * len(server.served)
    assert status["cost_usd"] > 0
    assert {request.protocol for request in server.requests} == {"messages"}


@pytest.mark.slow
def test_the_fixed_operators_choose_an_agents_parents(tmp_path):
    code = """
        for value in range(1, 21):
            start = PROGRAM.read_text()
            attempt = submit(float(value))
            report(start=start, told=[beat["name"] for beat in attempt["heartbeats"]])
    """
    run = Run(tmp_path / "out")
    options = ["--plugin", "fixed-operators", "--set", "heartbeats=[]", "--seed", 1, "-i", 20]
    run.complete(*make_project(tmp_path), *options, *script(tmp_path, code))
    attempts, reports = run.attempts(), run.reports()
    scores = {attempt["id"]: attempt["score"] for attempt in attempts}
    parents = [scores[attempt["parent"]] for attempt in attempts[1:]]
    assert [report["start"] for report in reports] == [f"X = {score}\n" for score in parents]
    # Left to itself, the agent would build each on the one before.
    assert parents != list(range(20))
    assert [report["told"] for report in reports[:-1]] == [["retrieve"]] * 19


@pytest.mark.parametrize("name", sorted(Plugins().tasks()))
def test_a_model_without_tools_is_not_told_of_commands(name):
    task = task_project(name, Plugins()).task
    plain = without_commands(task)
    assert "`coral " not in plain.description + plain.tips
    assert all(line in plain.tips for line in task.tips.splitlines() if re.match(r"- [^`]*$", line))


def test_only_the_sentences_about_commands_go():
    tips = "- Be quick. `coral test` is\n  free. It shows times. Use x.y.\n- `coral eval` scores.\n- Sort.\n\nEnd."
    task = replace(task_project("prism", Plugins()).task, tips=tips)
    assert without_commands(task).tips == "- Be quick. Use x.y.\n- Sort.\n\nEnd."
