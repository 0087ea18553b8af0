"""The instruction set as tables, and the limits that keep a hostile program small."""

from dataclasses import dataclass

import numpy as np

VLEN = 8
SCRATCH_SIZE = 1536
WORD_MASK = 2**32 - 1
# The debug engine is absent: it costs nothing and grading ignores it.
SLOT_LIMITS = {"alu": 12, "valu": 6, "load": 2, "store": 2, "flow": 1}
ENGINES = tuple(SLOT_LIMITS)

MAX_BUNDLES = 1_000_000
MAX_SLOTS = 500_000
MAX_STEPS = 10_000_000
MAX_TRACE = 1_000_000
MAX_OPERANDS = 4


class SimulationError(Exception):
    """A program is malformed, or failed as it ran. The message names the bundle and slot at fault."""

    trial = 0
    """Which trial failed, where several ran."""


def slot_name(bundle: int, engine: str, position: int) -> str:
    return f"bundle {bundle}, {engine} slot {position}"


@dataclass(frozen=True)
class Operation:
    """`operands` has a letter for each operand.

    `d` is a scratch word that is written and `s` one that is read; `D` and `S` are vectors. `l` is a literal,
    `t` a jump's target or distance, and `k` an offset that is added to the other operands.
    """

    engine: str
    name: str
    operands: str


ARITHMETIC = ("+", "-", "*", "^", "&", "|", "<<", ">>", "<", "==", "//", "cdiv", "%")
# An opcode is a position in this table.
OPERATIONS = (
    *(Operation("alu", name, "dss") for name in ARITHMETIC),
    *(Operation("valu", name, "DSS") for name in ARITHMETIC),
    Operation("valu", "vbroadcast", "Ds"),
    Operation("valu", "multiply_add", "DSSS"),
    Operation("load", "load", "ds"),
    Operation("load", "load_offset", "dsk"),
    Operation("load", "vload", "Ds"),
    Operation("load", "const", "dl"),
    Operation("store", "store", "ss"),
    Operation("store", "vstore", "sS"),
    Operation("flow", "select", "dsss"),
    Operation("flow", "vselect", "DSSS"),
    Operation("flow", "add_imm", "dsl"),
    Operation("flow", "coreid", "d"),
    Operation("flow", "trace_write", "s"),
    Operation("flow", "pause", ""),
    Operation("flow", "halt", ""),
    Operation("flow", "jump", "t"),
    Operation("flow", "jump_indirect", "s"),
    Operation("flow", "cond_jump", "st"),
    Operation("flow", "cond_jump_rel", "st"),
)
OPCODES = {(operation.engine, operation.name): code for code, operation in enumerate(OPERATIONS)}

LOAD, LOAD_OFFSET, VLOAD = (OPCODES["load", name] for name in ("load", "load_offset", "vload"))
STORE, VSTORE = OPCODES["store", "store"], OPCODES["store", "vstore"]
TRACE_WRITE, PAUSE = OPCODES["flow", "trace_write"], OPCODES["flow", "pause"]
# These five come last in the table, so `opcode >= HALT` means that the slot may move the counter.
HALT, JUMP, JUMP_INDIRECT, COND_JUMP, COND_JUMP_REL = range(OPCODES["flow", "halt"], len(OPERATIONS))
# Only lowered code has these.
COPY, VCOPY, COMPARE = range(len(OPERATIONS), len(OPERATIONS) + 3)

_WIDTHS = {"d": 1, "s": 1, "D": VLEN, "S": VLEN}
ENGINE_OF = np.array([ENGINES.index(operation.engine) for operation in OPERATIONS], np.uint8)
ARITY = np.array([len(operation.operands) for operation in OPERATIONS], np.uint8)
# Scratch words that each operand spans: 0 where it is not an address.
WIDTHS = np.array(
    [[_WIDTHS.get(role, 0) for role in operation.operands.ljust(MAX_OPERANDS)] for operation in OPERATIONS]
)
WRITES = np.array([operation.operands.startswith(("d", "D")) for operation in OPERATIONS])
