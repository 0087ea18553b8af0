"""The `follow` hook, and `--plugin mlflow` against a real store."""

import json
import sys

import pytest

from coral_plugin.tracking.following import _Feed
from support.folders import write
from support.runs import Run, command, make_project, script

FOLLOWER = """
import os, pathlib
from coral_plugin import api

class Writer(api.Follower):
    def graded(self, attempt):
        if attempt.seq == 1 and not pathlib.Path(__file__).with_name("mended").exists():
            raise ConnectionError("the tracker is down")
        self.write(attempt.seq)

    def ended(self, state, reason):
        self.write(state)

    def write(self, word):
        with open(pathlib.Path(__file__).with_name("heard"), "a") as file:
            print(word, file=file)

@api.hookimpl
def follow(run):
    return Writer()
"""
BROKEN = "from coral_plugin import api\n@api.hookimpl\ndef follow(run):\n    raise SystemExit('no tracker')\n"
COUNTING = "for value in range(1, 9): submit(value if value != 2 else '1 / 0')"


@pytest.mark.slow
def test_a_follower_hears_every_attempt_and_its_failure_stops_nothing(run, tmp_path):
    write(tmp_path, {"writer.py": FOLLOWER, "broken.py": BROKEN})
    plugins = ["--plugin", tmp_path / "writer.py", "--plugin", tmp_path / "broken.py"]
    said = run.complete(*make_project(tmp_path), *plugins, "-i", 2, *script(tmp_path, COUNTING)).stdout
    assert said.count("the tracker is down") == said.count("no tracker") == 1
    assert (tmp_path / "heard").read_text().split() == ["0", "2", "finished"]
    write(tmp_path, {"mended": "", "heard": ""})
    run.coral("resume", "--iterations", 1)
    assert (tmp_path / "heard").read_text().split() == ["1", "2", "3", "finished"]


def test_a_follower_that_only_fails_makes_no_progress():
    feed = _Feed("down", lambda run: None, None)
    with feed._shielded():
        raise ConnectionError
    assert feed.fault and not feed.heard


ODD_NAMES = """
import runpy
def evaluate(path):
    x = runpy.run_path(path)["X"]
    return {"combined_score": x, "x<1": x < 1, "x>1": x > 1}
"""
READ_BACK = """
import json, mlflow
client = mlflow.MlflowClient()
[run] = client.search_runs([client.get_experiment_by_name("project").experiment_id])
history = lambda name: sorted({(m.step, m.value) for m in client.get_metric_history(run.info.run_id, name)})
files = [file.path for file in client.list_artifacts(run.info.run_id, "best")]
print(json.dumps([run.info.status, run.data.params, history("score"), history("best_score"), files,
                  run.data.tags["coral.rejected_steps"], history("metrics/x_1"), history("metrics/x_1_")]))
"""


@pytest.mark.slow
def test_mlflow_holds_one_run_with_every_step_across_a_resume(tmp_path):
    env = {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db", "MLFLOW_DISABLE_TELEMETRY": "true"}
    run = Run(tmp_path / "out", env=env)
    project = make_project(tmp_path, "X = 0\n", ODD_NAMES)
    run.complete(*project, "--plugin", "mlflow", "-i", 3, *script(tmp_path, COUNTING), cwd=tmp_path)
    run.coral("reject", 3, "--reason", "a cheat")
    resumed = command("coral", "resume", "--run", run.folder, "--iterations", 1, cwd=tmp_path, env=env)
    assert "failed, and the run goes on" not in resumed.stdout
    found = command(sys.executable, "-c", READ_BACK, cwd=tmp_path, env=env)
    status, parameters, scores, best, files, rejected, below, above = json.loads(found.stdout or found.stderr)
    assert (status, parameters["strategy"]) == ("FINISHED", "coral")
    assert scores == [[0, 0], [1, 1], [3, 3], [4, 1]]
    assert best == [[0, 0], [1, 1], [2, 1], [3, 3], [4, 1]] and rejected == "3"
    assert (below[0], above[0]) == ([0, 1], [0, 0])
    assert "best/best_program.py" in files
