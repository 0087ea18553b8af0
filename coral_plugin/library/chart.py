"""A run's progress as a plain SVG, which a notebook shows with no script."""

import math
from collections.abc import Sequence
from html import escape

from coral_plugin.core.records import Attempt
from coral_plugin.core.scores import Goal, beats
from coral_plugin.core.text import one_line

_WIDTH, _HEIGHT = 680, 330
_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 660, 62, 270
_MOST_DOTS = 1500
_TICKS = 5
_INK, _FAINT, _BLUE, _RED = "#1f2933", "#d9dee3", "#2563eb", "#c2410c"


def progress_chart(finished: Sequence[Attempt], goal: Goal, title: str, subtitle: str) -> str:
    """`finished` is in the order that gradings ended. A failure is a mark below the axis, and has no height."""
    gains: list[tuple[int, float]] = []
    for step, attempt in enumerate(finished):
        if attempt.score is not None and beats(attempt.score, gains[-1][1] if gains else None, goal):
            gains.append((step, attempt.score))
    low, high = _frame([attempt.score for attempt in finished if attempt.score is not None], gains)
    last, shares = max(1, len(finished) - 1), [tick / (_TICKS - 1) for tick in range(_TICKS)]

    def x(step: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * step / last, 1)

    def y(score: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * ((score / 2 - low / 2) / (high / 2 - low / 2)), 1)

    parts = [_text(16, 24, one_line(title, 80), size=14), _text(16, 43, one_line(subtitle, 100))]
    for score in (low * (1 - share) + high * share for share in shares):
        parts.append(f'<path d="M{_LEFT} {y(score)}H{_RIGHT}" stroke="{_FAINT}"/>')
        parts.append(_text(_LEFT - 8, y(score) + 4, f"{score:.5g}", "end"))
    for step in sorted({round(last * share) for share in shares}):
        parts.append(_text(x(step), _BOTTOM + 30, f"{step:,}", "middle"))
    for step in range(0, len(finished), math.ceil(len(finished) / _MOST_DOTS)):
        if (value := finished[step].score) is None:
            parts.append(f'<path d="M{x(step)} {_BOTTOM + 6}v8" stroke="{_RED}"/>')
        elif low <= value <= high:
            parts.append(f'<circle cx="{x(step)}" cy="{y(value)}" r="2.5" fill="{_BLUE}" opacity="0.4"/>')
    if gains:
        line = "".join(f"H{x(step)}V{y(score)}" for step, score in gains[1:])
        start = f"M{x(gains[0][0])} {y(gains[0][1])}"
        parts.append(f'<path d="{start}{line}H{_RIGHT}" fill="none" stroke="{_BLUE}" stroke-width="2"/>')
    legend = "Evaluations. The line is the best so far, dots are scores within its range, and red marks are failures."
    parts.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 10, legend, "middle", size=11))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" font-family="sans-serif">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
    )


def _frame(scores: Sequence[float], gains: Sequence[tuple[int, float]]) -> tuple[float, float]:
    """The range of the best so far, since one wild attempt would flatten it."""
    shown = [score for _, score in gains] if len(gains) > 1 else list(scores) or [0.0]
    low, high = min(shown), max(shown)
    margin = max(1.0, abs(low) / 10) if low == high else 0.0
    return low - margin, high + margin


def _text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-size="{size}" fill="{_INK}">{escape(words)}</text>'
