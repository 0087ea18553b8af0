import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from coral_kernels import circles
from support.grading import TASKS, grade

VECTORS = json.loads((Path(__file__).parents[1] / "vectors/circle_packing.json").read_text())


def returning(output, function="run"):
    answer = json.dumps(list(output.values())).replace('"NaN"', "NaN")
    return f"import json\ndef {function}():\n    return tuple(json.loads({answer!r}))\n"


@pytest.mark.parametrize("case", VECTORS, ids=lambda case: case["name"])
def test_vectors(case):
    result = grade("circle_packing", returning(case["output"]))
    if case["expected"] is None:
        assert (result.status, result.score) == ("invalid", None)
        assert "could not check" not in result.feedback
    else:
        assert result.metrics["combined_score"] == pytest.approx(case["expected"], rel=1e-9)
        assert result.metrics["sum_radii"] == pytest.approx(case["metrics"]["paper"], rel=1e-9)
        assert result.score == pytest.approx(case["metrics"]["paper"], abs=26e-6)


def test_the_tolerance_earns_nothing():
    seed = grade("circle_packing")
    source = (TASKS / "circle_packing/seed/initial_program.py").read_text()
    padded = grade(
        "circle_packing", source.replace("return centers, radii,", "return centers, radii + 4e-7,")
    )
    assert padded.metrics["sum_radii"] == pytest.approx(seed.score + 26 * 4e-7, abs=1e-12)
    assert padded.score == pytest.approx(seed.score, abs=1e-12)
    assert "cut by 4e-07" in padded.feedback


def test_run_packing_is_accepted_and_drawn_with_y_upward():
    output = VECTORS[0]["output"]
    result = grade("circle_packing", returning(output, "run_packing"), mode="test")
    (x, y), radius = output["centers"][0], output["radii"][0]
    assert len(result.picture["shapes"]) == 26
    assert result.picture["shapes"][0][1:4] == pytest.approx([1000 * x, 1000 * (1 - y), 1000 * radius])


@pytest.mark.parametrize("answer", ["None", "2.6", "[[0.5, 0.5]] * 26, [0] * 26", "'abc'"])
def test_an_answer_of_another_form_is_explained(answer):
    result = grade("circle_packing", f"def run():\n    return {answer}\n")
    assert result.status == "invalid"
    assert "(centers, radii, sum_radii)" in result.feedback


def test_the_seed_is_valid_whatever_its_constants():
    seed = runpy.run_path(str(TASKS / "circle_packing/seed/initial_program.py"))
    rng = np.random.default_rng(0)
    for _ in range(100):
        rings = [seed["ring"](name, *rng.normal(0, 0.5, 3).round(1)) for name in seed["RING_SIZES"]]
        centers = np.clip(np.vstack(rings), 0, 1)
        assert circles.check(centers, seed["fit_radii"](centers)).shrink < 1e-15
