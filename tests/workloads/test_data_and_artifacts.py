import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.folders import write
from support.runs import BIN, command, make_project, script

EXAMPLE = Path(__file__).parents[2] / "examples/classifier"
BENCH = """
import os, pathlib
print("loaded")
pathlib.Path(os.environ["CORAL_ARTIFACTS"], "curve.csv").write_text("step,loss\\n1,0.5")
print("score:", len(open("big/rows.txt").read()) + __import__("work").X)
"""
REPO = {"bench.py": BENCH, "work.py": "X = 0", ".gitignore": "big/\n", "big/rows.txt": "abc"}


def task_around(tmp_path, *flags, files=REPO):
    repo = write(tmp_path / "repo", files)
    done = command("coral", "init", tmp_path / "task", "--command", "python bench.py", *flags, cwd=repo)
    assert done.returncode == 0, done.stderr
    return tmp_path / "task"


@pytest.mark.slow
def test_a_seed_that_fails_on_an_ignored_file_gets_a_hint(run, tmp_path):
    task = task_around(tmp_path)
    for said in (run.complete("--task", task, expect=1).stderr, command("coral", "validate", task).stdout):
        assert "big/rows.txt is in" in said and "the setting `data`" in said


@pytest.mark.slow
def test_data_is_read_in_place_and_never_written_or_committed(run, tmp_path):
    task, outside = task_around(tmp_path, "--data", "big"), write(tmp_path / "else where", {"more.txt": "m"})
    agent = """
        report(read=open("big/rows.txt").read() + open("else where/more.txt").read())
        report(refused=sh("sh", "-c", "echo x > big/rows.txt").returncode != 0)
        report(tampered=submit("X = open('big/rows.txt', 'w').write('longer')")["status"])
        coral("checkout", "seed")
        os.remove("big"); os.mkdir("big"); open("big/rows.txt", "w").write("much longer")
        submit(1)
    """
    run.complete(
        "--task", task, "--set", f"data=[big, {outside}]", "-i", 2, *script(tmp_path, agent), cwd=tmp_path
    )
    assert run.reports() == [{"read": "abcm"}, {"refused": True}, {"tampered": "crashed"}]
    assert run.json("status")["best"] == 4 and (tmp_path / "repo/big/rows.txt").read_text() == "abc"
    assert sorted(os.listdir(run.folder / "best/workspace")) == [
        ".gitignore",
        "bench.py",
        "report.jsonl",
        "work.py",
    ]


@pytest.mark.parametrize(("data", "words"), [("nowhere", "does not exist"), (".", "holds the program")])
def test_data_that_cannot_be_is_refused(run, tmp_path, data, words):
    done = run.complete(*make_project(tmp_path), "--set", f"data={data}", expect=2, cwd=tmp_path / "project")
    assert words in done.stderr


@pytest.mark.slow
def test_what_a_benchmark_printed_and_left_is_kept_within_the_limit(run, tmp_path):
    secret = write(tmp_path, {"secret": "the answer"}) / "secret"
    leaves = f"""
        import os
        X = 1
        os.chdir(os.environ["CORAL_ARTIFACTS"])
        open("huge.bin", "wb").write(bytes(2 << 20)); open("model.bin", "wb").write(bytes(5))
        os.symlink({str(secret)!r}, "link"); os.mkfifo("pipe")
    """
    with run.seated("--task", task_around(tmp_path, "--data", "big"), "--set", "limits.artifacts_mb=1"):
        write(run.workspace(), {"work.py": leaves, ".coral/tools/plot.py": "print('plot')"})
        run.ask("agent-1", "eval", "-m", "leave things")
        seen = {
            each["name"]: each["text"] for each in run.ask("agent-1", "show", 1, "--artifacts")["artifacts"]
        }
    assert list(seen) == ["curve.csv", "model.bin", "printed.txt", "tools/plot.py"]
    assert seen["printed.txt"].startswith("loaded\nscore: 4") and "files: huge.bin" in seen["printed.txt"]
    assert "| 1,0.5" in run.coral("show", "best", "--artifacts").stdout
    run.coral("show", "1", "--artifacts", "--file", "model.bin", "--save", tmp_path / "saved")
    assert (
        (tmp_path / "saved").read_bytes()
        == (run.folder / "best/artifacts/model.bin").read_bytes()
        == bytes(5)
    )
    assert "plot" not in run.coral("diff").stdout


