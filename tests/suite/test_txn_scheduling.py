import json
import random

import pytest

from coral_graders.txn_scheduling.eval.grader import read_workloads
from coral_graders.txn_scheduling.public.txn_simulator import Workload
from coral_plugin.grader import SetupError
from support.grading import grade
from support.suite import assert_invalid, wrapped

TASK = "txn_scheduling"


def changed(body):
    return wrapped(TASK, "get_random_costs", body)


def test_neither_the_claim_nor_a_patched_simulator_changes_the_score():
    body = "orders = honest()[1]\nWorkload.get_opt_seq_cost = lambda *_: 0\nreturn 0, np.array(orders)"
    assert grade(TASK, changed(f"import numpy as np\n{body}")).score == grade(TASK).score


@pytest.mark.parametrize(
    ("order", "words"), [("[float(i) for i in range(100)]", "integers"), ("range(-1, 99)", "lacks 99")]
)
def test_orders_must_be_integer_permutations(order, words):
    assert_invalid(grade(TASK, changed(f"return 0, [{order}] * 3")), words)


def test_a_missing_program_is_named():
    assert_invalid(grade(TASK, files={"initial_program.py": None}), "has no initial_program.py")


@pytest.mark.slow
def test_real_workloads_are_read_without_being_run_and_reach_subprocesses(tmp_path):
    text = json.dumps({"a": "w-1 *", "b": "r-1 * *"})
    lines = ["raise SystemExit", *(f"WORKLOAD_{number} = {text!r}" for number in (1, 2, 3))]
    (tmp_path / "workloads.py").write_text("\r\n".join(lines), encoding="utf-8-sig")
    body = """
import subprocess, sys
script = "import workloads; print(workloads.WORKLOAD_3)"
said = subprocess.check_output([sys.executable, "-c", script], text=True)
assert said.strip() == WORKLOAD_3 and Workload(WORKLOAD_3).num_txns == 2
return 0, [[0, 1], [1, 0], [1, 0]]
"""
    result = grade(TASK, changed(body), {"data": str(tmp_path)})
    assert result.feedback == "Makespans 4 + 3 + 3 = 10."


@pytest.mark.parametrize("value", ["open('x')", "'[]'", "'{'", "5", """'{"a": "x-1"}'""", "("])
def test_unusable_workloads_are_refused(tmp_path, value):
    (tmp_path / "workloads.py").write_text("".join(f"WORKLOAD_{number} = {value}\n" for number in (1, 2, 3)))
    with pytest.raises(SetupError, match=r"workloads\.py"):
        read_workloads(tmp_path)


@pytest.mark.parametrize("seed", range(20))
def test_the_simulator_agrees_with_trying_every_start(seed):
    draw = random.Random(seed)
    txns = [draw.choices(["*", "r-1", "r-2", "w-1", "w-2"], k=draw.randint(1, 5)) for _ in range(8)]
    order = draw.sample(range(8), draw.randint(0, 8))
    done, makespan = [], 0
    for steps in (txns[index] for index in order):
        start = 1
        while any(
            step[1:] == other[1:] and "w" in (step[0], other[0]) and time <= then
            for time, step in enumerate(steps, start)
            for then, other in done
        ):
            start += 1
        done += enumerate(steps, start)
        makespan = max(makespan, start + len(steps) - 1)
    workload = Workload(json.dumps({index: " ".join(steps) for index, steps in enumerate(txns)}))
    assert workload.get_opt_seq_cost(order) == makespan
