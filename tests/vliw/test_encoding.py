import re
import subprocess
import sys
from collections import defaultdict, deque
from types import MappingProxyType

import numpy as np
import pytest

from coral_kernels.vliw import SimulationError, encode, isa, simulate
from coral_kernels.vliw.program import Program
from support.vliw import PUBLIC

ADD = ("+", 0, 0, 0)
MALFORMED = [
    (None, "bundle 1: a bundle maps engines to slots, not None"),
    ([], "bundle 1: a bundle maps engines to slots"),
    ({"fpu": []}, "bundle 1: unknown engine 'fpu'"),
    ({"alu": None}, "bundle 1: alu takes a list of slots"),
    ({"alu": ""}, "bundle 1: alu takes a list of slots"),
    ({"alu": ADD}, "bundle 1, alu slot 0 '+': a slot is a tuple"),
    ({"alu": [ADD, ()]}, "bundle 1, alu slot 1 (): a slot is a tuple"),
    ({"alu": [ADD, range(10**30)]}, "a slot is a tuple"),
    ({"alu": [ADD] * 13}, "bundle 1, alu slot 12: too many slots (13, and alu has 12)"),
    ({"alu": [ADD] * 256}, "bundle 1, alu slot 12: too many slots (256,"),
    ({"alu": [("vbroadcast", 0, 0)]}, "alu slot 0 ('vbroadcast', 0, 0): unknown operation"),
    ({"alu": [([], 0, 0, 0)]}, "unknown operation"),
    ({"alu": [("+", 0, 0)]}, "the number of operands must be 3, not 2"),
    ({"alu": [(*ADD, 0)]}, "the number of operands must be 3, not 4"),
    ({"alu": [("+", *[0] * 10**6)]}, "must be 3, not 1000000"),
    ({"alu": [("+", 0, 1.0, 0)]}, "operand 1.0 is not an integer"),
    ({"load": [("const", 0, "1")]}, "operand '1' is not an integer"),
    ({"alu": [ADD, ("+", 0, -1, 0)]}, "alu slot 1 ('+', 0, -1, 0): address out of range (scratch word -1,"),
    ({"alu": [("+", 2**16, 0, 0)]}, "scratch word 65536"),
    ({"alu": [("+", 2**32, 0, 0)]}, "scratch word 4294967296"),
    ({"alu": [("+", 10**5000, 0, 0)]}, "address out of range (<16610-bit integer>)"),
    (
        {"alu": [ADD], "store": [("vstore", 0, 1529)]},
        "store slot 0 ('vstore', 0, 1529): address out of range",
    ),
    ({"load": [("load_offset", 0, 1535, 1)]}, "scratch word 1536"),
    ({"load": [("load_offset", -(2**63), -(2**63), -(2**63))]}, "the offset is too large"),
]


@pytest.mark.parametrize(("bundle", "message"), MALFORMED, ids=[message for _, message in MALFORMED])
def test_a_malformed_bundle_is_named(bundle, message):
    with pytest.raises(SimulationError, match=re.escape(message)) as caught:
        encode([{"alu": [ADD]}, bundle])
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize("bundles", [None, "", 5, {"alu": []}, iter([])])
def test_a_program_must_be_a_list(bundles):
    with pytest.raises(SimulationError, match="a program is a list of bundles"):
        encode(bundles)


def test_oversized_programs_are_refused():
    with pytest.raises(SimulationError, match="10,000,000 bundles; the limit is 1,000,000"):
        encode([{}] * 10**7)
    for slot in ADD, ("+", 0, 0, 0.5):
        with pytest.raises(SimulationError, match="slots; the limit is 500,000"):
            encode([{"alu": [ADD] * 12}] * 50_000 + [{"alu": [slot]}])


@pytest.mark.parametrize(
    "bundle",
    [
        {"load": [["const", True, np.uint32(7)]]},
        {"load": (("const", 1, 7 + 2**200),)},
        {"load": [("const", 1, 7 - 2**32)]},
        {"load": deque([("const", 1, 7)])},
        defaultdict(list, load=[("const", 1, 7)]),
        MappingProxyType({"load": [("const", 1, 7)]}),
        {"debug": [object()] * 1000, "alu": [], "load": [("const", 1, 7)]},
    ],
)
def test_whatever_the_original_runs_is_accepted(bundle):
    result = simulate(encode([bundle, {"debug": None}]), [])
    assert (result.cycles, result.scratch[:2]) == (1, [0, 7])


def u8(*numbers):
    return np.array(numbers, np.uint8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"costs": u8(0)}, "1 if it has slots"),
        ({"costs": u8(2)}, "costs 0 or 1"),
        ({"costs": u8(1, 1)}, "differ in length"),
        ({"sizes": u8(4)}, "do not add up"),
        ({"sizes": np.array([3])}, "wrong type or shape"),
        ({"sizes": [3]}, "wrong type or shape"),
        ({"sizes": np.array(3, np.uint8)}, "wrong type or shape"),
        ({"sizes": np.zeros(10**7, np.uint8)}, "more than 1,000,000 rows"),
        ({"opcodes": u8(0, 0, isa.COPY)}, "unknown opcode"),
        ({"opcodes": u8(0, isa.HALT, isa.HALT)}, "too many slots"),
        ({"opcodes": u8(0, isa.HALT, 0)}, "lists an engine twice"),
        ({"operands": np.zeros((3, 3), np.int64)}, "wrong type or shape"),
        ({"operands": np.zeros((3, 4), ">i8")}, "wrong type or shape"),
        ({"operands": np.full((3, 4), isa.SCRATCH_SIZE)}, "address out of range"),
        ({"extra": u8()}, "has the arrays"),
    ],
)
def test_forged_arrays_are_refused(change, message):
    with pytest.raises(SimulationError, match=message):
        Program.from_arrays(encode([{"alu": [ADD] * 3}]).arrays() | change)


def test_a_checked_program_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        encode([{"alu": [ADD]}]).operands[0, 0] = 10**6


def test_building_and_encoding_never_import_numba():
    script = (
        "import sys, problem, vliw_harness, coral_kernels.vliw as vliw\n"
        "vliw.encode([{'flow': [('halt',)]}])\n"
        "problem.Machine([], [{'flow': [('halt',)]}]).run()\n"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-B", "-c", script], cwd=PUBLIC, text=True) == "False\n"
