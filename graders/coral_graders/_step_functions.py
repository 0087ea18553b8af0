"""What the two tasks about step functions share."""

import numpy as np

from coral_plugin.grader import Invalid, Picture, real_array

WIDTH, HEIGHT = 1000, 500


def convolve(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """By FFT, because good constructions can have hundreds of thousands of steps."""
    terms = len(first) + len(second) - 1
    size = 1 << terms.bit_length()
    return np.fft.irfft(np.fft.rfft(first, size) * np.fft.rfft(second, size), size)[:terms]


def check_claim(claimed: object, actual: float, absolute: float, relative: float = 0.0) -> None:
    claim = float(real_array(claimed, (), "claimed"))
    if abs(actual - claim) > absolute + relative * abs(claim):
        raise Invalid(
            f"C is {actual:.9g}, but the program claimed {claim:.9g}. They must agree to {absolute:g}."
        )


def draw_steps(heights: np.ndarray) -> Picture:
    """Bars from the zero line. Steps narrower than a unit are averaged."""
    bars = np.array([part.mean() for part in np.array_split(heights, min(len(heights), WIDTH))])
    top, bottom = max(bars.max(), 0), min(bars.min(), 0)
    scale, width = HEIGHT / (top - bottom or 1), WIDTH / len(bars)
    shapes = [
        ("rect", index * width, (top - max(bar, 0)) * scale, width, abs(bar) * scale, int(bar < 0))
        for index, bar in enumerate(bars)
    ]
    return Picture(WIDTH, HEIGHT, shapes)
