"""A run can always be stopped, whatever has become of its folder, its disk or its terminal."""

import errno
import fcntl
import io
import json
import os
import shutil
import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest

from coral_plugin.cli.last_resort import plainly
from coral_plugin.cli.outlet import Outlet
from coral_plugin.supervisor.faults import describe_fault
from support.machines import SmallDisk
from support.runs import PATIENCE, Run, clean_environment, make_project, script, wait_until

CLIMB = "while 'error' not in submit(time.time()): pass"


def in_shell(line, run, *arguments, **options):
    """`line` runs the run as "$@"."""
    argv = ["bash", "-c", line, "bash", *map(str, run.argv(*arguments))]
    env = clean_environment(**run.env)
    options = options or {"capture_output": True}
    return subprocess.run(argv, env=env, text=True, timeout=PATIENCE, **options)


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["moved", "removed", "swapped for a copy"])
def test_a_run_whose_folder_has_gone_ends_by_itself(run, tmp_path, fate):
    moved = Run(tmp_path / "moved")
    agent = script(
        tmp_path, "coral('notes', 'add', 'kept', 'Remember.'); submit(1); report(); time.sleep(600)"
    )
    with run.started(*make_project(tmp_path), *agent) as process:
        wait_until(run.reports)
        run.folder.rename(moved.folder)
        if fate == "removed":
            shutil.rmtree(moved.folder)
        elif fate != "moved":
            shutil.copytree(moved.folder, run.folder, symlinks=True)
        assert process.wait(PATIENCE) == 1
    assert "was moved or removed" in run.output.read_text()
    assert "Traceback" not in run.output.read_text()
    assert not run.processes()
    if fate == "moved":
        assert not run.folder.exists()
        assert moved.coral("resume", "--iterations", 1, *script(tmp_path, CLIMB)).returncode == 0
        assert len(moved.attempts()) == 3
        assert "Remember." in moved.json("notes", "-r", "kept")["body"]


@pytest.mark.slow
def test_a_result_that_comes_just_after_a_move_leaves_nothing_at_the_old_place(run, tmp_path):
    waiting = tmp_path / "waiting"
    program = (
        f"import os\nopen({str(waiting)!r}, 'w')\nwhile os.path.exists({str(waiting)!r}): pass\nprint(X := 5)"
    )
    with run.started(*make_project(tmp_path), *script(tmp_path, f"submit({program!r})")) as process:
        wait_until(waiting.exists)
        run.folder.rename(tmp_path / "moved")
        waiting.unlink()
        assert process.wait(PATIENCE) == 1
    assert not run.folder.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("redirection", "status", "words"),
    [
        (">&-", 1, "it is closed"),
        (">/dev/full", 1, "No space left"),
        (">/dev/full 2>&1", 1, ""),
        ("<&- 2>&- >/dev/null", 0, ""),
        ("> >(true)", 0, ""),
    ],
)
def test_a_run_is_whole_whatever_becomes_of_its_output(run, tmp_path, redirection, status, words):
    done = in_shell(f'"$@" {redirection}', run, *make_project(tmp_path), "-i", 2, *script(tmp_path, CLIMB))
    assert (done.returncode, len(done.stderr.splitlines())) == (status, bool(words)), done.stderr
    assert words in done.stderr
    assert [run.json("status")[key] for key in ("state", "evaluations")] == ["finished", 2]

    argv = ["bash", "-c", f'coral log --run "$0" {redirection}', run.folder]
    done = subprocess.run(argv, env=clean_environment(), capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, bool(words)), done.stderr


@pytest.mark.slow
def test_a_reader_that_has_stalled_holds_up_neither_the_run_nor_its_end(run, tmp_path):
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    project = make_project(tmp_path)
    done = in_shell('"$@"', run, *project, "-i", 3, *script(tmp_path, CLIMB), stdout=writing, stderr=writing)
    os.close(reading), os.close(writing)
    assert (done.returncode, run.json("status")["evaluations"]) == (0, 3)


