import os
import random
import subprocess

import pytest

from coral_plugin.core.records import File
from coral_plugin.grading.work_folder import WorkFolder
from coral_plugin.store import workspace
from coral_plugin.store.code import Code, diff
from support.folders import write
from support.runs import command, make_project, script

TREE = {
    f"d{number % 7}/e{number % 3}/f{number}": File(b"%d" % number, number % 5 == 0) for number in range(220)
}


def on_disk(folder):
    assert all(any(path.iterdir()) for path in folder.rglob("*") if path.is_dir())
    return {
        path.relative_to(folder).as_posix(): File(path.read_bytes(), os.stat(path).st_mode & 0o100 != 0)
        for path in folder.rglob("*")
        if not path.is_dir()
    }


def same_size_and_time(path):
    before = path.stat()
    path.write_bytes(b"9" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def swap_for_a_link(folder, outside):
    folder.rename(outside)
    folder.symlink_to(outside)


TRACES = {
    "an edit in disguise": lambda folder: same_size_and_time(folder / "d1/e1/f1"),
    "new files": lambda folder: write(
        folder, {"d1/cache": "", "build/deep/out": "", "__pycache__/x.pyc": ""}
    ),
    "a removal": lambda folder: (folder / "d1/e1/f1").unlink(),
    "modes": lambda folder: [(folder / "d1/e1/f1").chmod(0o755), (folder / "d2").chmod(0o700)],
    "a link for a folder": lambda folder: swap_for_a_link(folder / "d1", folder.parent / "outside"),
    "a link for the whole": lambda folder: swap_for_a_link(folder, folder.parent / "outside"),
}


@pytest.mark.parametrize("trace", TRACES)
def test_a_folder_that_is_used_again_holds_no_trace_of_the_last_candidate(tmp_path, trace):
    work, first, second = WorkFolder(tmp_path / "spare"), tmp_path / "1/work", tmp_path / "2/work"
    second.parent.mkdir()
    work.lay_out(first, TREE, {})
    mode = (first / "d2").stat().st_mode
    TRACES[trace](first)
    work.put_away(first)
    changed = {name: file for name, file in TREE.items() if not name.startswith("d3/")} | {
        "d3": File(b"a file now")
    }
    work.lay_out(second, changed, {})
    assert on_disk(second) == changed and (second / "d2").stat().st_mode == mode
    assert not any(path.is_symlink() for path in (second, *second.rglob("*")))


def test_only_what_has_changed_is_written_or_read_again(tmp_path):
    work, folder, read, index = WorkFolder(tmp_path / "spare"), tmp_path / "work", [], {}
    work.lay_out(folder, TREE, {})

    def snapshot():
        read.clear()
        admit = lambda name, file: read.append(name) or file  # noqa: E731
        return workspace.snapshot(folder, "", max_mb=1, max_files=999, index=index, admit=admit)

    while len(index) < len(TREE):
        snapshot()
    work.put_away(folder)
    work.lay_out(folder, TREE | {"d0/e0/f0": File(b"new")}, {})
    same_size_and_time(folder / "d1/e1/f1")
    assert snapshot() == TREE | {"d0/e0/f0": File(b"new"), "d1/e1/f1": File(b"9")}
    assert read == ["d0/e0/f0", "d1/e1/f1"]


def test_git_accepts_our_trees_and_they_read_back(tmp_path):
    code, chance = Code.create(tmp_path / "code.git"), random.Random(1)
    for _ in range(30):
        names = {"/".join(chance.choices(["a", "a.b", "a-", "é"], k=chance.randint(1, 4))) for _ in range(8)}
        files = [name for name in names if not any(other.startswith(f"{name}/") for other in names)]
        tree = {name: File(chance.randbytes(2), chance.random() < 0.5) for name in files}
        commit = code.commit(code.add_tree(tree), None, "a", "m")
        assert Code(tmp_path / "code.git").read(commit) == tree
    large = {"large": File(chance.randbytes(5 << 20))}
    assert Code(tmp_path / "code.git").read(code.commit(code.add_tree(large), None, "a", "m")) == large
    assert code.read(code.commit(code.add_tree({}), None, "a", "m")) == {}
    subprocess.run(["git", "-C", tmp_path / "code.git", "fsck", "--strict"], check=True, capture_output=True)


def test_an_agents_diff_cuts_very_long_lines():
    assert len(diff({}, {"table": File(b"1," * 50_000)}, cuts_long_lines=True)) < 600


@pytest.mark.slow
def test_earlier_runs_in_the_repository_stay_out_of_the_seed(run, tmp_path):
    repo = write(tmp_path / "repo", {"main.py": "print(1)"})
    command("coral", "init", "--command", "python main.py", cwd=repo)
    agent = script(
        tmp_path, "os.mkdir('build'); open('build/a.o', 'w'); print(sh('coral', 'eval', '-m', 'x').stdout)"
    )
    for name in ("first", "second"):
        run.folder = repo / "runs" / name
        run.complete("--task", "coral-task", "-i", 1, *agent, cwd=repo)
    assert sorted(os.listdir(run.workspace())) == [".coral", "CORAL.md", "build", "main.py"]
    assert "looks like build output: build/a.o" in str(run.transcript())


@pytest.mark.slow
def test_a_checkpoint_of_large_programs_holds_fewer_of_them(run, tmp_path):
    agent = "for x in range(8): submit(f'X = {x + 1}\\n#' + 'a' * 6_000_000)"
    run.complete(*make_project(tmp_path), "-i", 8, *script(tmp_path, agent))
    assert len(list((run.folder / "checkpoints/checkpoint_8/programs").iterdir())) == 4
