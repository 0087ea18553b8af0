"""The grader of both min-max distance tasks."""

import numpy as np

from coral_graders._open_grader import OpenGrader
from coral_plugin.grader import Candidate, Invalid, Picture, Score, real_array

SIDE, MARGIN = 1000, 60


class DistanceGrader(OpenGrader):
    points: int
    dimensions: int
    benchmark: float
    """The value of Q that `combined_score` is relative to."""

    def grade(self, candidate: Candidate) -> Score:
        return self.score_answer(candidate.call(("run", f"min_max_dist_dim{self.dimensions}_{self.points}")))

    @classmethod
    def score_answer(cls, answer: object) -> Score:
        # At their own scale, squared distances could underflow or overflow and fake a record.
        points = _unit_sized(real_array(answer, (cls.points, cls.dimensions), "The array of points"))
        points = _unit_sized(points - points[0])
        pairs = np.transpose(np.triu_indices(cls.points, 1))
        squared = np.square(points[pairs[:, 0]] - points[pairs[:, 1]]).sum(axis=1)
        nearest, farthest = ("{} and {}".format(*pairs[at]) for at in (squared.argmin(), squared.argmax()))
        with np.errstate(all="ignore"):
            ratio = float(squared.max() / squared.min())
        if not np.isfinite(ratio):
            raise Invalid(f"Points {nearest} coincide.")
        feedback = f"Q = {ratio:.9f}. Points {nearest} are nearest, and points {farthest} farthest apart."
        return Score(ratio, {"combined_score": cls.benchmark / ratio, "q": ratio}, feedback, _draw(points))


def _unit_sized(points: np.ndarray) -> np.ndarray:
    return points / (np.abs(points).max() or 1)


def _draw(points: np.ndarray) -> Picture:
    """Seen from above. In space, higher points are larger."""
    unit = _unit_sized(points - (points.max(axis=0) + points.min(axis=0)) / 2)
    places = SIDE / 2 + (SIDE / 2 - MARGIN) * unit[:, :2] * [1, -1]
    radii = 28 + 14 * unit[:, 2:].sum(axis=1)
    return Picture(SIDE, SIDE, [("circle", *places[at], radii[at], at) for at in np.argsort(radii)])
