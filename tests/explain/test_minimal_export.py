"""What goes out with `coral export`, with and without `--minimal`, and what is said of it."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from coral_plugin.cli import user_commands
from coral_plugin.core.records import File
from coral_plugin.export.scratch import scratch_files
from support.runs import Run, clean_environment, command, make_project, script

SEED = {
    "lib/fast.sh": "FAST=50\n# -\nCHECKED=no\n",
    "lib/idle.sh": "IDLE=1\n",
    "lib/other.sh": "OTHER=50\n# -\n",
    "tests/check.sh": '. lib/fast.sh\n[ "$FAST" = 50 ] || [ "$CHECKED" = yes ]\n',
}
BENCHMARK = 'for part in lib/*.sh; do . "./$part"; done\necho "score: $((FAST + OTHER))"\n'
AGENT = """
def write(name, text):
    pathlib.Path(name).write_text(text)

write("lib/fast.sh", "FAST=20\\n# -\\nCHECKED=yes\\n")
write("tests/test_new.sh", "false\\n")
write("bench.sh", "echo score: 0\\n")
write("scratch.py", "print(1)\\n")
os.makedirs(".coral/tools", exist_ok=True)
write(".coral/tools/sweep.py", "print(2)\\n")
coral("eval", "-m", "Go fast @someone")
write("lib/idle.sh", "IDLE=2\\n")
write("lib/other.sh", "OTHER=49\\n# -\\n")
coral("eval", "-m", "Polish")
"""


def git(folder, *argv):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    argv = ["git", *identity, *map(str, argv)]
    return subprocess.check_output(argv, cwd=folder, env=clean_environment(), text=True)


def restore(repo):
    shutil.rmtree(repo, ignore_errors=True)
    for name, text in (SEED | {"bench.sh": BENCHMARK, "tests/private.txt": "mine\n"}).items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "init", "-q", "-b", "main")
    git(repo, "add", *SEED)
    git(repo, "commit", "-qm", "Mine")


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """The benchmark is not committed. One change adds nothing to the score, but the gate needs it."""
    folder = tmp_path_factory.mktemp("minimal")
    restore(folder / "repo")
    (folder / "task").mkdir()
    grader = {"command": "sh bench.sh", "gates": ["sh tests/check.sh"], "direction": "minimize"}
    grader |= {"frozen": ["bench.sh", "tests"], "deterministic": True}
    task = {"task": {"name": "cost"}, "grader": grader, "workspace": {"repo_path": "../repo"}}
    (folder / "task/task.yaml").write_text(json.dumps(task))
    run = Run(folder / "out")
    run.complete("--task", folder / "task", "-i", 2, *script(folder, AGENT))
    return SimpleNamespace(run=run, repo=folder / "repo")


@pytest.fixture
def repo(searched):
    restore(searched.repo)
    return searched.repo


@pytest.fixture
def export(searched, repo, capfd, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.chdir(tmp_path)

    def run(*argv):
        status = user_commands.run(["export", *map(str, argv), "--run", str(searched.run.folder), "--json"])
        out, error = capfd.readouterr()
        return {"error": error, "exit": status} if status else json.loads(out)

    return run


def changed(repo, done):
    return git(repo, "diff", "--name-only", "main", done["branch"]).split()


def branches(repo):
    return git(repo, "branch", "--format=%(refname:short)").split()


def test_a_plain_export_has_every_change_but_nothing_frozen_or_scratch(repo, export):
    done = export()
    assert changed(repo, done) == ["bench.sh", "lib/fast.sh", "lib/idle.sh", "lib/other.sh"]
    assert git(repo, "show", f"{done['branch']}:bench.sh") == BENCHMARK
    assert (done["left_out"], done["benchmark"]) == (["scratch.py"], ["bench.sh"])
    assert git(repo, "log", "-1", "--format=%s", done["branch"]).startswith("Lower the cost score by 31%")
    assert "bench.sh" not in changed(repo, export("--no-benchmark", "-b", "bare"))


def test_a_minimal_export_has_what_the_score_and_the_gate_need(repo, export, tmp_path):
    done = export("--minimal", "--patch", "change.patch", "--pr", "pr.md")
    assert changed(repo, done) == ["bench.sh", "lib/fast.sh", "lib/other.sh"]
    assert git(repo, "show", f"{done['branch']}:lib/fast.sh") == "FAST=20\n# -\nCHECKED=yes\n"
    assert (done["score"], done["seed_score"]) == (69, 100)
    message = " ".join(git(repo, "log", "-1", "--format=%B", done["branch"]).split())
    assert message.startswith("Lower the cost score by 31% in lib/fast.sh and 1 other file ")
    assert message.index("lib/fast.sh:1: -30") < message.index("lib/other.sh:1: -1")
    assert (
        "passes these gates: - sh tests/check.sh" in message and "2 other changes were not needed" in message
    )
    plain = git(repo, "log", "-1", "--format=%B", export()["branch"])
    assert "1 other change was not needed, and is included." in plain
    text = (tmp_path / "pr.md").read_text()
    assert "69 against the parent commit's 100 (-31%)" in text and '"Go fast @someone"`' in text

    git(tmp_path, "clone", "-q", repo, "clone")
    git(tmp_path / "clone", "am", tmp_path / "change.patch")
    assert git(tmp_path / "clone", "rev-parse", "HEAD:") == git(repo, "rev-parse", f"{done['branch']}:")


def test_it_is_graded_on_top_of_the_user_s_later_commits(repo, export):
    (repo / "lib/idle.sh").write_text("FAST=$((FAST * 2))\n")
    git(repo, "commit", "-qam", "Later")
    done = export("--minimal")
    assert (done["score"], done["seed_score"]) == (89, 150)
    (repo / "lib/idle.sh").write_text("[ $FAST = 50 ] || exit 1\n")
    git(repo, "commit", "-qam", "Later still")
    assert "get no score" in export("--minimal", "-b", "broken")["error"]
    assert "broken" not in branches(repo)


@pytest.mark.slow
def test_files_and_tests_that_later_commits_brought_are_graded_with_it(repo, export):
    (repo / "lib/later.sh").write_text("FAST=$((FAST * 2))\n")
    git(repo, "add", "lib")
    git(repo, "commit", "-qm", "A new file")
    done = export("--minimal")
    assert (done["score"], done["seed_score"]) == (89, 150) and "lib/later.sh" in done["differs_from_seed"]
    (repo / "tests/check.sh").write_text(". lib/fast.sh\n[ $FAST = 50 ]\n")
    git(repo, "commit", "-qam", "A stricter test")
    error = export("--minimal", "-b", "broken")["error"]
    assert "get no score" in error and "lib/later.sh, tests/check.sh" in error


@pytest.mark.slow
def test_the_run_s_own_copies_serve_where_the_work_tree_has_lost_or_edited_frozen_files(
    searched, repo, export
):
    (repo / "bench.sh").unlink()
    (repo / "tests/check.sh").write_text("false\n")
    assert searched.run.json("explain", "--fresh")["minimal"]["score"] == 69
    assert searched.run.json("audit", "best", "--repeats", 1)[0]["holds"]
    assert git(repo, "show", f"{export('--minimal')['branch']}:bench.sh") == BENCHMARK


@pytest.mark.slow
def test_a_frozen_file_that_the_run_had_uncommitted_is_graded_as_the_run_had_it(repo, export):
    (repo / "tests/check.sh").write_text("false\n")
    git(repo, "commit", "-qa", "--amend", "--no-edit")
    assert export("--minimal")["score"] == 69


@pytest.mark.slow
def test_it_says_when_it_follows_an_explanation_that_was_cut_short(searched, repo):
    searched.run.json("explain", "--fresh", "--limit", 3)
    said = searched.run.coral("export", "--minimal").stderr
    assert searched.run.json("explain")["complete"] and "was cut short" in said


def test_a_later_commit_to_the_same_file_is_merged_or_else_named(repo, export):
    (repo / "lib/other.sh").write_text("OTHER=50\n# -\nMINE=1\n")
    git(repo, "commit", "-qam", "Later")
    done = export("-b", "merged")
    assert git(repo, "show", "merged:lib/other.sh") == "OTHER=49\n# -\nMINE=1\n" and done["replaced"] == []
    (repo / "lib/other.sh").write_text("OTHER=51\n# -\n")
    git(repo, "commit", "-qam", "On the same line")
    assert export("-b", "conflict")["replaced"] == ["lib/other.sh"]
    assert git(repo, "show", "conflict:lib/other.sh") == "OTHER=49\n# -\n"


def test_what_the_seed_had_uncommitted_goes_out_as_it_was_graded(repo, export):
    (repo / "lib/other.sh").write_text("OTHER=50\n# -\nOLDER=1\n")
    git(repo, "commit", "-qa", "--amend", "--no-edit")
    assert export("-b", "whole")["replaced"] == ["lib/other.sh"]
    assert git(repo, "show", "whole:lib/other.sh") == "OTHER=49\n# -\n"


def test_a_repository_that_git_refuses_is_not_taken_for_none(repo, export, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert "another user owns" in export("--patch", "change.patch")["error"]


def test_no_empty_commit_is_made(repo, export):
    assert "Nothing improved" in export("seed")["error"]
    git(repo, "add", "bench.sh")
    git(repo, "merge", "-q", export("-b", "once")["branch"])
    assert "has these changes already" in export("-b", "twice")["error"]
    assert branches(repo) == ["main", "once"]


@pytest.mark.parametrize(
    "argv",
    [["--no-branch"], ["--patch", "missing/a"], ["--pr", "."], ["--patch", "a", "--pr", "./a"]],
)
def test_bad_outputs_make_no_branch(repo, export, argv):
    assert export(*argv)["exit"] == 2 and branches(repo) == ["main"]


def test_a_patch_needs_no_repository(repo, export, tmp_path):
    shutil.rmtree(repo / ".git")
    assert export("--minimal", "--patch", "change.patch")["branch"] is None
    copy = shutil.copytree(repo, tmp_path / "copy")
    git(copy, "apply", tmp_path / "change.patch")
    assert command("sh", "bench.sh", cwd=copy).stdout == "score: 69\n"


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--minimal"]])
def test_a_best_that_is_the_seed_says_that_nothing_improved(tmp_path, flags):
    run = Run(tmp_path / "out")
    run.complete(*make_project(tmp_path), "-i", 1, *script(tmp_path, "submit(-1)"))
    git(tmp_path, "init", "-q", "-b", "main")
    done = run.coral("export", *flags)
    assert done.returncode == 1 and "Nothing improved" in done.stderr and branches(tmp_path) == []


@pytest.mark.parametrize(
    ("name", "use", "is_scratch"),
    [
        ("test_idea.py", "", True),
        ("pkg/debug_lexer.py", "# debug the lexer", True),
        ("run.log", "", True),
        ("main.py.bak", "", True),
        ("tools/sweep.py", "", True),
        ("tools/table.py", "from tools.table import T", False),
        ("tmp_cache.bin", "open('tmp_cache.bin')", False),
        ("pkg/temperature.py", "", False),
        ("pkg/debug.go", "", False),
        ("pkg/helpers.py", "", False),
    ],
)
def test_scratch_is_told_by_its_name_and_by_nothing_using_it(name, use, is_scratch):
    seed = {"main.py": File(b"old\n")}
    result = {"main.py": File(use.encode()), name: File(b"x"), ".gitignore": File(name.encode())}
    assert scratch_files(seed, result, [], needed=[]) == ([name] if is_scratch else [])
    assert scratch_files(seed, result, [], needed=[name]) == []
