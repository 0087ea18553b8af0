"""Draw instances from all the free polyominoes of 1 to 10 cells."""

import functools
from collections.abc import Sequence

import numpy as np

from coral_kernels.polyomino.checker import MAX_PIECES
from coral_kernels.polyomino.scan import MAX_CELLS_PER_PIECE

_STEPS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)], np.int8)
_SYMMETRIES = [(swap, x_sign, y_sign) for swap in (0, 1) for x_sign in (1, -1) for y_sign in (1, -1)]
_MAX_OFFSET = 3
_REACH = MAX_CELLS_PER_PIECE + _MAX_OFFSET


@functools.cache
def free_polyominoes() -> tuple[np.ndarray, ...]:
    """For each size from 1 to 10, every shape up to turning and mirroring, indexed [shape, cell, axis]."""
    by_size = [np.zeros((1, 1, 2), np.int8)]
    while len(by_size) < MAX_CELLS_PER_PIECE:
        grown = _add_a_cell(by_size[-1])
        _, firsts = np.unique(_signatures(grown), return_index=True)
        by_size.append(grown[firsts] - grown[firsts].min(axis=1, keepdims=True))
    return tuple(by_size)


def _add_a_cell(shapes: np.ndarray) -> np.ndarray:
    added = (shapes[:, :, None] + _STEPS).reshape(-1, 1, 2)
    parents = np.repeat(shapes, len(added) // len(shapes), axis=0)
    is_new = (parents != added).any(axis=2).all(axis=1)
    return np.concatenate([parents, added], axis=1)[is_new]


def _signatures(shapes: np.ndarray) -> np.ndarray:
    """The least, over a shape's eight images, of its width and its bitmap. Ten cells span at most 5 x 6."""
    images = []
    for swap, x_sign, y_sign in _SYMMETRIES:
        x, y = (shapes[:, :, swap] * x_sign).T.copy(), (shapes[:, :, 1 - swap] * y_sign).T.copy()
        x, y = x - x.min(axis=0), y - y.min(axis=0)
        width = x.max(axis=0).astype(np.int64) + 1
        images.append(width << 32 | (1 << (y * width + x)).sum(axis=0))
    return np.min(images, axis=0)


def generate(pieces: int, seed: int | Sequence[int]) -> bytes:
    """The text of an instance. Each piece is turned, mirrored and moved at random, and its cells shuffled."""
    if not 1 <= pieces <= MAX_PIECES:
        raise ValueError(f"an instance has from 1 to {MAX_PIECES} pieces, not {pieces}")
    # NumPy promises that RandomState and PCG64 keep their streams. Generator may change between versions.
    random = np.random.RandomState(np.random.PCG64(seed))
    by_size = free_polyominoes()
    all_sizes = np.concatenate([np.full(len(shapes), shapes.shape[1]) for shapes in by_size])
    all_cells = np.concatenate([shapes.reshape(-1, 2) for shapes in by_size])
    drawn = random.randint(len(all_sizes), size=pieces)
    sizes = all_sizes[drawn]
    owners = np.repeat(np.arange(pieces), sizes)
    rows = np.arange(len(owners)) + (all_sizes.cumsum()[drawn] - sizes.cumsum())[owners]
    cells = all_cells[rows[np.argsort(owners + random.random_sample(len(owners)) / 2, kind="stable")]]
    symmetry = np.array(_SYMMETRIES)[random.randint(len(_SYMMETRIES), size=pieces)][owners]
    cells = np.where(symmetry[:, :1], cells[:, ::-1], cells) * symmetry[:, 1:]
    return _as_text(sizes, cells + random.randint(-_MAX_OFFSET, _MAX_OFFSET + 1, size=(pieces, 2))[owners])


def _as_text(sizes: np.ndarray, cells: np.ndarray) -> bytes:
    """Look the lines up in a table: formatting a million of them one by one would take a second."""
    span = range(-_REACH, _REACH + 1)
    cell_lines = np.array([[b"%d %d\n" % (x, y) for y in span] for x in span])
    size_lines = np.array([b"%d\n" % size for size in range(MAX_CELLS_PER_PIECE + 1)])
    lines = np.insert(cell_lines[*(cells + _REACH).T], sizes.cumsum() - sizes, size_lines[sizes])
    return b"%d\n" % len(sizes) + lines.tobytes().replace(b"\0", b"")
