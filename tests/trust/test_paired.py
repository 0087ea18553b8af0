import math
import random

import pytest

from coral_plugin.config.settings import GraderSettings
from coral_plugin.core.errors import CoralError
from coral_plugin.core.records import Attempt, File, Grade
from coral_plugin.grading.measuring import Method
from support.runs import make_project, script

RIVAL, CANDIDATE = {"name": File(b"rival")}, {"name": File(b"candidate")}


class Machine:
    """Its pace wanders, and one timing in twelve is hit by something else."""

    def __init__(self, seed):
        self.random, self.pace, self.timings = random.Random(seed), 0.0, 0

    def time(self, true_seconds):
        self.timings += 1
        self.pace = 0.98 * self.pace + self.random.gauss(0, 0.01) - 0.0005
        hit = self.random.uniform(1.3, 3) if self.random.random() < 1 / 12 else 1
        return true_seconds * hit * math.exp(self.pace + self.random.gauss(0, 0.025))


def measure(grade_of, goal="minimize", earlier=(), rival_score=1.0, **rules):
    rival = Attempt("a" * 40, 3, "agent-1", "", None, "improved", rival_score)
    measurement = Method(GraderSettings(paired=True, **rules), goal).in_turns(
        CANDIDATE, rival, RIVAL, earlier
    )
    job = next(measurement)
    while True:
        try:
            job = measurement.send(grade_of(job))
        except StopIteration as end:
            return end.value


def trials(true_seconds, goal, seed, count=300):
    machine, results = Machine(seed), []

    def grade_of(job):
        seconds = machine.time(true_seconds if job.tree is CANDIDATE else 1.0)
        return Grade("scored", seconds if goal == "minimize" else 1 / seconds)

    for _ in range(count):
        results.append(measure(grade_of, goal, [result.pairs for result in results[-40:]]))
    sign = -1 if goal == "minimize" else 1
    wins = [result for result in results if sign * result.grade.score > sign]
    return results, len(wins) / count, machine.timings / count


@pytest.mark.parametrize(("goal", "seed"), [("minimize", 1), ("maximize", 2)])
def test_idle_edits_seldom_win_and_a_tenth_is_found_in_few_timings(goal, seed):
    results, false_wins, idle_timings = trials(1.0, goal, seed)
    assert false_wins <= 0.05 and idle_timings <= 10
    for result in results:
        low, high = result.card["score_interval"]
        assert low <= result.grade.score <= high
    _, found, timings = trials(0.9, goal, seed)
    assert found >= 0.8 and timings <= 10


@pytest.mark.parametrize(("ours", "theirs", "recorded"), [(-3, -5, -8), (0, -5, -5), (-7, -5, -12)])
def test_scores_that_are_not_positive_are_compared_by_difference(ours, theirs, recorded):
    result = measure(
        lambda job: Grade("scored", ours if job.tree is CANDIDATE else theirs), "maximize", (), -10
    )
    assert result.grade.score == recorded


def test_gates_run_with_the_candidates_first_grading_alone_and_the_order_alternates():
    jobs = []
    measure(lambda job: jobs.append(job) or Grade("scored", 0.5 if job.tree is CANDIDATE else 1))
    assert "".join("A" if job.tree is CANDIDATE else "B" for job in jobs) == "ABBAABBA"
    assert [job.again for job in jobs] == [False] + [True] * 7


def test_the_rivals_failure_is_never_the_candidates():
    failures = [Grade("crashed", feedback="flaky")] * 2

    def flaky(job):
        return (
            Grade("scored", 0.5)
            if job.tree is CANDIDATE
            else failures.pop()
            if failures
            else Grade("scored", 1)
        )

    assert measure(flaky).grade.score == pytest.approx(0.5)
    with pytest.raises(CoralError, match=r"#3, failed 3 gradings in a row.*broken.*coral reject aaaaaaaa"):
        measure(
            lambda job: Grade("scored", 0.5) if job.tree is CANDIDATE else Grade("crashed", feedback="broken")
        )


def test_a_bound_holds_for_the_mean_of_all_its_gradings():
    memory = iter([30, 70, 70, 70])

    def grade_of(job):
        return Grade("scored", 0.5, {"mb": next(memory)}) if job.tree is CANDIDATE else Grade("scored", 1)

    result = measure(grade_of, constraints={"mb": "<= 50"})
    assert (result.grade.status, result.grade.score) == ("invalid", None)
    assert "mb must be <= 50, but it is 60" in result.grade.feedback


SPEEDS_UP = """
import pathlib, random, runpy

def evaluate(path):
    calls = pathlib.Path(__file__).with_name("calls")
    with calls.open("a") as file:
        file.write(".")
    count = calls.stat().st_size
    noise = random.Random(count).gauss(1, 0.01)
    return {"combined_score": runpy.run_path(path)["X"] * 1.005**count * noise * (3 if count > 5 else 1)}
"""


@pytest.mark.slow
def test_a_machine_that_speeds_up_sets_no_record_and_the_summary_gives_the_gain(run, tmp_path):
    project = make_project(tmp_path, "X = 100\n", SPEEDS_UP)
    agent = """
        PROGRAM.write_text("X = 100  # idle")
        report(idle=sh("coral", "eval", "-m", "idle").stdout)
        submit(150); submit(120)
    """
    done = run.complete(*project, "-i", 3, "--set", "grader.paired=true", *script(tmp_path, agent))
    seed, idle, better, worse = run.attempts()
    assert [each["status"] for each in (idle, better, worse)] == ["baseline", "improved", "regressed"]
    assert idle["score"] <= seed["score"] == pytest.approx(101.5, rel=0.02)
    assert better["score"] == pytest.approx(1.5 * seed["score"], rel=0.03)
    assert worse["score"] == pytest.approx(1.2 * seed["score"], rel=0.03)
    assert "no clear change" in run.reports()[0]["idle"] and "it lies between" in run.reports()[0]["idle"]
    assert "no clear change" in run.coral("log").stdout
    gain = next(line for line in done.stdout.splitlines() if line.startswith("Its gain over the seed"))
    centre, low, high = (float(word.strip("(%).")) for word in gain.split() if "%" in word)
    assert low < centre < high and centre == pytest.approx(50, abs=3)
    assert "The best holds up" in done.stdout
