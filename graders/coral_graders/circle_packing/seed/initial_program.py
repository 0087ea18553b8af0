"""Pack 26 circles in the unit square: choose the centres, then give each the room that it has."""

import numpy as np


# EVOLVE-BLOCK-START
def choose_centers():
    """Three rings around the middle of the square."""
    return np.vstack(
        [
            ring("core", reach=0.05, squareness=0.2, turn=0.3),
            ring("inner", reach=0.18, squareness=0.2, turn=0.3),
            ring("outer", reach=0.33, squareness=0.4, turn=0.2),
        ]
    )


# EVOLVE-BLOCK-END

RING_SIZES = {"core": 2, "inner": 8, "outer": 16}


def ring(name, reach, squareness, turn):
    """Points around the middle: on a circle at squareness 0, on a square at 1. `turn` is in steps."""
    count = RING_SIZES[name]
    angles = 2 * np.pi * (np.arange(count) + turn) / count
    on_circle = np.column_stack([np.cos(angles), np.sin(angles)])
    on_square = on_circle / np.abs(on_circle).max(axis=1, keepdims=True)
    return 0.5 + reach * (on_circle + squareness * (on_square - on_circle))


def fit_radii(centers):
    """Start halfway to the nearest centre, then grow each circle in turn until it touches something."""
    to_wall = np.minimum(centers, 1 - centers).min(axis=1)
    apart = np.linalg.norm(centers[:, None] - centers, axis=2)
    np.fill_diagonal(apart, np.inf)
    radii = np.minimum(to_wall, apart.min(axis=1) / 2)
    for i in range(len(radii)):
        radii[i] = max(0, min(to_wall[i], (apart[i] - radii).min()))
    return radii


def run():
    centers = np.clip(choose_centers(), 0, 1)
    radii = fit_radii(centers)
    return centers, radii, float(radii.sum())
