"""Setup commands, with the real uv and an index that is a local folder."""

import json
import sys
import sysconfig

import pytest

from coral_plugin.sandbox import landlock
from support.folders import MIT_GRADER, contents, graded, mit_folder, wheel, write
from support.runs import command, script

PROJECT = '[project]\nname = "seed"\nversion = "1"\ndependencies = ["helper", "coral"]\n'


@pytest.fixture
def env(tmp_path):
    """The index offers a `coral`, so an unguarded install would succeed in taking it."""
    index = tmp_path / "index"
    wheel(index, "coral", {"stranger.py": ""})
    wheel(index, "helper", {"helper.py": "VALUE = 7"}, ["coral"])
    wheel(index, "judge", {"judge.py": MIT_GRADER}, ["coral>=0.1"])
    settings = write(tmp_path, {"uv.toml": f'no-index = true\nfind-links = ["{index}"]\n'}) / "uv.toml"
    return {"XDG_CACHE_HOME": str(tmp_path / "a cache"), "UV_CONFIG_FILE": str(settings)}


def with_setup(tmp_path, commands, program="import helper; print(helper.VALUE)", **more):
    return mit_folder(tmp_path, json.dumps({"workspace": {"setup": commands}}), program=program, **more)


@pytest.mark.parametrize(
    "step",
    [
        "uv sync",
        pytest.param("uv pip install -q helper coral", marks=pytest.mark.slow),
        pytest.param("pip install --upgrade coral helper", marks=pytest.mark.slow),
        pytest.param("python -m pip install helper", marks=pytest.mark.slow),
        pytest.param("uv venv && uv add coral helper", marks=pytest.mark.slow),
        pytest.param(None, marks=pytest.mark.slow),
    ],
)
def test_coral_is_never_installed(tmp_path, env, step):
    folder = with_setup(tmp_path, step, files={"seed/pyproject.toml": PROJECT})
    assert graded(folder, env=env)["score"] == 7
    assert not list((tmp_path / "a cache").rglob("stranger.py"))


@pytest.mark.slow
@pytest.mark.parametrize("mounts", ["0", "1"])
def test_a_lock_file_that_pins_coral(tmp_path, env, mounts):
    folder = with_setup(tmp_path, "uv sync --frozen", files={"seed/pyproject.toml": PROJECT})
    assert command("uv", "lock", "--python", sys.executable, cwd=folder / "seed", env=env).returncode == 0
    assert 'name = "coral"' in (folder / "seed/uv.lock").read_text()
    assert graded(folder, env=env | {"CORAL_SANDBOX_MOUNTS": mounts})["score"] == 7
    assert not list((tmp_path / "a cache").rglob("stranger.py"))


@pytest.mark.slow
def test_setup_runs_once_and_in_a_copy(tmp_path, env):
    steps = [f"echo ran >> '{tmp_path}/count'", "echo 4 > made.txt"]
    folder = with_setup(tmp_path, steps, "print(open('made.txt').read())")
    before = contents(folder)
    results = [graded(folder, env=env) for _ in range(2)]
    assert [result["score"] for result in results] == [4, 4]
    assert (tmp_path / "count").read_text() == "ran\n"
    assert contents(folder) == before


@pytest.mark.slow
def test_setup_is_not_on_the_candidates_clock(tmp_path, env):
    assert graded(mit_folder(tmp_path, "grader: {timeout: 10, setup: sleep 11}"), env=env)["score"] == 1.5


@pytest.mark.slow
def test_setup_runs_again_when_the_seed_changes(tmp_path, env):
    folder = with_setup(tmp_path, "cp in.txt out.txt", "print(open('out.txt').read())")
    for value in (1, 22):
        (folder / "seed/in.txt").write_text(str(value))
        assert graded(folder, env=env)["score"] == value


@pytest.mark.slow
@pytest.mark.skipif(not landlock.abi(), reason="needs Landlock")
def test_setup_cannot_write_to_the_task_or_to_our_environment(tmp_path, env):
    folder = with_setup(tmp_path, [])
    for place in (folder, sysconfig.get_path("purelib")):
        with_setup(tmp_path, f"touch '{place}/left-by-setup' && rm '{place}/left-by-setup'")
        ended = command("coral", "grade", folder, env=env)
        assert ended.returncode == 2 and "workspace.setup failed" in ended.stderr


@pytest.mark.slow
def test_a_failed_setup_says_why_and_is_not_kept(tmp_path, env):
    ended = command("coral", "grade", with_setup(tmp_path, "echo no $((40 + 2)); exit 3"), env=env)
    assert ended.returncode == 2 and "status 3" in ended.stderr and "no 42" in ended.stderr
    assert not list((tmp_path / "a cache").rglob("venv"))


@pytest.mark.slow
@pytest.mark.skipif(not landlock.abi(), reason="needs Landlock")
def test_agents_get_the_workspaces_packages_and_not_the_graders(tmp_path, env, run):
    yaml = """
        grader: {entrypoint: "judge:Grader", setup: [uv pip install judge]}
        workspace: {setup: [uv pip install helper]}
    """
    folder = mit_folder(tmp_path, yaml, None)
    agent = f"""
        import helper
        report(found=sh("find", {env["XDG_CACHE_HOME"]!r}, "-name", "judge.py").stdout)
        submit(f"import helper; print(helper.VALUE + {{helper.VALUE}})")
    """
    run.env |= env
    run.complete("--task", folder, "-i", 1, *script(tmp_path, agent))
    assert run.json("log")[0]["score"] == 14
    assert run.reports("agent-1") == [{"found": ""}]
    assert list((tmp_path / "a cache").rglob("judge.py"))


@pytest.mark.slow
def test_a_run_then_check_task_has_setup_too(tmp_path, env):
    grader = """
        import rules
        from coral_plugin.grader import RunThenCheck

        class Grader(RunThenCheck):
            def grade(self, candidate):
                return rules.FACTOR * candidate.call("run")
    """
    wheel(tmp_path / "index", "rules", {"rules.py": "FACTOR = 3"})
    yaml = "grader: {setup: pip install rules}\nworkspace: {setup: pip install helper}"
    folder = mit_folder(tmp_path, yaml, grader, "import helper\ndef run(): return helper.VALUE")
    assert graded(folder, env=env)["score"] == 21
