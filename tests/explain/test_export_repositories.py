"""`coral export` into repositories that are not plain: nothing is lost, and nothing private goes out."""

import json
import os
import shutil

import pytest

from coral_plugin.cli import user_commands
from coral_plugin.tasks.git_status import hide_until_merged
from support.runs import Run, command, script

pytestmark = pytest.mark.slow

IDENTITY = {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
}
SETUP = r"""
git init -q -b main
printf '*.key\nbuild/\n' > .gitignore
echo '*.crlf text eol=crlf' > .gitattributes
mkdir part && cd part
echo '. ./a.sh; echo "score: $A"' > bench.sh
echo A=1 > a.sh
ln -s a.sh link.sh
printf '1\r\n2\r\n3\r\n4\r\n' | tee edited.crlf same.crlf > kept.dos
git init -q vendor
(cd vendor && echo V=1 > v.sh && echo true > check.sh && git add . && git commit -qm Theirs)
git add .. 2> /dev/null && git commit -qm Mine
echo '*.dos text=auto' >> ../.gitattributes && git commit -qam Attributes
echo secret | tee edited.key > named.key
echo mine > diary
"""
AGENT = """
def step(title, edit):
    sh("sh", "-c", edit)
    coral("eval", "-m", title)

step("Fix #3 with @njit [skip ci]", "echo A=2 > a.sh")
step("lines", "sed -i s/1/one/ edited.crlf kept.dos; mkdir build; echo x | tee -a new diary edited.key build/made")
step("vendor", "echo A=3 > a.sh; echo V=2 > vendor/v.sh")
step("odd", "echo V=1 > vendor/v.sh; mkdir 'git~1'; echo x > 'git~1/x'")
"""


def shell(folder, lines):
    done = command("sh", "-ec", lines, cwd=folder, env=IDENTITY)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """The seed is a folder of the repository."""
    folder = tmp_path_factory.mktemp("repositories")
    (folder / "repo").mkdir()
    shell(folder / "repo", SETUP)
    (folder / "task").mkdir()
    grader = {"command": "sh bench.sh", "gates": ["test -f named.key", "sh vendor/check.sh"]}
    task = {"task": {"name": "sum"}, "grader": grader, "workspace": {"repo_path": "../repo/part"}}
    (folder / "task/task.yaml").write_text(json.dumps(task))
    Run(folder / "out").complete("--task", folder / "task", "-i", 4, *script(folder, AGENT))
    return folder


@pytest.fixture
def repo(searched, tmp_path):
    return shutil.copytree(searched / "repo", tmp_path / "repo", symlinks=True)


@pytest.fixture
def export(searched, repo, capfd, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.chdir(repo.parent)

    def run(*argv, as_json=True):
        where = ["--run", str(searched / "out"), "--repo", str(repo), "--branch", "made"]
        status = user_commands.run(["export", *argv, *where, *(["--json"] if as_json else [])])
        out, error = capfd.readouterr()
        if status:
            assert shell(repo, "git branch --list made") == ""
            return {"error": error}
        return json.loads(out) if as_json else out

    return run


def changed(repo):
    return shell(repo, "git diff --name-only --relative=part main made").split()


def test_links_submodules_and_converted_line_ends_are_not_taken_for_later_commits(repo, export):
    done = export("#1")
    assert (done["differs_from_seed"], done["benchmark"], changed(repo)) == (["part/diary"], [], ["a.sh"])


def test_a_submodule_is_never_replaced(repo, export):
    assert "part/vendor is a submodule" in export("#3")["error"]
    assert export("#3", "--minimal")["score"] == 3 and changed(repo) == ["a.sh"]


def test_ignored_files_stay_at_home_and_uncommitted_work_is_named(repo, export):
    done = export("#2")
    assert changed(repo) == ["a.sh", "diary", "edited.crlf", "kept.dos", "new"]
    assert (done["left_out"], done["uncommitted"]) == (["build/made", "edited.key"], ["part/diary"])
    assert shell(repo, "git log -1 --format=%s made") == "Raise the sum score by 100% in 5 files\n"


def test_ignored_files_stay_out_of_a_folder_that_is_new_to_git(repo, export):
    files = export("#1", "--into", "copy")["files"]
    assert "copy/bench.sh" in files and not [name for name in files if name.endswith(".key")]


def test_a_benchmark_that_init_hid_from_git_goes_out(repo, export):
    shell(repo, "git rm -q --cached part/bench.sh; git commit -qm Later; sed -i /key/d .gitignore")
    shell(repo, "echo '*.key' >> .git/info/exclude")
    hide_until_merged(repo / "part", ["bench.sh"])
    assert export("#1")["benchmark"] == ["part/bench.sh"]


def test_later_commits_survive_line_ends_and_modes(repo, export):
    shell(repo, "sed -i s/4/four/ part/edited.crlf; chmod +x part/a.sh; git commit -qam Later")
    assert export("#2")["replaced"] == []
    assert shell(repo, "git show made:part/edited.crlf") == "one\n2\n3\nfour\n"
    assert shell(repo, "git ls-tree made part/a.sh").startswith("100755")
    assert shell(repo, "git diff --numstat main made -- part/kept.dos").startswith("1\t1\t")


def test_a_file_that_was_since_removed_is_named_when_it_comes_back(repo, export):
    shell(repo, "git rm -q part/kept.dos; git commit -qm Later")
    assert export("#2")["replaced"] == ["part/kept.dos"]


def test_no_file_or_folder_makes_way_for_the_export(repo, export):
    assert "your part/a.sh" in export("#1", "--into", "part/a.sh")["error"]
    shell(repo, "mkdir part/new; echo x > part/new/mine; git add part/new; git commit -qm Later")
    assert "your part/new/mine" in export("#2")["error"]


def test_a_name_that_git_passes_over_is_an_error(export):
    assert "git~1/x" in export("#4")["error"]


@pytest.mark.parametrize("option", ["--patch", "--pr"])
def test_only_an_earlier_export_is_written_over(repo, export, option):
    assert "no export wrote it" in export("#1", option, "repo/part/diary")["error"]
    assert (repo / "part/diary").read_text() == "mine\n"
    for _ in range(2):
        assert "error" not in export("#1", option, "written")
        shell(repo, "git branch -D made")


def test_a_patch_with_crlf_applies_as_the_export_says(repo, export):
    shell(repo, "sed -i /dos/d .gitattributes; git commit -qam Later")
    assert "--keep-cr" in export("#2", "--patch", "p", as_json=False)
    shell(repo, "rm part/diary; git am --keep-cr ../p; git diff --exit-code made")


def test_a_title_gives_a_hosting_site_nothing_to_act_on(repo, export):
    export("#1", "--pr", "pr.md")
    title = "Fix attempt 3 with `@njit` (skip ci)"
    assert shell(repo, "git log -1 --format=%s made; git branch -qD made") == f"{title}\n"
    assert (repo.parent / "pr.md").read_text().startswith(f"# `` {title} ``\n")
    export("#2")
    assert f"- {title} (2)" in shell(repo, "git log -1 --format=%B made")


@pytest.mark.parametrize("damaged", ["[]", '{"grader_version": 0}'])
def test_a_damaged_explanation_counts_as_none(searched, export, damaged):
    folder = searched / "out/private/explain"
    folder.mkdir(exist_ok=True)
    (folder / "1.md").write_text("")
    (folder / "1.json").write_text(damaged)
    assert export("#1")["score"] == 2
