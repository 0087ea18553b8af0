"""The grader of a task that has only a judge. It runs nothing, and leaves the whole score to the judge."""

from coral_plugin.grading.base import RunThenCheck, Score
from coral_plugin.grading.candidate import Candidate


class OnlyJudged(RunThenCheck):
    preload = ()

    def grade(self, candidate: Candidate) -> Score:
        return Score(0.0)

    def test(self, candidate: Candidate) -> Score:
        return Score(0.0, feedback="Only a judge scores this task, so there is no free check.")
