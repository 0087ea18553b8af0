"""Check circles packed in the unit square, in near-linear time however uneven their radii are."""

from dataclasses import dataclass

import numpy as np

from coral_kernels.compiled import kernel
from coral_kernels.packing_error import InvalidPacking

__all__ = ["TOLERANCE", "InvalidPacking", "Packing", "check"]

TOLERANCE = 1e-6
_LEAF = 8


@dataclass(frozen=True)
class Packing:
    radius_sum: float
    shrink: float
    """The least amount to take off every radius, stopping at 0, so that nothing overlaps."""
    strict_sum: float
    """The radius sum after that shrinking: what the packing is worth without the tolerance."""


def check(centers: np.ndarray, radii: np.ndarray, tolerance: float = TOLERANCE) -> Packing:
    """Measure a packing. Raises InvalidPacking, naming the circles, which are counted from 0."""
    centers, radii = np.asarray(centers, np.float64), np.asarray(radii, np.float64)
    if radii.ndim != 1 or centers.shape != (len(radii), 2):
        raise InvalidPacking(
            f"centers and radii have shapes {centers.shape} and {radii.shape}, not (n, 2) and (n,)"
        )
    past_wall = _check_each(centers, radii, tolerance)
    order = _z_order(centers)
    circles = np.column_stack([centers, radii])[order]
    first, second, shrink = _search_pairs(circles, _boxes(circles), float(tolerance))
    if first >= 0:
        i, j = sorted((order[first], order[second]))
        overlap = radii[i] + radii[j] - np.hypot(*(centers[i] - centers[j]))
        raise InvalidPacking(f"circles {i} and {j} overlap by {overlap:.3g} (the tolerance is {tolerance:g})")
    shrink = max(shrink, past_wall)
    return Packing(float(radii.sum()), shrink, float(np.maximum(radii - shrink, 0).sum()))


def _check_each(centers: np.ndarray, radii: np.ndarray, tolerance: float) -> float:
    """Apply the rules that concern one circle, and give the furthest that any reaches past a wall."""
    for i in np.flatnonzero(~(np.isfinite(centers).all(axis=1) & np.isfinite(radii))):
        raise InvalidPacking(f"circle {i} has a centre or radius that is not finite")
    for i in np.flatnonzero(radii < 0):
        raise InvalidPacking(f"circle {i} has a negative radius, {radii[i]:.3g}")
    with np.errstate(over="ignore"):
        low, high = centers.min(axis=1) - radii, centers.max(axis=1) + radii
    past = np.maximum(-low, high - 1)
    for i in np.flatnonzero((low < -tolerance) | (high > 1 + tolerance)):
        raise InvalidPacking(f"circle {i} crosses a wall by {past[i]:.3g} (the tolerance is {tolerance:g})")
    return float(past.max(initial=0.0))


def _z_order(centers: np.ndarray) -> np.ndarray:
    """An order that keeps neighbours together. It goes by rank, so a cluster's scale does not matter."""
    keys = np.zeros(len(centers), np.int64)
    for axis in (0, 1):
        _interleave_ranks(keys, np.argsort(centers[:, axis]), axis)
    return np.argsort(keys)


@kernel
def _interleave_ranks(keys: np.ndarray, by_rank: np.ndarray, axis: int) -> None:
    for rank in range(len(by_rank)):
        for bit in range(31):
            keys[by_rank[rank]] |= (rank >> bit & 1) << (2 * bit + axis)


def _boxes(circles: np.ndarray) -> np.ndarray:
    """A binary heap over runs of circles. Each node has the greatest x, y, radius, -x and -y below it."""
    leaves = 1 << ((len(circles) - 1) // _LEAF).bit_length()
    padded = np.full((leaves * _LEAF, 5), -np.inf)
    padded[: len(circles), :3] = circles
    padded[: len(circles), 3:] = -circles[:, :2]
    boxes = np.empty((2 * leaves, 5))
    boxes[leaves:] = padded.reshape(leaves, _LEAF, 5).max(axis=1)
    while leaves > 1:
        boxes[leaves // 2 : leaves] = np.maximum(
            boxes[leaves : 2 * leaves : 2], boxes[leaves + 1 : 2 * leaves : 2]
        )
        leaves //= 2
    return boxes


@kernel
def _search_pairs(circles: np.ndarray, boxes: np.ndarray, tolerance: float) -> tuple[int, int, float]:
    """Give a pair that overlaps beyond the tolerance (or -1, -1), and the shrink that parts all pairs.

    Each circle looks only for circles no larger than itself, so it searches within twice its own radius.
    It skips boxes that cannot beat the worst overlap so far, which keeps a heap of specks cheap too.
    """
    leaves = len(boxes) // 2
    worst = 0.0
    # A radius stops at 0, so where a centre lies inside another circle, that circle must give way alone.
    deepest_centre = 0.0
    for i in range(len(circles)):
        x, y, radius = circles[i, 0], circles[i, 1], circles[i, 2]
        node = 1
        while node:
            dx = max(x - boxes[node, 0], -boxes[node, 3] - x, 0.0)
            dy = max(y - boxes[node, 1], -boxes[node, 4] - y, 0.0)
            gap = np.sqrt(dx * dx + dy * dy)
            if radius + min(radius, boxes[node, 2]) - gap > worst or radius - gap > deepest_centre:
                if node < leaves:
                    node *= 2
                    continue
                start = (node - leaves) * _LEAF
                for j in range(start, min(start + _LEAF, len(circles))):
                    if j != i and circles[j, 2] <= radius:
                        distance = np.sqrt((x - circles[j, 0]) ** 2 + (y - circles[j, 1]) ** 2)
                        if distance < radius + circles[j, 2] - tolerance:
                            return i, j, 0.0
                        worst = max(worst, radius + circles[j, 2] - distance)
                        deepest_centre = max(deepest_centre, radius - distance)
            while node & 1:
                node >>= 1
            if node:
                node += 1
    return -1, -1, max(worst / 2, deepest_centre)
