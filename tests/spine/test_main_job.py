"""`openevolve run --plugin coral` from start to end: what stops it, and what it shows and leaves."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from support.runs import Run, clean_environment, command, make_project, script, wait_until

PARABOLA = Path(__file__).parents[2] / "examples/parabola"
CLIMB = """
step = 0
while "error" not in submit(step := step + 1):
    pass
"""


def test_the_tuner_improves_the_example_on_an_exact_budget(run):
    files = [PARABOLA / "initial_program.py", PARABOLA / "evaluator.py", "-c", PARABOLA / "config.yaml"]
    printed = run.complete(*files, "-i", 40, "--agents", 3).stdout

    attempts, status = run.attempts(), run.json("status")
    assert [attempt["seq"] for attempt in attempts] == list(range(41))
    assert {attempt["agent"] for attempt in attempts[1:]} <= {"agent-1", "agent-2", "agent-3"}
    assert status["best"] == max(attempt["score"] for attempt in attempts) > attempts[0]["score"]
    assert (status["state"], status["evaluations"], status["cost_usd"]) == ("finished", 40, 0)
    best = run.folder / "best/best_program.py"
    assert best.read_text() == run.json("show", "best", "--file")["source"]
    assert "No model is in use" in printed and f"The best program is {best}" in printed
    assert "\x1b" not in printed
    assert not run.processes()


def test_every_attempt_is_a_commit_on_its_agents_branch(run, tmp_path):
    run.complete(*make_project(tmp_path), "-i", 3, *script(tmp_path, CLIMB))

    git = ["git", "--git-dir", run.folder / "private/code.git"]
    line = subprocess.check_output([*git, "rev-list", "--reverse", "agent-1"], text=True).split()
    assert line == [attempt["id"] for attempt in run.attempts()]
    assert subprocess.check_output([*git, "show", "agent-1:program.py"]) == b"X = 3\n"
    assert subprocess.run([*git, "fsck", "--strict"], capture_output=True).returncode == 0


def test_agents_that_race_for_the_last_evaluations_get_no_more(run, tmp_path):
    run.complete(*make_project(tmp_path), "-i", 7, *script(tmp_path, CLIMB, agents=4))
    assert [attempt["seq"] for attempt in run.attempts()] == list(range(8))
    assert all(attempt["score"] is not None for attempt in run.attempts())


def test_it_stops_at_the_target(run, tmp_path):
    printed = run.complete(*make_project(tmp_path), "-t", 2.5, *script(tmp_path, CLIMB)).stdout
    assert [attempt["score"] for attempt in run.attempts()] == [0, 1, 2, 3]
    assert "the target score of 2.5 is reached" in printed


def test_it_stops_at_the_time_limit_and_ends_its_agents(run, tmp_path):
    printed = run.complete(*make_project(tmp_path), "--max-time", "1s", *script(tmp_path, "time.sleep(600)"))
    assert "the time limit is reached" in printed.stdout and "--max-time TIME" in printed.stdout
    assert not run.processes()


@pytest.mark.parametrize("how", ["Ctrl-C", pytest.param("coral stop", marks=pytest.mark.slow)])
def test_a_stopped_run_resumes_where_it_was(run, tmp_path, how):
    agent = script(tmp_path, "submit(len(coral('log', '--all'))); time.sleep(600)")
    with run.started(*make_project(tmp_path), "-i", 2, "--set", "health.grace=0", *agent) as process:
        wait_until(lambda: run.json("status")["best"] == 1)
        assert run.json("status")["state"] == "running"
        if how == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            assert run.json("stop")["state"] == "stopped"
        assert process.wait(60) == 0
    assert run.json("status")["state"] == "stopped" and not run.processes()

    assert run.json("resume")["state"] == "finished"
    assert run.json("resume", "--iterations", 1)["evaluations"] == 3
    assert [attempt["score"] for attempt in run.attempts()] == [0, 1, 2, 3]


def test_a_dead_agent_starts_again_with_its_latest_result(run, tmp_path):
    agent = "report(prompt=PROMPT); submit(41.5 + len(coral('log')), title='my idea'); os._exit(7)"
    run.complete(*make_project(tmp_path), "-i", 2, *script(tmp_path, agent))

    first, second = (entry["prompt"] for entry in run.reports())
    assert "my idea" not in first
    assert "my idea" in second and "42.5" in second


@pytest.mark.slow
def test_when_no_agent_can_work_the_run_fails_with_their_error(run, tmp_path):
    agents = script(tmp_path, "sys.exit('the licence has run out')", agents=2)
    done = run.complete(*make_project(tmp_path), *agents, expect=1)
    assert "the licence has run out" in done.stderr
    assert run.json("status")["state"] == "failed"


def test_a_terminal_gets_a_live_panel(run, tmp_path):
    screen, terminal = pty.openpty()
    argv = [str(word) for word in run.argv(*make_project(tmp_path), "-i", 4, "--agents", 2)]
    environment = clean_environment(TERM="xterm", COLUMNS="120")
    with subprocess.Popen(argv, env=environment, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        # Reading fails once the other end has closed.
        with open(screen, "rb", buffering=0) as reader, pytest.raises(OSError):
            while True:
                shown += reader.read(1 << 16)
    assert process.returncode == 0
    assert b"\x1b[" in shown and b"4 of 4 evaluations" in shown
    assert all(word in shown for word in (b"agent-1  tuner", b"agent-2  tuner", b"The best program is"))


@pytest.mark.slow
def test_runs_are_listed_and_found_from_the_working_folder(tmp_path):
    project = make_project(tmp_path)
    assert command("openevolve", "run", *project, "--plugin", "coral", "-i", 1).returncode == 0
    Run(tmp_path / "other").complete(*project, "-i", 2)

    listed = json.loads(command("openevolve", "coral", "runs", "--json", cwd=tmp_path).stdout)
    assert sorted(found["evaluations"] for found in listed) == [1, 2]
    status = command("coral", "status", "--json", cwd=tmp_path / "project")
    assert json.loads(status.stdout)["evaluations"] == 1
