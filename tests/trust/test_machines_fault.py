"""A fault of the machine is never held against a candidate or an agent."""

import contextlib
import functools
import re
import shutil
import sqlite3
import textwrap

import pytest

from coral_plugin.sandbox import freezes
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.controls import DOUBTED
from support.machines import SmallDisk, freeze
from support.runs import PATIENCE, Run, command, make_project, script, wait_until
from support.sampling import sample

CLIMB = "while 'error' not in submit(coral('log')[0]['score'] + 1): pass"
FAILURES = {
    "raises": "raise RuntimeError('the licence server is down')",
    "reports": "return {'combined_score': 0, 'error': 'the licence server is down'}",
    "swallows": "return {'combined_score': 0.0}",
    "hangs": "time.sleep(60)",
    "dies": "os.abort()",
}


def fragile(tmp_path, failure=FAILURES["raises"]):
    """A project whose evaluator fails as many times as `faults` says, and lists its gradings in `graded`."""
    (state := tmp_path / "state").mkdir()
    (state / "faults").write_text("0")
    evaluator = f"""
    import os, pathlib, runpy, time
    def evaluate(path):
        state = pathlib.Path({str(state)!r})
        with open(state / "graded", "a") as graded:
            graded.write(open(path).read())
        if faults := int((state / "faults").read_text()):
            (state / "faults").write_text(str(faults - 1))
            {failure}
        return {{"combined_score": runpy.run_path(path)["X"]}}
    """
    return make_project(tmp_path, "X = 1\n", evaluator), state / "faults", state / "graded"


@pytest.mark.slow
@pytest.mark.parametrize("failure", sample(FAILURES, "raises", "swallows", "dies"))
def test_broken_grading_stops_the_run_and_a_resume_grades_what_was_pending(run, tmp_path, failure):
    project, faults, _ = fragile(tmp_path, FAILURES[failure])
    limit = ["--set", "grader.timeout=2"] if failure == "hangs" else []
    with run.seated(*project, "-i", 3, *limit, "--set", "health.grace=0", agents=2) as process:
        run.submit(2)
        faults.write_text("1000")
        run.submit(3, wait=0.01)
        run.submit(4, "agent-2", wait=0.01)
        assert process.wait() == 1
    status = run.json("status")
    assert (status["state"], status["evaluations"], status["pending"]) == ("failed", 1, 2)
    assert "grading is at fault" in status["reason"]
    assert ("licence server" in status["reason"]) == (failure in ("raises", "reports"))

    faults.write_text("0")
    assert run.coral("resume").returncode == 0
    assert [attempt["score"] for attempt in run.attempts()] == [1, 2, 3, 4]


def test_a_failure_stands_only_if_a_good_program_passes_beside_it(run, tmp_path):
    project, faults, graded = fragile(tmp_path)
    with run.seated(*project):
        assert run.submit("X = 1 / 0\n")["status"] == "crashed"
        assert graded.read_text().splitlines() == ["X = 1", "X = 1 / 0", "X = 1"]
        faults.write_text("3")
        assert run.submit(5)["score"] == 5
        assert run.submit(0)["score"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["grader.paired=true", "grader.repeats=3"])
def test_a_false_zero_is_not_hidden_in_a_mean_or_a_comparison(run, tmp_path, setting):
    project, faults, _ = fragile(tmp_path, FAILURES["swallows"])
    # It breaks the evaluator for the gradings that follow its first.
    breaker = """
    import pathlib
    X, faults = {value}, pathlib.Path({faults!r})
    if not (mark := faults.with_name(str(X))).exists():
        mark.touch()
        faults.write_text("{times}")
    """
    breaker = functools.partial(textwrap.dedent(breaker).format, faults=str(faults))
    with run.seated(*project, "--set", setting, "--set", "health.grace=0") as process:
        assert run.submit(breaker(value=5, times=2))["score"] == pytest.approx(5)
        if "paired" in setting:
            assert run.submit(breaker(value=2, times=1))["score"] == pytest.approx(2)
        run.submit(breaker(value=7, times=1000), wait=0.01)
        assert process.wait(PATIENCE) == 1
    assert run.attempts()[-1]["status"] == "pending"


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "gradings"), [(1, 5), (0, 4)])
def test_a_zero_that_comes_again_in_a_comparison_is_not_vetted_again(run, tmp_path, seed, gradings):
    project, _, graded = fragile(tmp_path)
    project[0].write_text(f"X = {seed}\n")
    with run.seated(*project, "--set", "grader.paired=true"):
        graded.write_text("")
        assert run.submit(0.0)["timings"] == 4
    assert len(graded.read_text().splitlines()) == gradings


