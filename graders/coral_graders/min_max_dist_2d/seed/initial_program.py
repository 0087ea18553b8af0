"""Sixteen points on two rings."""

import numpy as np

RING_SIZES = {"inner": 5, "outer": 11}


# EVOLVE-BLOCK-START
def run():
    return np.vstack(
        [
            ring("inner", width=0.6, height=0.7, turn=0.3),
            ring("outer", width=2.0, height=1.7, turn=0.1),
        ]
    )


# EVOLVE-BLOCK-END


def ring(name, width, height, turn):
    """Points on an ellipse. `turn` is in steps."""
    count = RING_SIZES[name]
    angles = 2 * np.pi * (np.arange(count) + turn) / count
    return np.column_stack([width * np.cos(angles), height * np.sin(angles)])
