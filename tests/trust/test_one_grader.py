import contextlib

import pytest

from coral_plugin.mailbox import Undeliverable
from support.runs import EVALUATOR, make_project, script, wait_until

WITH_HELPER = "import weights" + EVALUATOR.replace('["X"]', '["X"] * weights.W')


def scores(run):
    return [attempt["score"] for attempt in run.attempts()]


@pytest.mark.slow
@pytest.mark.parametrize("change", ["edited", "moved", "helper"])
def test_a_grader_that_changes_stops_the_run_and_blames_no_attempt(run, tmp_path, change):
    _, evaluator = project = make_project(tmp_path, evaluator=WITH_HELPER)
    helper = evaluator.with_name("weights.py")
    helper.write_text("W = 1\n")
    changed = helper if change == "helper" else evaluator
    before = changed.read_text()
    with run.seated(*project) as process:
        run.submit(1)
        changed.unlink() if change == "moved" else changed.write_text(before + "W = 1000\n")
        with contextlib.suppress(Undeliverable):
            run.submit(2)
        wait_until(lambda: process.poll() is not None)
    assert process.returncode == 1 and changed.name in run.output.read_text()
    assert [attempt["status"] for attempt in run.attempts()] == ["baseline", "improved", "pending"]
    assert changed.name in run.coral("resume").stderr
    changed.write_text(before)
    run.json("resume", "--iterations", 0)
    assert scores(run) == [0, 1, 2]


@pytest.mark.slow
def test_old_scores_are_never_ranked_with_new(run, tmp_path):
    _, evaluator = project = make_project(tmp_path)
    run.complete(*project, "-i", 8, *script(tmp_path, "for x in range(1, 9): submit(x)"))
    run.json("reject", "7", "--reason", "no")
    evaluator.write_text(EVALUATOR.replace('["X"]', '["X"] % 5 / 10'))
    assert "--regrade" in run.coral("resume").stderr

    said = run.coral("resume", "--regrade", "--iterations", 0).stdout
    assert scores(run) == [0, None, None, 0.3, 0.4, 0, 0.1, None, 0.3]
    assert [attempt["status"] for attempt in run.attempts()[1:3]] == ["outdated"] * 2
    assert "2 more had scores from the old grader" in said
    assert (run.folder / "best/best_program.py").read_text() == "X = 4\n"
    assert "An earlier grader gave it 2." in run.coral("show", "2").stdout
    assert run.json("reject", "7", "--undo")["status"] == "outdated"
    assert run.coral("resume", "--iterations", 0).returncode == 0


@pytest.mark.slow
def test_a_rule_changes_only_with_a_regrade(run, tmp_path):
    project = make_project(tmp_path, config="coral: {grader: {repeats: 1}}")
    run.complete(*project, "-i", 2, *script(tmp_path, "submit(1); submit(9)"))
    bound = ["--set", 'grader.constraints={combined_score: "< 5"}', "--iterations", 0]
    assert "grader.constraints cannot change" in run.coral("resume", *bound).stderr
    run.json("resume", "--regrade", *bound)
    assert scores(run) == [0, 1, None]

    project[-1].write_text("coral: {grader: {gates: 'grep -q \"X = [09]\" program.py'}}")
    assert "says of grading has changed" in run.coral("resume").stderr
    run.json("resume", "--regrade", "--iterations", 0)
    assert scores(run) == [0, None, None]


@pytest.mark.slow
def test_audit_takes_attempts_by_name_and_sets_each_beside_its_parent(run, tmp_path):
    held_out = tmp_path / "held_out.py"
    held_out.write_text(EVALUATOR.replace('["X"]', '["X"] % 10'))
    run.complete(
        *make_project(tmp_path, "X = 1"), "-i", 3, *script(tmp_path, "submit(9); submit(18); submit(19)")
    )
    [second] = run.json("audit", "2", "--repeats", 2, "--held-out", held_out)
    seed = second["seed"]
    assert (second["seq"], second["held_out"], seed["seq"], seed["held_out"]) == (2, 8, 0, 1)
    assert "worse than its parent #1, which scores 9" in second["remark"]
    assert second["gain"] == pytest.approx(17)
