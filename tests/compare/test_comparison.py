"""Comparisons of runs that exist."""

import csv
import json
import re

import pytest
from pytest import approx

from coral_plugin.board.history import LABELLING
from coral_plugin.compare.command import COMMAND
from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Usage
from support.written_runs import at, written_run


def write(path, scores, label=None, **how):
    """The seed scores 10, and each attempt costs a dollar."""
    with written_run(path, **how) as run:
        run.agent("a")
        run.attempt(0, "seed", None, 10)
        run.record.put(LABELLING, label and {"verifier": "claim"})
        for seq, score in enumerate(scores, 1):
            with at(10 * seq):
                run.record.add_spend("a", Usage("m", 1, 1, cost_usd=1.0))
            run.attempt(seq, "a", 0, score, direction=label and label[seq - 1])


def compare(*argv):
    return COMMAND.handle(COMMAND.parse([str(word) for word in argv]))


def two_arms(folder, seeds=4, **how):
    for seed in range(seeds):
        write(folder / f"c{seed}", [9 - seed, 21 + seed], strategy="coral", seed=seed, **how)
        write(folder / f"f{seed}", [11 + seed, 1 + seed / 2], strategy="fixed", seed=seed, **how)


def test_arms_differences_and_curves(tmp_path):
    two_arms(tmp_path)
    result = compare(tmp_path, "--target", 13).data
    coral, fixed = result["arms"]
    assert [(run["seed"], run["best"], run["evaluations"]) for run in fixed["runs"]] == [
        (seed, 11 + seed, 2) for seed in range(4)
    ]
    # Four scores a unit apart have an error of 0.6455, and t is 3.182; for the difference, 0.9129 and 2.447.
    assert (coral["name"], coral["mean"], coral["interval"]) == (
        "coral",
        22.5,
        approx([20.446, 24.554], abs=1e-3),
    )
    [pair] = result["differences"]
    assert (pair["difference"], pair["interval"]) == (10, approx([7.766, 12.234], abs=1e-3))
    assert (pair["winner"], pair["chance_of_winning"], pair["p_value"]) == ("coral", 1, approx(2 / 70))
    assert (coral["reached_target"], fixed["reached_target"]) == (4, 2)
    assert fixed["figures"]["to_target.cost_usd"] == {"mean": 1, "interval": [1, 1], "runs": 2}
    assert coral["curves"]["evaluations"]["mean"] == [10, 10, 22.5]
    by_cost = dict(zip(*(fixed["curves"]["cost_usd"][key] for key in ("x", "mean")), strict=True))
    assert (by_cost[0.5], by_cost[1], by_cost[2]) == (10, 12.5, 12.5)
    assert result["notes"] == []


def test_the_lower_score_wins_where_the_task_minimises(tmp_path):
    two_arms(tmp_path, direction="minimize")
    [pair] = compare(tmp_path).data["differences"]
    assert (pair["first"], pair["difference"], pair["winner"]) == ("coral", 7.5 - 1.75, "fixed")
    assert pair["chance_of_winning"] == 0


@pytest.mark.parametrize("seeds", [1, 3])
def test_too_few_seeds(tmp_path, seeds):
    two_arms(tmp_path, seeds)
    reply = compare(tmp_path)
    assert reply.data["differences"][0]["winner"] is None
    assert "no conclusion follows: 2 arms need at least 4 seeds" in reply.text
    json.loads(reply.output(True))


def test_failed_damaged_and_unfinished_runs_are_shown(tmp_path):
    two_arms(tmp_path)
    write(tmp_path / "f8", [], strategy="fixed", seed=8, state="failed")
    write(tmp_path / "f9", [99], strategy="fixed", seed=9, state="running")
    write(tmp_path / "x", [1])
    (tmp_path / "x/private/record.sqlite").write_text("garbage" * 99)
    reply = compare(tmp_path, "--output", tmp_path / "report")
    _, fixed = reply.data["arms"]
    assert (fixed["mean"], fixed["counted"], fixed["failed"], len(fixed["runs"])) == (12, 5, 1, 6)
    assert [run["folder"] for run in reply.data["unreadable"]] == [str(tmp_path / "x")]
    assert reply.data["differences"][0]["verdict"] == "no conclusion: a run failed"
    assert "fixed, seed 8 failed: a reason" in reply.text
    assert not reply.data["complete"]


