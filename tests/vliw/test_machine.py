import json
import random
from pathlib import Path

import numpy as np
import pytest

from coral_kernels.vliw import SimulationError, encode, isa, simulate, simulate_trials
from coral_kernels.vliw.perfetto import MAX_EVENTS, perfetto_trace
from coral_kernels.vliw.simulation import first_mismatch
from coral_kernels.vliw.usage import engine_use, timeline
from support.vliw import assert_agrees, model_outcome, random_memory, random_program

VECTORS = Path(__file__).parent.parent / "vectors" / "vliw-machine.jsonl"
CASES = [json.loads(line) for line in VECTORS.read_text().splitlines()]
# Counts word 0 down from memory word 0.
LOOP = [
    {"load": [("load", 0, 0), ("const", 1, 1)]},
    {"debug": [("comment", "top")]},
    {"alu": [("-", 0, 0, 1), ("+", 2, 2, 1)]},
    {"flow": [("cond_jump", 0, 1)]},
    {"store": [("store", 0, 2)]},
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_both_machines_match_the_original(case):
    bundles, memory, expected = case["program"], case["memory"], case["expected"]
    if "error" in expected:
        words = "unknown engine" if case["name"] == "unknown-engine" else expected["error"]
        with pytest.raises(SimulationError, match=rf"^bundle {len(bundles) - 1}\b.*{words}"):
            simulate(encode(bundles), memory)
        assert model_outcome(bundles, memory) == len(bundles) - 1
        return
    scratch = [expected["scratch"].get(str(address), 0) for address in range(isa.SCRATCH_SIZE)]
    end = (expected["cycles"], expected["memory"], scratch, expected["trace"])
    result = simulate(encode(bundles), memory)
    assert (result.cycles, result.memory, result.scratch, result.trace) == end
    assert model_outcome(bundles, memory, max_steps=10_000) == end


def test_random_programs_agree_with_the_plain_machine():
    rng, finished, seen = random.Random(0), 0, set()
    for _ in range(250):
        bundles = random_program(rng)
        program = encode(bundles)
        if count := assert_agrees(program, bundles, [random_memory(rng) for _ in range(9)]):
            finished += count
            seen.update(program.opcodes.tolist())
    assert finished > 1000
    assert len(seen) == len(isa.OPERATIONS)


def test_a_bundle_in_which_every_read_needs_a_copy():
    bundles = [
        {"load": [("vload", 0, 99), ("vload", 8, 99)]},
        {
            "load": [("vload", 1, 99), ("const", 99, 3)],
            "valu": [("multiply_add", n, 1, 2, 3) for n in range(6)],
            "alu": [("+", n, 1, 2) for n in range(12)],
            "flow": [("vselect", 0, 1, 2, 3)],
            "store": [("vstore", 99, 1), ("vstore", 99, 2)],
        },
    ]
    rng = random.Random(1)
    assert assert_agrees(encode(bundles), bundles, [random_memory(rng) for _ in range(8)]) == 8


def test_trials_that_part_at_a_jump_each_get_their_own_cycles():
    counts = np.array([3] * 8 + list(range(1, 12)))
    cycles, final = simulate_trials(encode(LOOP), counts[:, None])
    assert cycles.tolist() == (2 + 2 * counts).tolist()
    assert final[:, 0].tolist() == counts.tolist()


def test_a_fault_names_its_trial_bundle_and_slot():
    program = encode([{"load": [("load", 0, 0)]}, {"load": [("const", 5, 1), ("vload", 8, 0)]}])
    memories = np.zeros((16, 8), np.uint32)
    memories[11, 0] = 1
    with pytest.raises(SimulationError) as caught:
        simulate_trials(program, memories)
    assert caught.value.trial == 11
    assert str(caught.value) == (
        "bundle 1, load slot 1 ('vload', 8, 0): "
        "address out of range (memory words 1 to 8, and memory has 8 words)"
    )


@pytest.mark.parametrize(
    ("bundles", "message"),
    [
        ([{"flow": [("jump", 0)]}], "bundle 0, flow slot 0 .* step limit of 10,000,000"),
        ([{"flow": [("trace_write", 0)]}, {"flow": [("jump", 0)]}], "bundle 0, flow slot 0 .* trace passed"),
        ([{}, {"flow": [("jump", -(10**30))]}], "bundle 1, flow slot 0 .* negative address"),
        ([{"load": [("const", 0, 1)]}, {"flow": [("cond_jump_rel", 0, -3)]}], "negative address"),
    ],
)
def test_runaway_programs_are_stopped(bundles, message):
    with pytest.raises(SimulationError, match=message):
        simulate(encode(bundles), [])


@pytest.mark.parametrize(
    "slot",
    [("jump", 10**30), ("jump", 2**32 - 1), ("cond_jump_rel", 0, 2**63 - 1), ("jump_indirect", 0), ("halt",)],
)
def test_a_jump_past_the_end_ends_the_run(slot):
    assert simulate(encode([{"load": [("const", 0, -1)]}, {"flow": [slot]}, {"alu": []}]), []).cycles == 2


def test_the_step_limit_is_exact_and_counts_free_bundles():
    assert simulate(encode(LOOP), [2], max_steps=8).cycles == 6
    with pytest.raises(SimulationError, match=r"^bundle 4: .* step limit of 7"):
        simulate(encode(LOOP), [2], max_steps=7)


@pytest.mark.parametrize("memory", [[-1], [2**32], [2**70], [1.5], ["1"], [[1]], [[1], 2], None])
def test_bad_memory_is_refused(memory):
    with pytest.raises(SimulationError, match="memory must be a list of integers"):
        simulate(encode([]), memory)


def test_the_callers_memory_is_left_alone():
    memory = np.array([5], np.uint32)
    assert simulate(encode([{"store": [("store", 0, 0)]}]), memory).memory == [0]
    assert memory[0] == 5


def test_a_compare_sees_scratch_as_its_bundle_starts():
    program = encode(LOOP)
    assert first_mismatch(program, [1], [(4, 2, 1), (2, 0, 1)]) is None
    assert first_mismatch(program, [3], [(4, 2, 9), (2, 0, 3)]) == (1, 2)


def test_usage_counts_the_slots_that_ran():
    program = encode(LOOP)
    bundles = timeline(program, simulate(program, [7]).path)
    assert bundles.tolist() == [0, *[2, 3] * 7, 4]
    uses = {use.engine: use for use in engine_use(program, bundles)}
    assert {engine: (use.slots, use.bound) for engine, use in uses.items()} == {
        "alu": (14, 2),
        "valu": (0, 0),
        "load": (2, 1),
        "store": (1, 1),
        "flow": (7, 7),
    }
    assert uses["alu"].operations == {"+": 7, "-": 7}
    assert uses["load"].gaps == (range(1, 16),)


def test_a_trace_puts_each_slot_on_its_track():
    program = encode(LOOP)
    events = json.loads(perfetto_trace(program, timeline(program, simulate(program, [1]).path)))[
        "traceEvents"
    ]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert [(event["ts"], tracks[event["tid"]], event["name"]) for event in events if event["ph"] == "X"] == [
        (0, "load-0", "load"),
        (0, "load-1", "const"),
        (1, "alu-0", "-"),
        (1, "alu-1", "+"),
        (2, "flow-0", "cond_jump"),
        (3, "store-0", "store"),
    ]


@pytest.mark.slow
def test_a_long_trace_is_cut_short_and_says_so():
    program = encode(LOOP)
    trace = perfetto_trace(program, timeline(program, simulate(program, [MAX_EVENTS]).path))
    events = json.loads(trace)["traceEvents"]
    assert events[0]["args"]["name"] == "300,002 cycles (the first 99,999 are shown)"
    assert sum(event["ph"] == "X" for event in events) <= MAX_EVENTS
