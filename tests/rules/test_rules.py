import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coral_plugin.core.health import restart_delay
from coral_plugin.core.noise import pooled
from coral_plugin.core.records import Grade
from coral_plugin.core.scores import standing
from coral_plugin.core.text import cause_in, quote_candidate
from coral_plugin.grading import wire_format

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("score", "best", "direction", "status"),
    [
        (1, 2, "minimize", "improved"),
        (2, 1, "minimize", "regressed"),
        (-5, None, "maximize", "improved"),
        (0, 0, "maximize", "baseline"),
    ],
)
def test_status(score, best, direction, status):
    assert standing(score, best, direction) == status


def delays(outcome, has_worked=False):
    found = (restart_delay(outcome, count, max_failures=4, has_worked=has_worked) for count in range(1, 100))
    return [delay for delay in found if delay is not None]


def test_a_broken_agent_is_given_up_in_seconds_and_a_rate_limit_is_waited_out():
    assert delays("failed") == delays("finished", has_worked=True) == [0.5, 1, 2]
    assert delays("fatal") == []
    assert sum(delays("failed", has_worked=True)) > 300
    assert 1500 < sum(delays("busy")) < 2000
    assert len(delays("busy", has_worked=True)) == 99


def test_repeats_give_the_mean_and_its_error_and_one_failure_fails():
    grades = [Grade("scored", score, {"combined_score": score}) for score in (1.0, 2.0, 6.0)]
    grade, extra = pooled(grades)
    assert (grade.score, grade.metrics) == (3, {"combined_score": 3})
    assert extra["score_error"] == pytest.approx((7 / 3) ** 0.5)
    assert pooled([*grades, Grade("timeout")])[0].score is None


@quick
@given(st.text())
def test_no_candidate_line_escapes_its_mark(text):
    lines = quote_candidate(text).splitlines()[1:]
    assert all(line.startswith("| ") and "\x1b" not in line for line in lines)


TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    go()\n'


@pytest.mark.parametrize(
    ("feedback", "cause"),
    [
        ("", ""),
        ("Frozen, so graded as in the seed: a.\nToo slow.", "Too slow."),
        ("No score.\nIt is NaN.\nMore.\n" + quote_candidate("noise"), "No score. It is NaN."),
        (f"It raised.\n{quote_candidate(TRACEBACK + 'OSError: full')}\nA hint.", "It raised. OSError: full"),
        ("It raised.\n" + quote_candidate(TRACEBACK + "OSError:\n\nfull"), "It raised. OSError: full"),
        ("It ended.\n" + quote_candidate("x" * 99 + "\nKilled"), "It ended. Killed"),
        ("v" * 99 + "\n" + quote_candidate("Killed"), "v" * 19 + "… Killed"),
        (quote_candidate("error: no server", source="Evaluator"), "error: no server"),
    ],
)
def test_the_cause_of_a_failure_fits_one_line(feedback, cause):
    assert cause_in(feedback, 40) == cause


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers() | st.just("\0"), inner),
    max_leaves=12,
)


@quick
@given(values)
def test_plain_data_comes_back_as_it_went(value):
    assert wire_format.decode(wire_format.encode(value)) == value


def test_arrays_keep_their_type_and_objects_are_refused():
    array = np.arange(6, dtype=np.uint16).reshape(2, 3).T
    back = wire_format.decode(wire_format.encode(array))
    assert (back.dtype, back.tolist()) == (array.dtype, array.tolist())
    with pytest.raises(wire_format.NotPlain):
        wire_format.encode(np.array([object()]))


@pytest.mark.parametrize(
    "text",
    [
        '{"\\u0000": ["array", 0, 8, "|O", [1]]}',
        '{"\\u0000": ["array", 0, 0, "<f8", [0, 99999999999]]}',
        '[{"\\u0000": ["bytes", 0, 8]}, {"\\u0000": ["bytes", 0, 8]}]',
        "[" * 100_000,
    ],
    ids=["objects", "huge side", "overlap", "deep"],
)
def test_forged_messages_are_refused(text):
    with pytest.raises(wire_format.NotPlain):
        wire_format.decode(wire_format.frame(text.encode()) + bytes(8))
