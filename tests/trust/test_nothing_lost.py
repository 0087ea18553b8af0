import json
import shutil
import sqlite3
import subprocess

import psutil
import pytest

from support.runs import Run, clean_environment, make_project, script, wait_until


def gated(tmp_path, value):
    """A candidate that says when it has begun, and then waits for the gate."""
    gates = tmp_path / "gates"
    gates.mkdir(exist_ok=True)
    return (
        f"import os, time\nopen({str(gates / 'begun')!r}, 'a').write('.')\n"
        f"while not os.path.exists({str(gates / 'open')!r}): time.sleep(0.02)\nX = {value}\n"
    )


def test_a_pending_attempt_is_graded_once_after_a_kill_in_a_moved_folder(run, tmp_path):
    with run.seated(*make_project(tmp_path), "-i", 3) as process:
        run.submit(1)
        pending = run.submit(gated(tmp_path, 7), wait=0.01)
        wait_until((tmp_path / "gates/begun").exists)
        process.kill()
    wait_until(lambda: not run.processes())
    assert run.json("status")["state"] == "interrupted"
    assert "not going on" in run.as_agent("agent-1", "eval", "-m", "x").stderr

    run.folder = shutil.move(run.folder, tmp_path / "moved here")
    (tmp_path / "gates/open").touch()
    with run.resumed() as process:
        run.await_seats(process)
        result = run.ask("agent-1", "wait")
        assert (result["id"], result["score"], len(result["heartbeats"])) == (pending["id"], 7, 1)
        assert run.submit(8)["evaluations_left"] == 0
        assert process.wait() == 0
    assert [attempt["score"] for attempt in run.attempts()] == [0, 1, 7, 8]


@pytest.mark.parametrize("victim", [0, 1, 2], ids=["worker", "template", "keeper"])
@pytest.mark.slow
def test_a_grading_process_that_dies_is_not_the_candidates_fault(run, tmp_path, victim):
    with run.seated(*make_project(tmp_path)) as process:
        run.submit(gated(tmp_path, 7), wait=0.01)
        wait_until((tmp_path / "gates/begun").exists)
        chain = psutil.Process(process.pid).children(recursive=True)
        chain[victim].kill()
        wait_until(lambda: (tmp_path / "gates/begun").read_text() == "..")
        (tmp_path / "gates/open").touch()
        assert run.ask("agent-1", "wait")["score"] == 7
    assert not run.processes()


def test_agents_stop_when_the_supervisor_dies(run, tmp_path):
    agent = "subprocess.Popen(['sleep', '600'], start_new_session=True); report(); time.sleep(600)"
    with run.started(*make_project(tmp_path), *script(tmp_path, agent)) as process:
        wait_until(run.reports)
        process.kill()
    wait_until(lambda: not run.processes())


def test_what_outlives_a_killed_keeper_is_ended(run, tmp_path):
    agent = "report(pid=subprocess.Popen(['sleep', '600'], start_new_session=True).pid); time.sleep(600)"
    with run.started(*make_project(tmp_path), *script(tmp_path, agent)) as process:
        stray = psutil.Process(wait_until(run.reports)[0]["pid"])
        next(parent for parent in stray.parents() if parent.ppid() == process.pid).kill()
        wait_until(lambda: len(run.reports()) == 2)
        assert stray not in run.processes()


@pytest.mark.slow
def test_a_damaged_hub_is_rebuilt_in_a_copy(run, tmp_path):
    agent = "coral('notes', 'add', 'kept', 'Remember.'); submit(1); submit(2)"
    run.complete(*make_project(tmp_path), "-i", 2, *script(tmp_path, agent))
    copy = Run(shutil.copytree(run.folder, tmp_path / "copy"))
    cards = sorted((copy.folder / "hub/attempts").iterdir())
    cards[0].write_text("{")
    cards[1].unlink()
    for lost in ("hub/notes", "agents", "best"):
        shutil.rmtree(copy.folder / lost)
    assert copy.coral("resume", "--iterations", 0).returncode == 0
    assert sorted(json.loads(card.read_text())["score"] for card in cards) == [0, 1, 2]
    assert "Remember." in copy.json("notes", "-r", "kept")["body"]
    assert (copy.folder / "best/best_program.py").read_text() == (copy.workspace() / "program.py").read_text()


def test_a_changed_grader_and_a_newer_format_are_refused(run, tmp_path):
    program, evaluator = make_project(tmp_path)
    run.complete(program, evaluator, "-i", 0)
    evaluator.write_text("def evaluate(path): return {'combined_score': 1}")
    assert "has changed" in run.coral("resume", "--iterations", 1).stderr
    with sqlite3.connect(run.folder / "private/record.sqlite") as database:
        database.execute("PRAGMA user_version = 99")
    for name in ("log", "resume"):
        done = run.coral(name)
        assert (done.returncode, "format version 99" in done.stderr) == (2, True)


