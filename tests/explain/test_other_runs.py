"""Explaining and exporting runs on a board or a cluster, and those that are paired, inherited or released."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from support.clusters import Cluster
from support.folders import write
from support.model_server import KEY, ModelServer
from support.runs import Run, clean_environment, command, make_project, script

pytestmark = pytest.mark.slow

NOISY = """
import os, random, runpy

def evaluate(path):
    with open(__file__ + ".count", "a") as count:
        count.write("x")
    chance = random.Random(os.path.getsize(__file__ + ".count"))
    return {"combined_score": runpy.run_path(path)["X"] * chance.gauss(1, 0.01)}
"""


def program(a=10, idle=0, b=0):
    return f"a = {a}\n# -\nidle = {idle}\n# -\nb = {b}\n# -\nX = a + b\n"


def git(folder, *argv):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *argv], cwd=folder, env=clean_environment(), text=True)


def committed(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "project")
    git(folder, "commit", "-qm", "Mine")


def message_of(folder, exported):
    return " ".join(git(folder, "log", "-1", "--format=%B", exported["branch"]).split())


def test_a_run_that_began_from_another_exports_the_inherited_changes_too(tmp_path):
    project, first, second = make_project(tmp_path, program()), Run(tmp_path / "one"), Run(tmp_path / "two")
    committed(tmp_path)
    first.complete(*project, "-i", 1, *script(tmp_path, f"submit({program(20, 1)!r})"))
    second.complete(
        *project, "--from", first.folder, "-i", 1, *script(tmp_path, f"submit({program(20, 1, 5)!r})")
    )
    plain = second.json("export", "seed")
    assert git(tmp_path, "show", f"{plain['branch']}:project/program.py") == program(20, 1)
    assert "already held earlier changes" in message_of(tmp_path, plain)
    changes = second.json("explain")["changes"]
    assert [(change["effect"], change["seq"]) for change in changes] == [(10, 0), (0, 0), (5, 1)]
    minimal = second.json("export", "--minimal")
    assert git(tmp_path, "show", f"{minimal['branch']}:project/program.py") == program(20, 0, 5)
    assert (minimal["score"], minimal["seed_score"]) == (25, 10)


def test_a_paired_run_s_message_gives_the_gain_with_its_interval(tmp_path):
    project, run = make_project(tmp_path, program(), NOISY), Run(tmp_path / "out")
    committed(tmp_path)
    run.complete(
        *project, "--set", "grader.paired=true", "-i", 1, *script(tmp_path, f"submit({program(20, 1)!r})")
    )
    for flags in ([], ["--minimal"]):
        done = run.json("export", *flags)
        low, high = done["interval"]
        assert 9 < low < done["gain"] < high < 11
        assert "%, 95% interval +" in message_of(tmp_path, done)
    assert git(tmp_path, "show", f"{done['branch']}:project/program.py") == program(20)


def test_a_board_s_directions_insights_and_findings_are_in_the_story(tmp_path):
    agent = f"""
    def go(direction, code, insight):
        coral("claim", "--new", direction, "--mechanism", "all about " + direction, "--method", direction)
        submit(code, title="Try " + direction)
        coral("insight", insight)

    go("shrinking", {program(5)!r}, "Less is less")
    coral("insight", "--on", "shrinking", "Zero is hopeless too")
    coral("checkout", "seed")
    go("growing", {program(20)!r}, "More is more")
    go("idling", {program(20, 1)!r}, "Nothing")
    """
    run = Run(tmp_path / "out")
    run.complete(*make_project(tmp_path, program()), "--strategy", "board", "-i", 3, *script(tmp_path, agent))
    data = run.json("explain")
    assert [(change["direction"], change["insight"]) for change in data["changes"]] == [
        ("growing", "More is more")
    ]
    assert [best["direction"] for best in data["story"]["dropped"]] == ["idling", "shrinking"]
    assert {"Less is less", "Zero is hopeless too"} <= {entry["text"] for entry in data["story"]["ruled_out"]}


def test_it_grades_on_the_run_s_cluster(tmp_path):
    evaluator = """
    import os, runpy

    def evaluate(path):
        return {"combined_score": runpy.run_path(path)["X"] * (2 if "/worker-1/" in os.path.abspath(path) else 1)}
    """
    project, run = make_project(tmp_path, program(), evaluator), Run(tmp_path / "out")
    with Cluster(tmp_path / "cluster") as cluster:
        cluster.scheduler()
        cluster.worker()
        run.complete(*project, *cluster.options, "-i", 1, *script(tmp_path, f"submit({program(20, 1)!r})"))
        assert [change["effect"] for change in run.json("explain")["changes"]] == [20, 0]
    gone = run.coral("explain", "--fresh")
    assert gone.returncode and "--local" in gone.stderr
    assert [change["effect"] for change in run.json("explain", "--local")["changes"]] == [10, 0]
    assert run.json("export", "--minimal", "--local", "--no-branch", "--patch", tmp_path / "p")["score"] == 20


def test_a_run_that_a_model_judges_is_exported_only_whole(tmp_path):
    run = Run(tmp_path / "out")
    with ModelServer(lambda _: '{"readability": 0.9}') as server:
        llm = f"api_base: '{server.api_base}', api_key: {KEY}, evaluator_models: [{{name: judge}}]"
        config = f"llm: {{{llm}}}\nevaluator: {{use_llm_feedback: true}}\n"
        project = make_project(tmp_path, program(), config=config)
        committed(tmp_path)
        run.complete(*project, "-i", 1, *script(tmp_path, f"submit({program(20, 1)!r})"))
        asked = len(server.requests)
        for refused in (run.coral("explain"), run.coral("export", "--minimal")):
            assert refused.returncode == 2 and "A model judges" in refused.stderr
        assert git(tmp_path, "show", f"{run.json('export')['branch']}:project/program.py") == program(20, 1)
        assert len(server.requests) == asked


def test_a_run_that_the_first_release_stored(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="tar")
    run, patch = Run(tmp_path / "run"), tmp_path / "best.patch"
    data = run.json("explain")
    assert data["minimal"]["score"] == pytest.approx(data["recorded_score"])
    assert [(change["seq"], change["needed"]) for change in data["changes"]] == [(3, True)]
    done = command("coral", "export", "--minimal", "--patch", patch, "--run", run.folder, cwd=tmp_path)
    assert done.returncode == 0 and "reach=0.38" in patch.read_text()


def test_files_that_are_renamed_deleted_binary_or_made_executable(tmp_path):
    repo, run = tmp_path / "project", Run(tmp_path / "out")
    seed = {
        "old.sh": "A=1\nB=1\nC=1\n",
        "penalty.sh": "D=-3\n",
        "unused.txt": "u\n",
        "table": "\0",
        "logo": "\0",
    }
    bench = 'D=0; for part in [np]*.sh o*.sh; do [ -f "$part" ] && . "./$part"; done\n'
    bench += 'echo "score: $((10 + A + D + $(wc -c < table)))"\n'
    write(repo, seed | {"bench.sh": bench})
    grader = {"command": "sh bench.sh", "frozen": ["bench.sh"], "deterministic": True}
    task = {"task": {"name": "files"}, "grader": grader, "workspace": {"repo_path": "../project"}}
    write(tmp_path / "task", {"task.yaml": json.dumps(task)})
    committed(tmp_path)
    agent = """
    for name in ("old.sh", "penalty.sh", "unused.txt"):
        os.remove(name)
    for name, content in {"new.sh": b"A=6\\nB=1\\nC=1\\n", "table": b"\\0\\xff", "logo": b"\\0\\xff"}.items():
        pathlib.Path(name).write_bytes(content)
    os.chmod("table", 0o755)
    coral("eval", "-m", "Move things")
    """
    run.complete("--task", tmp_path / "task", "-i", 1, *script(tmp_path, agent))
    changes = {change["where"]: change for change in run.json("explain")["changes"]}
    assert {where: change["effect"] for where, change in changes.items()} == {
        "logo (binary)": 0,
        "new.sh (was old.sh)": 5,
        "penalty.sh (deleted)": 3,
        "table (binary)": 1,
        "table (mode)": 0,
        "unused.txt (deleted)": 0,
    }
    assert changes["new.sh (was old.sh)"]["diff"].splitlines()[1:] == ["-A=1", "+A=6"]
    branch = run.json("export", "--minimal", "--patch", tmp_path / "patch")["branch"]
    git(tmp_path, "am", "patch")
    assert git(tmp_path, "diff", branch) == ""
    assert sorted(os.listdir(repo)) == ["bench.sh", "logo", "new.sh", "table", "unused.txt"]
    assert command("sh", "bench.sh", cwd=repo).stdout == "score: 18\n"
