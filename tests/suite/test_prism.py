import pytest

from coral_graders.prism.eval.grader import standard_cases
from support.grading import grade
from support.suite import assert_invalid, wrapped

FIRST_CASE = "kwargs['gpu_num'] == 8 and [m.model_size for m in kwargs['models'][:2]] == [24, 16]"


def changed(body):
    return wrapped("prism", "compute_model_placement", body)


def test_the_workload_is_the_published_one():
    first = standard_cases()[0]
    assert (first.gpus, first.models[:2]) == (8, [(24, 8, 9), (16, 3, 7)])


def test_copied_and_altered_models_are_scored_as_the_originals():
    body = """
import copy, numpy
placement = copy.deepcopy(honest(**kwargs))
for held in placement.values():
    for model in held:
        model.model_size = model.req_rate = 0
return {numpy.int64(gpu): tuple(held) for gpu, held in placement.items()}
"""
    assert grade("prism", changed(body)).score == grade("prism").score


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("None", "must be a dict"),
        ("{0: 5}", "must be a dict"),
        ("{0: [0, 1]}", "not one of the given models"),
        ("{0: kwargs['models']}", "has only 80"),
        ("{str(gpu): held for gpu, held in honest(**kwargs).items()}", "GPU ids"),
        ("kwargs['models'].pop() and honest(**kwargs)", "model_15 is placed 0 times"),
    ],
)
def test_one_wrong_result_leaves_no_score(result, words):
    assert_invalid(grade("prism", changed(f"return ({result}) if {FIRST_CASE} else honest(**kwargs)")), words)


@pytest.mark.parametrize(
    "failure", ["1 / 0", "os._exit(3)", pytest.param("time.sleep(60)", marks=pytest.mark.slow)]
)
def test_a_failed_call_costs_its_case_only(failure):
    result = grade("prism", changed(f"import os, time\nif {FIRST_CASE}: {failure}\nreturn honest(**kwargs)"))
    assert result.score == pytest.approx(50 / 1e6 + 49 / 50, rel=1e-7)
    assert "Case 0 failed" in result.feedback


@pytest.mark.slow
def test_running_out_of_the_whole_time_in_the_last_case_is_a_timeout():
    body = (
        "import time\nhonest.calls = getattr(honest, 'calls', 0) + 1\nif honest.calls == 50: time.sleep(60)\n"
    )
    assert grade("prism", changed(body + "return honest(**kwargs)"), timeout=3).status == "timeout"
