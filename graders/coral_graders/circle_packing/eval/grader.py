"""Scores a circle packing by its radius sum, with nothing earned from the tolerance."""

import numpy as np

from coral_kernels import circles
from coral_plugin.grader import Candidate, Invalid, Picture, RunThenCheck, Score, real_array

CIRCLES = 26
BENCHMARK_SUM = 2.635977
"""What the published benchmark divides by to give `combined_score`."""
PICTURE_SIDE = 1000


class Grader(RunThenCheck):
    preload = ("numpy",)

    def prepare(self) -> None:
        # Compiles or loads the kernels now, so that no candidate's clock pays for it.
        circles.check(np.full((1, 2), 0.5), np.zeros(1))

    def grade(self, candidate: Candidate) -> Score:
        return score_answer(candidate.call(("run", "run_packing")))

    def test(self, candidate: Candidate) -> Score:
        return self.grade(candidate)


def score_answer(answer: object) -> Score:
    if not isinstance(answer, list | tuple) or len(answer) != 3:
        raise Invalid("run() must return three values: (centers, radii, sum_radii)")
    centers = real_array(answer[0], (CIRCLES, 2), "centers")
    radii = real_array(answer[1], (CIRCLES,), "radii")
    try:
        packing = circles.check(centers, radii)
    except circles.InvalidPacking as error:
        raise Invalid(str(error)) from None
    metrics = {
        "combined_score": packing.radius_sum / BENCHMARK_SUM,
        "sum_radii": packing.radius_sum,
        "shrink": packing.shrink,
    }
    return Score(packing.strict_sum, metrics, _feedback(packing, radii), _picture(centers, radii))


def _feedback(packing: circles.Packing, radii: np.ndarray) -> str:
    text = f"Radius sum {packing.strict_sum:.9f}. Radii run from {radii.min():.4f} to {radii.max():.4f}."
    if packing.shrink > 1e-12:
        text += (
            f" As returned the sum was {packing.radius_sum:.9f}:"
            f" every radius was cut by {packing.shrink:.2g} to remove overlaps."
        )
    return text


def _picture(centers: np.ndarray, radii: np.ndarray) -> Picture:
    scaled = PICTURE_SIDE * np.column_stack([centers[:, 0], 1 - centers[:, 1], radii])
    shapes = [("circle", x, y, r, index) for index, (x, y, r) in enumerate(scaled.round(3).tolist())]
    return Picture(PICTURE_SIDE, PICTURE_SIDE, shapes)
