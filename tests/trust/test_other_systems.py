"""Older kernels, by forcing each Landlock level, and systems without Linux's own calls."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from coral_plugin.sandbox import landlock
from coral_plugin.sandbox.confine import can_mount
from support import without_linux
from support.model_server import KEY, ModelServer, Shell, steps
from support.runs import PATIENCE, clean_environment, make_project, wait_until
from support.sampling import sample

pytestmark = pytest.mark.slow

GRADING_TESTS = [
    "tests/spine/test_failed_candidates.py",
    "tests/packing/test_circle_task.py",
    "tests/trust/test_cheating_agents.py::test_a_candidate_that_shares_the_evaluators_process_cannot_touch_the_record",
]
BUILDS = {
    "os.replace": """
        os.makedirs(f"{folder}/built")
        open(f"{folder}/draft", "w").close()
        os.replace(f"{folder}/draft", f"{folder}/built/done")
    """,
    "cargo": """
        os.makedirs(f"{folder}/src")
        open(f"{folder}/Cargo.toml", "w").write('[package]\\nname = "x"\\nversion = "0.1.0"\\nedition = "2021"')
        open(f"{folder}/src/lib.rs", "w").write("pub fn one() -> i32 { 1 }")
        open(f"{folder}/src/main.rs", "w").write('fn main() { println!("{}", x::one()); }')
        done = subprocess.run(["cargo", "build", "--offline"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    """,
}


def require_level(level):
    if landlock.abi() < level:
        pytest.skip(f"this kernel's Landlock is below level {level}")


@pytest.mark.parametrize("level", sample(range(1, 11), 1, 4))
def test_grading_at_each_landlock_level(request, tmp_path, level):
    require_level(level)
    env = os.environ | {"CORAL_SANDBOX_LANDLOCK": str(level)}
    argv = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        tmp_path,
        *GRADING_TESTS,
    ]
    done = subprocess.run(argv, cwd=request.config.rootpath, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(("level", "mounts"), [(1, "1"), (1, "0"), (2, "0")])
def test_an_evaluator_that_renames_between_folders_works_or_is_told_why_not(
    run, tmp_path, build, level, mounts
):
    require_level(level)
    if build == "cargo" and not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    run.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    run.env |= {"CORAL_SANDBOX_LANDLOCK": str(level), "CORAL_SANDBOX_MOUNTS": mounts}
    evaluator = f"""
import os, subprocess, tempfile
def evaluate(path):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CARGO_HOME"] = f"{{folder}}/cargo"{BUILDS[build]}
    return {{"combined_score": 1.0}}
"""
    project = make_project(tmp_path, evaluator=evaluator)
    if level == 1 and (mounts == "0" or not can_mount()):
        refusal = run.complete(*project, "-i", 0, expect=1).stderr
        assert "level 1" in refusal and "`sandbox: off`" in refusal
        project += ["--set", "sandbox=off"]
    run.complete(*project, "-i", 0)
    assert run.attempts()[0]["score"] == 1


@pytest.mark.own_mounts
def test_the_main_job_without_landlock_inotify_prctl_or_proc(run, tmp_path):
    if platform.machine() not in without_linux.REFUSED:
        pytest.skip("the numbers of this processor's system calls are not listed")
    agent = steps(
        Shell("sleep 600 & echo started"),
        # Nothing can end a daemon here, but it must not hold the command either.
        Shell("setsid sh -c 'echo $$ > $TMPDIR/daemon; exec sleep 600' & sleep 1; echo detached"),
        Shell("kill $(cat $TMPDIR/daemon)"),
        Shell("""echo 'import os; os.system("sleep 600 &"); X = 1' > program.py; coral eval -m a"""),
        Shell("echo 'while True: pass' > program.py; coral eval -m b"),
        Shell("echo 'X = 3' > program.py; coral eval -m c"),
    )
    without_proc = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    with ModelServer(agent) as server:
        config = f"""
        llm: {{api_base: '{server.api_base}', api_key: {KEY}, primary_model: gpt-4o}}
        evaluator: {{timeout: 4}}
        """
        options = run.argv(*make_project(tmp_path, config=config), "--agents", 1, "-i", 3)
        argv = map(str, [*without_proc, sys.executable, without_linux.__file__, *options])
        env = clean_environment(**run.env)
        done = subprocess.run(list(argv), env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "This system has no Landlock" in done.stdout
    assert "The best holds up: 3 isolated" in done.stdout
    assert [request.results[-1] for request in server.requests[1:3]] == ["started", "detached"]
    assert [attempt["status"] for attempt in run.attempts()[1:]] == ["improved", "timeout", "improved"]
    wait_until(lambda: not run.processes(), 10)
