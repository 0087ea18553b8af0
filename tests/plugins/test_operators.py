"""What `retrieve` and `update` see and decide, and the three that we ship."""

import json
import os

import pytest

from coral_plugin.api import File
from coral_plugin.operators.novelty import fingerprint
from support.runs import command, make_project
from support.shepherd import SEATS, leading

SPY = """
import json, os
from coral_plugin.api import Retrieval, Update, hookimpl

every_id = []

@hookimpl
def update(view, attempt):
    every_id.append(attempt.id)
    return Update(share=attempt.title != "secret", remark=attempt.title == "secret" and "Keep it quiet." or "")

@hookimpl
def retrieve(view):
    with open(os.environ["SEEN"], "w") as file:
        json.dump([[a.score for a in attempts] for attempts in (view.top(9), view.history())], file)
    return Retrieval(parent=every_id[0], inspirations=tuple(every_id)) if every_id else None
"""


@pytest.fixture
def spy(tmp_path):
    (tmp_path / "spy.py").write_text(SPY)
    return [*make_project(tmp_path), "--plugin", tmp_path / "spy.py"]


def scores(run, agent):
    return [attempt["score"] for attempt in run.ask(agent, "log")]


def told(reply):
    return " ".join(message["prompt"] for message in reply["heartbeats"])


@pytest.mark.slow
@pytest.mark.parametrize(("title", "sharing"), [("secret", "true"), ("open", "false")])
def test_retrieve_neither_sees_nor_hands_out_what_its_agent_may_not_see(run, spy, tmp_path, title, sharing):
    run.env["SEEN"] = str(tmp_path / "seen.json")
    with run.seated(*spy, "--set", f"sharing.attempts={sharing}", agents=2):
        hidden = run.submit(9, title=title)
        reply = run.submit(1, "agent-2")
    assert json.loads((tmp_path / "seen.json").read_text()) == [[1, 0], [0, 1]]
    assert (run.workspace("agent-2") / "program.py").read_text() == "X = 1\n"
    assert hidden["id"][:8] not in told(reply)
    assert ("Keep it quiet." in told(hidden)) == (title == "secret")
    assert ("can share nothing" in run.output.read_text()) == (sharing == "false")


def test_retrieve_gives_an_explorer_no_rivals_code(spy, tmp_path):
    with leading(tmp_path / "out", {"SEEN": os.devnull}) as run:
        run.start(*spy, *SEATS, "--agents", 2)
        run.submit(9, run.spawn("explorer")["agent"])
        rival = run.spawn("explorer")["agent"]
        assert (run.workspace(rival) / "program.py").read_text() == "X = 0.0\n"
        run.submit(1, rival)
        assert (run.workspace(rival) / "program.py").read_text() == "X = 1\n"


@pytest.mark.slow
def test_an_operator_with_no_effect_is_named_at_the_start(run, tmp_path):
    done = run.complete(
        *make_project(tmp_path), "--plugin", "fixed-operators", "--strategy", "fixed", "-i", 1
    )
    for hook in ("retrieve", "update"):
        assert f"`{hook}` of the plugin fixed-operators has no effect under --strategy fixed" in done.stdout


@pytest.mark.slow
def test_islands_are_apart_until_the_best_migrates_and_stay_so_after_a_kill(run, tmp_path):
    arguments = [*make_project(tmp_path), "--plugin", "islands", "--set", "islands.migrate_every=3"]
    with run.seated(*arguments, agents=4) as process:
        best, rest = run.submit(9), run.submit(5, "agent-3")
        run.submit(1, "agent-2")
        assert (scores(run, "agent-1"), scores(run, "agent-4")) == ([9, 5, 0], [1, 0])
        for argv in (["show", best["id"]], ["checkout", best["id"]], ["diff", best["id"]]):
            assert run.ask("agent-4", *argv)["exit"] == 2
        assert not any(
            best["id"][:8] in path.name for path in (run.workspace("agent-4") / ".coral/attempts").iterdir()
        )
        process.kill()
    with run.resumed() as process:
        run.await_seats(process, 4)
        run.submit(7)
        assert scores(run, "agent-4") == [9, 1, 0] and run.ask("agent-4", "show", rest["id"])["exit"] == 2
        assert f"You can now see {best['id'][:8]}" in told(run.submit(2, "agent-2"))
        run.ask("agent-4", "checkout", "best")
        assert (run.workspace("agent-4") / "program.py").read_text() == "X = 9\n"


