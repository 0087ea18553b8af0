"""Rewrites bundles as a flat list of rows that can each write their result at once.

The machine holds a bundle's writes back until every slot has read. Paying for that at each step would halve
the speed, so it is settled here: a word that a slot reads after an earlier slot wrote it is first copied to a
spare word, stores go after loads, and a jump goes last. Writes keep their order, so the later still wins.

A row is `(opcode, x, y, z, w)`. Mostly these are the slot's operands, but
- `load_offset` becomes `load`, and `pause` has no row;
- a jump or halt is `(opcode, word read, target, bundle, 0)`, with the target absolute;
- a debug compare is `(COMPARE, word, value, 0, 0)`.
"""

import numpy as np

from coral_kernels.compiled import kernel
from coral_kernels.vliw import isa
from coral_kernels.vliw.isa import WIDTHS, WRITES

ROW = 1 + isa.MAX_OPERANDS
BUNDLE_SLOTS = sum(isa.SLOT_LIMITS.values())
# A slot reads at most three vectors.
SPARE_WORDS = BUNDLE_SLOTS * 3 * isa.VLEN
BEFORE_START = 2**32 - 1

# Within a bundle: the rest, then stores, then a jump.
_STAGES = np.zeros(len(isa.OPERATIONS), np.int64)
_STAGES[[isa.STORE, isa.VSTORE]] = 1
_STAGES[isa.HALT :] = 2

# For kernels that only other kernels call. Without wrappers for Python they compile sooner.
inner_kernel = kernel(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@kernel(inline="always")
def _put(rows: np.ndarray, at: int, opcode: int, x: int, y: int, z: int, w: int) -> None:
    rows[at, 0], rows[at, 1], rows[at, 2], rows[at, 3], rows[at, 4] = opcode, x, y, z, w


@inner_kernel
def _translate(row: np.ndarray, opcode: int, operands: np.ndarray, bundle: int, bundles: int) -> None:
    x, y, z, w = operands[0], operands[1], operands[2], operands[3]
    if opcode == isa.LOAD_OFFSET:
        opcode, x, y = isa.LOAD, x + z, y + z
    elif opcode >= isa.HALT:
        target = x if opcode == isa.JUMP else y
        if opcode == isa.COND_JUMP_REL:
            target = min(target, bundles) + bundle + 1
        if opcode == isa.HALT or target > bundles:
            target = bundles
        if opcode == isa.HALT or opcode == isa.JUMP:
            x = 0
        y, z = (target if target >= 0 else BEFORE_START), bundle
    row[0], row[1], row[2], row[3], row[4] = opcode, x, y, z, w


@inner_kernel
def _protect_reads(
    row: np.ndarray, written: np.ndarray, bundle: int, code: np.ndarray, at: int, base: int
) -> int:
    """Point the row's reads at copies where an earlier row of the bundle overwrites them.

    `written` holds the last bundle that wrote each word. The copies go in `code` from `at`, and `base` is
    where this bundle's copies began. Returns the next free row.
    """
    opcode = row[0]
    for operand in range(1 if WRITES[opcode] else 0, isa.MAX_OPERANDS):
        address, width = row[1 + operand], WIDTHS[opcode, operand]
        clash = False
        for lane in range(width):
            clash |= written[address + lane] == bundle
        if clash:
            spare = isa.SCRATCH_SIZE + (at - base) * isa.VLEN
            _put(code, at, isa.COPY if width == 1 else isa.VCOPY, spare, address, 0, 0)
            row[1 + operand] = spare
            at += 1
    if WRITES[opcode]:
        for lane in range(WIDTHS[opcode, 0]):
            written[row[1] + lane] = bundle
    return at


@kernel(_nrt=False)
def _lower(
    opcodes: np.ndarray,
    operands: np.ndarray,
    sizes: np.ndarray,
    compares: np.ndarray,
    code: np.ndarray,
    origins: np.ndarray,
    starts: np.ndarray,
    written: np.ndarray,
    held: np.ndarray,
    held_origins: np.ndarray,
) -> int:
    at = first = compare = 0
    for bundle in range(len(sizes)):
        starts[bundle] = at
        while compare < len(compares) and compares[compare, 0] == bundle:
            _put(code, at, isa.COMPARE, compares[compare, 1], compares[compare, 2], 0, 0)
            origins[at] = compare
            at, compare = at + 1, compare + 1
        base, count, end = at, 0, first + sizes[bundle]
        for stage in range(3):
            for slot in range(first, end):
                if _STAGES[opcodes[slot]] == stage and opcodes[slot] != isa.PAUSE:
                    _translate(held[count], opcodes[slot], operands[slot], bundle, len(sizes))
                    at = _protect_reads(held[count], written, bundle, code, at, base)
                    held_origins[count] = slot
                    count += 1
        for row in range(count):
            _put(code, at, held[row, 0], held[row, 1], held[row, 2], held[row, 3], held[row, 4])
            origins[at] = held_origins[row]
            at += 1
        first = end
    starts[len(sizes)] = at
    _put(code, at, isa.HALT, 0, len(sizes), len(sizes), 0)
    return at + 1


def lower(
    opcodes: np.ndarray, operands: np.ndarray, sizes: np.ndarray, compares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the rows, the slot or compare that each came from, and each bundle's first row.

    One more bundle, a bare halt, stands after the last. `compares` has rows of bundle, word and value.
    """
    # Room for three copies a slot. Pages that are never written take no memory.
    capacity = 4 * len(opcodes) + len(compares) + 1
    code, origins = np.empty((capacity, ROW), np.uint32), np.empty(capacity, np.uint32)
    starts = np.empty(len(sizes) + 1, np.uint32)
    written = np.full(isa.SCRATCH_SIZE, -1, np.int64)
    held, held_origins = np.empty((BUNDLE_SLOTS, ROW), np.uint32), np.empty(BUNDLE_SLOTS, np.int64)
    rows = _lower(opcodes, operands, sizes, compares, code, origins, starts, written, held, held_origins)
    return code[:rows], origins[:rows], starts
