"""What a kernel must compute, under the names that solutions to the take-home import."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vliw_machine import (
    ARITHMETIC,
    N_CORES,
    SCRATCH_SIZE,
    SLOT_LIMITS,
    VLEN,
    WORD,
    Core,
    CoreState,
    DebugInfo,
    Engine,
    Instruction,
    Machine,
    cdiv,
)

__all__ = [
    "HASH_STAGES",
    "N_CORES",
    "SCRATCH_SIZE",
    "SLOT_LIMITS",
    "VLEN",
    "Core",
    "CoreState",
    "DebugInfo",
    "Engine",
    "Input",
    "Instruction",
    "Machine",
    "Tree",
    "build_mem_image",
    "cdiv",
    "myhash",
    "myhash_traced",
    "reference_kernel",
    "reference_kernel2",
]

# A stage (op1, c, op2, op3, k) sets v = (v op1 c) op2 (v op3 k).
HASH_STAGES = [
    ("+", 0x7ED55D16, "+", "<<", 12),
    ("^", 0xC761C23C, "^", ">>", 19),
    ("+", 0x165667B1, "+", "<<", 5),
    ("+", 0xD3A2646C, "^", "<<", 9),
    ("+", 0xFD7046C5, "+", "<<", 3),
    ("^", 0xB55A4F09, "^", ">>", 16),
]
HEADER = 7


def _random_words(count: int) -> list[int]:
    return [random.randrange(2**30) for _ in range(count)]


@dataclass
class Tree:
    """A full binary tree in heap order."""

    height: int
    values: list[int]

    @staticmethod
    def generate(height: int) -> "Tree":
        return Tree(height, _random_words(2 ** (height + 1) - 1))


@dataclass
class Input:
    """Each walker's node and value."""

    indices: list[int]
    values: list[int]
    rounds: int

    @staticmethod
    def generate(forest: Tree, batch_size: int, rounds: int) -> "Input":
        return Input([0] * batch_size, _random_words(batch_size), rounds)


def build_mem_image(t: Tree, inp: Input) -> list[int]:
    indices_at = HEADER + len(t.values)
    sizes = [inp.rounds, len(t.values), len(inp.indices), t.height]
    return [*sizes, HEADER, indices_at, indices_at + len(inp.indices), *t.values, *inp.indices, *inp.values]


def myhash_traced(a: int, trace: dict[Any, int], round: int, batch_i: int) -> int:
    for stage, (op1, c, op2, op3, k) in enumerate(HASH_STAGES):
        a = ARITHMETIC[op2](ARITHMETIC[op1](a, c), ARITHMETIC[op3](a, k) % WORD) % WORD
        trace[round, batch_i, "hash_stage", stage] = a
    return a


def myhash(a: int) -> int:
    return myhash_traced(a, {}, 0, 0)


def reference_kernel2(mem: list[int], trace: dict[Any, int] | None = None) -> Iterator[list[int]]:
    """Walk in place, yielding `mem` before and after. `trace` gets what debug compares can name."""
    trace = {} if trace is None else trace
    rounds, nodes, batch_size, _, tree_at, indices_at, values_at = mem[:HEADER]
    yield mem
    for r in range(rounds):
        for i in range(batch_size):
            index = trace[r, i, "idx"] = mem[indices_at + i]
            value = trace[r, i, "val"] = mem[values_at + i]
            node = trace[r, i, "node_val"] = mem[tree_at + index]
            hashed = trace[r, i, "hashed_val"] = myhash_traced(value ^ node, trace, r, i)
            child = trace[r, i, "next_idx"] = 2 * index + 1 + hashed % 2
            mem[indices_at + i] = trace[r, i, "wrapped_idx"] = child if child < nodes else 0
            mem[values_at + i] = hashed
    yield mem


def reference_kernel(t: Tree, inp: Input) -> None:
    """The same walk, leaving its result in `inp`."""
    *_, mem = reference_kernel2(build_mem_image(t, inp))
    indices_at, values_at = mem[5:HEADER]
    inp.indices[:], inp.values[:] = mem[indices_at:values_at], mem[values_at:]
