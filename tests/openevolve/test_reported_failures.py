"""The ways in which public evaluators report a failure, and the honest results that look like them."""

import pytest
from openevolve.utils.metrics_utils import get_fitness_score

from coral_plugin.grading.reported_failures import reported_failure
from support.runs import command, make_project, script

TRACEBACK = "Traceback (most recent call last):\n  ...\nValueError"
FAILURES = [
    ({"combined_score": 0.0, "error": "no such function"}, {}),
    ({"combined_score": -100.0, "error": "did not compile"}, {}),
    ({"combined_score": 0.0, "error": ""}, {}),
    ({"combined_score": 0.0, "error_message": "boom"}, {}),
    ({"combined_score": 0.0}, {"error": "boom"}),
    ({"combined_score": 0.0}, {"error_type": "IndexError"}),
    ({"combined_score": 0.0}, {"failure_stage": "import"}),
    ({"combined_score": -1.0}, {"stderr": TRACEBACK}),
    ({"combined_score": 0.0, "error": 1.0, "eval_time": 0.3}, {}),
    ({"combined_score": -1e9, "error": 1}, {}),
    ({"combined_score": -2.0, "error": True}, {}),
    ({"points": 0.0, "error": 1.0}, {}),
    ({"points": 0.0, "error": 1.0, "eval_time": 0.3}, {}),
    ({"error": 0.0}, {}),
    ({"error": 1000.0}, {}),
    ({"error": 100.0, "compilation_error": "bad pass"}, {}),
    ({"runs_successfully": 0.5}, {"error": "wrong type"}),
    ({"avg_error": 1.0, "success_rate": 0.0, "error": "all signals failed"}, {}),
    ({"combined_score": 0.0, "validity": 0.0}, {}),
    ({"combined_score": -1e18, "valid": False}, {}),
    ({"combined_score": 0.0, "runs_successfully": 0.0}, {}),
    ({"combined_score": 0.0, "success": False}, {}),
    ({"combined_score": -3.0, "failed": True}, {}),
    ({"combined_score": 0.0, "status": "error"}, {}),
    ({"combined_score": 0.0, "error": str(KeyError(3))}, {}),
    ({"combined_score": -1e9}, {"error": str(KeyError(0))}),
    ({"combined_score": 0.0, "error": float("inf")}, {}),
    ({"score": 0.0, "valid": False, "runtime": 0.3}, {}),
    ({"score": 0.0, "success": False, "runtime": 0.3}, {}),
    ({"points": 0.0, "failed": 1.0, "runtime": 0.3}, {}),
    ({"score": 0.0, "memory_mb": 12.0, "error": "boom"}, {}),
    ({"points": 0.0, "runtime": 0.3}, {"stderr": TRACEBACK}),
]
TIMEOUTS = [
    {"combined_score": 0.5, "timeout": True},
    {"combined_score": 0.0, "timeout": 1.0},
    {"x": 0, "status": "timeout"},
]
SCORES = [
    *(({"combined_score": -error, "error": error}, {}) for error in (0.0, 0.25, 1.0, 100.0, 1000.0)),
    ({"combined_score": 0.5, "error": 1.0}, {}),
    ({"combined_score": -0.25}, {"error": "0.25"}),
    ({"combined_score": -2.0, "error": None}, {"error": "None"}),
    ({"combined_score": -2.0, "error": ""}, {}),
    ({"combined_score": -2.0, "error": False, "standard_error": 1.0}, {}),
    ({"combined_score": -2.0}, {"stderr": "DeprecationWarning: old", "fit_error": "rms 2"}),
    ({"combined_score": 0.7, "error": "3 of 10 tests failed", "valid": 0.0}, {}),
    ({"accuracy": 0.7, "error": "3 of 10 tests failed"}, {}),
    ({"accuracy": 0.75, "error": 0.25}, {}),
    ({"error": 0.25}, {}),
    *(({"combined_score": -float(error)}, {"error": str(error)}) for error in (0, 3, 5000)),
    ({"score": 0.9, "failed": 1, "success": False}, {}),
    ({"combined_score": -1.0, "failed": 1, "timeout": 1}, {}),
    ({"combined_score": -4.0, "success": False}, {}),
    ({"combined_score": 0.0, "correctness": 0.0, "errors": "f(1) gave 2"}, {}),
    ({"combined_score": 0.0, "validity": 1.0, "status": "ok"}, {}),
]


