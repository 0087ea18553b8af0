"""Runs lowered code on one trial, or on several side by side.

Scratch addresses were checked when the program was made. Memory addresses and jumps depend on data, so they
are checked here. Trials side by side share the counter: where they part, the run stops with `DIVERGED`.
"""

from typing import Any

import numpy as np

from coral_kernels.compiled import kernel
from coral_kernels.vliw import isa
from coral_kernels.vliw.lowering import BEFORE_START, SPARE_WORDS, inner_kernel
from coral_kernels.vliw.simd import run_arithmetic

OK, DIVERGED, BAD_ADDRESS, ZERO_DIVISOR, BAD_JUMP, TOO_MANY_STEPS, TRACE_FULL, MISMATCH = range(8)

# After the spare words comes one vector in which a division builds its result.
QUOTIENTS = isa.SCRATCH_SIZE + SPARE_WORDS
SCRATCH_WORDS = QUOTIENTS + isa.VLEN
_DIVIDE, _CDIV = isa.OPCODES["alu", "//"], isa.OPCODES["alu", "cdiv"]
_FIRST_VALU = isa.OPCODES["valu", "+"]

# Casts. An unsigned index spares numba's test for a negative one, and a constant that is cast does not make
# numba compile its callee once more for that value.
_u: Any = np.uint64
_i: Any = np.int64


@inner_kernel
def _load(scratch: np.ndarray, memory: np.ndarray, lanes: tuple, to: int, pointer: int, width: int) -> int:
    for lane in range(len(lanes)):
        address = scratch[_u(pointer * len(lanes) + lane)]
        if address + width > memory.shape[1]:
            return BAD_ADDRESS
        for word in range(width):
            scratch[_u((to + word) * len(lanes) + lane)] = memory[_u(lane), _u(address + word)]
    return OK


@inner_kernel
def _store(
    scratch: np.ndarray, memory: np.ndarray, lanes: tuple, pointer: int, source: int, width: int
) -> int:
    for lane in range(len(lanes)):
        address = scratch[_u(pointer * len(lanes) + lane)]
        if address + width > memory.shape[1]:
            return BAD_ADDRESS
        for word in range(width):
            memory[_u(lane), _u(address + word)] = scratch[_u((source + word) * len(lanes) + lane)]
    return OK


@inner_kernel
def _divide(scratch: np.ndarray, lanes: tuple, opcode: int, to: int, left: int, right: int) -> int:
    count = len(lanes) * (isa.VLEN if opcode >= _FIRST_VALU else 1)
    kind = opcode % _FIRST_VALU
    for word in range(count):
        top, bottom = scratch[_u(left * len(lanes) + word)], scratch[_u(right * len(lanes) + word)]
        if bottom == 0:
            return ZERO_DIVISOR
        quotient, rest = top // bottom, top % bottom
        result = quotient if kind == _DIVIDE else quotient + _u(rest != 0) if kind == _CDIV else rest
        scratch[_u(QUOTIENTS * len(lanes) + word)] = result
    for word in range(count):
        scratch[_u(to * len(lanes) + word)] = scratch[_u(QUOTIENTS * len(lanes) + word)]
    return OK


@inner_kernel
def _next_bundle(scratch: np.ndarray, lanes: tuple, opcode: int, word: int, target: int, bundle: int) -> int:
    """Where a jump or halt leads, or -1 if the trials disagree."""
    if opcode == isa.HALT or opcode == isa.JUMP:
        return _i(target)
    agreed = -1
    for lane in range(len(lanes)):
        value = scratch[_u(word * len(lanes) + lane)]
        chosen = _i(value if opcode == isa.JUMP_INDIRECT else target if value else bundle + 1)
        if lane and chosen != agreed:
            return -1
        agreed = chosen
    return agreed


# Inlined by numba, since LLVM would otherwise optimise this large body twice.
@kernel(inline="always")
def _run_block(
    code: np.ndarray,
    at: int,
    scratch: np.ndarray,
    memory: np.ndarray,
    lanes: tuple,
    trace: np.ndarray,
    traced: int,
) -> tuple[int, int, int]:
    """Run up to the next jump, halt or fault. Returns a status, that row, and the trace's new length."""
    while True:
        at = run_arithmetic(code, at, scratch, lanes)  # type: ignore[call-arg]
        opcode, x, y = code[_u(at), 0], code[_u(at), 1], code[_u(at), 2]
        if opcode == isa.LOAD:
            status = _load(scratch, memory, lanes, x, y, _i(1))
        elif opcode == isa.STORE:
            status = _store(scratch, memory, lanes, x, y, _i(1))
        elif opcode == isa.VLOAD:
            status = _load(scratch, memory, lanes, x, y, _i(isa.VLEN))
        elif opcode == isa.VSTORE:
            status = _store(scratch, memory, lanes, x, y, _i(isa.VLEN))
        elif opcode == isa.COMPARE:
            status = OK if scratch[_u(x * len(lanes))] == y else MISMATCH
        elif opcode >= isa.HALT:
            return OK, at, traced
        elif opcode == isa.TRACE_WRITE:
            if traced < len(trace):
                trace[traced] = scratch[_u(x * len(lanes))]
            traced += 1
            status = OK if traced <= isa.MAX_TRACE else TRACE_FULL
        else:
            status = _divide(scratch, lanes, opcode, x, y, code[_u(at), 3])
        if status != OK:
            return status, at, traced
        at += 1


@kernel(_nrt=False)
def run(
    code: np.ndarray,
    starts: np.ndarray,
    elapsed: np.ndarray,
    scratch: np.ndarray,
    memory: np.ndarray,
    lanes: tuple,
    max_steps: int,
    trace: np.ndarray,
    path: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """Returns a status, the last row run, the cycles, and the lengths of the trace and the path.

    `elapsed[b]` is the cost of the bundles before `b`. `memory` has a row for each trial. The first trial's
    `trace`, and the `path` as half-open ranges of bundles, are written as far as there is room.
    """
    bundles = len(starts) - 1
    entry = cycles = steps = traced = blocks = 0
    while True:
        status, at, traced = _run_block(code, _i(starts[entry]), scratch, memory, lanes, trace, traced)
        if status != OK:
            return status, at, cycles, traced, blocks
        opcode, end = code[at, 0], min(code[at, 3] + 1, bundles)
        cycles += elapsed[end] - elapsed[entry]
        steps += end - entry
        if blocks < len(path):
            path[blocks, 0], path[blocks, 1] = entry, end
        blocks += 1
        entry = _next_bundle(scratch, lanes, opcode, code[at, 1], code[at, 2], code[at, 3])
        if steps > max_steps:
            status = TOO_MANY_STEPS
        elif entry < 0:
            status = DIVERGED
        elif entry == BEFORE_START and opcode != isa.JUMP_INDIRECT:
            status = BAD_JUMP
        if status != OK or entry >= bundles:
            return status, at, cycles, traced, blocks
