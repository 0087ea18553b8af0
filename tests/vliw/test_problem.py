"""The workload, and the `problem` module as solutions to the take-home use it."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from coral_kernels.vliw import isa
from coral_kernels.vliw.workload import TRACED, Workload
from support.vliw import PUBLIC, public

VECTORS = Path(__file__).parent.parent / "vectors" / "vliw-workload.jsonl"
problem = public("problem")


@pytest.mark.parametrize("case", [json.loads(line) for line in VECTORS.read_text().splitlines()])
def test_every_reference_matches_the_original(case):
    workload, memory = Workload(case["height"], case["rounds"], case["batch"]), case["memory"]
    final = case["final_values"], case["final_indices"]
    assert tuple(part[0].tolist() for part in workload.expected(np.array([memory], np.uint32))) == final

    tree = problem.Tree(case["height"], memory[7 : workload.indices.start])
    walkers = problem.Input(memory[workload.indices], memory[workload.values], case["rounds"])
    assert problem.build_mem_image(tree, walkers) == memory
    problem.reference_kernel(tree, walkers)
    assert (walkers.values, walkers.indices) == final

    trace = {}
    list(problem.reference_kernel2(list(memory), trace))
    assert list(trace.values()) == workload.traced(np.array(memory, np.uint32)).ravel().tolist()
    assert list(trace)[: len(TRACED) + 1] == [*((0, 0, *field) for field in TRACED), (0, 1, "idx")]


def test_drawn_images_are_laid_out_as_the_original():
    workload = Workload()
    memories = workload.draw(2, np.random.default_rng(0))
    assert memories.shape == (2, 2566)
    assert memories[1, :7].tolist() == [16, 2047, 256, 10, 7, 2054, 2310]
    assert not memories[:, workload.indices].any()
    assert 2**29 < memories.max() < 2**30
    assert (memories[0, workload.values] != memories[1, workload.values]).all()


def test_problem_describes_the_machine_that_grades():
    assert isa.SLOT_LIMITS | {"debug": 64} == problem.SLOT_LIMITS
    assert (problem.VLEN, problem.SCRATCH_SIZE, problem.N_CORES) == (isa.VLEN, isa.SCRATCH_SIZE, 1)
    assert problem.cdiv(9, 8) == 2


def test_the_seed_runs_in_the_take_homes_own_style_of_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tree = problem.Tree.generate(2)
    memory = problem.build_mem_image(tree, problem.Input.generate(tree, 3, 5))
    builder = runpy.run_path(str(PUBLIC.parent / "seed" / "initial_program.py"))["KernelBuilder"]()
    builder.build_kernel(2, 7, 3, 5)
    trace = {}
    bundles = [{"flow": [("pause",)]}, *builder.instrs]
    machine = problem.Machine(memory, bundles, builder.debug_info(), n_cores=1, value_trace=trace, trace=True)
    for expected in problem.reference_kernel2(memory, trace):
        machine.run()
        assert machine.mem == expected
    assert machine.scratch_map(machine.cores[0])["value"] == [memory[-1]]
    events = json.loads(Path("trace.json").read_text())
    assert [event["ts"] for event in events if event["ph"] == "X"] == list(range(machine.cycle))


def test_a_failed_compare_stops_the_plain_machine():
    bundles = [{"debug": [("vcompare", 0, list(range(8)))]}]
    machine = problem.Machine([], bundles, value_trace=dict.fromkeys(range(8), 0) | {7: problem.myhash(0)})
    with pytest.raises(AssertionError, match="bundle 0, debug slot 0"):
        machine.run()