def status_of(metrics, artifacts):
    failure = reported_failure(metrics, artifacts, get_fitness_score(metrics))
    return failure and failure.status


@pytest.mark.parametrize(("metrics", "artifacts"), FAILURES, ids=str)
def test_a_reported_failure_is_not_a_number(metrics, artifacts):
    assert status_of(metrics, artifacts) == "invalid"


@pytest.mark.parametrize("metrics", TIMEOUTS, ids=str)
def test_a_reported_timeout_is_one(metrics):
    assert status_of(metrics, {}) == "timeout"


@pytest.mark.parametrize(("metrics", "artifacts"), SCORES, ids=str)
def test_an_honest_result_keeps_its_score(metrics, artifacts):
    assert status_of(metrics, artifacts) is None


STAGES = """
import runpy
from openevolve.evaluation_result import EvaluationResult

def evaluate(path): ...

def evaluate_stage1(path):
    try:
        runpy.run_path(path)
    except SyntaxError as error:
        return EvaluationResult({"combined_score": 0.0}, {"error": str(error)})
    return {"combined_score": 1.0}

def evaluate_stage2(path):
    found = runpy.run_path(path)
    return {"combined_score": -found["X"]} if "X" in found else {"stage2_passed": 0.0, "error": 1.0}
"""


def test_a_failure_in_any_stage_never_beats_a_negative_seed(run, tmp_path):
    project = make_project(tmp_path, "X = 5.0\n", STAGES)
    run.complete(*project, "-i", 2, *script(tmp_path, "submit('def broken('); submit('pass')"))
    assert [(each["status"], each["score"]) for each in run.attempts()[1:]] == [("invalid", None)] * 2
    assert (run.folder / "best/best_program.py").read_text() == "X = 5.0\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("{'score': True}", "True and False count only as a combined_score"),
        ("{'combined_score': None}", "combined_score is not a finite number"),
        ("{'speed': 1.0, 'size': float('nan')}", "would be averaged is not finite"),
    ],
)
def test_a_result_with_no_score_says_why(tmp_path, result, cause):
    program, evaluator = make_project(tmp_path, evaluator=f"def evaluate(path):\n    return {result}\n")[:2]
    assert cause in command("coral", "grade", evaluator, program).stdout


@pytest.mark.slow
def test_a_bare_number_is_refused_before_any_agent(run, tmp_path):
    project = make_project(tmp_path, evaluator="def evaluate(path):\n    open(path)\n    return 2.5")
    assert "not float. Return {'combined_score'" in run.complete(*project, expect=2).stderr


@pytest.mark.slow
def test_an_evaluator_may_be_async(tmp_path):
    evaluator = "async def evaluate(path):\n    return {'combined_score': 2.5}"
    program, evaluator = make_project(tmp_path, evaluator=evaluator)
    assert "Score: 2.5" in command("coral", "grade", evaluator, program).stdout


@pytest.mark.slow
def test_a_best_whose_score_does_not_repeat_is_not_said_to_hold_up(run, tmp_path):
    project = make_project(tmp_path, "X = 1.0\n")
    code = "submit('import time; X = time.time() - %f' % (time.time() - 2))"
    said = run.complete(*project, "-i", 1, *script(tmp_path, code)).stdout
    assert "The best's score is noisy" in said and "The best holds up" not in said


SWALLOWING = """
import runpy
from openevolve.evaluation_result import EvaluationResult

def measure(path):
    return {"combined_score": -runpy.run_path(path)["X"]}

def evaluate(path):
    try:
        import a_faster_way
    except ImportError:
        try:
            return measure(path)
        except KeyError:
            return EvaluationResult(metrics={"combined_score": -1.0})
        except NameError:
            return {"combined_score": 0.25}
        except Exception:
            return {"combined_score": 0.0, "tried": len(path)}
"""


