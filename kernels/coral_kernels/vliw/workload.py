"""The tree walk that a kernel must compute: its memory images, and their right answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import register_jitable

from coral_kernels.compiled import kernel

HEADER = 7
# What the reference kernel records for each round and walker, in its order, by the end of the debug key.
TRACED = (
    ("idx",),
    ("val",),
    ("node_val",),
    *(("hash_stage", stage) for stage in range(6)),
    ("hashed_val",),
    ("next_idx",),
    ("wrapped_idx",),
)
_word = np.uint32


@dataclass(frozen=True)
class Workload:
    height: int = 10
    rounds: int = 16
    batch_size: int = 256

    @property
    def nodes(self) -> int:
        return 2 ** (self.height + 1) - 1

    @property
    def indices(self) -> slice:
        """Where in memory the walkers' indices are."""
        return slice(HEADER + self.nodes, HEADER + self.nodes + self.batch_size)

    @property
    def values(self) -> slice:
        return slice(self.indices.stop, self.indices.stop + self.batch_size)

    def draw(self, trials: int, generator: np.random.Generator) -> np.ndarray:
        """A memory image for each trial."""
        memories = generator.integers(2**30, size=(trials, self.values.stop), dtype=np.uint32)
        sizes = [self.rounds, self.nodes, self.batch_size, self.height]
        memories[:, :HEADER] = [*sizes, HEADER, self.indices.start, self.values.start]
        memories[:, self.indices] = 0
        return memories

    def expected(self, memories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The final values and indices of each trial."""
        if memories.shape[1:] != (self.values.stop,) or (memories[:, self.indices] >= self.nodes).any():
            raise ValueError("these memory images are not of this workload")
        trees, values, indices = (
            np.array(memories[:, part], np.uint32, order="C")
            for part in (slice(HEADER, self.indices.start), self.values, self.indices)
        )
        _walk(trees, values, indices, self.rounds)
        return values, indices

    def traced(self, memory: np.ndarray) -> np.ndarray:
        """The values that one trial passes through, by round, walker and position in `TRACED`."""
        tree, index, value = memory[HEADER : self.indices.start], memory[self.indices], memory[self.values]
        rounds = []
        for _ in range(self.rounds):
            stages = _hash_stages(value ^ tree[index])
            child = 2 * index + 1 + (stages[-1] & 1)
            wrapped = np.where(child < self.nodes, child, 0)
            rounds.append(np.column_stack([index, value, tree[index], *stages, stages[-1], child, wrapped]))
            index, value = wrapped, stages[-1]
        return np.array(rounds, np.uint32)


@register_jitable(forceinline=True)
def _hash_stages(v: Any) -> tuple[Any, ...]:
    """For an array in NumPy, or a word in numba, which widens to 64 bits unless each stage wraps."""
    a = _word((v + _word(0x7ED55D16)) + (v << _word(12)))
    b = _word((a ^ _word(0xC761C23C)) ^ (a >> _word(19)))
    c = _word((b + _word(0x165667B1)) + (b << _word(5)))
    d = _word((c + _word(0xD3A2646C)) ^ (c << _word(9)))
    e = _word((d + _word(0xFD7046C5)) + (d << _word(3)))
    return a, b, c, d, e, _word((e ^ _word(0xB55A4F09)) ^ (e >> _word(16)))


@kernel(_nrt=False)
def _walk(trees: np.ndarray, values: np.ndarray, indices: np.ndarray, rounds: int) -> None:
    for trial in range(len(trees)):
        tree, value, index = trees[trial], values[trial], indices[trial]
        for _ in range(rounds):
            # Kept apart from the lookup, the second loop is vectorised.
            for walker in range(len(value)):
                value[walker] ^= tree[index[walker]]
            for walker in range(len(value)):
                hashed = _hash_stages(value[walker])[-1]
                child = _word(_word(2) * index[walker] + _word(1) + (hashed & _word(1)))
                value[walker] = hashed
                index[walker] = child if child < _word(len(tree)) else _word(0)