@pytest.mark.slow
def test_a_repeat_is_not_shared_and_its_author_is_told_which_even_after_a_resume(run, tmp_path):
    with run.seated(*make_project(tmp_path), "--plugin", "novelty", "--plugin", "islands", agents=3):
        first = run.submit("side = 3\nX = side * side\n")
    with run.resumed() as process:
        run.await_seats(process, 3)
        again = run.submit("# A square.\nn = 3\n\nX = (n*n)\n", "agent-3")
        assert again["score"] == 9 and f"This repeats #1 {first['id'][:8]} by agent-1" in told(again)
        assert scores(run, "agent-1") == [9, 0]
        assert "repeats" not in told(run.submit("m = 3\nX = m * m\n", "agent-2"))


@pytest.mark.parametrize(
    ("path", "one", "other", "is_repeat"),
    [
        ("p.py", "def f(a):\n    return a + 1\n", "def g(b):\n  'Doc.'\n  return (b +\n 1)  # one\n", True),
        ("p.py", "x = 1\n", "\ufeffx = 1\r\n", True),
        ("p.py", "x = 1\n", "x = 2\n", False),
        ("p.py", "x = min(1, 2)\n", "x = max(1, 2)\n", False),
        ("p.py", "a, b = 1, 2\nx = a - b\n", "a, b = 1, 2\nx = b - a\n", False),
        ("p.py", "import numpy\nx = numpy.sin(1)\n", "import numpy\nx = numpy.cos(1)\n", False),
        ("p.py", "x = 'a  b'\n", "x = 'a b'\n", False),
        ("p.py", "x = (\n", "x = ((\n", False),
        ("p.cpp", "int f(int a) { return a + 1; }", "int f(int b) {\n  // one\n  return b+1;\n}\n", True),
        ("p.cpp", "int f(int a) { return min(a, 1); }", "int f(int a) { return max(a, 1); }", False),
        ("p.cpp", "#define N 1\n", "#define N 2\n", False),
        ("p.rs", "fn f(a: i32) -> i32 { a + 1 }", "fn f(a: i32) -> i32 { a - 1 }", False),
        ("prompt.txt", "Be brief.\n", "Be brief.  \n\n", True),
        ("prompt.txt", "Be brief.\n", "Be kind.\n", False),
    ],
)
def test_what_counts_as_a_repeat(path, one, other, is_repeat):
    shapes = [fingerprint({path: File(text.encode())}) for text in (one, other)]
    assert (shapes[0] == shapes[1]) == is_repeat


def test_openevolves_database_admits_and_samples(run, tmp_path):
    evaluator = """
    import runpy
    def evaluate(path):
        x = runpy.run_path(path)["X"]
        return {"combined_score": x} | ({"size": 1.0} if x != 5 else {})
    """
    config = (
        "database: {num_islands: 1, feature_dimensions: [size], exploration_ratio: 0, exploitation_ratio: 1}"
    )
    project = make_project(tmp_path, evaluator=evaluator, config=config)
    with run.seated(*project, "--plugin", "fixed-operators", agents=2):
        elite = run.submit(9)
        off_the_map = run.submit(5, "agent-2")
        assert "did not keep" in told(off_the_map) and scores(run, "agent-1") == [9, 0]
        assert run.submit(2, "agent-2")["parent"] == elite["id"]


@pytest.mark.slow
def test_each_is_an_arm_of_a_comparison(tmp_path):
    arms = ["fixed-operators", "islands+novelty"]
    options = [
        "--strategies",
        ",".join(arms),
        "--seeds",
        1,
        "-i",
        4,
        "--agents",
        2,
        "--output",
        tmp_path / "out",
    ]
    done = command("coral", "compare", *make_project(tmp_path, "X = 1.0\n"), *options, "--json")
    assert [arm["name"] for arm in json.loads(done.stdout)["arms"]] == arms, done.stderr
