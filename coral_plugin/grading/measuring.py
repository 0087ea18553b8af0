"""Decides how often a program is graded, and makes one result of those gradings.

A measurement is a generator that yields jobs and is sent their grades. The supervisor can then drive it without
blocking, and a command can drive it in a plain loop.
"""

import statistics
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from coral_plugin.config.settings import GraderSettings
from coral_plugin.core.bounds import within_bounds
from coral_plugin.core.errors import CoralError
from coral_plugin.core.noise import pooled
from coral_plugin.core.paired import Pair, estimate, is_settled
from coral_plugin.core.records import JUDGED_BY, Attempt, Grade, Tree
from coral_plugin.core.scores import Goal, beats
from coral_plugin.core.text import one_line
from coral_plugin.grading.job import Job
from coral_plugin.grading.pool import Executor

_ANCHOR_GRADINGS = 5
_RIVAL_FAILURES = 3


@dataclass(frozen=True)
class Measured:
    grade: Grade
    card: dict[str, Any] = field(default_factory=dict)
    """What the attempt's card says of how it was measured."""
    pairs: Sequence[Pair] = ()

    def __post_init__(self) -> None:
        if judge := self.grade.metrics.get(JUDGED_BY):
            object.__setattr__(self, "card", self.card | {JUDGED_BY: judge})


Measurement = Generator[Job, Grade, Measured]


def carry_out(measurement: Measurement, executor: Executor) -> Measured:
    try:
        job = next(measurement)
        while True:
            job = measurement.send(executor.submit(job).result())
    except StopIteration as end:
        measured: Measured = end.value
        return measured


@dataclass(frozen=True)
class Method:
    rules: GraderSettings
    goal: Goal

    def alone(self, tree: Tree, first: Grade | None = None) -> Measurement:
        """The mean of `repeats` gradings. With `paired` it is a median, which sets the scale of later scores."""
        wanted = max(self.rules.repeats, _ANCHOR_GRADINGS) if self.rules.paired else self.rules.repeats
        grades = [first or (yield Job(tree))]
        while grades[-1].status == "scored" and len(grades) < wanted:
            grades.append((yield Job(tree, again=True)))
        grade, card = self._pooled(grades)
        if self.rules.paired and grade.score is not None:
            median = statistics.median(card["scores"])
            return Measured(
                replace(grade, score=median, feedback=grades[0].feedback), {"scores": card["scores"]}
            )
        return Measured(grade, card)

    def repeated_if_better(self, tree: Tree, best: float | None) -> Measurement:
        first = yield Job(tree)
        if not beats(first.score, best, self.goal):
            return Measured(first)
        return (yield from self.alone(tree, first))

    def in_turns(
        self, tree: Tree, rival: Attempt, rival_tree: Tree, earlier: Sequence[Sequence[Pair]]
    ) -> Measurement:
        """In the order A B B A A B, so that a steady drift favours neither."""
        assert rival.score is not None
        grades: list[Grade] = []
        pairs: list[Pair] = []
        while True:
            theirs = (yield from _score_of(rival, rival_tree)) if len(pairs) % 2 else None
            grades.append((yield Job(tree, again=bool(grades))))
            if (ours := grades[-1].score) is None:
                return Measured(self._pooled(grades)[0])
            pairs.append((ours, (yield from _score_of(rival, rival_tree)) if theirs is None else theirs))
            if len(pairs) > 1 and is_settled(
                found := estimate(pairs, rival.score, self.goal, earlier), len(pairs)
            ):
                break
        grade, _ = self._pooled(grades)
        if grade.score is None:
            return Measured(grade, pairs=pairs)
        # Unless it has been shown to be better, it gets no more than the rival, which then keeps its place.
        score = found.scale.applied(rival.score, found.gain if found.is_win else min(found.gain, 0.0))
        card = {"score_interval": found.interval(rival.score), "timings": 2 * len(pairs)}
        return Measured(replace(grade, score=score, feedback=grades[0].feedback), card, pairs)

    def _pooled(self, grades: Sequence[Grade]) -> tuple[Grade, dict[str, Any]]:
        grade, card = pooled(grades)
        grade = replace(grade, artifacts=grades[0].artifacts)
        grade = within_bounds(
            replace(grade, seconds=sum(each.seconds for each in grades)), self.rules.constraints
        )
        return grade, {} if grade.score is None else card


def _score_of(rival: Attempt, tree: Tree) -> Generator[Job, Grade, float]:
    """The rival's failure is not the candidate's."""
    for _ in range(_RIVAL_FAILURES):
        grade = yield Job(tree, again=True)
        if grade.score is not None:
            return grade.score
    mend = f"`coral reject {rival.short_id}` sets it aside" if rival.seq else "Mend the cause"
    raise CoralError(
        f"The best so far, #{rival.seq}, failed {_RIVAL_FAILURES} gradings in a row, so nothing can be measured "
        f"against it: {one_line(grade.feedback, 300).rstrip('.')}. {mend}, and `coral resume` goes on."
    )
