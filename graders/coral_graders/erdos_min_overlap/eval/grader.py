"""Scores a step function by its largest overlap with its own complement."""

import numpy as np

from coral_graders._answers import parts_of, step_heights
from coral_graders._open_grader import OpenGrader
from coral_graders._step_functions import check_claim, convolve, draw_steps
from coral_plugin.grader import Candidate, Invalid, Score

BENCHMARK = 0.38092303510845016
"""The bound that `combined_score` is relative to. Beating it is what the benchmark calls a record."""
INTEGRAL_SLACK = 1.01e-3
RECORD_SLACK = 1e-9


class Grader(OpenGrader):
    def grade(self, candidate: Candidate) -> Score:
        return score_answer(candidate.call("run"))


def score_answer(answer: object) -> Score:
    heights, claimed, n_points = parts_of(answer, "h", "claimed", "n_points")
    h = step_heights(heights, n_points, "h")
    if h.min() < 0 or h.max() > 1:
        raise Invalid(f"h must stay within [0, 1], but runs from {h.min():.12g} to {h.max():.12g}.")
    integral = 2 * float(h.mean())
    if abs(integral - 1) > INTEGRAL_SLACK:
        raise Invalid(f"The integral of h is {integral:.9g}. It must be 1.")
    overlap = largest_overlap(h)
    check_claim(claimed, overlap, absolute=1e-4, relative=1e-5)

    exact = abs(integral - 1) <= RECORD_SLACK
    score, feedback = overlap, f"C = {overlap:.9f} with {len(h)} steps."
    if not exact:
        feedback += f" The integral is off by {integral - 1:.2g}, so this C is not a proven bound."
    if not exact and overlap < BENCHMARK:
        score = max(overlap, largest_overlap(_with_unit_integral(h, integral)))
        feedback += f" A record needs an exact integral: with h rescaled to one, the score is {score:.9f}."
    metrics = {"combined_score": BENCHMARK / overlap, "c": overlap, "integral": integral, "proven": exact}
    return Score(score, metrics, feedback, draw_steps(h))


def largest_overlap(h: np.ndarray) -> float:
    return 2 / len(h) * float(convolve(h, 1 - h[::-1]).max())


def _with_unit_integral(h: np.ndarray, integral: float) -> np.ndarray:
    """Shrinks h or its complement, whichever is too large, so that the result stays within [0, 1]."""
    return h / integral if integral > 1 else 1 - (1 - h) / (2 - integral)