FULL_DISK = """
set -e
mount -t tmpfs -o size=5m tmpfs disk
openevolve run "$@" --plugin coral -o disk/out -i 60 >/dev/null 2>error || echo $? > status
coral status --run disk/out --json > full.json
mount -o remount,size=100m disk
coral resume --run disk/out > /dev/null
coral log --all --json --run disk/out > log.json
"""


@pytest.mark.slow
def test_a_full_disk_stops_the_run_cleanly(tmp_path):
    namespace = ["unshare", "--mount", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("a small disk needs a mount namespace")
    (tmp_path / "disk").mkdir()
    agent = script(tmp_path, "while 'error' not in submit(time.time()): pass")
    argv = [*namespace, "sh", "-c", FULL_DISK, "sh", *make_project(tmp_path), *agent]
    subprocess.run(list(map(str, argv)), cwd=tmp_path, env=clean_environment(), check=True)
    assert (tmp_path / "status").read_text() == "1\n"
    error = (tmp_path / "error").read_text()
    assert "disk is full" in error
    assert "Traceback" not in error
    assert 0 < json.loads((tmp_path / "full.json").read_text())["evaluations"] < 60
    attempts = json.loads((tmp_path / "log.json").read_text())
    assert sorted(attempt["seq"] for attempt in attempts if attempt["score"] is not None) == list(range(61))


@pytest.mark.slow
def test_a_project_moved_with_its_run_resumes_and_a_message_outlives_a_failed_start(tmp_path):
    run = Run(tmp_path / "project/out")
    run.complete(*make_project(tmp_path, config="coral: {}"), "-i", 0, cwd=tmp_path / "project")
    run.folder = (tmp_path / "project").rename(tmp_path / "renamed") / "out"
    agent = """
    report(prompt=PROMPT)
    if len(open("report.jsonl").readlines()) == 1:
        sys.exit(1)
    submit(3)
    """
    done = run.coral("resume", "--iterations", 1, "-i", "Mind the gap.", *script(tmp_path, agent))
    assert done.returncode == 0, done.stderr
    assert ["Mind the gap." in line["prompt"] for line in run.reports()] == [True, True]
    assert run.attempts()[1]["score"] == 3


@pytest.mark.slow
@pytest.mark.parametrize("keeps_length", [False, True])
def test_what_a_power_cut_empties_is_written_again(run, tmp_path, keeps_length):
    project = make_project(tmp_path, config="checkpoint_interval: 1")
    with run.seated(*project, "--set", "health.grace=0") as process:
        run.ask("agent-1", "notes", "add", "kept", "Remember.")
        run.submit(1)
        run.submit(2)
        (run.workspace() / "program.py").write_text("X = 3\n")
        run.ask("agent-1", "checkout", "#2")
        process.kill()
    git = ["git", "--git-dir", run.folder / "private/code.git"]
    refs = subprocess.check_output([*git, "show-ref"], text=True)
    assert "refs/discarded/" in refs
    for part in ("private/code.git/refs", "agents", "hub", "best", "checkpoints"):
        for path in (run.folder / part).rglob("*"):
            if path.is_file():
                path.write_bytes(bytes(path.stat().st_size if keeps_length else 0))
    (run.folder / "private/code.git/refs/attempts/1").unlink()

    assert run.coral("resume", "--iterations", 0).returncode == 0
    assert subprocess.check_output([*git, "show-ref"], text=True) == refs
    subprocess.run([*git, "fsck", "--strict"], check=True)
    assert (run.workspace() / "program.py").read_text() == "X = 2\n"
    assert "Remember." in run.json("notes", "-r", "kept")["body"]
    assert (
        json.loads((run.folder / "checkpoints/checkpoint_2/metadata.json").read_text())["last_iteration"] == 2
    )


@pytest.mark.slow
def test_a_damaged_or_missing_object_is_named_in_one_line(run, tmp_path):
    with run.seated(*make_project(tmp_path), "--set", "health.grace=0"):
        commit = run.submit(1)["id"]
    stored = run.folder / "private/code.git/objects" / commit[:2] / commit[2:]
    whole = stored.read_bytes()
    for content in (b"", whole[: len(whole) // 2], bytes(len(whole)), None):
        stored.unlink()
        if content is not None:
            stored.write_bytes(content)
        done = run.coral("diff", "seed", "best")
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
        assert commit in done.stderr
