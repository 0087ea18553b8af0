"""Scores a filter by how smooth, prompt and faithful its output is."""

from collections.abc import Sequence

import numpy as np

from coral_graders._open_grader import OpenGrader
from coral_graders.signal_processing.eval.workload import Series, private_series, standard_series
from coral_plugin.grader import Candidate, Picture, Score, real_array

WINDOW = 20
SECONDS_PER_SERIES = 10
LEAST_CORRELATION = 0.1
WIDTH, BAND = 1000, 160


class Grader(OpenGrader):
    def grade(self, candidate: Candidate) -> Score:
        return _run(candidate, standard_series())

    def held_out(self, candidate: Candidate) -> Score:
        return _run(candidate, private_series(self.secret))


def _run(candidate: Candidate, workload: Sequence[Series]) -> Score:
    with candidate.start() as session:
        session.timeout = SECONDS_PER_SERIES
        outputs = [session.call("harness:filter_series", series.noisy, WINDOW) for series in workload]
    return score_outputs(workload, outputs)


def score_outputs(workload: Sequence[Series], outputs: Sequence[object]) -> Score:
    aligned = [Series(series.noisy[WINDOW - 1 :], series.clean[WINDOW - 1 :]) for series in workload]
    filtered = [
        real_array(output, series.noisy.shape, f'"filtered_signal" of series {index}')
        for index, (series, output) in enumerate(zip(aligned, outputs, strict=True))
    ]
    with np.errstate(all="ignore"):
        measured = list(map(_measure, aligned, filtered))
        mean = {name: float(np.mean([one[name] for one in measured])) for name in measured[0]}
    score = (
        0.4 * mean["composite_score"]
        + 0.2 / (1 + mean["slope_changes"] / 20)
        + 0.2 * mean["correlation"]
        + 0.1 * mean["noise_reduction"]
        + 0.1
    )
    lines = [_describe(index, one) for index, one in enumerate(measured)]
    if mean["correlation"] < LEAST_CORRELATION:
        score = 0.0
        lines.insert(0, f"The mean correlation is below {LEAST_CORRELATION}, so the score is 0.")
    return Score(score, {"combined_score": score} | mean, "\n".join(lines), _draw(aligned, filtered))


def _measure(series: Series, y: np.ndarray) -> dict[str, float]:
    turns = _turns(y)
    changes, false_reversals = turns.sum(), (turns & ~_turns(series.clean)).sum()
    error = np.abs(y - series.noisy)
    penalties = np.minimum([changes / 50, error[-1], error.mean(), false_reversals / 25], 2)
    noise = np.var(series.noisy - series.clean)
    return {
        "composite_score": 1 / (1 + penalties @ [0.3, 0.2, 0.2, 0.3]),
        "slope_changes": changes,
        "lag_error": error[-1],
        "avg_error": error.mean(),
        "false_reversals": false_reversals,
        "correlation": _correlation(y, series.clean),
        "noise_reduction": np.fmax(0, 1 - np.var(y - series.clean) / noise) if noise else 0.0,
    }


def _turns(values: np.ndarray) -> np.ndarray:
    slope = np.sign(np.diff(values))
    return (slope[:-1] != 0) & (slope[1:] != slope[:-1])


def _correlation(y: np.ndarray, clean: np.ndarray) -> float:
    if y.min() == y.max() or clean.min() == clean.max():
        return 0.0
    # The variance of a tiny y would underflow, and give a perfect correlation.
    return float(np.corrcoef(y / np.abs(y).max(), clean)[0, 1])


def _describe(index: int, one: dict[str, float]) -> str:
    return (
        f"Series {index}: S {one['slope_changes']}, R {one['false_reversals']}, L {one['lag_error']:.3g},"
        f" A {one['avg_error']:.3g}, rho {one['correlation']:.3f}, N {one['noise_reduction']:.3f}"
    )


def _draw(aligned: Sequence[Series], filtered: Sequence[np.ndarray]) -> Picture:
    """One band per series: the input in a pale colour, and the output over it."""
    shapes: list[tuple[object, ...]] = []
    for band, (series, y) in enumerate(zip(aligned, filtered, strict=True)):
        limits = [series.noisy.min(), series.noisy.max()]
        samples = np.linspace(0, len(y) - 1, 200).astype(int)
        for values, colour in ((series.noisy, 9), (y, 3)):
            heights = BAND * (band + np.interp(values[samples], limits, [0.95, 0.05]))
            places = np.column_stack([WIDTH * samples / len(y), heights]).round(1).tolist()
            shapes += [("circle", *place, 2.5, colour) for place in places]
    return Picture(WIDTH, BAND * len(aligned), shapes)