@pytest.mark.slow
def test_a_cleaner_of_the_temporary_folder_costs_nothing(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    (marks := tmp_path / "marks").mkdir()
    evaluator = f"""
    import os, runpy, time
    def evaluate(path):
        if runpy.run_path(path)["X"] == 3:
            open({str(marks / "begun")!r}, "w")
            while not os.path.exists({str(marks / "cleaned")!r}):
                time.sleep(0.05)
        return {{"combined_score": runpy.run_path(path)["X"]}}
    """
    run = Run(tmp_path / "out", {"TMPDIR": str(temporary)})
    with run.seated(*make_project(tmp_path, "X = 1\n", evaluator)):
        [scratch] = temporary.glob("coral-*")
        shutil.rmtree(scratch)
        assert run.submit(2)["score"] == 2
        wait_until(lambda: list(scratch.glob("run-*/tmp/agent-1")))
        run.submit(3, wait=0.01)
        wait_until((marks / "begun").exists)
        shutil.rmtree(scratch, ignore_errors=True)
        (marks / "cleaned").touch()
        assert run.ask("agent-1", "wait")["score"] == 3


@pytest.mark.slow
def test_an_agent_whose_temporary_folder_is_removed_starts_again_confined(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    run = Run(tmp_path / "out", {"TMPDIR": str(temporary)})
    agent = f"report(seen=sh('sh', '-c', 'cat {temporary}/coral-*/rival').stdout); time.sleep(600)"
    with run.started(*make_project(tmp_path), *script(tmp_path, agent)):
        wait_until(run.reports)
        [scratch] = temporary.glob("coral-*")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        (scratch / "rival").write_text("X = 1")
        wait_until(lambda: len(run.reports()) == 2)
    assert run.reports()[1] == {"seen": ""}


@pytest.mark.slow
def test_a_grader_that_runs_out_of_memory_says_so_without_a_traceback(run, tmp_path):
    task = tmp_path / "task"
    assert command("coral", "init", task).returncode == 0
    grader = task / "eval/grader.py"
    grader.write_text(re.sub(r"(    def grade\(.*\n)", r"\1        bytes(1 << 62)\n", grader.read_text()))
    done = run.complete("--task", task, "-i", 0, "--runtime", "external")
    assert "Traceback" not in done.stderr and "Cannot allocate memory" in run.attempts()[0]["feedback"]


@pytest.mark.slow
def test_a_fault_that_comes_and_goes_is_not_held_against_the_candidate(run, tmp_path):
    project, _, graded = fragile(tmp_path)
    # After the seed, the candidate and its first control fail together, twice over.
    fails = f"len(open({str(graded)!r}).readlines()) in (2, 3, 5, 6)"
    project[1].write_text(project[1].read_text().replace('int((state / "faults").read_text())', fails))
    with run.seated(*project):
        assert run.submit(5)["score"] == 5


@pytest.mark.slow
def test_a_program_that_scored_by_luck_is_no_dead_end(run, tmp_path):
    spent = tmp_path / "luck is spent"
    with run.seated(*make_project(tmp_path), "-i", 2, "--set", "health.grace=0") as process:
        run.submit(f"import os\nX = 0 if os.path.exists({str(spent)!r}) else 1\n")
        spent.touch()
        run.submit(0, wait=0.01)
        assert process.wait(PATIENCE) == 1
    advice = re.search(r"`coral (reject \w+)`", run.json("status")["reason"])[1]
    assert run.coral(*advice.split(), "--reason", "luck").returncode == 0
    assert run.coral("resume").returncode == 0
    assert [attempt["score"] for attempt in run.attempts()] == [0, None, 0]


@pytest.mark.slow
@pytest.mark.parametrize(("failure", "score"), [("raises", None), ("swallows", 0)])
def test_slow_grading_is_checked_less_often_and_what_slipped_through_is_corrected(
    run, tmp_path, failure, score
):
    project, faults, _ = fragile(tmp_path, FAILURES[failure])
    project += ["--set", "grader.deterministic=true"]
    project[0].write_text("import time; time.sleep(4); X = 1\n")
    run.complete(*project, "-i", 0, "--runtime", "external", "--agents", 1, "--set", "health.grace=0")
    with contextlib.closing(sqlite3.connect(run.folder / "private/record.sqlite")) as record, record:
        record.execute("UPDATE attempts SET seconds = 600")
    with run.resumed("--iterations", 4) as process:
        run.await_seats(process)
        # The first control is always afforded, and this one takes more than its share of the time.
        run.submit("X = 1 / 0\n")
        faults.write_text("1000")
        assert [run.submit(value)["score"] for value in (3, 4)] == [score] * 2
        run.submit(5, wait=0.01)
        assert process.wait() == 1
    faults.write_text("0")
    path = run.folder / "private/record.sqlite"
    with contextlib.closing(RecordWriter.create(path)) as record:
        # As when the gradings that went unchecked were all of one attempt, which is then still pending.
        record.put(DOUBTED, [*record.get(DOUBTED), 4, 4])
    assert run.coral("resume").returncode == 0
    assert [attempt["score"] for attempt in run.attempts()] == [1, None, 3, 4, 5]
    with contextlib.closing(RecordWriter.create(path)) as record:
        assert record.get(DOUBTED) == []
    assert (run.folder / "best/best_program.py").read_text() == "X = 5\n"


@pytest.mark.slow
@pytest.mark.own_mounts
def test_a_nearly_full_temporary_folder_costs_no_evaluation(tmp_path):
    disk = SmallDisk(tmp_path / "temporary", 8)
    evaluator = """
    import runpy, tempfile
    def evaluate(path):
        with tempfile.TemporaryFile(buffering=0) as build:
            for _ in range(20):
                build.write(bytes(100_000))
        return {"combined_score": runpy.run_path(path)["X"]}
    """
    run = Run(tmp_path / "out", {"TMPDIR": str(disk.path)})
    agent = script(tmp_path, f"submit(2); until(pathlib.Path({str(disk.path / 'filler')!r}).exists)\n{CLIMB}")
    with run.started(*make_project(tmp_path, "X = 1\n", evaluator), "-i", 6, *agent) as process:
        wait_until(lambda: "#1 " in run.output.read_text())
        disk.fill(leaving=500_000)
        assert process.wait() == 1
    assert "No space left on device" in run.json("status")["reason"]
    disk.make_room()
    assert run.coral("resume", *script(tmp_path, CLIMB)).returncode == 0
    assert None not in [attempt["score"] for attempt in run.attempts()]


@pytest.mark.slow
@pytest.mark.own_mounts
def test_gradings_that_crowd_each_other_out_of_room_are_repeated_alone(tmp_path):
    disk = SmallDisk(tmp_path / "temporary", 3)
    evaluator = """
    import os, runpy, tempfile, time
    def evaluate(path):
        with tempfile.TemporaryFile() as build:
            os.posix_fallocate(build.fileno(), 0, 2 << 20)
            value = runpy.run_path(path)["X"]
            time.sleep(1 if value > 1 else 0)
        return {"combined_score": value}
    """
    run = Run(tmp_path / "out", {"TMPDIR": str(disk.path)})
    agents = script(tmp_path, CLIMB, agents=2)
    run.complete(*make_project(tmp_path, "X = 1\n", evaluator), "-i", 4, *agents, "--set", "grader.workers=2")
    assert None not in [attempt["score"] for attempt in run.attempts()]


@pytest.mark.slow
@pytest.mark.parametrize("death", ["os.kill(os.getpid(), 9)", "os._exit(137)"])
def test_a_candidate_that_is_killed_gets_one_more_grading(run, tmp_path, death):
    (marks := tmp_path / "marks").mkdir()
    evaluator = f"""
    import os, pathlib, runpy
    def evaluate(path):
        value = runpy.run_path(path)["X"]
        mark = pathlib.Path({str(marks)!r}, str(value))
        is_first = not mark.exists()
        with mark.open("a") as file:
            file.write("x")
        if (value == 2 and is_first) or value == 3:
            {death}
        return {{"combined_score": value}}
    """
    agent = script(tmp_path, "submit(2); submit(3)")
    run.complete(*make_project(tmp_path, "X = 1\n", evaluator), "-i", 2, *agent)
    assert [attempt["score"] for attempt in run.attempts()] == [1, 2, None]
    assert (marks / "3").read_text() == "xx"


@pytest.mark.slow
@pytest.mark.own_mounts
def test_an_agent_that_fails_for_want_of_room_is_not_given_up(tmp_path):
    disk = SmallDisk(tmp_path / "temporary", 3)
    run = Run(tmp_path / "out", {"TMPDIR": str(disk.path)})
    agent = f"report(); until(pathlib.Path({str(disk.path / 'filler')!r}).exists); time.sleep(1); sys.exit(1)"
    with run.started(*make_project(tmp_path), *script(tmp_path, agent)) as process:
        wait_until(run.reports)
        disk.fill()
        assert process.wait() == 1
    status = run.json("status")
    assert status["reason"].startswith(f"the disk is full at {disk.path}")
    assert [(agent["state"], agent["restarts"]) for agent in status["agents"]] == [("stopped", 0)]


@pytest.mark.slow
def test_a_freeze_is_no_timeout_no_silence_and_no_part_of_a_timed_score(run, tmp_path):
    (marks := tmp_path / "marks").mkdir()
    evaluator = f"""
    import runpy, time
    def evaluate(path):
        began = time.monotonic()
        if runpy.run_path(path)["X"]:
            open({str(marks / "begun")!r}, "w")
            for _ in range(20):
                time.sleep(0.1)
        return {{"combined_score": time.monotonic() - began}}
    """
    agent = """
    report()
    if NAME == "agent-1":
        submit(1)
    while True:
        print("thinking", flush=True)
        time.sleep(0.3)
    """
    limits = ["--set", "grader.timeout=7", "--set", "health.silence=7"]
    project = make_project(tmp_path, evaluator=evaluator)
    with run.started(*project, *limits, *script(tmp_path, agent, agents=2)):
        wait_until(lambda: (marks / "begun").exists() and run.reports("agent-2"))
        freeze(run.processes(), 9)
        wait_until(lambda: "#1 " in run.output.read_text())
        assert 2 <= run.attempts()[1]["score"] < 7
        assert [agent["restarts"] for agent in run.json("status")["agents"]] == [0, 0]


@pytest.mark.parametrize(
    ("steady", "wall", "processor", "frozen", "counted"),
    [(60, 60, 0, 60, 0.25), (0, 3600, 0, 3600, 0), (0.9, 0.9, 0, 0, 0.9), (30, 30, 29, 0, 30)],
    ids=["paused", "asleep", "loaded", "computing"],
)
def test_which_gaps_are_freezes(monkeypatch, steady, wall, processor, frozen, counted):
    now = [freezes._Moment(0, 0, 0)]
    monkeypatch.setattr(freezes._Moment, "now", lambda: now[0])
    pulse = freezes._Pulse()
    with pulse.watching():
        now[0] = freezes._Moment(steady, wall, processor)
        assert pulse.read() == (counted, frozen)
