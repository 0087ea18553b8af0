import random
import sys

import pandas as pd
import pytest

from coral_graders.llm_sql.eval.grader import Grader
from coral_graders.llm_sql.eval.rows import OriginalRows, hit_rate
from coral_graders.llm_sql.eval.tables import read_tables, stand_in_tables
from coral_graders.llm_sql.public.solver import Algorithm
from coral_plugin.grader import Invalid, SetupError
from support.grading import grade
from support.suite import assert_invalid


def solution(body):
    lines = "".join(f"        {line}\n" for line in body.splitlines())
    head = "import solver\nclass Evolved(solver.Algorithm):\n    def reorder(self, df, col_merge, **_):\n"
    return head + lines


def write_tables(folder):
    for table in stand_in_tables(seed=2, rows=30):
        table.frame.to_csv(folder / f"{table.name}.csv", index=False, encoding="utf-8-sig")


def test_a_solution_in_the_published_style_runs():
    body = """df = df.astype(str)
assert df.notna().all(axis=None)
for group in col_merge: df = self.merging_columns(df, group[::-1])
return df.iloc[::-1, ::-1], object()"""
    assert grade("llm_sql", solution(body), mode="test").metrics["hit_rate_movies"] > 0.5


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return df", "must return (DataFrame, orderings)"),
        ("return df.iloc[:0], []", "0 rows instead of 400"),
        ("df['movieinfo'] = 'same'\nreturn df, []", "Table movies: row 0"),
    ],
)
def test_wrong_results_are_invalid(body, words):
    assert_invalid(grade("llm_sql", solution(body), mode="test"), words)


@pytest.mark.slow
def test_real_tables_replace_the_stand_ins(tmp_path):
    write_tables(tmp_path)
    result = grade("llm_sql", solution("assert len(df) == 30\nreturn df, []"), {"data": str(tmp_path)})
    assert result.status == "scored"
    assert "stand-in" not in result.feedback


def test_unusable_tables_are_refused(tmp_path):
    write_tables(tmp_path)
    (tmp_path / "BIRD.csv").write_text("PostId,Text\n1,a\n")
    with pytest.raises(SetupError, match=r"BIRD\.csv: it has no 'Body'"):
        read_tables(tmp_path)


def test_without_pandas_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(SetupError, match=r"pip install 'openevolve-coral\[tables\]'"):
        Grader({}, secret=0).prepare()


@pytest.mark.parametrize("seed", range(10))
def test_hit_rate_agrees_with_comparing_every_earlier_row(seed):
    draw = random.Random(seed)
    texts = ["".join(draw.choices("aé", k=draw.randint(0, 6))) for _ in range(30)]
    hits = sum(
        any(earlier.startswith(text[: last + 1]) for earlier in texts[:at])
        for at, text in enumerate(texts)
        for last in range(len(text))
    )
    assert hit_rate([text] for text in texts) == hits / sum(map(len, texts))


def test_ambiguous_fused_cells_are_matched_one_to_one():
    original = OriginalRows([["1", "23", "x"], ["12", "3", "x"]], [[0, 1]])
    for first, second in [("123", "123"), ("123", "231"), ("312", "123")]:
        original.check([[first, "x"], ["x", second]])
    with pytest.raises(Invalid, match="repeats some input rows"):
        original.check([["231", "x"], ["231", "x"]])


def test_a_missing_cell_in_a_fused_group_is_empty_or_nan():
    original = OriginalRows([["a", "", ""], ["", "", "b"]], [[0, 1]])
    original.check([["a", "nan"], ["b", ""]])
    original.check([["nana", ""], ["b", "nannan"]])
    with pytest.raises(Invalid, match="row 0"):
        original.check([["aNone", ""], ["b", ""]])


@pytest.mark.parametrize("row", [["abc", "d"], ["ab", "c", "d"], ["a_b_c", "d"], ["abd", "c"], ["abcd"]])
def test_only_a_whole_group_may_be_fused(row):
    original = OriginalRows([["a", "b", "c", "d"]], [[1, 2, 3]])
    original.check([["dbc", "a"]])
    with pytest.raises(Invalid):
        original.check([row])


def test_the_base_class_merges_and_ranks_columns():
    frame = pd.DataFrame(
        {"original_index": [0, 1], "id": [10, 20], "name": ["x", "y"], "flag": False, "gap": float("nan")}
    )
    assert Algorithm.calculate_col_stats(frame, enable_index=True) == (
        2,
        [
            ("flag", 1, 16, 16),
            ("id", 2, 4, 0),
            ("name", 2, 1, 0),
            ("gap", 0, 9, 0),
            ("original_index", 2, 0, 0),
        ],
    )
    merged = Algorithm.merging_columns(frame, ["name", "id"])
    assert list(merged) == ["original_index", "flag", "gap", "name_id"]
    assert merged["name_id"].tolist() == ["x10", "y20"]
    with pytest.raises(ValueError, match="equally many"):
        Algorithm.merging_columns(frame, ["id", "flag"])
