import json
import math
import shutil

import pytest

from coral_plugin.grading.command_grader import CommandGrader, read_score
from coral_plugin.grading.failures import SetupError
from coral_plugin.tasks.task_folder import load_task_folder
from support.folders import contents, graded, mit_folder, write
from support.grading import grade
from support.runs import command, make_project

SHELL_REPO = {"lib.sh": "X=3.5\n", "bench.sh": '. ./lib.sh\necho warming up 2 times\necho "score: $X"\n'}


def validated(*arguments, status=0, **how):
    ended = command("coral", "validate", *arguments, "--json", **how)
    assert ended.returncode == status, ended.stdout + ended.stderr
    return json.loads(ended.stdout)


def test_a_new_task_is_valid_at_once(tmp_path):
    assert command("coral", "init", "my: tâsk", cwd=tmp_path).returncode == 0
    before = contents(tmp_path)
    report = validated(cwd=tmp_path / "my: tâsk")
    assert report["scores"] == pytest.approx([math.e - 2.6] * 2)
    assert (report["task"], report["protection"]) == ("my: tâsk", "run-then-check")
    assert (report["noise"], report["warnings"], report["errors"]) == (0, [], [])
    assert command("coral", "init", "my: tâsk", cwd=tmp_path).returncode == 2
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_the_tuner_improves_a_new_task(tmp_path, run):
    command("coral", "init", tmp_path / "task")
    run.complete("--task", tmp_path / "task", "-i", 40, "--agents", 1, "--seed", 1)
    assert run.json("log")[0]["score"] < math.e - 2.6


def test_around_a_repo_the_benchmark_is_frozen(tmp_path):
    repo = write(tmp_path / "the repo", SHELL_REPO)
    made = command("coral", "init", "--command", "sh bench.sh", cwd=repo)
    assert "program is lib.sh" in made.stdout and "cannot change bench.sh" in made.stdout
    cheat = write(tmp_path / "cheat", {"lib.sh": "X=4\n", "bench.sh": "echo 999\n"})
    result = graded(repo / "coral-task", cheat)
    assert result["score"] == 4 and "graded as in the seed: bench.sh" in result["feedback"]


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("make")), reason="needs a C compiler")
def test_a_c_repo_is_tuned_and_left_as_it_was(tmp_path, run):
    files = {
        "guess.c": "double guess(void) { return 5.0; }\n",
        "bench.c": "#include <stdio.h>\ndouble guess(void);\n"
        'int main(void) { double e = guess() - 3; printf("run 1 took %f ms\\n", e * e); }\n',
        "Makefile": "bench: bench.c guess.c\n\tcc -o bench bench.c guess.c\n",
    }
    repo = write(tmp_path / "repo", files)
    before = contents(repo)
    flags = ["--repo", repo, "--command", "make -s && ./bench", "--minimize", "--pattern", r"took (\S+) ms"]
    assert "cannot change bench.c, Makefile" in command("coral", "init", tmp_path / "task", *flags).stdout
    run.complete("--task", tmp_path / "task", "-i", 12, "--agents", 1, "--seed", 1)
    assert run.json("log")[0]["score"] < 4
    assert contents(repo) == before


def test_a_failing_benchmark_has_no_score(tmp_path):
    folder = write(tmp_path, {"task.yaml": "grader: {command: sh run.sh}", "seed/run.sh": "echo 1"})
    assert grade(folder, "echo 5; exit 1").status == "crashed"
    assert grade(folder, "echo nan").status == "invalid"
    assert grade(folder, r"printf '\033[32m7\033[0m\r\n'").score == 7


def test_nothing_can_be_added_to_a_frozen_folder(tmp_path):
    yaml = "grader: {command: 'ls cases | wc -l', frozen: cases}"
    folder = write(tmp_path, {"task.yaml": yaml, "seed/cases/1": "", "seed/cases/2": ""})
    submitted = write(tmp_path / "submitted", {"cases/2": "", "cases/3": "", "cases/4": ""})
    assert graded(folder, submitted)["score"] == 2


@pytest.mark.slow
def test_a_program_is_not_dropped_where_the_task_names_none(tmp_path):
    files = {"task.yaml": "grader: {command: sh a.sh}", "seed/a.sh": "echo 1", "seed/b.sh": "", "new.sh": ""}
    ended = command("coral", "grade", write(tmp_path, files), tmp_path / "new.sh")
    assert ended.returncode == 2 and "task.program" in ended.stderr


def test_a_frozen_file_that_changes_stops_the_grading(tmp_path):
    write(tmp_path / "seed", SHELL_REPO)
    folder = write(tmp_path, {"task.yaml": "grader: {command: sh bench.sh, frozen: bench.sh}"})
    grader = CommandGrader(load_task_folder(folder).task, {})
    (folder / "seed/bench.sh").write_text("echo 1")
    with pytest.raises(SetupError, match="has changed"):
        grader.prepare()


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("12 cases\n-1.5e-3\n", (-0.0015, {})),
        ("Score = 4\r\ndone in 3 s\r\n", (4, {})),
        ("p99 latency 12.5ms", (12.5, {})),
        ('noise\n{"score": 2, "size": 9}', (2, {"size": 9})),
        ('{\n "combined_score": 0.5\n}', (0.5, {})),
    ],
)
def test_where_the_score_is(printed, expected):
    assert read_score(printed, None) == expected


@pytest.mark.parametrize("printed", ["", "done", "3 of 4", "score: 1,234", "1,5", '{"score": null}', "1.2.3"])
def test_an_unclear_score_is_not_guessed(printed):
    with pytest.raises(ValueError, match=r"grader\.pattern"):
        read_score(printed, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--repo", "."], "needs --command"),
        (["--command", "x", "--repo", "gone"], "not a folder"),
        (["--command", "x", "--program", "gone.c"], "--program gone.c"),
        (["--command", "x", "--direction", "up"], "direction"),
        (["--command", "sh HERE/bench.sh"], "relative paths"),
    ],
)
def test_bad_options_leave_nothing_behind(tmp_path, flags, said):
    ended = command("coral", "init", *(flag.replace("HERE", str(tmp_path)) for flag in flags), cwd=tmp_path)
    assert (ended.returncode, list(tmp_path.iterdir())) == (2, [])
    assert said in ended.stderr


@pytest.mark.slow
def test_noise_is_reported_and_contradicts_deterministic(tmp_path):
    folder = mit_folder(tmp_path, "grader: {deterministic: true}", program="import time; print(time.time())")
    report = validated(folder, status=1)
    assert report["protection"] == "shared-process" and "deterministic" in report["errors"][0]
    assert any("noisy" in warning for warning in report["warnings"])


@pytest.mark.slow
def test_an_evaluator_and_a_seed_that_fails(tmp_path):
    program, evaluator = make_project(tmp_path, "X = 1 / 0")
    report = validated(evaluator, program, status=1)
    assert report["scores"] == [None, None] and "ZeroDivisionError" in report["errors"][0]
