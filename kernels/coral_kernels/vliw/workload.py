"""The tree walk that a kernel must compute: its memory images, and their right answers."""

from dataclasses import dataclass

import numpy as np

from coral_kernels.compiled import kernel

HEADER = 7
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


@kernel(inline="always")
def _hash(v: np.uint32) -> np.uint32:
    # numba widens to 64 bits, so each stage wraps its result.
    v = _word((v + _word(0x7ED55D16)) + (v << _word(12)))
    v = _word((v ^ _word(0xC761C23C)) ^ (v >> _word(19)))
    v = _word((v + _word(0x165667B1)) + (v << _word(5)))
    v = _word((v + _word(0xD3A2646C)) ^ (v << _word(9)))
    v = _word((v + _word(0xFD7046C5)) + (v << _word(3)))
    return _word((v ^ _word(0xB55A4F09)) ^ (v >> _word(16)))


@kernel(_nrt=False)
def _walk(trees: np.ndarray, values: np.ndarray, indices: np.ndarray, rounds: int) -> None:
    for trial in range(len(trees)):
        tree, value, index = trees[trial], values[trial], indices[trial]
        for _ in range(rounds):
            # Kept apart from the lookup, the second loop is vectorised.
            for walker in range(len(value)):
                value[walker] ^= tree[index[walker]]
            for walker in range(len(value)):
                hashed = _hash(value[walker])
                child = _word(_word(2) * index[walker] + _word(1) + (hashed & _word(1)))
                value[walker] = hashed
                index[walker] = child if child < _word(len(tree)) else _word(0)
