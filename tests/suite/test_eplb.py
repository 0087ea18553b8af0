import json

import numpy as np
import pytest

from coral_graders.eplb.eval.workload import read_windows
from coral_plugin.grader import SetupError
from support.grading import grade
from support.suite import assert_invalid, wrapped

STAND_IN_TORCH = "def from_numpy(array):\n    return array.tolist()\n"


def changed(body):
    return wrapped("eplb", "rebalance_experts", body)


def write_history(folder, steps):
    file = folder / "expert-load.json"
    history = [{"logical_expert_load": step} for step in steps]
    file.write_text(json.dumps({"load_history": history}), encoding="utf-8-sig")
    return file


def test_time_is_measured_outside_the_candidate():
    body = "import time\ntime.sleep(0.02)\ntime.time = time.perf_counter = lambda: 0\nreturn honest(*args)"
    slow = grade("eplb", changed(body)).metrics
    assert slow["speed"] < 0.002 / 0.07
    assert slow["slot_balance"] == grade("eplb").metrics["slot_balance"]


def test_the_public_check_uses_other_loads():
    assert grade("eplb", mode="test").metrics["slot_balance"] != grade("eplb").metrics["slot_balance"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("counts = counts + 0.0", "logcnt must hold integers"),
        ("counts[0, :4] += 2**62", "add up to 288"),
        ("slots = slots[..., :1]", "lists at most 1"),
        ("owners = owners[1:]", "phy2log must have shape"),
    ],
)
def test_malformed_plans_are_invalid(change, words):
    body = f"owners, slots, counts = honest(*args)\n{change}\nreturn owners, slots, counts"
    assert_invalid(grade("eplb", changed(body)), words)


@pytest.mark.parametrize(("line", "kind"), [("import os, torch", "list"), ("# import torch", "np.ndarray")])
def test_only_a_program_that_imports_torch_is_handed_its_tensors(line, kind):
    source = changed(f"{line}\nassert isinstance(args[0], {kind})\nreturn honest(*args)")
    assert grade("eplb", source, files={"torch.py": STAND_IN_TORCH}).status == "scored"


@pytest.mark.slow
def test_real_data_is_planned_on_one_window_and_judged_on_the_next(tmp_path):
    file = write_history(tmp_path, [[[1] * 288]] * 100 + [[[289] + [1] * 287]])
    result = grade("eplb", args={"data": str(file)})
    assert result.metrics["slot_balance"] == pytest.approx(2 / 289)
    assert "stand-in" not in result.feedback


@pytest.mark.parametrize(
    "steps", [[[[1]]] * 100, [[1]] * 101, [[[-1]]] * 101, [[["1"]]] * 101, [[[1]]] * 100 + [[[np.nan]]]]
)
def test_unusable_data_is_refused(tmp_path, steps):
    with pytest.raises(SetupError, match=r"expert-load\.json.*grader\.args\.data must be"):
        read_windows(write_history(tmp_path, steps))
