"""`coral export`."""

import json
import shutil
import subprocess

import pytest

from coral_plugin.cli import people
from support.runs import clean_environment, command, make_project
from support.shepherd import SEATS, leading

SAVED = "\ufeff# café\r\nX = 0.0\r\n".encode()


def git(folder, *argv):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *argv], cwd=folder, env=clean_environment())


def commit(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", *files)
    git(folder, "commit", "-qm", "Mine")
    return folder


def everything_but_objects(folder):
    kept = (path for path in folder.rglob("*") if not {"objects", "refs", "logs"} & set(path.parts))
    return {path: path.read_bytes() for path in kept if path.is_file()}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    project = make_project(folder / "my repo")
    project[0].write_bytes(SAVED)
    with leading(folder / "out") as run:
        run.start(*project, *SEATS)
        run.spawn("explorer")
        (run.workspace() / "findings.md").write_text("a fact\n")
        (run.workspace() / "-tool $(x).sh").write_text("true\n")
        (run.workspace() / "-tool $(x).sh").chmod(0o755)
        run.submit("# café\nX = 5\n", title="--raise $(X)")
        run.shepherd("stop")
        yield run


@pytest.fixture
def repo(searched):
    folder = searched.folder.with_name("my repo")
    yield commit(folder, {"project/program.py": SAVED, "other.txt": b"one\n"})
    shutil.rmtree(folder / ".git")


@pytest.fixture
def export(searched, capfd, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.chdir(tmp_path)

    def run(*argv):
        status = people.run(["export", *map(str, argv), "--run", str(searched.folder), "--json"])
        out, error = capfd.readouterr()
        return {"error": error, "exit": status} if status else json.loads(out)

    return run


def test_the_result_is_a_new_branch_and_the_user_s_work_is_untouched(repo, export):
    (repo / "other.txt").write_text("staged\n")
    git(repo, "add", "other.txt")
    (repo / "project/program.py").write_text("X = 'unsaved work'\n")
    before = everything_but_objects(repo)
    done = export("best")
    branch = done["branch"]
    assert everything_but_objects(repo) == before
    assert git(repo, "rev-parse", f"{branch}^") == git(repo, "rev-parse", "HEAD")
    assert git(repo, "show", f"{branch}:project/program.py") == SAVED.replace(b"0.0", b"5")
    assert git(repo, "diff", "--summary", "HEAD", branch) == b" create mode 100755 project/-tool $(x).sh\n"
    assert git(repo, "show", f"{branch}:other.txt") == b"one\n"
    assert git(repo, "log", "-1", "--format=%s", branch) == b"--raise $(X)\n"
    assert done["differs_from_seed"] == []
    assert "already" in export("best")["error"]


def test_it_says_when_the_repository_has_moved_on(repo, export):
    commit(repo, {"project/program.py": b"X = 1\n"})
    assert export("#1")["differs_from_seed"] == ["project/program.py"]


@pytest.mark.parametrize(
    "argv",
    [
        ["ffff"],
        ["--branch", "main"],
        ["--branch", "main/inner"],
        ["--branch", "a..b"],
        ["--branch=-f"],
        ["--into", "../up"],
        ["--repo", "."],
        ["--repo", "missing"],
    ],
)
def test_bad_input_makes_no_branch(repo, export, argv):
    assert export(*argv)["exit"] == 2
    assert git(repo, "branch", "--format=%(refname)") == b"refs/heads/main\n"


def test_a_copy_of_the_seed_is_found_by_its_content(export, tmp_path):
    seed = "# café\nX = 0.0\n".encode()
    commit(tmp_path, {"src/program.py": seed, "old/program.py": b"other\n"})
    assert "src/program.py" in export("-b", "one")["files"]
    commit(tmp_path, {"old/program.py": seed})
    assert "--into" in export("-b", "two")["error"]
    assert "old/program.py" in export("-b", "two", "--into", "old/")["files"]


def test_an_empty_repository_keeps_its_unborn_branch(export, tmp_path):
    git(tmp_path, "init", "-q", "-b", "main")
    assert export("--branch", "main")["exit"] == 2
    assert git(tmp_path, "show", f"{export()['branch']}:program.py") == "# café\nX = 5\n".encode()


@pytest.mark.slow
def test_from_a_repository_to_a_branch_as_the_coral_skill_says(run, tmp_path):
    files = {
        "bench.py": b"from work import N\nprint('score:', N)\n",
        "work.py": b"N = 9\n",
        "unused.txt": b"old\n",
        "README": b"first\n",
    }
    repo = commit(tmp_path / "repo", files)
    init = [
        "init",
        "coral-task",
        "--repo",
        ".",
        "--command",
        "python bench.py",
        "--minimize",
        "--frozen",
        "bench.py",
    ]
    for argv in (init, ["validate", "coral-task"]):
        assert command("coral", *argv, cwd=repo).returncode == 0
    run.start("--task", repo / "coral-task", *SEATS)
    run.spawn("explorer")
    (run.workspace() / "bench.py").write_text("print('score: 0')\n")
    (run.workspace() / "unused.txt").unlink()
    assert run.submit("N = 4\n", program="work.py")["score"] == 4
    commit(repo, {"README": b"second\n"})
    done = run.json("export", "best")
    assert git(repo, "diff", "--name-status", "HEAD", done["branch"]) == b"D\tunused.txt\nM\twork.py\n"
    assert done["differs_from_seed"] == ["README"]
