"""The manual's strategy and runtime."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.runs import make_project, wait_until

ROOT = Path(__file__).parents[2]
HALVING = ["--plugin", ROOT / "examples/halving.py", "--strategy", "halving"]


def states(run):
    return [agent["state"] for agent in run.json("status")["agents"]]


@pytest.mark.slow
def test_halving_keeps_its_count_and_its_dismissals_through_a_kill(run, tmp_path):
    with run.seated(*make_project(tmp_path), *HALVING, "--set", "halving.every=4", agents=4) as process:
        for number, score in enumerate([1, 4, "syntax error", 3], 1):
            run.submit(score, f"agent-{number}")
        run.submit(2, "agent-2")
        run.submit(5, "agent-4")
        process.kill()
    with run.resumed() as process:
        run.await_seats(process, 4)
        run.submit(0, "agent-2")
        assert [state == "done" for state in states(run)] == [True, False, True, False]
        run.submit(1, "agent-4")
        assert [state == "done" for state in states(run)] == [True, True, True, False]


@pytest.mark.parametrize(
    ("setting", "words"), [("halving.every=0", "halving.every"), ("halving.evry=2", "Did you mean 'every'")]
)
def test_a_plugins_settings_are_checked_like_ours(run, tmp_path, setting, words):
    done = run.complete(*make_project(tmp_path), *HALVING, "--set", setting, expect=2)
    assert words in done.stderr and not run.folder.exists()


@pytest.mark.slow
def test_the_nudger_climbs_confined_and_survives_a_kill(run, tmp_path):
    arguments = [
        "--plugin",
        ROOT / "examples/nudger.py",
        "--runtime",
        "nudger",
        "--agents",
        1,
        "--max-cost",
        1,
    ]
    with run.started(*make_project(tmp_path, "X = 1.0\n"), *arguments) as process:
        wait_until(lambda: "(new best)" in run.output.read_text())
        process.kill()
    before = run.attempts()
    status = run.json("resume", "--iterations", 3)
    assert status["state"] == "finished" and len(run.attempts()) == len(before) + 3
    assert run.json("log")[0]["score"] > 1
    assert status["protection"]["runtimes"] == {"nudger": status["protection"]["confined"]}


@pytest.mark.slow
def test_the_examples_pass_mypy_with_no_any():
    files = [f"examples/{name}.py" for name in ("greedy", "halving", "nudger")]
    flags = ["--strict", "--disallow-any-expr", "--disallow-any-decorated", "--follow-imports=silent"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *flags, *files], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
