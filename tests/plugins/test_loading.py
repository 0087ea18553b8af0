from pathlib import Path

import pytest

from support.runs import make_project

GREEDY = Path(__file__).parents[2] / "examples/greedy.py"
WITHHOLD = """
from coral_plugin.api import Update, hookimpl

@hookimpl
def update(view, attempt):
    return Update(share=attempt.status == "improved")
"""


def test_the_manuals_plugin_replaces_retrieval(run, tmp_path):
    with run.seated(*make_project(tmp_path), "--plugin", GREEDY, agents=2):
        leader = run.submit(9)
        run.submit(1, "agent-2")
        assert (run.workspace("agent-2") / "program.py").read_text() == "X = 9\n"
        assert run.submit(2, "agent-2")["parent"] == leader["id"]


@pytest.mark.slow
def test_an_installed_plugin_replaces_update_only_when_it_is_named(run, tmp_path):
    site = tmp_path / "site"
    (site / "withhold-1.dist-info").mkdir(parents=True)
    (site / "withhold-1.dist-info/METADATA").write_text("Name: withhold\nVersion: 1\n")
    (site / "withhold-1.dist-info/entry_points.txt").write_text("[openevolve]\nwithhold = withhold\n")
    (site / "withhold.py").write_text(WITHHOLD)
    run.env["PYTHONPATH"] = str(site)

    with run.seated(*make_project(tmp_path), agents=2):
        run.submit(-1)
    with run.resumed("--set", "plugins=[withhold]") as process:
        run.await_seats(process, 2)
        run.submit(-2)
        run.submit(3)
        assert [attempt["score"] for attempt in run.ask("agent-2", "log")] == [3, 0, -1]
    assert len(run.attempts()) == 4


@pytest.mark.slow
def test_a_fault_in_an_operator_stops_the_run_and_loses_nothing(run, tmp_path):
    plugin = tmp_path / "faulty.py"
    plugin.write_text(WITHHOLD.replace("attempt.status", "attempt.no_such_field"))
    done = run.complete(*make_project(tmp_path), "--plugin", plugin, "-i", 1, expect=1)
    assert "no_such_field" in done.stderr

    plugin.write_text(WITHHOLD)
    assert run.json("resume")["state"] == "finished"
    assert run.attempts()[1]["score"] is not None
