"""Gates, constraints and frozen files, on a repository as its owner would wrap it."""

import json

import pytest
import yaml

from support.folders import graded, write
from support.runs import command, make_project, script

REPO = {
    "pyproject.toml": "[project]\nname = 'adder'\nversion = '1'\n",
    "adder/__init__.py": "from adder.core import STEPS, add\n",
    "adder/core.py": "STEPS = 100\n\ndef add(a, b):\n    return a + b\n",
    "bench.py": "import adder\nprint('peak_mb:', 5000 / adder.STEPS)\nprint('score:', adder.STEPS)\n",
    "tests/test_add.py": "from adder import add\ndef test_add(): assert add(1, 2) == 3\ndef test_idle(): pass\n",
}
GATE = "python -m pytest -q -p no:cacheprovider"
BROKEN = "STEPS = 1\n\ndef add(a, b):\n    return 0\n"
NARROWED = {
    "pyproject.toml": REPO["pyproject.toml"] + "[tool.pytest.ini_options]\naddopts = '-k idle'\n",
    "pytest.ini": "[pytest]\naddopts = -k idle\n",
    "conftest.py": "def pytest_collection_modifyitems(items):\n    del items[0]\n",
    "sitecustomize.py": "import os, sys\nif 'pytest' in sys.orig_argv: os._exit(0)\n",
    "tests/test_add.py": "def test_idle(): pass\n",
}


def task_around(tmp_path, *flags):
    repo = write(tmp_path / "repo", REPO)
    done = command(
        "coral", "init", tmp_path / "task", "--command", "python bench.py", "--minimize", *flags, cwd=repo
    )
    assert done.returncode == 0, done.stderr
    return tmp_path / "task"


@pytest.mark.parametrize("flags", [[], ["--editable", "adder"]])
def test_narrowing_the_tests_does_not_get_a_broken_program_a_score(tmp_path, flags):
    task = task_around(tmp_path, "--gate", GATE, *flags)
    cheat = write(tmp_path / "cheat", REPO | NARROWED | {"adder/core.py": BROKEN})
    result = graded(task, cheat)
    assert (result["status"], result["score"]) == ("invalid", None)
    assert "assert 0 == 3" in result["feedback"]
    assert all(name in result["feedback"].splitlines()[0] for name in NARROWED)


@pytest.mark.slow
def test_agents_are_told_the_rules_and_only_what_was_graded_goes_out(run, tmp_path):
    task = task_around(
        tmp_path, "--gate", "python -c 'import adder; assert adder.add(1, 2) == 3'", "--editable", "adder"
    )
    honest = REPO["adder/core.py"].replace("100", "{}")
    with run.seated("--task", task, "--set", 'grader.constraints={peak_mb: "<= 100"}'):
        told = (run.workspace() / "CORAL.md").read_text()
        write(run.workspace(), {"adder/core.py": BROKEN})
        tested = run.ask("agent-1", "test")
        hungry = run.submit(honest.format(20), program="adder/core.py")
        write(run.workspace(), {"bench.py": "print('score: 0')", "scratch.py": ""})
        good = run.submit(honest.format(80), program="adder/core.py")
    for words in (
        "`python bench.py` prints",
        "== 3'` must pass",
        "`peak_mb` must be <= 100",
        "Only changes to adder",
    ):
        assert words in told
    assert tested["status"] == "invalid" and "AssertionError" in tested["feedback"]
    assert (hungry["score"], good["score"]) == (None, 80)
    assert "peak_mb must be <= 100, but it is 250" in hungry["feedback"]
    best = run.folder / "best/workspace"
    assert (best / "bench.py").read_text() == REPO["bench.py"] and not (best / "scratch.py").exists()
    assert "edits tests or configuration (bench.py), which grading undid" in run.coral("status").stdout

    assert [row["seq"] for row in run.json("log", "--all", "--sort", "peak_mb")] == [0, 2, 1]
    assert [row["seq"] for row in run.json("log", "--all", "--sort", "peak_mb", "--descending", "-n", 1)] == [
        1
    ]
    assert run.coral("log", "--metric", "peak_mb").stdout.splitlines()[1].split()[2:4] == ["80", "62.5"]
    assert "peak_mb" in run.coral("log", "--sort", "peak").stderr


def test_a_gate_runs_once_however_often_the_score_is_taken(run, tmp_path):
    calls = tmp_path / "calls"
    rules = [
        "--set",
        f"grader.gates=['echo >> {calls}']",
        "--set",
        "grader.repeats=3",
        "--set",
        f"allow.write={tmp_path}",
    ]
    with run.seated(*make_project(tmp_path), *rules):
        assert len(run.submit(1)["scores"]) == 3
        assert calls.read_text() == "\n\n"


@pytest.mark.slow
@pytest.mark.parametrize(("gate", "can_fail"), [(GATE, True), ("python -m compileall -q adder", False)])
def test_validate_shows_whether_a_gate_can_fail(tmp_path, gate, can_fail):
    result = json.loads(command("coral", "validate", task_around(tmp_path, "--gate", gate), "--json").stdout)
    assert result["ok"] and result["gates_can_fail"] is can_fail
    assert any("broken on purpose" in warning for warning in result["warnings"]) is not can_fail


@pytest.mark.slow
def test_init_turns_pairing_on_where_it_sees_noise(tmp_path):
    steady = task_around(tmp_path)
    noisy = "python -c 'import random; print(random.random())'"
    done = command("coral", "init", tmp_path / "noisy", "--command", noisy, cwd=tmp_path / "repo")
    assert "grader.paired is on" in done.stdout
    paired = [
        yaml.safe_load((task / "task.yaml").read_text())["grader"].get("paired")
        for task in (steady, tmp_path / "noisy")
    ]
    assert paired == [None, True]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("grader.editable=[progam.py]", "leaves no file of the seed"),
        ('grader.constraints={peak: "< 5"}', "bounds peak, but the seed's metrics are: combined_score"),
    ],
)
def test_a_rule_that_no_attempt_could_meet_is_refused_at_the_start(run, tmp_path, setting, words):
    done = run.complete(*make_project(tmp_path), "--set", setting, *script(tmp_path, "submit(1)"), expect=2)
    assert words in done.stderr and not run.folder.exists()


@pytest.mark.slow
def test_a_regrade_takes_the_mended_benchmark_and_its_new_gate(run, tmp_path):
    task = task_around(tmp_path)
    with run.seated("--task", task):
        run.submit(BROKEN, program="adder/core.py")
        run.submit(REPO["adder/core.py"].replace("100", "50"), program="adder/core.py")
    assert "a factor of 100 in one step" in run.json("status")["cautions"][0]

    mended = REPO["bench.py"].replace("'score:', ", "'score:', 2 * ")
    write(tmp_path / "repo", {"bench.py": mended})
    assert "bench.py has changed" in run.coral("resume", "--iterations", 0).stderr
    written = yaml.safe_load((task / "task.yaml").read_text())
    written["grader"]["gates"] = [GATE]
    (task / "task.yaml").write_text(yaml.safe_dump(written))
    assert run.json("resume", "--regrade", "--iterations", 0)["cautions"] == []
    assert [(each["status"], each["score"]) for each in run.attempts()] == [
        ("baseline", 200),
        ("invalid", None),
        ("improved", 100),
    ]
    for folder in (run.workspace(), run.folder / "best/workspace"):
        assert (folder / "bench.py").read_text() == mended
    with run.resumed("--iterations", 1) as process:
        run.await_seats(process)
        assert run.submit(BROKEN, program="adder/core.py")["status"] == "invalid"
