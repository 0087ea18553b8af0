"""`coral explain` on real runs."""

import json
import signal
import subprocess
from types import SimpleNamespace

import pytest

from coral_plugin.cli import user_commands
from coral_plugin.dashboard.markdown import rendered
from coral_plugin.explain import stored
from coral_plugin.store.run import StoredRun
from support.planted import planted
from support.runs import Run, clean_environment, make_project, script, wait_until

PROGRAM = planted(7)
HOSTILE = "<b>x</b> | [a](b) `c` \x1b[31m"
EVALUATOR = """
import os, random, runpy, time

def evaluate(path):
    with open({log!r}, "a") as log:
        log.write("x")
    count = os.path.getsize({log!r})
    while os.path.exists({log!r} + ".hold") and count > 12:
        time.sleep(0.05)
    return {{"combined_score": runpy.run_path(path)["X"] + random.Random(count).gauss(0, {noise})}}
"""


def searched(folder, noise=0):
    """The gain of 2 comes in the last step, and all else in the first. One branch is abandoned."""
    log, run = folder / "gradings", Run(folder / "out")
    project = make_project(folder, PROGRAM.seed, EVALUATOR.format(log=str(log), noise=noise))
    agent = f"""
    submit("X = 1\\n", title="Start again")
    coral("checkout", "seed")
    submit({PROGRAM.result.replace("return 2.0", "return 0.0 * 99")!r}, title={HOSTILE!r})
    coral("notes", "add", "ideas", "Caching is promising.\\n## Ruled out\\n- A lookup table")
    submit({PROGRAM.result!r}, title="The last two")
    """
    run.complete(*project, "-i", 3, *script(folder, agent))
    return SimpleNamespace(run=run, log=log, evaluator=project[1])


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    return searched(tmp_path_factory.mktemp("explain"))


@pytest.fixture
def explain(exact, capfd):
    def run(*argv):
        before = exact.log.stat().st_size
        status = user_commands.run(["explain", *map(str, argv), "--run", str(exact.run.folder)])
        out, error = capfd.readouterr()
        return SimpleNamespace(
            status=status, out=out, error=error, gradings=exact.log.stat().st_size - before
        )

    return run


def needed(data):
    return {place for place, change in enumerate(data["changes"]) if change["needed"]}


def test_it_finds_the_four_and_who_brought_them_and_changes_nothing_in_the_run(exact, explain):
    record = (exact.run.folder / "private/record.sqlite").read_bytes()
    done = explain("--json", "--fresh")
    data = json.loads(done.out)
    assert len(data["changes"]) == 30 and needed(data) == PROGRAM.needed and data["minimal"]["score"] == 110
    assert done.gradings == data["gradings"] <= 80 and "at most 111 gradings" in done.error
    for place, change in enumerate(data["changes"]):
        assert change["files"] == ["program.py"] and change["agent"] == "agent-1"
        assert change["effect"] == (None if place == PROGRAM.helper else PROGRAM.gains.get(place, 0))
        assert change["seq"] == (3 if change["effect"] == 2 else 2)
    helper = data["changes"][PROGRAM.helper]
    assert helper["needed_by"] == [PROGRAM.user + 1] and "helper" in helper["breaks"]
    assert helper["together"]["effect"] == 5
    assert (exact.run.folder / "private/record.sqlite").read_bytes() == record
    again = explain("--json")
    assert (again.gradings, json.loads(again.out)) == (0, data)


def test_the_story_is_stored_and_agents_words_stay_text(exact, explain):
    summary = explain().out
    assert "\x1b" not in summary and summary.count(" yes ") == 4 and "and 14 more, not needed" in summary
    with StoredRun.open(exact.run.folder) as run:
        assert 3 in stored.explained(run)
        explanation = stored.read(run, 3)
    story = explanation.data["story"]
    assert [step["seq"] for step in story["steps"]] == [0, 2, 3]
    assert [(best["title"], best["score"]) for best in story["dropped"]] == [("Start again", 1)]
    assert [(entry["agent"], entry["text"]) for entry in story["ruled_out"]] == [
        ("agent-1", "A lookup table")
    ]
    assert explain("--markdown").out == explanation.markdown
    assert "<b>x</b> | [a](b) `c`" in json.dumps(rendered(explanation.markdown))


def test_the_seed_has_nothing_to_explain(explain):
    done = explain("seed")
    assert (done.status, done.gradings) == (0, 0) and done.out.startswith("Nothing improved")


@pytest.mark.parametrize("argv", [["ffff"], ["--limit", "0"], ["--limit", "-1"], ["1", "--limit", "1"]])
def test_bad_input_is_refused(explain, argv):
    done = explain(*argv)
    assert (done.status, done.gradings, done.out) == (2, 0, "")


def test_a_changed_grader_is_refused(exact, explain):
    source = exact.evaluator.read_text()
    exact.evaluator.write_text(source + "# changed\n")
    try:
        done = explain("--fresh")
    finally:
        exact.evaluator.write_text(source)
    assert (done.status, done.gradings) == (2, 0) and "evaluator.py has changed" in done.error


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_it_continues_after_an_interruption(tmp_path, ending):
    search = searched(tmp_path)
    hold = tmp_path / "gradings.hold"
    hold.touch()
    argv, environment = ["coral", "explain", "--run", search.run.folder], clean_environment(**search.run.env)
    with subprocess.Popen(argv, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: search.log.stat().st_size > 12)
            assert "being explained already" in search.run.coral("explain").stderr
        finally:
            process.send_signal(ending)
    wait_until(lambda: not search.run.processes())
    hold.unlink()
    before = search.log.stat().st_size
    data = search.run.json("explain")
    assert needed(data) == PROGRAM.needed
    assert search.log.stat().st_size - before <= data["gradings"] - 5


@pytest.mark.slow
def test_a_noisy_grader_is_noticed_and_effects_have_intervals(tmp_path):
    run = searched(tmp_path, noise=0.3).run
    data = run.json("explain", "3")
    assert data["noisy"] and PROGRAM.needed <= needed(data) and len(needed(data)) <= 7
    assert data["minimal"]["score"] == pytest.approx(110, abs=1)
    assert data["minimal"]["interval"][0] > 8
    assert run.coral("explain", "3", "--markdown").stdout.count("no measurable effect (") >= 22


@pytest.mark.slow
def test_a_regrade_outdates_an_explanation(tmp_path):
    search = searched(tmp_path)
    assert search.run.json("explain")["score"] == 110
    search.evaluator.write_text(search.evaluator.read_text().replace('["X"]', '["X"] * 2'))
    assert search.run.coral("resume", "--regrade").returncode == 0
    with StoredRun.open(search.run.folder) as run:
        assert stored.explained(run) == []
    assert search.run.json("explain")["score"] == 220