@pytest.mark.slow
@pytest.mark.own_mounts
def test_a_resume_on_a_disk_that_is_full_or_read_only_says_so_in_one_line(tmp_path):
    disk = SmallDisk(tmp_path / "disk", 6)
    run = Run(disk.path / "out")
    run.complete(*make_project(tmp_path), "-i", 1, *script(tmp_path, CLIMB))
    for room in (0, 20_000, 100_000):
        disk.make_room()
        disk.fill(leaving=room)
        done = run.coral("resume", "--iterations", 1)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
        assert "the disk is full" in done.stderr
    disk.make_room()
    subprocess.run(["mount", "-o", "remount,bind,ro", disk.path], check=True)
    done = run.coral("resume", "--iterations", 1)
    assert (done.returncode != 0, len(done.stderr.splitlines())) == (True, 1), done.stderr
    subprocess.run(["mount", "-o", "remount,bind,rw", disk.path], check=True)
    assert run.coral("resume", "--iterations", 1).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("limits", ["-f 100000", "-Sf 500", "-Sn 32"])
def test_a_run_keeps_within_hard_limits_and_raises_soft_ones(run, tmp_path, limits):
    # Root could raise a hard limit, as nobody else can.
    drop = "" if os.geteuid() else "setpriv --bounding-set=-sys_resource"
    agents = script(tmp_path, CLIMB, agents=6)
    done = in_shell(f'ulimit {limits}; {drop} "$@"', run, *make_project(tmp_path), "-i", 8, *agents)
    assert done.returncode == 0, done.stdout + done.stderr
    assert None not in [attempt["score"] for attempt in run.attempts()]
    assert [agent["error"] for agent in run.json("status")["agents"]] == [""] * 6


@pytest.mark.slow
@pytest.mark.parametrize(("limits", "named"), [("-n 256", "ulimit -Hn"), ("-f 500", "ulimit -Hf")])
def test_a_hard_limit_that_is_too_low_is_refused_before_the_start(run, tmp_path, limits, named):
    done = in_shell(f'ulimit {limits}; "$@"', run, *make_project(tmp_path), "--agents", 64)
    assert (done.returncode, named in done.stderr, run.folder.exists()) == (2, True, False)


def test_output_is_written_when_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    outlet = Outlet(stream := io.StringIO())
    outlet.write("one "), outlet.write("two")
    assert (stream.getvalue(), outlet.is_stalled) == ("one two", False)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (RuntimeError("can't start new thread"), "ulimit -u"),
        (OSError(errno.EAGAIN, "fork"), "ulimit -u"),
        (MemoryError(), "no memory"),
        (OSError(errno.EROFS, "write"), "read-only"),
        (OSError(errno.EACCES, "open", "/run/folder"), "/run/folder is denied"),
    ],
)
def test_a_fault_of_the_machine_is_told_with_its_mend(error, words):
    assert words in describe_fault(error)
    assert describe_fault(error).endswith("then `coral resume`")


def test_a_command_that_can_start_no_thread_says_so_and_a_bug_keeps_its_traceback(capfd):
    assert plainly("coral", Mock(side_effect=RuntimeError("can't start new thread"))) == 1
    assert "ulimit -u" in capfd.readouterr().err
    with pytest.raises(RuntimeError):
        plainly("coral", Mock(side_effect=RuntimeError("a bug")))


GUEST = """
import json, os, resource, signal, sys, threading, time
from coral_plugin.cli.host import main

def state():
    handlers = [repr(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
    return [handlers, resource.getrlimit(resource.RLIMIT_NOFILE), dict(os.environ)]

signal.signal(signal.SIGTERM, lambda *_: None)
resource.setrlimit(resource.RLIMIT_NOFILE, (300, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
before, statuses = state(), []

def run(name):
    statuses.append(main([*sys.argv[2:], "--output", f"{sys.argv[1]}/{name}"]))

run("first")
thread = threading.Thread(target=run, args=("second",))
thread.start(), thread.join()
print(json.dumps([statuses, before, state()]))
"""


@pytest.mark.slow
def test_runs_inside_another_program_leave_it_as_they_found_it(tmp_path):
    options = ["run", *make_project(tmp_path), "--plugin", "coral", "-i", 3, *script(tmp_path, CLIMB)]
    argv = [sys.executable, "-c", GUEST, *map(str, [tmp_path, *options])]
    done = subprocess.run(argv, env=clean_environment(), capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    statuses, before, after = json.loads(done.stdout.splitlines()[-1])
    assert (statuses, after) == ([0, 0], before), done.stderr
