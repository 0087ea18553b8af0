"""What a run, a comparison and `coral init` leave in a repository is seen by neither git nor pytest."""

import tarfile
from pathlib import Path

import pytest
import yaml

from coral_plugin.cli import user_commands
from coral_plugin.store.layout import RunFolder
from coral_plugin.store.out_of_sight import hide_run
from support.repositories import git, git_status, make_repository, passing_tests
from support.runs import Run, command

TEST = "from conftest import LEAST\nfrom work import X\n\ndef test_x():\n    assert X >= LEAST\n"
FILES = {"work.py": "X = 1.0\n", "tests/conftest.py": "LEAST = 0\n", "tests/test_work.py": TEST}
THEIR_TESTS = ["tests/test_work.py::test_x"]
BENCH = "from work import X\nprint('score:', X)\n"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path / "repo", FILES))
    return tmp_path / "repo"


def init(*options):
    # With a setup, `init` does not grade.
    return user_commands.run(["init", "--command", "python bench.py", "--setup", "true", *options])


@pytest.mark.slow
def test_a_run_and_its_task_leave_no_trace(repo):
    (repo / "bench.py").write_text(BENCH)
    made = command("coral", "init", "--command", "python bench.py", "--hide-from-git", "bench.py", cwd=repo)
    assert "Git ignores the task" in made.stdout and "Git ignores bench.py" in made.stdout
    run = Run(repo / "runs/first")
    run.complete("--task", "coral-task", "--runtime", "tuner", "-i", 1, cwd=repo)
    assert (run.workspace() / "tests/test_work.py").exists() and (run.workspace() / "bench.py").exists()
    assert git_status(repo) == []
    assert passing_tests(repo) == THEIR_TESTS


@pytest.mark.slow
def test_a_comparison_leaves_no_trace_and_hides_nothing_of_the_user_s(repo):
    (repo / "bench.py").write_text(BENCH)
    command("coral", "init", "--command", "python bench.py", "--hide-from-git", "bench.py", cwd=repo)
    (repo / "duel").mkdir()
    (repo / "duel/.mine").touch()
    arms = ("--strategies", "coral,shepherd", "--seeds", 1, "--runtime", "tuner", "-i", 1)
    done = command("coral", "compare", "--task", "coral-task", *arms, "--output", "duel", cwd=repo)
    assert (repo / "duel/comparison.json").exists(), done.stdout + done.stderr
    assert git_status(repo) == ["?? duel/.mine"]
    assert passing_tests(repo) == THEIR_TESTS


def test_a_folder_that_holds_the_user_s_files_keeps_them_in_sight(repo):
    theirs = {".gitignore": "*.log\n", "test_mine.py": "def test_mine(): pass\n", "bin/activate.txt": "mine"}
    ours = ["private/x/test_a.py", "agents/a/test_b.py", "hub/skills/test_c.py", "best/workspace/test_d.py"]
    for name, text in (theirs | dict.fromkeys([*ours, "checkpoints/1/a.py"], "1 / 0")).items():
        (repo / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / "out" / name).write_text(text)
    for _ in range(2):
        hide_run(RunFolder(repo / "out"))
    assert git_status(repo) == [f"?? out/{name}" for name in sorted(theirs)]
    assert {name: (repo / "out" / name).read_text() for name in theirs} == theirs
    assert passing_tests(repo) == ["out/test_mine.py::test_mine", *THEIR_TESTS]


@pytest.mark.slow
def test_a_released_run_is_hidden_once_it_is_resumed(repo):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.gz") as archive:
        archive.extractall(repo, filter="tar")
    run = Run(repo / "run")
    (run.workspace() / "test_scratch.py").write_text("1 / 0")
    assert git_status(repo)
    with run.resumed():
        pass
    assert git_status(repo) == [f"?? {run.output.name}"]
    assert passing_tests(repo) == THEIR_TESTS


@pytest.mark.parametrize("name", ["bench.py", "my [new] bench*.py"])
def test_a_hidden_benchmark_does_not_stop_the_merge_that_brings_it(repo, name):
    (repo / name).write_text(BENCH)
    git(repo, "switch", "-qc", "exported")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Add a benchmark")
    git(repo, "switch", "-q", "main")
    for path in (name, f"tests/{name}"):
        (repo / path).write_text(BENCH)
    assert init("--hide-from-git", name) == 0
    git(repo, "merge", "-q", "exported")
    assert git(repo, "ls-files", "-z", "--others", "--exclude-standard") == f"tests/{name}\0"


@pytest.mark.parametrize("given", ["tests", "absent.py", "../outside.py"])
def test_only_a_file_of_the_repository_can_be_hidden(repo, given, capfd):
    (repo.parent / "outside.py").touch()
    assert init("--hide-from-git", given) == 2
    assert "--hide-from-git" in capfd.readouterr().err and not (repo / "coral-task").exists()


def test_a_new_benchmark_is_frozen_whatever_its_name_and_a_one_file_package_is_the_program(repo):
    for name in ("speed.py", "lib/__init__.py"):
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_text(BENCH)
    assert init("--hide-from-git", "speed.py", "--frozen", "tests", "--editable", "lib") == 0
    written = yaml.safe_load((repo / "coral-task/task.yaml").read_text())
    assert (written["grader"]["frozen"], written["task"]["program"]) == (
        ["tests", "speed.py"],
        "lib/__init__.py",
    )


def test_a_javascript_repository_is_told_to_keep_runs_outside(repo, capfd):
    (repo / "package.json").write_text("{}")
    assert init() == 0
    assert "--task coral-task --output ../repo-runs/first" in capfd.readouterr().out
