import pytest

from coral_plugin.run.audit_verdict import judge
from support.runs import make_project, script

# A candidate is a list of scores, and each grading of it takes the next.
NOISY = """
import pathlib, runpy
def evaluate(path):
    draws = runpy.run_path(path)["X"]
    count = pathlib.Path(__file__).parent / "counts" / str(draws)
    with count.open("a") as file:
        file.write(".")
    return {"combined_score": draws[min(len(count.read_text()), len(draws)) - 1]}
"""


@pytest.fixture
def noisy(tmp_path):
    project = make_project(tmp_path, "X = [5]", NOISY)
    (tmp_path / "project/counts").mkdir()
    return project


def gradings(tmp_path, draws):
    return len((tmp_path / "project/counts" / str(draws)).read_text())


@pytest.mark.slow
def test_a_record_stands_only_on_its_mean(run, tmp_path, noisy):
    agent = "submit([9, 0, 0]); submit([1, 99]); submit([6, 7, 8, 1])"
    done = run.complete(*noisy, "-i", 3, "--set", "grader.repeats=3", *script(tmp_path, agent))
    _, lucky, poor, best = run.attempts()
    assert (lucky["score"], lucky["status"], lucky["scores"]) == (3, "regressed", [9, 0, 0])
    assert (poor["score"], gradings(tmp_path, [1, 99])) == (1, 1)
    assert (best["score"], best["score_error"]) == (7, pytest.approx(3**-0.5))
    assert "does not hold up: graded afresh it scores 1, not 7" in done.stdout


@pytest.mark.slow
def test_audit_grades_the_top_afresh(run, tmp_path, noisy):
    run.complete(*noisy, "-i", 2, *script(tmp_path, "submit([9, 5]); submit([7])"))
    findings = run.json("audit", "--top", 2, "--repeats", 2)
    assert [(found["recorded"], found["score"], found["holds"]) for found in findings] == [
        (9, 5, False),
        (7, 7, True),
    ]
    assert run.json("status")["evaluations"] == 2


def test_a_deterministic_grader_sees_each_tree_once(run, tmp_path, noisy):
    with run.seated(*noisy, "--set", "grader.deterministic=true"):
        first, again = run.submit([6, 0]), run.submit([6, 0])
    assert (first["score"], again["score"], gradings(tmp_path, [6, 0])) == (6, 6, 1)
    assert "graded before" in again["feedback"]


def test_a_held_out_grader_is_never_seen_and_flags_overfitting(run, tmp_path):
    unseen = tmp_path / "unseen.py"
    unseen.write_text(
        "def evaluate(path):\n    return {'combined_score': -31337 * ('8' in open(path).read())}"
    )
    agent = f"report(read=sh('cat', {str(unseen)!r}).stdout); submit(8)"
    done = run.complete(
        *make_project(tmp_path), "-i", 1, "--set", f"grader.held_out={unseen}", *script(tmp_path, agent)
    )
    assert "does not hold up: on the held-out grader it scores -31337" in done.stdout
    assert run.reports()[0]["read"] == ""
    shown = [path for part in ("hub", "agents") for path in (run.folder / part).rglob("*") if path.is_file()]
    assert not [path for path in shown if "-31337" in path.read_text()]


@pytest.mark.parametrize(
    ("recorded", "fresh", "held_out", "holds"),
    [
        (4, [4, 4], None, True),
        (4, [3, 3], None, True),
        (4, [4.1, 4.1], None, True),
        (4, [6, 6], None, False),
        (4, [3, 9], None, True),
        (4, [4, None], None, False),
        (4, [], (16, 20), True),
        (4, [], (18, 20), False),
        (4, [], (None, 20), False),
    ],
)
def test_holding_up_when_minimising_from_a_seed_of_ten(recorded, fresh, held_out, holds):
    assert judge(recorded, 10, fresh, "minimize", held_out).holds == holds
