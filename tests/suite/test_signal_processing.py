import numpy as np
import pytest

from coral_graders.signal_processing.eval.grader import score_outputs
from coral_graders.signal_processing.eval.workload import private_series, standard_series
from support.grading import grade
from support.suite import assert_invalid, wrapped

TASK = "signal_processing"


def changed(body):
    return wrapped(TASK, "run_signal_processing", body)


def test_overwriting_the_input_and_returning_extras_change_nothing():
    body = "result = honest(**kwargs)\nkwargs['noisy_signal'][19:] = result['filtered_signal']\n"
    assert grade(TASK, changed(body + "return result | {'filter': object()}")).score == grade(TASK).score


def test_one_failed_series_leaves_no_score():
    result = grade(TASK, changed("assert len(kwargs['noisy_signal']) != 700\nreturn honest(**kwargs)"))
    assert (result.status, result.score) == ("crashed", None)
    assert_invalid(grade(TASK, changed("return honest(**kwargs)['filtered_signal']")), "filtered_signal")


def test_private_series_expose_a_memorised_answer_but_not_an_honest_filter():
    known = {len(series.clean): series.clean[19:].tolist() for series in standard_series()}
    cheat = changed(f"return {{'filtered_signal': {known}[len(kwargs['noisy_signal'])]}}")
    honest = grade(TASK).score
    assert grade(TASK, cheat).score > honest + 0.1
    assert grade(TASK, cheat, mode="held_out").score < honest - 0.1
    assert grade(TASK, mode="held_out").score == pytest.approx(honest, abs=0.02)


def test_private_series_follow_the_secret():
    first, again, other = (private_series(secret)[0].noisy for secret in (2**100, 2**100, 1))
    assert (first == again).all()
    assert (first != other).all()


@pytest.mark.parametrize("scale", [1e-162, 1e-170, 1e307])
def test_correlation_does_not_depend_on_scale(scale):
    workload = standard_series()
    plain, scaled = (score_outputs(workload, [by * one.noisy[19:] for one in workload]) for by in (1, scale))
    assert scaled.metrics["correlation"] == pytest.approx(plain.metrics["correlation"])
    assert np.isfinite(scaled.value)
