"""Scores a step function by the peak of its convolution with itself."""

import numpy as np

from coral_graders._answers import parts_of, step_heights
from coral_graders._open_grader import OpenGrader
from coral_graders._step_functions import check_claim, convolve, draw_steps
from coral_plugin.grader import Candidate, Invalid, Score

BENCHMARK = 1.4556427953745406
"""The bound that `combined_score` is relative to."""
LEAST_SQUARED_INTEGRAL = 1e-9


class Grader(OpenGrader):
    def grade(self, candidate: Candidate) -> Score:
        return score_answer(candidate.call("run"))


def score_answer(answer: object) -> Score:
    heights, claimed, _, n_points = parts_of(answer, "f", "claimed", "loss", "n_points")
    f = step_heights(heights, n_points, "f")
    step = 0.5 / len(f)
    with np.errstate(all="ignore"):
        squared_integral = (step * f.sum()) ** 2
        peak = float(step * np.abs(convolve(f, f)).max() / squared_integral)
    if squared_integral < LEAST_SQUARED_INTEGRAL:
        raise Invalid(f"The squared integral of f is {squared_integral:.3g}. It must be at least 1e-9.")
    if not np.isfinite([squared_integral, peak]).all():
        raise Invalid("f is so large that C overflows. Scale f down, which leaves C unchanged.")
    check_claim(claimed, peak, absolute=1e-3)
    metrics = {"combined_score": BENCHMARK / peak, "c": peak}
    return Score(peak, metrics, f"C = {peak:.9f} with {len(f)} steps.", draw_steps(f))
