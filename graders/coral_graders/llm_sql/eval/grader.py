"""Scores rearranged tables by the prefixes that their rows share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from coral_graders._answers import integer_array
from coral_graders._data import data_path, with_data_note
from coral_graders.llm_sql.eval.rows import OriginalRows, hit_rate
from coral_plugin.grader import Candidate, Invalid, RunThenCheck, Score, SetupError

if TYPE_CHECKING:
    from coral_graders.llm_sql.eval.tables import Table

SLOWEST_SECONDS = 12
Workload = Sequence[tuple["Table", OriginalRows]]


class Grader(RunThenCheck):
    preload = ("numpy", "pandas")

    def prepare(self) -> None:
        if find_spec("pandas") is None:
            raise SetupError("The llm_sql task needs pandas. Run: pip install 'openevolve-coral[tables]'")
        from coral_graders.llm_sql.eval.tables import read_tables, stand_in_tables

        self._data = data_path(self.args)
        self._graded = _indexed(read_tables(self._data) if self._data else stand_in_tables(seed=0, rows=2000))
        self._public = _indexed(stand_in_tables(seed=1, rows=400))

    def grade(self, candidate: Candidate) -> Score:
        return _run(candidate, self._graded, real=bool(self._data))

    def test(self, candidate: Candidate) -> Score:
        return _run(candidate, self._public, real=False)


def _indexed(tables: Sequence["Table"]) -> Workload:
    return [(table, original_rows(table)) for table in tables]


def original_rows(table: "Table") -> OriginalRows:
    from coral_graders.llm_sql.public.harness import as_texts

    groups = [[table.frame.columns.get_loc(name) for name in group] for group in table.groups]
    return OriginalRows(_rows(*as_texts(table.frame)), groups)


def _run(candidate: Candidate, workload: Workload, real: bool) -> Score:
    rates, seconds = {}, []
    with candidate.start() as session:
        for table, original in workload:
            answer = session.call("harness:reorder", table.frame, table.groups)
            seconds.append(session.seconds)
            rates[table.name] = rate_of(table.name, original, answer)
    score = score_rates(rates, fmean(seconds))
    return replace(score, feedback=with_data_note(score.feedback, real))


def rate_of(name: str, original: OriginalRows, answer: object) -> float:
    match answer:
        case [list(texts), indices] if all(isinstance(text, str) for text in texts):
            cells = integer_array(indices, (None, None), "The table")
        case _:
            raise Invalid("reorder() must return (DataFrame, orderings).")
    try:
        original.check(rows := _rows(texts, cells))
    except Invalid as fault:
        raise Invalid(f"Table {name}: {fault}") from None
    return hit_rate(rows)


def _rows(texts: list[str], cells: np.ndarray) -> list[list[str]]:
    return np.array(texts, dtype=object)[cells].tolist()


def score_rates(rates: Mapping[str, float], call_seconds: float) -> Score:
    mean = fmean(rates.values())
    score = 0.95 * mean + 0.05 * max(0, 1 - call_seconds / SLOWEST_SECONDS)
    metrics = {"combined_score": score, "hit_rate": mean, "call_seconds": call_seconds}
    metrics |= {f"hit_rate_{name}": rate for name, rate in rates.items()}
    each = ", ".join(f"{name} {rate:.4f}" for name, rate in rates.items())
    return Score(score, metrics, f"Hit rate {mean:.4f} ({each}), at {call_seconds:.2f} s a table.")
