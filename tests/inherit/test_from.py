"""`--from RUN`."""

import json

import pytest

from coral_plugin.board.history import DIRECTIONS
from coral_plugin.core.records import File
from coral_plugin.inherit.knowledge import directions_in_words
from coral_plugin.inherit.merging import merged
from coral_plugin.store.run import StoredRun
from support.folders import contents, write
from support.runs import Run, command, make_project, script
from support.written_runs import written_run

GRADER = """
from coral_plugin.grader import Invalid, RunThenCheck

class Grader(RunThenCheck):
    def grade(self, candidate):
        if (value := candidate.call("value")) > %d:
            raise Invalid("Too good to be true.")
        return value
"""
TASK = {
    "task.yaml": "task: {name: sum, description: Raise it., program: main.py}\n",
    "eval/grader.py": GRADER % 1000,
    "seed/main.py": "from parts import a, b\ndef value():\n    return a.A + b.B\n",
    "seed/parts/a.py": "A = 1\n",
    "seed/parts/b.py": "B = 1\n",
    "seed/old.txt": "to be removed",
}
FIRST_DAY = """
os.remove("old.txt")
coral("notes", "add", "parts/a", "A is what matters.")
os.mkdir(".coral/skills/probe")
pathlib.Path(".coral/skills/probe/SKILL.md").write_text("---\\ndescription: Probes A.\\n---\\nRun it.")
for value in (20, 500):
    pathlib.Path("parts/a.py").write_text(f"A = {value}\\n")
    coral("eval", "-m", f"A is {value}")
"""
SECOND_DAY = """
others = sh("grep", "-Rh", ".", ".coral/inherited/").stdout
files = sorted(str(path) for path in pathlib.Path().rglob("*.*") if not str(path).startswith("."))
report(prompt=PROMPT, notes=coral("notes"), skills=coral("skills"), others=others, files=files)
coral("eval", "-m", "as it is")
"""


@pytest.fixture
def first(tmp_path):
    write(tmp_path / "task", TASK)
    earlier = Run(tmp_path / "monday")
    earlier.complete("--task", tmp_path / "task", "-i", 2, *script(tmp_path, FIRST_DAY))
    return earlier


def stored(run):
    return {
        path: text for path, text in contents(run.folder).items() if not str(path).endswith(("-shm", "-wal"))
    }


def test_a_second_run_starts_from_the_whole_best_workspace_with_the_notes_and_skills(run, first, tmp_path):
    assert first.coral("notes", "add", "hint", "Try B next.").returncode == 0
    before = stored(first)
    run.complete("--task", tmp_path / "task", "--from", first.folder, "-i", 1, *script(tmp_path, SECOND_DAY))
    [seen] = run.reports()
    assert run.attempts()[0]["score"] == first.json("status")["best"] == 501
    assert (
        "old.txt" not in seen["files"] and "A = 20" in seen["others"] and "scored 21 there" in seen["others"]
    )
    assert {note["name"]: (note["author"], note["body"].strip()) for note in seen["notes"]} == {
        "inherited/monday/parts/a.md": ("agent-1 in monday", "A is what matters."),
        "inherited/monday/hint.md": ("owner in monday", "Try B next."),
    }
    assert ".coral/inherited-notes/" in seen["prompt"]
    assert {"probe": "Probes A."}.items() < {
        skill["name"]: skill["title"] for skill in seen["skills"]
    }.items()
    assert "inherited: monday" in (run.folder / "hub/skills/probe/SKILL.md").read_text()
    assert stored(first) == before


@pytest.mark.slow
def test_a_second_run_says_where_its_seed_came_from_and_is_no_sample_of_the_first(run, first, tmp_path):
    run.complete(
        "--task",
        tmp_path / "task",
        "--from",
        first.folder,
        "-i",
        2,
        *script(tmp_path, "submit(0); submit(1)"),
    )
    assert run.attempts()[0]["title"] == "The seed, which is #2 of monday"
    assert "501 against the original project's 2" in run.coral("explain").stdout
    compared = command("coral", "compare", first.folder, run.folder, "--json")
    assert [len(arm["runs"]) for arm in json.loads(compared.stdout)["arms"]] == [1, 1]


@pytest.mark.slow
def test_a_changed_grader_and_the_users_later_work_both_count_through_a_chain_of_runs(run, first, tmp_path):
    write(tmp_path / "task", {"eval/grader.py": GRADER % 100, "seed/parts/b.py": "B = 7\n"})
    said = run.complete("--task", tmp_path / "task", "--from", first.folder, "-i", 0).stdout
    assert run.attempts()[0]["score"] == 27 and "Too good to be true" in said

    write(tmp_path / "task", {"seed/parts/b.py": "B = 8\n"})
    third = Run(tmp_path / "third")
    third.complete("--task", tmp_path / "task", "--from", run.folder, "--from", first.folder, "-i", 0)
    assert third.attempts()[0]["score"] == 28
    assert [note["name"] for note in third.json("notes")] == ["inherited/monday/parts/a.md"]


@pytest.mark.slow
def test_across_tasks_only_notes_and_skills_carry_over(run, first, tmp_path):
    said = run.complete(*make_project(tmp_path), "--from", first.folder, "-i", 0).stdout
    assert "another task" in said and run.attempts()[0]["score"] == 0
    assert len(run.json("notes")) == 1 and not (run.folder / "hub/inherited").exists()