def test_a_damaged_run_changes_no_figure_and_names_no_path(tmp_path):
    two_arms(tmp_path / "runs")
    before = compare(tmp_path / "runs").data
    write(tmp_path / "runs/x", [1])
    (tmp_path / "runs/x/private/record.sqlite").write_text("garbage" * 99)
    after = compare(tmp_path / "runs", "--output", tmp_path / "out").data
    assert (after["arms"], after["differences"]) == (before["arms"], before["differences"])
    [note] = after["notes"]
    assert note.startswith("The run 'x' cannot be read, and is left out")
    assert str(tmp_path) not in (tmp_path / "out/plots.html").read_text()
    with pytest.raises(UserError, match="no run to compare"):
        compare(tmp_path / "runs/x")
    named = compare(f"a={tmp_path / 'runs/x'}", f"b={tmp_path / 'runs/c0'}").data
    assert named["notes"][0].startswith("a, x failed") and str(tmp_path) not in named["notes"][0]


def test_a_larger_budget_wins_nothing_and_other_pairs_are_still_judged(tmp_path):
    two_arms(tmp_path, seeds=5, iterations=10)
    for seed in range(5):
        write(tmp_path / f"b{seed}", [90 + seed], strategy="board", seed=seed, iterations=100)
    assert [(pair["winner"], pair["verdict"]) for pair in compare(tmp_path).data["differences"]] == [
        (None, "no conclusion: unequal budgets"),
        (None, "no conclusion: unequal budgets"),
        ("coral", "coral is better"),
    ]


def test_unequal_runs_are_flagged_and_other_graders_refused(tmp_path):
    write(tmp_path / "a", [1], iterations=5)
    write(tmp_path / "b", [1], iterations=9, heartbeats=[])
    reply = compare(tmp_path / "a", tmp_path / "b", tmp_path / "a")
    assert [(arm["name"], len(arm["runs"])) for arm in reply.data["arms"]] == [("coral", 1), ("coral (b)", 1)]
    assert "do not all have the same budget" in reply.text
    write(tmp_path / "c", [1], grader="another")
    with pytest.raises(UserError, match="different graders"):
        compare(tmp_path)


def test_directions_that_only_one_arm_entered(tmp_path):
    write(tmp_path / "a", [1, 2], ["Hex-grid", "annealing"], strategy="board")
    write(tmp_path / "b", [1, 2], ["hex grid", "LP"], strategy="shepherd")
    write(tmp_path / "c", [1, 2], strategy="fixed")
    assert [arm["only_directions"] for arm in compare(tmp_path).data["arms"]] == [["annealing"], ["LP"], None]


def test_the_plots_hold_every_curve_and_note_and_nothing_else(tmp_path):
    two_arms(tmp_path / "runs", seeds=3, direction="minimize")
    result = compare(tmp_path / "runs", "--output", tmp_path / "out").data
    page = (tmp_path / "out/plots.html").read_text()
    [document] = map(json.loads, re.findall(r'<script type="application/json"[^>]*>(.*?)</script>', page))
    assert document == {
        "task": "toy",
        "direction": "minimize",
        "level": 0.05,
        "notes": ["With too few seeds no conclusion follows: 2 arms need at least 4 seeds each."],
        "arms": [{"name": arm["name"], "curves": arm["curves"]} for arm in result["arms"]],
    }
    assert "default-src 'none'" in page and "connect-src" not in page
    assert re.findall(r'(?:src|href)="(?!data:)[^"]*"', page) == []


def test_names_stay_text_in_sheets_and_plots(tmp_path):
    write(tmp_path / "a", [-3], direction="minimize")
    write(tmp_path / "b", [-4], direction="minimize")
    script = "</script><img src>"
    compare(f"@SUM(1);+2={tmp_path / 'a'}", f"{script}={tmp_path / 'b'}", "--output", tmp_path / "out")
    for name in ("runs", "arms", "differences", "curves"):
        with (tmp_path / f"out/{name}.csv").open(newline="") as file:
            assert list(csv.reader(file))[1][0] == "'@SUM(1);'+2"
    with (tmp_path / "out/runs.csv").open(newline="") as file:
        assert [row["best"] for row in csv.DictReader(file)] == ["-3.0", "-4.0"]
    assert script not in (tmp_path / "out/plots.html").read_text()
