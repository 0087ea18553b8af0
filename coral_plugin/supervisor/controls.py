"""Before a failure is held against a candidate, grades a program that is known to be good: a control."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from coral_plugin.core.errors import CoralError
from coral_plugin.core.records import BEFORE_JUDGE, Attempt, Grade
from coral_plugin.core.text import cause_in
from coral_plugin.grading.job import Job
from coral_plugin.sandbox.freezes import awake
from coral_plugin.store.code import Code
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.lifecycle import Lifecycle

log = logging.getLogger(__name__)

UNCHECKED = "failures.unchecked"
"""The record's key for the attempts that have failed, without a control, since grading was last seen to work."""
DOUBTED = "failures.doubted"
"""Its key for those of them after which a control failed. A resume grades them again."""

_CHEAP_SECONDS = 10.0
_SHARE_OF_TIME = 0.1
_MOST_UNCHECKED = 2
_WAITS = (0.0, 0.0, 0.25, 0.5, 1.0)
"""Before each further try. A grader that fails now and then, or a fault of a moment, must not end the night."""

Verdict = Callable[[bool], None]
"""Is told whether grading was sound. If it was not, it works again now, and the candidate deserves another try."""


def is_zero(result: Grade | Attempt) -> bool:
    """Many evaluators catch every error and return zero, so a zero may be a failure, whatever a judge adds."""
    return result.score == 0 or BEFORE_JUDGE in result.metrics


def is_above_doubt(result: Grade | Attempt) -> bool:
    return result.score is not None and not is_zero(result)


@dataclass(kw_only=True, eq=False)
class Controls:
    record: RecordWriter
    code: Code
    life: Lifecycle
    run: Callable[[Job, Callable[[Grade], None], bool], None]
    """Grades a job, and alone if told to."""
    _began: float = field(default_factory=awake, init=False)
    _seconds_spent: float = field(default=0.0, init=False)
    _asking: list[Verdict] = field(default_factory=list, init=False)
    """Those whose failures the control in hand follows."""
    _waiting: list[Verdict] = field(default_factory=list, init=False)
    """Those that failed after it began, and so need the next."""

    def vet(self, attempt: Attempt, grade: Grade, then: Verdict) -> None:
        """If the controls keep failing, the run ends and `then` is never called: the attempt stays pending."""
        if is_above_doubt(grade):
            self._grading_works()
            return then(True)
        known = self._known_good()
        if not known or (is_zero(grade) and is_zero(known[0])):
            return then(True)
        unchecked = self.record.get(UNCHECKED, [])
        if len(unchecked) < _MOST_UNCHECKED and not self._can_afford(known[0]):
            self.record.put(UNCHECKED, [*unchecked, attempt.seq])
            return then(True)
        self._waiting.append(then)
        if not self._asking:
            self._begin(known)

    def _known_good(self) -> list[Attempt]:
        """The seed and the best, the quicker first. One that scored zero shows less, and is the last resort."""
        programs = {each.seq: each for each in (self.record.attempt(0), *self.record.ranked(2))}.values()
        good = list(filter(is_above_doubt, programs)) or list(filter(is_zero, programs))
        return sorted(good[:2], key=lambda each: each.seconds)

    def _can_afford(self, control: Attempt) -> bool:
        allowed = _SHARE_OF_TIME * (awake() - self._began)
        return control.seconds <= _CHEAP_SECONDS or self._seconds_spent <= allowed

    def _begin(self, known: list[Attempt]) -> None:
        self._asking, self._waiting = self._waiting, []
        self._try(known, failures=0)

    def _try(self, known: list[Attempt], failures: int) -> None:
        control = known[failures % len(known)]

        def graded(grade: Grade) -> None:
            self._seconds_spent += grade.seconds
            if is_above_doubt(grade) or (is_zero(grade) and is_zero(control)):
                return self._conclude(known, was_sound=not failures)
            log.warning("The control #%d failed: %s", control.seq, grade.feedback)
            if failures == len(_WAITS):
                self.record.put(DOUBTED, [*self.record.get(DOUBTED, []), *self.record.get(UNCHECKED, [])])
                self.record.put(UNCHECKED, [])
                raise CoralError(_broken(known, control, grade))
            self.life.loop.call_later(_WAITS[failures], self._try, known, failures + 1)

        self.run(Job(self.code.read(control.id)), graded, failures > 0)

    def _conclude(self, known: list[Attempt], *, was_sound: bool) -> None:
        self._grading_works()
        answered, self._asking = self._asking, []
        if self._waiting:
            self._begin(self._known_good() or known)
        for then in answered:
            then(was_sound)

    def _grading_works(self) -> None:
        if self.record.get(UNCHECKED):
            self.record.put(UNCHECKED, [])


def _broken(known: list[Attempt], control: Attempt, grade: Grade) -> str:
    which = f"#{control.seq}" if control.seq else "the seed"
    outcome = "scores 0" if is_zero(grade) else "fails"
    cause = cause_in(grade.feedback, 600)
    # Without the seed's word for it, the fault may lie in a program that works only now and then.
    lucky = f". If {which} scored only by luck, `coral reject {control.short_id}` sets it aside"
    return (
        f"grading is at fault and not the candidates, since {which} had a score and now {outcome}"
        f"{f' ({cause})' if cause else ''}. Mend that, and `coral resume` grades what is pending"
        f"{lucky if all(each.seq for each in known) else ''}"
    )
