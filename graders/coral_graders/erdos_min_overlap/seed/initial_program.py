"""A step function on [0, 2], drawn through a few heights and then shifted until its integral is 1."""

import numpy as np

STEPS = 120


# EVOLVE-BLOCK-START
def outline():
    """Heights at even intervals from the left edge to the middle. The right half is their mirror image."""
    return [0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65]


# EVOLVE-BLOCK-END


def with_unit_integral(shape):
    low, high = -shape.max(), 1 - shape.min()
    for _ in range(100):
        shift = (low + high) / 2
        h = np.clip(shape + shift, 0, 1)
        low, high = (shift, high) if h.mean() < 0.5 else (low, shift)
    return h


def run():
    heights = outline()
    half = np.interp(np.linspace(0, 1, STEPS // 2), np.linspace(0, 1, len(heights)), heights)
    h = with_unit_integral(np.concatenate([half, half[::-1]]))
    overlap = np.correlate(h, 1 - h, "full").max() * 2 / len(h)
    return h, float(overlap), len(h)