@pytest.mark.slow
def test_a_checkpoint_says_what_it_drops_and_a_wrong_folder_is_refused(run, first, tmp_path):
    task = ["--task", tmp_path / "task", "-i", 0]
    assert "is not a run folder" in run.complete(*task, "--from", tmp_path, expect=2).stderr
    said = run.complete(*task, "--checkpoint", first.folder / "checkpoints/checkpoint_2").stdout
    assert f"--from {first.folder}" in said


@pytest.mark.slow
def test_a_boards_directions_reach_the_next_boards_agents(run, tmp_path):
    project, earlier = make_project(tmp_path, "X = 1.0\n"), Run(tmp_path / "monday")
    earlier.complete(
        *project, "--strategy", "board", "--runtime", "tuner", "--agents", 1, "-i", 4, "--seed", 1
    )
    direction = earlier.attempts()[1]["direction"]
    code = "report(read=sh('grep', '-Rh', '.', '.coral/inherited-notes/').stdout); coral('done', 'Read it.')"
    run.complete(
        *project, "--strategy", "board", "--from", earlier.folder, "--max-time", 5, *script(tmp_path, code)
    )
    assert f"## {direction}" in run.reports()[0]["read"]


@pytest.mark.slow
def test_the_owners_note_reaches_a_live_agent(run, tmp_path):
    with run.seated(*make_project(tmp_path)):
        done = command(
            "coral", "notes", "add", "units", "-", "--run", run.folder, stdin="\ufeffUse metres.\r\n"
        )
        assert done.returncode == 0, done.stderr
        assert run.ask("agent-1", "notes", "units")["body"] == "Use metres.\n"
    assert "plain path" in run.coral("notes", "add", "../out", "text").stderr


@pytest.mark.slow
def test_runs_of_one_name_keep_each_others_notes_whole(tmp_path):
    project, earlier = make_project(tmp_path), []
    front = "results:\n  - size: 3\n    score: 4\n"
    for day in ("monday", "tuesday", "wednesday"):
        run = Run(tmp_path / day / "out")
        run.complete(*project, *earlier, "-i", 0)
        write(run.folder / "hub/notes", {"tip.md": f"---\nAuthor: agent-1\n{front}---\n{day}\n"})
        earlier = ["--from", run.folder]
    assert sorted(path.read_text() for path in run.folder.glob("hub/notes/inherited/out/*")) == [
        f"---\nauthor: agent-1 in out\ninherited: out\n{front}---\n{day}\n" for day in ("monday", "tuesday")
    ]


@pytest.mark.slow
def test_a_change_to_a_file_that_is_now_frozen_is_left_out_with_a_notice(run, first, tmp_path):
    given = ["--task", tmp_path / "task", "--from", first.folder, "--set=grader.editable=[main.py, old.txt]"]
    assert "changed parts/a.py, which agents may not change" in run.complete(*given, "-i", 0).stdout


@pytest.mark.slow
def test_the_users_later_edit_to_a_file_that_the_best_changed_is_merged_or_else_named(tmp_path):
    project, earlier = make_project(tmp_path, "A = 1\n\nB = 1\nX = A + B\n"), Run(tmp_path / "monday")
    earlier.complete(
        *project, "-i", 1, *script(tmp_path, "submit(PROGRAM.read_text().replace('A = 1', 'A = 20'))")
    )
    for day, a, score, is_named in [
        ("kept", 1, 25, False),
        ("exported", 20, 25, False),
        ("clash", 2, 21, True),
    ]:
        project[0].write_text(f"A = {a}\n\nB = 5\nX = A + B\n")
        run = Run(tmp_path / day)
        said = run.complete(*project, "--from", earlier.folder, "-i", 0).stdout
        assert (run.attempts()[0]["score"], "You have changed program.py" in said) == (score, is_named)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "both"),
    [
        ("abcde", "aXcde", "abcdY", "aXcdY"),
        ("abcde", "acde", "abcdeY", "acdeY"),
        ("abcde", "aXcdY", "aXcde", "aXcdY"),
        ("abcde", "aXcde", "abYde", None),
        ("abcde", "abXcde", "abYcde", None),
        # Each side's diff may put one and the same new block in another place.
        ("abc--d", "abc--F--d", "Xbc--F--d", "Xbc--F--d"),
        ("abc--F--d", "abc--d", "Xbc--d", "Xbc--d"),
    ],
)
def test_merging_where_each_letter_is_a_line(base, ours, theirs, both):
    def file(letters):
        return File("".join(f"{letter}\r\n" for letter in letters).encode())

    for sides in ((ours, theirs), (theirs, ours)):
        assert merged(file(base), *map(file, sides)) == (both and file(both))


def test_the_findings_of_a_merged_direction_carry_over(tmp_path):
    with written_run(tmp_path / "monday", strategy="board") as written:
        written.attempt(0, "seed", None, 1)
        written.attempt(1, "agent-1", 0, 2, direction="grid")
        written.record.put(DIRECTIONS, {"known": {"grid": {}}, "merged": {"lattice": "grid"}})
        written.record.put("board.findings/lattice", [{"agent": "agent-2", "text": "Six fail.", "after": 1}])
    with StoredRun.open(tmp_path / "monday") as earlier:
        [note] = directions_in_words(earlier, "monday").values()
    assert b"- Six fail." in note.content
