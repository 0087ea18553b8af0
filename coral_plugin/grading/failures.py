"""How a grading ends without a score."""

import signal
from typing import ClassVar

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Failure


def how_it_ended(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by a signal ({signal.strsignal(-status)})"


def tells_of_a_kill(feedback: str) -> bool:
    """Whether SIGKILL ended the candidate or, by a shell's account, its command. A kernel out of memory sends it."""
    return any(how_it_ended(status) in feedback for status in (-signal.SIGKILL, 128 + signal.SIGKILL))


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
