"""Compares two selections of a diff: by one grading each, or in pairs where the grader is noisy."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from coral_plugin.core.errors import CoralError
from coral_plugin.core.paired import MOST_PAIRS, Estimate, Pair, estimate
from coral_plugin.core.scores import Goal, merit, reaches
from coral_plugin.explain.gradings import Gradings, Outcome
from coral_plugin.explain.hunks import Selection

_PAIRS_TO_NOTICE_NOISE = 2
_PAIRS_TO_LEARN_NOISE = 6
_REFERENCE_FAILURES = 3


@dataclass(frozen=True)
class Effort:
    """How many pairs a comparison gets. It stops early once a difference is shown, or has become unlikely."""

    fewest: int
    most: int
    negligible: float
    """A difference below this share of the margin that `most` pairs would give is not pursued."""


GLANCE = Effort(2, 6, negligible=0.75)
CAREFUL = Effort(6, MOST_PAIRS, negligible=0.5)
FINAL = Effort(10, 10, negligible=0.0)
"""For a figure that is reported. A fixed number of pairs keeps it free of the bias of stopping on a lucky streak."""
_FEWEST_TO_SHOW = 4


@dataclass(frozen=True)
class Comparison:
    goal: Goal
    reference: float
    score: float | None
    """On the scale on which the reference has its score. None if the program fails."""
    interval: Sequence[float] | None = None
    """Around `score`, where the grader is noisy."""
    failure: str = ""

    @property
    def is_worse(self) -> bool:
        """A program that fails is worse."""
        if self.score is None:
            return True
        return not any(reaches(end, self.reference, self.goal) for end in self.interval or [self.score])

    @property
    def may_be_worse(self) -> bool:
        """Worse, or by so much that more pairs might have shown it."""
        if self.score is None or not self.interval:
            return self.is_worse
        doubt = CAREFUL.negligible * (self.interval[1] - self.interval[0]) / 2
        return not reaches(self.score + merit(doubt, self.goal), self.reference, self.goal)

    @property
    def is_better(self) -> bool:
        if self.score is None:
            return False
        return not any(reaches(self.reference, end, self.goal) for end in self.interval or [self.score])

    @property
    def leans_better(self) -> bool:
        """Better as measured, whether or not the noise could explain it."""
        return self.score is not None and not reaches(self.reference, self.score, self.goal)

    @property
    def differs(self) -> bool:
        return self.is_worse or self.is_better


class Comparer(ABC):
    is_noisy = False

    def __init__(self, gradings: Gradings, goal: Goal) -> None:
        self.gradings, self.goal = gradings, goal
        self._outcomes: dict[Selection, Outcome] = {}

    def outcome(self, program: Selection) -> Outcome:
        """Of its first grading."""
        if program not in self._outcomes:
            self.note([program], self.gradings.in_order(program))
        return self._outcomes[program]

    def works(self, program: Selection) -> bool:
        return self.outcome(program).score is not None

    def note(self, programs: Sequence[Selection], outcomes: Sequence[Outcome]) -> None:
        for program, outcome in zip(programs, outcomes, strict=True):
            self._outcomes.setdefault(program, outcome)

    @abstractmethod
    def score(self, program: Selection) -> float:
        """Of a program that works."""

    @abstractmethod
    def expect(self, programs: Sequence[Selection]) -> None:
        """These are about to be compared."""

    @abstractmethod
    def compare(self, program: Selection, reference: Selection, effort: Effort) -> Comparison:
        """The reference is known to work."""


class ExactComparer(Comparer):
    def score(self, program: Selection) -> float:
        score = self.outcome(program).score
        assert score is not None
        return score

    def expect(self, programs: Sequence[Selection]) -> None:
        unknown = [program for program in dict.fromkeys(programs) if program not in self._outcomes]
        self._outcomes |= self.gradings.at_once(unknown)

    def compare(self, program: Selection, reference: Selection, effort: Effort) -> Comparison:
        score, failure = self.outcome(program)
        return Comparison(self.goal, self.score(reference), score, failure=failure)


class PairedComparer(Comparer):
    is_noisy = True

    def __init__(self, gradings: Gradings, goal: Goal, *, by_ratio: bool) -> None:
        """`by_ratio` is for times and rates, whose noise grows with their size."""
        super().__init__(gradings, goal)
        self._by_ratio = by_ratio
        self._pairs: dict[tuple[Selection, Selection], list[Pair]] = {}
        self._scores: dict[Selection, list[float]] = {}
        self._fixed: dict[Selection, float] = {}

    def note(self, programs: Sequence[Selection], outcomes: Sequence[Outcome]) -> None:
        super().note(programs, outcomes)
        for program, outcome in zip(programs, outcomes, strict=True):
            if outcome.score is not None:
                self._scores.setdefault(program, []).append(outcome.score)

    def add_pair(self, program: Selection, reference: Selection, pair: Pair) -> None:
        self._pairs.setdefault((program, reference), []).append(pair)

    def fix_score(self, program: Selection, score: float) -> None:
        self._fixed[program] = score

    def score(self, program: Selection) -> float:
        """It is settled when first asked for, so that all comparisons with one reference share a scale."""
        return self._fixed.setdefault(program, statistics.fmean(self._scores[program]))

    def expect(self, programs: Sequence[Selection]) -> None:
        """Gradings side by side would disturb each other."""

    def compare(self, program: Selection, reference: Selection, effort: Effort) -> Comparison:
        pairs = self._pairs.setdefault((program, reference), [])
        while not self._has_failed(program):
            if len(pairs) > 1 and _is_enough(found := self._estimate(program, reference), len(pairs), effort):
                base = self.score(reference)
                ends = [found.scale.applied(base, found.gain + side * found.margin) for side in (-1, 1)]
                return Comparison(self.goal, base, found.scale.applied(base, found.gain), sorted(ends))
            self._measure(program, reference)
        return Comparison(self.goal, self.score(reference), None, failure=self.outcome(program).failure)

    def _has_failed(self, program: Selection) -> bool:
        return program in self._outcomes and self._outcomes[program].score is None

    def _measure(self, program: Selection, reference: Selection) -> None:
        """In the order A B B A, so that a steady drift favours neither. One failure fails the program."""
        step = -1 if len(self._pairs[program, reference]) % 2 else 1
        for _ in range(_REFERENCE_FAILURES):
            ours, theirs = self.gradings.in_order(*(program, reference)[::step])[::step]
            self.note([program, reference], [ours, theirs])
            if ours.score is None:
                self._outcomes[program] = ours
                return None
            if theirs.score is not None:
                return self.add_pair(program, reference, (ours.score, theirs.score))
        raise CoralError(
            f"A program that had a score has failed {_REFERENCE_FAILURES} gradings in a row, so nothing can be "
            f"measured against it: {theirs.failure}"
        )

    def _estimate(self, program: Selection, reference: Selection) -> Estimate:
        # The seed may be so far from the rest that its noise says nothing of theirs.
        earlier = [
            pairs
            for (ours, theirs), pairs in self._pairs.items()
            if ours and theirs and (ours, theirs) != (program, reference)
        ]
        # `estimate` works by ratios only where the rival's score is positive.
        rival_score = 1.0 if self._by_ratio else 0.0
        return estimate(self._pairs[program, reference], rival_score, self.goal, earlier)


def _is_enough(found: Estimate, pairs: int, effort: Effort) -> bool:
    if pairs >= effort.most:
        return True
    if abs(found.gain) > found.margin and effort.fewest < effort.most:
        return pairs >= _FEWEST_TO_SHOW
    margin_at_most = found.margin * math.sqrt(pairs / effort.most)
    return pairs >= effort.fewest and abs(found.gain) <= effort.negligible * margin_at_most


def comparer_for(
    gradings: Gradings, program: Selection, goal: Goal, *, is_noisy: bool | None, by_ratio: bool
) -> Comparer:
    """Where `is_noisy` is None, a few gradings of the program decide."""
    if is_noisy is False:
        return ExactComparer(gradings, goal)
    rounds: list[list[Outcome]] = []
    while len(rounds) < (_PAIRS_TO_LEARN_NOISE if is_noisy else _PAIRS_TO_NOTICE_NOISE):
        rounds.append(gradings.in_order(program, program))
        scores = [outcome.score for pair in rounds for outcome in pair]
        if None in scores:
            break
        is_noisy = is_noisy or not _are_alike([score for score in scores if score is not None], goal)
    comparer = (
        PairedComparer(gradings, goal, by_ratio=by_ratio) if is_noisy else ExactComparer(gradings, goal)
    )
    # A failure comes first, since the first outcome is the one that counts.
    outcomes = sorted(
        (outcome for pair in rounds for outcome in pair), key=lambda each: each.score is not None
    )
    comparer.note([program] * len(outcomes), outcomes)
    for first, second in rounds:
        if isinstance(comparer, PairedComparer) and first.score is not None and second.score is not None:
            comparer.add_pair(program, program, (first.score, second.score))
    return comparer


def _are_alike(scores: Sequence[float], goal: Goal) -> bool:
    return reaches(min(scores), max(scores), goal) and reaches(max(scores), min(scores), goal)
