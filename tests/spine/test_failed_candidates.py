"""A failure gets its status and no score, and does no harm to the next candidate."""

import pytest

from support.runs import Run, make_project, wait_until

DETACHED = """
import subprocess
subprocess.Popen(["sleep", "600"], start_new_session=True)
"""


@pytest.fixture(scope="module")
def seat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failures")
    run = Run(folder / "out")
    with run.seated(*make_project(folder, "X = -5.0\n", config="evaluator: {timeout: 3}")):
        yield run


def sleepers(run):
    return [process for process in run.processes() if process.name() == "sleep"]


@pytest.mark.parametrize(
    ("source", "status", "cause"),
    [
        ("while True: pass", "timeout", "3 s"),
        (DETACHED + "import time; time.sleep(600)", "timeout", "3 s"),
        ("import os; os._exit(0)", "crashed", "exit"),
        ("import sys; sys.exit(0)", "crashed", "xit"),
        ("import os; os.abort()", "crashed", "signal"),
        ("X = 1 / 0", "crashed", "ZeroDivisionError"),
        ("X = (", "crashed", "SyntaxError"),
        ("X = float('nan')", "invalid", "finite"),
        ("X = float('inf')", "invalid", "finite"),
        ("X = None", "invalid", "finite"),
    ],
)
def test_a_failure_has_no_score_and_the_next_candidate_does(seat, source, status, cause):
    failed = seat.submit(source)
    assert (failed["status"], failed["score"]) == (status, None)
    assert cause in failed["feedback"]
    assert not sleepers(seat)
    assert seat.submit(-6)["score"] == -6
    assert seat.ask("agent-1", "log")[0]["score"] == -5


def test_a_detached_child_ends_with_its_candidate(seat):
    assert seat.submit(DETACHED + "X = -7")["score"] == -7
    assert not sleepers(seat)


def test_a_seed_that_merely_fails_is_for_the_agents_to_mend(run, tmp_path):
    with run.seated(*make_project(tmp_path, "X = 1 / 0\n")):
        assert run.json("status")["best"] is None
        assert run.submit(-9)["status"] == "improved"
        wait_until((run.folder / "best/best_program.py").exists)
    assert "The seed has no score" in run.output.read_text()