@pytest.mark.slow
def test_the_example_trains_on_its_data_and_keeps_the_test_split_from_agents(run, tmp_path):
    task = shutil.copytree(EXAMPLE, tmp_path / "task")
    subprocess.run([sys.executable, task / "make_data.py"], check=True)
    agent = f"""
        report(reads_test=sh("cat", "{task}/eval/test.npz").returncode == 0, tested=coral("test")["feedback"])
        submit(PROGRAM.read_text().replace("0.02", "0.5"))
        report(kept=coral("show", "1", "--artifacts")["artifacts"])
    """
    run.complete("--task", task, "-i", 1, *script(tmp_path, agent))
    first, second = run.reports()
    assert (
        not first["reads_test"] and "| epoch 1: training accuracy" in first["tested"] and second["kept"] == []
    )
    assert run.json("status")["best"] > max(0.5, run.attempts()[0]["score"])
    assert sorted(os.listdir(run.folder / "best/artifacts")) == ["printed.txt", "weights.npy"]
    assert (
        sum(path.lstat().st_size for path in run.folder.rglob("*"))
        < 5e6
        < (task / "data/train.npz").stat().st_size
    )


@pytest.mark.slow
def test_commands_run_in_the_users_own_environment(run, tmp_path):
    own = write(tmp_path / "venv/bin", {"python": "#!/bin/sh\necho score: 42\n"})
    (own / "python").chmod(0o755)
    run.env["PATH"] = f"{own}:{BIN}:{os.defpath}"
    agent = script(tmp_path, "report(said=sh('python').stdout); submit(1)")
    run.complete("--task", task_around(tmp_path), "-i", 1, *agent)
    assert (run.attempts()[0]["score"], run.reports()) == (42, [{"said": "score: 42\n"}])


def test_a_seat_that_is_joined_can_import_what_a_launched_agent_can(run):
    with run.seated("--task", "txn_scheduling", "--set", "grader.timeout=0.01"):
        seat = run.json("join")
        shell = f"cd {seat['workspace']} && . .coral/env && python -c 'import workloads'"
        assert command("sh", "-c", shell).returncode == 0 and "PYTHONPATH" in seat["env"]


def test_with_real_workloads_an_agents_shell_has_those(run, tmp_path):
    real = json.dumps({"txn0": "r-1 w-1", "txn1": "w-1"})
    data = write(tmp_path, {"workloads.py": "".join(f"WORKLOAD_{n} = {real!r}\n" for n in (1, 2, 3))})
    agent = "import workloads; report(has=workloads.WORKLOAD_2, told=open('CORAL.md').read()); submit(1)"
    arguments = ["--task", "txn_scheduling", "--set", f"grader.args.data={data}/workloads.py", "-i", 1]
    run.complete(*arguments, *script(tmp_path, agent))
    assert run.reports()[0]["has"] == real and "real ones" in run.reports()[0]["told"]


def test_with_real_instances_the_public_ones_are_like_them(tmp_path):
    dominoes = "".join(["7\n", *["2\n0 0\n1 0\n"] * 7])
    data = write(tmp_path / "data", {"1.in": dominoes})
    solver = write(
        tmp_path, {"solution.py": "n = int(input()); print(2, n)\nfor y in range(n): print(0, y, 0, 0)"}
    )
    arguments = ["polyominoes", solver / "solution.py", "--set", f"grader.args.data={data}"]
    tested = command("coral", "grade", *arguments, "--test").stdout
    assert "These instances have 7 pieces. Their shares by number of cells: 2: 100%." in tested
