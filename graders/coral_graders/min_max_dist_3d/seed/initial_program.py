"""Fourteen points on four level rings around one axis."""

import numpy as np

RING_SIZES = {"top": 3, "upper": 4, "lower": 4, "bottom": 3}


# EVOLVE-BLOCK-START
def run():
    return np.vstack(
        [
            ring("top", radius=0.5, level=1.1, turn=0.2),
            ring("upper", radius=1.0, level=0.4, turn=0.1),
            ring("lower", radius=1.0, level=-0.4, turn=0.4),
            ring("bottom", radius=0.5, level=-1.1, turn=0.3),
        ]
    )


# EVOLVE-BLOCK-END


def ring(name, radius, level, turn):
    """Points on a level circle. `turn` is in steps."""
    count = RING_SIZES[name]
    angles = 2 * np.pi * (np.arange(count) + turn) / count
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(count, level)])
