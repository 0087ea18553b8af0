"""What OpenEvolve projects rely on: evaluators' habits, its flags, and its checkpoints in both directions."""

import itertools
import json

import pytest

from support.model_server import KEY, ModelServer
from support.runs import command, make_project, script

CASCADE = """
import runpy
from openevolve.evaluation_result import EvaluationResult

def evaluate(path):
    return {"combined_score": runpy.run_path(path)["X"], "whole": 1.0}

def evaluate_stage1(path):
    return {"combined_score": runpy.run_path(path)["X"], "first": 1.0}

def evaluate_stage2(path):
    score = 10 * runpy.run_path(path)["X"]
    return EvaluationResult({"combined_score": score, "second": 1.0}, {"hint": b"look left"})
"""

BY_MODULE_NAME = """
import importlib, pathlib, sys

def evaluate(path, weight=1):
    sys.path.insert(0, str(pathlib.Path(path).parent))
    candidate = importlib.import_module(pathlib.Path(path).stem)
    offset = float(pathlib.Path(__file__).with_name("offset.txt").read_text())
    return {"speed": weight * candidate.X, "size": offset, "ok": True}
"""

BLOCKS = "LIMIT = 5\n# EVOLVE-BLOCK-START\nY = 1\n# EVOLVE-BLOCK-END\nX = min(Y, LIMIT)\n"


def test_a_cascade_stops_at_its_threshold_and_artifacts_become_feedback(run, tmp_path):
    with run.seated(
        *make_project(tmp_path, evaluator=CASCADE, config="evaluator: {cascade_thresholds: [2]}")
    ):
        low, high = run.submit(1), run.submit(2)
    assert low["metrics"] == {"combined_score": 1, "first": 1}
    assert high["metrics"] == {"combined_score": 20, "first": 1, "second": 1}
    assert "| hint: look left" in high["feedback"]


@pytest.mark.slow
def test_a_cascade_can_be_switched_off(run, tmp_path):
    config = "evaluator: {cascade_evaluation: false}"
    run.complete(*make_project(tmp_path, "X = 3.0", CASCADE, config), "-i", 0)
    assert run.attempts()[0]["metrics"] == {"combined_score": 3, "whole": 1}


def test_an_evaluator_keeps_its_siblings_its_arguments_and_openevolves_mean(run, tmp_path):
    project = make_project(tmp_path, "from helper import ONE\nX = ONE\n", BY_MODULE_NAME)
    (tmp_path / "project/helper.py").write_text("ONE = 1.0\n")
    (tmp_path / "project/offset.txt").write_text("100")
    with run.seated(*project, "--evaluator-args", '{"weight": 2}', "-l", "debug", "--logger-prefix", "mine"):
        assert run.submit(5.0)["score"] == (2 * 5 + 100) / 2
    assert run.attempts()[0]["score"] == (2 * 1 + 100) / 2
    assert " mine.coral_plugin" in (run.folder / "private/supervisor.log").read_text()


@pytest.mark.slow
def test_a_program_in_another_language_keeps_its_name_and_is_tuned(run, tmp_path):
    evaluator = """
    import subprocess

    def evaluate(path):
        assert path.endswith(".sh")
        return {"combined_score": -abs(float(subprocess.check_output(["sh", path])) - 3)}
    """
    _, grader = make_project(tmp_path, evaluator=evaluator)
    program = tmp_path / "project/my answer.sh"
    program.write_bytes(b"\xef\xbb\xbf# version 1.5\recho 2.0\r\n")
    run.complete(program, grader, "-i", 20, "--agents", 1, "--seed", 1)

    assert run.json("status")["best"] > run.attempts()[0]["score"] == -1
    assert (run.workspace() / "my answer.sh").is_file()
    assert (run.folder / "best/best_program.sh").read_text().startswith("# version 1.5\necho ")


def test_evolve_blocks_are_enforced(run, tmp_path):
    with run.seated(*make_project(tmp_path, BLOCKS, config="enforce_evolve_blocks: true")):
        cheat = run.submit(BLOCKS.replace("LIMIT = 5", "LIMIT = 99").replace("Y = 1", "Y = 50"))
        assert cheat["score"] == 5
        assert "LIMIT = 5\n" in run.ask("agent-1", "show", cheat["id"], "--file")["source"]
        assert "markers" in run.submit("X = 99\n")["error"]
    assert len(run.attempts()) == 2


@pytest.fixture
def stock(tmp_path):
    """Runs stock OpenEvolve, whose model rewrites the program to score 100, 101 and so on."""
    values = itertools.count(100)
    with ModelServer(lambda request: f"```python\nX = {next(values)}\n```") as server:
        config = tmp_path / "stock.yaml"
        config.write_text(
            f"llm: {{api_base: '{server.api_base}', api_key: {KEY}, primary_model: scripted}}\n"
            "diff_based_evolution: false\ncheckpoint_interval: 1\nevaluator: {cascade_evaluation: false}\n"
        )

        def start(*arguments):
            done = command("openevolve", "run", *arguments, "-c", config, "-o", tmp_path / "stock")
            assert done.returncode == 0, done.stdout + done.stderr
            return server.requests

        yield start


def programs_in(checkpoint):
    return [json.loads(path.read_text()) for path in checkpoint.glob("programs/*.json")]


@pytest.mark.slow
def test_stock_openevolve_resumes_our_checkpoint(run, tmp_path, stock):
    project = make_project(tmp_path, config="checkpoint_interval: 2")
    run.complete(*project, "-i", 3, *script(tmp_path, "submit(4242); submit('1 / 0'); submit(7)"))
    checkpoints = run.folder / "checkpoints"
    assert sorted(path.name for path in checkpoints.iterdir()) == ["checkpoint_2", "checkpoint_3"]
    scores = [program["metrics"]["combined_score"] for program in programs_in(checkpoints / "checkpoint_3")]
    assert sorted(scores) == [0, 7, 4242]

    assert len(stock(*project[:2], "--checkpoint", checkpoints / "checkpoint_3", "-i", 2)) == 2
    assert (tmp_path / "stock/checkpoints/checkpoint_5").is_dir()
    assert (tmp_path / "stock/best/best_program.py").read_text() == "X = 4242\n"


@pytest.mark.slow
def test_we_start_from_a_stock_checkpoint(run, tmp_path, stock):
    project = make_project(tmp_path)
    stock(*project, "-i", 2)
    theirs = tmp_path / "stock/checkpoints/checkpoint_2"
    run.complete(*project, "--checkpoint", theirs, "-i", 1, *script(tmp_path, "submit(500)"))

    assert [attempt["score"] for attempt in run.attempts()] == [101, 500]
    ours = programs_in(run.folder / "checkpoints/checkpoint_3")
    assert {program["code"] for program in ours} > {program["code"] for program in programs_in(theirs)}


@pytest.mark.slow
def test_its_own_checkpoint_continues_a_run(run, tmp_path):
    project = make_project(tmp_path)
    run.complete(*project, "-i", 2)
    earlier = run.attempts()
    run.complete(*project, "--checkpoint", run.folder / "checkpoints/checkpoint_2", "-i", 3)
    assert run.attempts()[:3] == earlier and len(run.attempts()) == 6
