"""A base for tasks whose inputs are no secret."""

from coral_plugin.grader import Candidate, RunThenCheck, Score


class OpenGrader(RunThenCheck):
    """Its public check is the grading itself."""

    def test(self, candidate: Candidate) -> Score:
        return self.grade(candidate)