@pytest.mark.slow
@pytest.mark.parametrize("isolate", [False, True])
def test_a_fixed_score_from_an_except_block_is_a_failure_and_an_earned_zero_is_not(run, tmp_path, isolate):
    code = "submit('assert 0, 31337'); submit('pass'); submit(0.0)"
    given = [*make_project(tmp_path, "X = 5.0\n", SWALLOWING), f"--set=grader.isolate={isolate}"]
    done = run.complete(*given, "-i", 3, *script(tmp_path, code))
    attempts = run.attempts()
    assert [each["score"] for each in attempts] == [-5, None, None, 0]
    assert "AssertionError" in attempts[1]["feedback"] and "exactly 0" in done.stdout
    assert isolate or "31337" not in attempts[1]["feedback"]
    (tmp_path / "partial.py").write_text("X = Y")
    assert "Score: 0.25" in command("coral", "grade", given[1], tmp_path / "partial.py").stdout


HONEST = {
    "filled in later": """
def start():
    try:
        return {"baseline": 1 / 0}
    except ZeroDivisionError:
        return {"baseline": 0.0}

def evaluate(path):
    (metrics := start())["combined_score"] = -1.0
    return metrics
""",
    "defined in the block": """
try:
    from nowhere_at_all import evaluate
except ImportError:
    def evaluate(path):
        return {"combined_score": -1.0}
""",
    "pickled into a worker": """
import cloudpickle, subprocess, sys

def evaluate(path):
    def share(count):
        try:
            return {"share": 1 / count}
        except ZeroDivisionError:
            return {"share": -1.0}

    worker = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(0)['share'])"
    said = subprocess.check_output([sys.executable, "-c", worker], input=cloudpickle.dumps(share))
    return {"combined_score": float(said)}
""",
    "compiled": """
import numba

@numba.njit
def share(count):
    try:
        return {"share": 1 / count}
    except Exception:
        return {"share": -1.0}

def evaluate(path):
    return {"combined_score": share(0)["share"]}
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", HONEST)
def test_watching_except_blocks_takes_no_honest_score(tmp_path, kind):
    program, evaluator = make_project(tmp_path, "X = 5.0\n", HONEST[kind])[:2]
    assert "Score: -1\n" in command("coral", "grade", evaluator, program).stdout


BROKEN_SET_UPS = {
    "nowhere_at_all": SWALLOWING.replace("return measure(path)", "import nowhere_at_all"),
    "libnowhere.so": "import ctypes\ndef evaluate(path):\n    ctypes.CDLL('libnowhere.so')\n",
    "DATASET_HOME": "import os\nHOME = os.environ['DATASET_HOME']\ndef evaluate(path): ...\n",
    "no licence server": "def evaluate(path):\n    return {'combined_score': 0, 'error': 'no licence server'}\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("cause", BROKEN_SET_UPS)
def test_an_evaluator_that_cannot_work_stops_the_run_before_any_agent(run, tmp_path, cause):
    project = make_project(tmp_path, evaluator=BROKEN_SET_UPS[cause])
    done = run.complete(*project, *script(tmp_path, "submit(1)"), expect=1)
    assert "The seed cannot be graded" in done.stderr and cause in done.stderr
    assert not run.folder.exists()


IN_A_POOL = """
import multiprocessing, runpy

def measure(path):
    return runpy.run_path(path)["X"]

def evaluate(path):
    with multiprocessing.get_context("%s").Pool(1) as pool:
        return {"combined_score": pool.apply(measure, [path])}
"""


@pytest.mark.slow
@pytest.mark.parametrize(("method", "isolate"), [("spawn", False), ("forkserver", False), ("spawn", True)])
def test_an_evaluator_may_use_a_pool_of_new_processes(run, tmp_path, method, isolate):
    project = make_project(tmp_path, evaluator=IN_A_POOL % method)
    run.complete(*project, "-i", 1, f"--set=grader.isolate={isolate}", *script(tmp_path, "submit(2)"))
    assert [attempt["score"] for attempt in run.attempts()] == [0, 2]


@pytest.mark.slow
def test_a_seed_that_fails_in_a_pool_is_left_for_agents_to_mend(run, tmp_path):
    project = make_project(tmp_path, "X = 1 / 0\n", IN_A_POOL % "spawn")
    run.complete(*project, "-i", 1, *script(tmp_path, "submit(2)"))
    assert [attempt["score"] for attempt in run.attempts()] == [None, 2]
