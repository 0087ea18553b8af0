"""How a grading ends without a score."""

from typing import ClassVar

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Failure


class CandidateFailure(Exception):
    """The candidate earns no score. The message becomes its feedback."""

    status: ClassVar[Failure] = "invalid"


class Invalid(CandidateFailure):
    """Its answer breaks the rules, or it passed a limit."""


class Crashed(CandidateFailure):
    status = "crashed"


class TimedOut(CandidateFailure):
    status = "timeout"


class SetupError(UserError):
    """The grader cannot work at all, whatever the candidate."""


class WorkerLost(BaseException):
    """One of our own processes died. Not an Exception, so that no grader can blame the candidate for it."""
