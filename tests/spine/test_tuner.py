import runpy

import pytest

from coral_plugin.runtimes.tuner.constants import find_constants, with_values
from coral_plugin.runtimes.tuner.search import Search
from support.runs import make_project, wait_until


@pytest.mark.parametrize(
    ("suffix", "source", "values"),
    [
        (".py", "a = 1.5  # 2.5\nb = '3.5' + x4[7] - 1e-3\nc = -.5 * 10_000", [1.5, 1e-3, -0.5, 10_000]),
        (".py", "a = 1.5\n# EVOLVE-BLOCK-START\nb = 2.5\n# EVOLVE-BLOCK-END\nc = 3.5", [2.5]),
        (".py", "X = 1", [1]),
        (".cpp", "#include <v3.h>\n#define N 40\nfloat a = 0.5f; /* 9.5 */ int b = 0x1F; // 8", [40, 0.5]),
        (".rs", "for i in 0..16 { total += 2.5_f64 * pair.0; }", [16, 2.5]),
    ],
)
def test_which_constants_are_tuned(suffix, source, values):
    assert [constant.value for constant in find_constants(source, suffix)] == values


def test_a_new_value_keeps_its_kind_and_makes_no_decrement():
    source = "int n = 10; float y = x-0.5;"
    assert with_values(source, find_constants(source, ".c"), [12.4, -2]) == "int n = 12; float y = x- -2.0;"


def test_the_search_finds_an_optimum_beside_a_region_that_fails():
    def merit(source):
        exec(source, values := {})
        return None if values["a"] > 2.2 else -((values["a"] - 2) ** 2) - (values["b"] + 3) ** 2

    search, merits = Search("a = 1.0\nb = 1.0\n", ".py", seed=0), []
    for _ in range(600):
        merits.append(merit(search.ask()[0]))
        search.tell(merits[-1])
    assert None in merits
    assert max(found for found in merits if found is not None) > -1e-4


def test_a_tuner_adopts_a_teammates_better_program(run, tmp_path):
    config = "coral: {team: [{runtime: tuner}, {runtime: external}]}"
    with run.started(*make_project(tmp_path, "X = min(0.5, 1)\n", config=config), "-i", 100_000) as process:
        run.await_seats(process, 2)
        leader = run.submit("X = abs(1000.0)\n", "agent-2")
        wait_until(lambda: run.ask("agent-2", "log")[0]["score"] > leader["score"])
    assert any(attempt["parent"] == leader["id"] for attempt in run.attempts())
    assert runpy.run_path(str(run.folder / "best/best_program.py"))["X"] > 1000


@pytest.mark.slow
def test_a_program_with_no_constant_fails_and_says_so(run, tmp_path):
    done = run.complete(*make_project(tmp_path, "X = len('abc')\n"), "--agents", 1, expect=1)
    assert "no numeric constant" in done.stderr
