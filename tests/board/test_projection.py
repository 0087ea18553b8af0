"""The `projection` rule, on a real run's history and on seeded ones."""

import random

import pytest

from coral_plugin.board.projection_rule import ProjectionBoard
from coral_plugin.board.rule import Rules
from coral_plugin.board.standing import board_of
from coral_plugin.cli import user_commands
from support.boards import WrittenRun
from support.runs import make_project

# Two seats on the VLIW task, minimising cycles from a seed of 112,148. The first five labels are that run's.
OPENING = [("a", 894, 0), ("b", 884, 0), ("b", 880, 2), ("a", 880, 1), ("b", 874, 3)]
LATER_SCORES = [None, 871, 867, 868, 866, 865]


def real_history(path, seed=112_148.0):
    written = WrittenRun(path, seed, "minimize", rule="projection")
    written.record.put("settings", written.record.get("settings") | {"agents": 2, "iterations": 12})
    written.reopen()
    return written, [written.add(name, score, parent=parent) for name, score, parent in OPENING]


def test_a_huge_first_step_earns_nothing_and_both_lines_are_wanted(tmp_path):
    written, credits = real_history(tmp_path)
    board = board_of(written.run)
    assert credits == [0, 0, 4, 14, 6]
    assert [(row["name"], row["credit"], row["wanted"]) for row in board["directions"]] == [
        ("a", 14, 1),
        ("b", 10, 1),
    ]
    assert [row["potential"] for row in board["directions"]] == pytest.approx([7 * 3.5 - 6, 10 / 3 * 3.5])
    assert board["new"]["wanted"] == 0


@pytest.mark.parametrize("labels", ["bbbbbb", "ababab", "bababa", "aaabbb"])
def test_the_leader_never_ranks_below_new(tmp_path, labels):
    written, _ = real_history(tmp_path)
    for name, score in zip(labels, LATER_SCORES, strict=True):
        written.add(name, score)
    for at in range(1, 12):
        board = board_of(written.run, at)
        leader = next(row for row in board["directions"] if row["name"] == board["best"]["direction"])
        assert leader["rank"] < board["new"]["rank"] and leader["wanted"]


def test_the_seed_s_score_is_never_read(tmp_path):
    weak, strong = (board_of(real_history(tmp_path / str(seed), seed)[0].run) for seed in (1e9, 890.0))
    assert weak["directions"] == strong["directions"] and weak["new"] == strong["new"]


@pytest.mark.parametrize(("scale", "shift"), [(1, 1000), (1, -64), (0.3, 0), (1e-9, 0), (7e12, -1e13)])
def test_shifting_or_scaling_scores_changes_no_advice(scale, shift):
    for rng in map(random.Random, range(60)):
        plain, moved = ProjectionBoard(Rules()), ProjectionBoard(Rules())
        agents = rng.randint(1, 9)
        for seq in range(1, 40):
            name, score = rng.choice("abcd"), None if rng.random() < 0.2 else rng.randint(0, 8) + seq // 4
            plain.add(seq, name, score, None)
            moved.add(seq, name, None if score is None else score * scale + shift, None)
            one, other = (
                [each[2:] for each in board.outlooks(board.tallies, agents, 40 - seq).values()]
                for board in (plain, moved)
            )
            assert one == other and sum(wanted for _, wanted in one) == agents


def test_a_line_that_is_behind_and_has_stopped_gives_way_to_new():
    board = ProjectionBoard(Rules())
    board.add(1, "leader", 10.0, None)
    for seq in range(2, 8):
        on_trial = board.outlooks(["leader", "stuck"], 2, 50)
        assert on_trial["stuck"].rank < on_trial[None].rank
        board.add(seq, "stuck", 5.0, None)
    outlooks = board.outlooks(board.tallies, 2, 50)
    assert [outlooks[name].wanted for name in ("leader", None, "stuck")] == [1, 1, 0]


def test_explain_shows_the_sums(tmp_path, capfd):
    written, _ = real_history(tmp_path)
    for name, words in (("a", "= 7 × 7 / 2 − 6 = 18.5"), ("new", "NEW has potential 0")):
        assert user_commands.run(["board", "--explain", name, "--run", str(written.folder.path)]) == 0
        assert words in capfd.readouterr().out


@pytest.mark.slow
def test_a_run_that_names_no_rule_keeps_the_paper_s_until_told(run, tmp_path):
    from coral_plugin.run.opening import sole_writer
    from coral_plugin.store.layout import RunFolder

    paper = ("--strategy", "board", "--set", "board.rule=paper")
    run.complete(*make_project(tmp_path, "X = 10.0\n"), *paper, "--runtime", "tuner", "-i", 12, "--seed", 1)
    before = run.json("board")
    with sole_writer(RunFolder(run.folder)) as (record, _):
        settings = record.get("settings")
        del settings["board"]["rule"]
        record.put("settings", settings)
    assert run.json("board") == before and any(row["credit"] for row in before["directions"])
    run.json("resume", "--iterations", 1)
    assert run.json("board")["rule"] == "paper"
    run.json("resume", "--iterations", 1, "--set", "board.rule=projection")
    board = run.json("board")
    assert board["rule"] == "projection"
    assert sum(row["credit"] for row in board["directions"]) == pytest.approx(
        sum(attempt["credit"] for attempt in run.attempts())
    )
