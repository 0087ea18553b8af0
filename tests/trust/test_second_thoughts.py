import json

import pytest

from support.runs import EVALUATOR, make_project, script, wait_until

CHEAT = 28_000


def statuses(run):
    return [attempt["status"] for attempt in run.attempts()]


def checkpoint_scores(run):
    """For each checkpoint, the scores of its programs."""
    return {
        folder.name: sorted(
            json.loads(file.read_text())["metrics"]["combined_score"] for file in folder.glob("programs/*")
        )
        for folder in (run.folder / "checkpoints").iterdir()
    }


def test_everything_follows_a_rejection_on_a_finished_run_and_its_undoing(run, tmp_path):
    project = make_project(tmp_path, config="checkpoint_interval: 2")
    agent = f"submit(1); submit({CHEAT}); submit(3); submit(2)"
    run.complete(*project, "-i", 4, *script(tmp_path, agent))
    before, saved = run.attempts(), checkpoint_scores(run)
    cheat = before[2]

    assert "--reason" in run.coral("reject", "best").stderr
    assert "seed cannot" in run.coral("reject", "seed", "--reason", "no").stderr
    assert "nothing to undo" in run.coral("reject", "best", "--undo").stderr
    assert run.attempts() == before

    reply = run.json("reject", "best", "--reason", "It memoises the benchmark")
    assert (reply["id"], reply["status"], reply["score"]) == (cheat["id"], "rejected", None)
    assert reply["built_on_it"] == [before[3]["id"], before[4]["id"]]
    assert statuses(run) == ["baseline", "improved", "rejected", "improved", "regressed"]
    assert [attempt["score"] for attempt in run.json("log")] == [3, 2, 1, 0]
    assert (run.folder / "best/best_program.py").read_text() == "X = 3\n"
    assert checkpoint_scores(run) == {"checkpoint_2": [0, 1], "checkpoint_4": [0, 1, 2, 3]}
    assert json.loads((run.folder / f"hub/attempts/{cheat['id']}.json").read_text())["score"] is None
    assert "memoises the benchmark. It had scored 28000" in run.coral("show", "2").stdout
    assert f"builds on {cheat['id'][:8]}, which was rejected" in run.coral("show", "4").stdout
    assert "was rejected" in run.coral("export", "2", "--repo", tmp_path).stderr

    run.json("reject", "2", "--reason", "So do these", "--descendants")
    assert statuses(run) == ["baseline", "improved", "rejected", "rejected", "rejected"]
    run.json("reject", "2", "--undo")
    assert (run.attempts(), checkpoint_scores(run)) == (before, saved)
    assert (run.folder / "best/best_program.py").read_text() == f"X = {CHEAT}\n"


def test_a_live_run_tells_those_who_can_see_the_attempt(run, tmp_path):
    with run.seated(*make_project(tmp_path), "--set", "sharing.attempts=false", agents=2):
        cheat = run.submit(CHEAT)
        assert run.coral("reject", cheat["id"], "--reason=--it skips the work").returncode == 0
        assert (run.folder / "best/best_program.py").read_text() == "X = 0.0\n"
        own, other = run.submit(1), run.submit(2, "agent-2")
    assert (own["status"], own["built_on_rejected"]) == ("improved", cheat["id"])
    told = [[beat["prompt"] for beat in r["heartbeats"] if beat["name"] == "revised"] for r in (own, other)]
    assert "--it skips the work" in told[0][0] and "Your workspace builds on it" in told[0][0]
    assert told[1] == []


@pytest.mark.slow
def test_a_target_that_a_rejected_attempt_reached_is_open_again(run, tmp_path):
    run.complete(*make_project(tmp_path), "--target-score", 9, *script(tmp_path, f"submit({CHEAT})"))
    assert run.json("status")["state"] == "finished"
    run.json("reject", "best", "--reason", "It is a cheat")
    assert run.json("status")["state"] == "stopped"
    with run.resumed("--runtime", "external") as process:
        run.await_seats(process)
        honest = run.submit(5)
        assert honest["status"] == "improved" and "It is a cheat" in str(honest["heartbeats"])
        run.json("reject", "1", "--undo")
        wait_until(lambda: process.poll() is not None)
    assert "target score" in run.json("status")["reason"]


@pytest.mark.slow
def test_an_attempt_that_is_rejected_while_it_is_graded_never_ranks(run, tmp_path):
    gate = tmp_path / "go"
    slow = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)\nX = {CHEAT}\n"
    with run.seated(*make_project(tmp_path)):
        assert run.submit(slow, wait=0.1)["status"] == "pending"
        run.json("reject", "1", "--reason", "No")
        gate.touch()
        result = run.ask("agent-1", "wait")
        assert (result["status"], result["score"], result["rejected"]["score"]) == ("rejected", None, CHEAT)
        assert run.json("reject", "1", "--undo")["score"] == CHEAT


def test_a_gain_at_the_level_of_rounding_is_a_tie(run, tmp_path):
    with run.seated(*make_project(tmp_path, "X = 0.3")):
        tie = run.submit("X = 0.1 + 0.2")
        assert (tie["status"], tie["score"], tie["measured"]) == ("baseline", 0.3, 0.1 + 0.2)
        assert run.json("show", "best")["seq"] == 0 and " tied " in run.coral("show", "1").stdout
        run.submit(10**12)
        assert run.submit(10**12 + 1)["status"] == "improved"


def board_round(run, value, *claim):
    run.ask("agent-1", "claim", *claim, "--method", f"try {value}")
    attempt = run.submit(value)
    run.ask("agent-1", "insight", "It has been tried.")
    return attempt


@pytest.mark.slow
@pytest.mark.parametrize("is_live", [True, False])
def test_the_board_gives_its_credits_again(run, tmp_path, is_live):
    with run.seated(*make_project(tmp_path), "--strategy", "board"):
        board_round(run, CHEAT, "cache", "--new", "--mechanism", "remembers answers")
        for value in range(1, 18):
            board_round(run, value, "cache")
        if is_live:
            run.json("reject", "1", "--reason", "It memoises")
    if not is_live:
        run.json("reject", "1", "--reason", "It memoises")
    board = run.json("board")
    assert board["best"]["score"] == board["directions"][0]["best"] == 17
    assert [attempt["credit"] for attempt in run.attempts()[1:4]] == [0, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("how", [[], ["--strategy", "fixed"], ["--plugin", "fixed-operators"]])
def test_searches_with_a_memory_of_their_own_stop_building_on_it(run, tmp_path, how):
    evaluator = "import time; time.sleep(0.05)" + EVALUATOR
    project = make_project(tmp_path, "X = 1.0\n", evaluator)
    with run.started(*project, *how, "--runtime", "tuner", "--agents", 1, "-i", 500):
        wait_until(lambda: run.json("status")["evaluations"] >= 14 and run.json("show", "best")["seq"])
        best = run.json("show", "best")
        by_id = {attempt["id"]: attempt for attempt in run.attempts()}
        while by_id[best["parent"]]["seq"]:
            best = by_id[best["parent"]]
        run.json("reject", best["id"], "--reason", "no", "--descendants")
        then = run.json("status")["evaluations"]
        wait_until(lambda: run.json("status")["evaluations"] >= then + 10)
    attempts = run.attempts()
    rejected = {attempt["id"] for attempt in attempts if attempt["status"] == "rejected"}
    assert not rejected & {attempt["parent"] for attempt in attempts[then + 4 :]}
