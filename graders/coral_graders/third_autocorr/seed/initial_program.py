"""A step function on an interval of length 1/2, drawn through a few heights."""

import numpy as np

STEPS = 120


# EVOLVE-BLOCK-START
def outline():
    """Heights at even intervals from the left edge to the right. They may be negative."""
    return [1.3, 1.1, 0.9, 0.8, 0.7, 0.7, 0.8, 0.9, 1.0, 1.1]


# EVOLVE-BLOCK-END


def run():
    heights = outline()
    f = np.interp(np.linspace(0, 1, STEPS), np.linspace(0, 1, len(heights)), heights)
    step = 0.5 / len(f)
    peak = float(step * np.abs(np.convolve(f, f)).max() / (step * f.sum()) ** 2)
    return f, peak, peak, len(f)
