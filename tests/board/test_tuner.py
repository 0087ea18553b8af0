import math
import runpy

import pytest

from coral_plugin.runtimes.tuner import alone
from coral_plugin.runtimes.tuner.constants import find_constants, with_values
from coral_plugin.runtimes.tuner.rounds import angles
from coral_plugin.runtimes.tuner.search import NothingToTune, Search
from coral_plugin.runtimes.tuner.seat import Seat
from support.runs import make_project, wait_until

BOWL = """
# EVOLVE-BLOCK-START
a, b, c, d = 1.0, 1.0, 1.0, 1.0
# EVOLVE-BLOCK-END
X = 9 - (a - 2) ** 2 - (b - 2) ** 2 - c**2 - d**2
"""


@pytest.mark.parametrize(
    ("suffix", "source", "values"),
    [
        (".py", "x = 0.5  # was 0.7\ns = 'of 9.5'\ny = v[3] - 4.0 * x2\nz = -1e-3", [0.5, 4.0, -0.001]),
        (".py", '"""1.5\n"""\nn = 1_000 // 8\nk = 2', [1000, 8]),
        (".py", "k = 2", [2]),
        (".c", '#include <v2.h>\n/* 7.5 */ float f = 0.25f; // 3.5\nputs("6.5"); int m = 0x1F;', [0.25]),
        (".rs", "let r = 1.5_f64; for i in 0..40 { t.0 = 7u32; }", [1.5, 40, 7]),
        (".R", "n <- 30L # 40\nrate <- .5", [30, 0.5]),
        (".txt", "Don't pass 12 steps, it's \"3.5\" at most in v1.2.3", [12, 3.5]),
        (".py", "a = 1.5\n# EVOLVE-BLOCK-START\nb = 2.5\n# EVOLVE-BLOCK-END\nc = 3.5", [2.5]),
    ],
)
def test_the_constants_of_a_program(suffix, source, values):
    assert [constant.value for constant in find_constants(source, suffix)] == values


def test_new_values_keep_a_program_well_formed():
    source = "y = a-0.5 + b * -2.0 + 10;"
    assert (
        with_values(source, find_constants(source, ".c"), [-0.25, 3.0, 11.6])
        == "y = a- -0.25 + b * 3.0 + 12;"
    )
    with pytest.raises(NothingToTune):
        Search("x = v[3]  # 4", ".py", 0)


def score_of(source, tmp_path):
    (path := tmp_path / "candidate.py").write_text(source)
    return runpy.run_path(path)["X"]


def test_the_search_converges_on_a_quadratic(tmp_path):
    search, best = Search(BOWL, ".py", 0), -math.inf
    for _ in range(360):
        score = score_of(search.ask()[0], tmp_path)
        search.tell(score)
        best = max(best, score)
    assert best > 8.99


def test_a_direction_moves_only_its_own_constants():
    assert [angle.group for angle in angles(4)[:3]] == [None, range(2), range(2, 4)]
    assert {angle.group for angle in angles(3)} == {None}
    moved = find_constants(Search(BOWL, ".py", 0, group=range(2, 4)).ask()[0], ".py")
    assert [constant.value == 1 for constant in moved] == [True, True, False, False]


class Table(Seat):
    """Stands in for the supervisor, with a teammate whose attempt leads after the first generation."""

    def __init__(self, tmp_path, monkeypatch):
        monkeypatch.setenv("CORAL_PROGRAM", str(tmp_path / "program.py"))
        monkeypatch.setenv("CORAL_DIRECTION", "maximize")
        for module in ("alone", "seat"):
            monkeypatch.setattr(f"coral_plugin.runtimes.tuner.{module}.coral", self.answer)
        super().__init__()
        self.values, self.attempts = [], []
        self.program.write_text(self.record("X = 1.0", "seed")["source"])

    def record(self, source, agent):
        seq, score = len(self.attempts), float(source.split()[-1])
        self.attempts.append({"id": seq, "seq": seq, "agent": agent, "score": score, "source": source})
        return self.attempts[-1]

    def answer(self, command, *words):
        if command == "show":
            return max(self.attempts, key=lambda attempt: attempt["score"])
        if command == "checkout":
            return self.program.write_text(self.attempts[words[0]]["source"])
        attempt = self.record(self.read(), "tuner")
        self.values.append(attempt["score"])
        if len(self.values) == 3:
            self.record("X = 100.0", "teammate")
        return attempt | {"heartbeats": [], "evaluations_left": 12 - len(self.values)}


def test_a_tuner_adopts_a_teammates_attempt_and_an_explorer_strides_on_alone(tmp_path, monkeypatch):
    values = {}
    for explores in (False, True):
        table = Table(tmp_path, monkeypatch)
        alone.Tuner(table, 0, explores=explores).work()
        values[explores] = table.values
    assert min(values[False][6:]) > 90 and max(values[True]) < 10
    assert [value - 1 for value in values[True][:6]] == pytest.approx(
        [3 * (v - 1) for v in values[False][:6]]
    )


def test_tuners_work_the_protocol(run, tmp_path):
    run.complete(*make_project(tmp_path, BOWL), "--strategy", "board", "--agents", 2, "-i", 30, "--seed", 1)
    board, attempts = run.json("board"), run.attempts()[1:]
    assert sum(row["evaluations"] for row in board["directions"]) == 30 and board["best"]["score"] > 5
    assert all(attempt["insight"] and attempt["label"] == "claim" for attempt in attempts)


@pytest.mark.slow
def test_a_crowd_of_tuners_finds_seats_on_one_constant_and_resumes_in_mid_round(run, tmp_path):
    with run.started(*make_project(tmp_path), "--strategy", "board", "--agents", 6, "-i", 120) as process:
        wait_until(lambda: run.json("status")["evaluations"] > 20)
        process.kill()
    assert run.coral("resume").returncode == 0
    assert sum(row["evaluations"] for row in run.json("board")["directions"]) == 120
    assert all(not agent["error"] for agent in run.json("status")["agents"])
