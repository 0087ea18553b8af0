import numpy as np
import pytest

from coral_graders._step_functions import convolve
from coral_graders.erdos_min_overlap.eval import grader as erdos
from coral_graders.min_max_dist_2d.eval.grader import Grader as Plane
from coral_graders.third_autocorr.eval import grader as autocorr
from coral_plugin.grader import Invalid
from support.grading import grade
from support.suite import seed_of

GRID = np.indices((4, 4)).reshape(2, -1).T


@pytest.mark.parametrize(("scale", "shift"), [(5e-324, 0), (1e-162, 0), (1, 2**30), (1e308, -1.5)])
def test_distances_do_not_depend_on_scale(scale, shift):
    assert Plane.score_answer((GRID + shift) * scale).value == pytest.approx(18)


@pytest.mark.parametrize("answer", [None, "points", GRID + 0j, GRID > 1, GRID.T, [[1, 2], [3]]])
def test_points_must_be_real_numbers_in_the_right_shape(answer):
    with pytest.raises(Invalid, match="array of points"):
        Plane.score_answer(answer)


@pytest.mark.parametrize(
    ("task", "name"),
    [("min_max_dist_2d", "min_max_dist_dim2_16"), ("min_max_dist_3d", "min_max_dist_dim3_14")],
)
def test_the_upstream_function_names_work(task, name):
    result = grade(task, seed_of(task).replace("def run(", f"def {name}("))
    assert result.status == "scored"
    assert len(result.picture["shapes"]) == int(name[-2:])


@pytest.mark.parametrize("steps", [1, 2, 3, 64, 65, 1000])
def test_convolution_agrees_with_the_direct_sum(steps):
    first, second = np.random.RandomState(steps).normal(size=(2, steps))
    assert convolve(first, second) == pytest.approx(np.convolve(first, second), abs=1e-12)


def test_a_function_with_very_many_steps_is_scored():
    score = autocorr.score_answer((np.ones(200_000), 2, None, 200_000))
    assert score.value == pytest.approx(2, rel=1e-12)
    assert len(score.picture.shapes) == 1000


@pytest.mark.parametrize("answer", [([], 0.5, 0), ([0.5], float("nan"), 1), ([0.5], 0.5, "1"), ([0.5], 0.5)])
def test_malformed_step_functions_are_invalid(answer):
    with pytest.raises(Invalid):
        erdos.score_answer(answer)


@pytest.mark.parametrize("flip", [False, True], ids=["too little", "too much"])
def test_slack_in_the_integral_cannot_set_a_record(monkeypatch, flip):
    exact = np.array([0.5, 0.5])
    bound = erdos.largest_overlap(exact)
    slack = 1 - 0.999 * (1 - exact[::-1]) if flip else 0.999 * exact
    lowered = erdos.largest_overlap(slack)
    assert lowered < bound
    assert erdos.score_answer((slack, lowered, 2)).value == lowered

    monkeypatch.setattr(erdos, "BENCHMARK", bound)
    score = erdos.score_answer((slack, lowered, 2))
    assert score.value == pytest.approx(bound, abs=1e-12)
    assert score.metrics["proven"] is False
    assert erdos.score_answer((exact, bound, 2)).metrics["proven"] is True
