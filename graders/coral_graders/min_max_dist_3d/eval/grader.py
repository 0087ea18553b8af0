"""Scores 14 points in space."""

from coral_graders._distances import DistanceGrader


class Grader(DistanceGrader):
    points = 14
    dimensions = 3
    benchmark = 4.165849767
