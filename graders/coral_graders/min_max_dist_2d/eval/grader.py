"""Scores 16 points in the plane."""

from coral_graders._distances import DistanceGrader


class Grader(DistanceGrader):
    points = 16
    dimensions = 2
    benchmark = 12.889266112
