"""Smooth a noisy series by following its level and its trend."""

import numpy as np


# EVOLVE-BLOCK-START
def smooth(samples):
    return follow(samples, level_gain=0.3, trend_gain=0.05, trend_kept=0.8, dead_zone=0.05)


# EVOLVE-BLOCK-END


def follow(samples, level_gain, trend_gain, trend_kept, dead_zone):
    """The output holds still until the level is more than `dead_zone` away from it."""
    level_gain, trend_gain, trend_kept = np.clip([level_gain, trend_gain, trend_kept], 0, 1)
    level, trend, held = samples[0], 0.0, samples[0]
    output = []
    for sample in samples:
        surprise = sample - (level + trend)
        level += trend + level_gain * surprise
        trend = trend_kept * trend + trend_gain * surprise
        held = min(max(held, level - dead_zone), level + dead_zone)
        output.append(held)
    return np.array(output)


def run_signal_processing(noisy_signal, window_size):
    return {"filtered_signal": smooth(noisy_signal)[window_size - 1 :]}
